//! Checks a query against the schema and the rules of its API, and runs it.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;

use super::clauses::{check_clauses, output};
use super::filter::{Filter, IdSpan, Key};
use super::names::{Path, Scope};
use super::syntax::{Function, Query};
use super::{Projection, parse, restrictions, semi_join};
use crate::error::ApiError;
use crate::store::{Cell, Database, Row, TableId};
use crate::{FieldType, Id};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Api {
    Rest,
    Bulk,
}

/// How a query takes to the PK chunking of Bulk API 1.0.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Splitting {
    Possible,
    /// By `ORDER BY`, or by a filter on a field with "id" in its name.
    Defeated,
    /// For a subquery or `LIMIT`.
    Refused,
}

impl Splitting {
    fn of(query: &Query) -> Self {
        let condition = query.condition.as_ref();
        if query.limit.is_some() || condition.is_some_and(|condition| condition.semi_joins() > 0) {
            Self::Refused
        } else if !query.order.is_empty()
            || condition.is_some_and(|condition| condition.names_an_id())
        {
            Self::Defeated
        } else {
            Self::Possible
        }
    }
}

pub(crate) enum Output {
    Rows(Arc<Projection>),
    Count,
    Aggregates(Vec<Aggregate>),
}

pub(crate) struct Aggregate {
    pub(super) name: String,
    pub(super) function: Function,
    pub(super) path: Path,
}

struct Sort {
    path: Path,
    descending: bool,
    nulls_last: bool,
}

pub(crate) struct Plan {
    pub table: TableId,
    pub output: Output,
    pub splitting: Splitting,
    /// Its size is then checked chunk by chunk, by the caller.
    pub runs_in_chunks: bool,
    api: Api,
    filter: Filter,
    order: Vec<Sort>,
    limit: Option<usize>,
    offset: usize,
}

impl Plan {
    pub fn new(db: &Database, soql: &str, api: Api) -> Result<Self, ApiError> {
        let query = parse(soql)?;
        let scope = Scope::new(db, soql, &query.object, query.alias.as_deref())?;
        let object = &db.tables[scope.table].object;
        if api == Api::Bulk && !object.bulk {
            return Err(ApiError::not_for_bulk(&object.name));
        }
        restrictions::check_object(object)?;
        check_clauses(&query, api)?;
        let output = output(&scope, &query, api)?;
        let filter = bind_filter(&scope, &query)?;
        restrictions::check_query(db, object, (&query, &output, &filter), api)?;
        let filter = restrictions::with_implied_terms(&db.tables[scope.table], &query, filter)?;
        let (order, offset) = (order(&scope, &query)?, query.offset.unwrap_or(0));
        Ok(Self {
            table: scope.table,
            output,
            splitting: Splitting::of(&query),
            runs_in_chunks: false,
            api,
            filter,
            order,
            limit: query.limit,
            offset,
        })
    }

    /// `ORDER BY` and `LIMIT` turn off a Bulk job's chunking.
    pub fn can_be_chunked(&self) -> bool {
        self.order.is_empty() && self.limit.is_none()
    }

    /// The rows of the result, in order. With `all`, deleted and archived rows too.
    pub fn rows<'a>(
        &self,
        db: &'a Database,
        all: bool,
        rng: &mut Rng,
    ) -> Result<Vec<&'a Arc<Row>>, ApiError> {
        let wanted = self
            .limit
            .map_or(usize::MAX, |limit| limit.saturating_add(self.offset));
        self.check_span(
            db,
            all,
            if db.quirks.limit_avoids_timeout {
                wanted
            } else {
                usize::MAX
            },
        )?;
        let shuffled = match (&self.output, self.api) {
            (Output::Rows(_), Api::Rest) => db.quirks.rest_rows_shuffled,
            (Output::Rows(_), Api::Bulk) => db.quirks.bulk_rows_shuffled,
            _ => false,
        };
        let in_index_order = self
            .order
            .first()
            .map_or(!shuffled, |sort| sort.path.is_key() && !sort.descending);
        let mut rows: Vec<_> = matching(db, self.table, &self.filter, all)
            .take(if in_index_order { wanted } else { usize::MAX })
            .collect();
        if !in_index_order {
            if shuffled {
                rng.shuffle(&mut rows);
            }
            rows = self.sorted(db, rows);
        }
        rows.truncate(wanted);
        rows.drain(..self.offset.min(rows.len()));
        Ok(rows)
    }

    /// The name, value and type of each aggregate.
    pub fn aggregates<'a>(
        &'a self,
        db: &'a Database,
        all: bool,
    ) -> Result<Vec<(&'a str, Cell<'a>, FieldType)>, ApiError> {
        let Output::Aggregates(aggregates) = &self.output else {
            return Ok(Vec::new());
        };
        self.check_span(db, all, usize::MAX)?;
        let value = |Aggregate {
                         name,
                         function,
                         path,
                     }: &'a Aggregate| {
            let kind = path.field.kind;
            let cells = matching(db, self.table, &self.filter, all)
                .map(|row| path.cell(db.view(self.table, row)));
            let cells = cells.filter(|cell| !cell.is_null());
            let order = |a: &Cell<'a>, b: &Cell<'a>| {
                Key::of(a.clone(), kind).order(&Key::of(b.clone(), kind))
            };
            match function {
                Function::Count => (&**name, Cell::of(cells.count().into()), FieldType::Int),
                Function::Min => (&**name, cells.min_by(order).unwrap_or(Cell::NULL), kind),
                Function::Max => (&**name, cells.max_by(order).unwrap_or(Cell::NULL), kind),
            }
        };
        Ok(aggregates.iter().map(value).collect())
    }

    /// Refuses a query that matches too many rows, of which it has to look at `spanned` at most.
    fn check_span(&self, db: &Database, all: bool, spanned: usize) -> Result<(), ApiError> {
        self.check_size(db, |most| {
            let mut rows = matching(db, self.table, &self.filter, all).take(spanned);
            !self.runs_in_chunks && rows.nth(most).is_some()
        })
    }

    /// `exceeds` tells whether there are more rows than some number.
    pub fn check_size(
        &self,
        db: &Database,
        exceeds: impl Fn(usize) -> bool + Copy,
    ) -> Result<(), ApiError> {
        let object = &db.tables[self.table].object;
        let in_a_job = self.api == Api::Bulk;
        let too_wide =
            |most| matches!(&self.output, Output::Rows(selected) if selected.columns.len() > most);
        if in_a_job && object.habits.job_fields.is_some_and(too_wide) {
            Err(ApiError::too_complicated())
        } else if in_a_job
            && let Some((most, message)) = &object.habits.job_rows
            && exceeds(*most)
        {
            Err(ApiError::bad_request("", message))
        } else if object.timeout_rows.is_some_and(exceeds) {
            Err(ApiError::timeout())
        } else if object.sharing_rows.is_some_and(exceeds) {
            Err(ApiError::bad_request(
                "OPERATION_TOO_LARGE",
                "exceeded 100000 distinct who/what's",
            ))
        } else {
            Ok(())
        }
    }

    fn sorted<'a>(&self, db: &'a Database, rows: Vec<&'a Arc<Row>>) -> Vec<&'a Arc<Row>> {
        let keys = |row: &'a Arc<Row>| -> Vec<Key<'a>> {
            let key = |sort: &Sort| {
                Key::of(
                    sort.path.cell(db.view(self.table, row)),
                    sort.path.field.kind,
                )
            };
            self.order.iter().map(key).collect()
        };
        let mut keyed: Vec<_> = rows.into_iter().map(|row| (keys(row), row)).collect();
        keyed.sort_by(|(left, _), (right, _)| {
            let compared =
                self.order
                    .iter()
                    .zip(left.iter().zip(right))
                    .map(|(sort, (left, right))| {
                        let with_null = *left == Key::Null || *right == Key::Null;
                        let reversed = if with_null {
                            sort.nulls_last
                        } else {
                            sort.descending
                        };
                        if reversed {
                            right.order(left)
                        } else {
                            left.order(right)
                        }
                    });
            compared.fold(Ordering::Equal, Ordering::then)
        });
        keyed.into_iter().map(|(_, row)| row).collect()
    }
}

/// The rows that pass the filter, in Id order. Phantoms are among them.
pub(super) fn matching<'a>(
    db: &'a Database,
    table: TableId,
    filter: &Filter,
    all: bool,
) -> impl Iterator<Item = &'a Arc<Row>> {
    let mut ids = IdSpan {
        first: Id::MIN,
        last: Id::MAX,
        only: None,
    };
    filter.narrow(&mut ids);
    let rows = &db.tables[table].rows;
    let candidates: Box<dyn Iterator<Item = &'a Arc<Row>>> = match ids.only {
        Some(only) => Box::new(only.into_iter().filter_map(|id| rows.get(&id))),
        None => Box::new(
            rows.range(ids.first..=ids.last.max(ids.first))
                .map(|(_, row)| row),
        ),
    };
    candidates.filter(move |row| row.is_counted(all) && filter.accepts(db.view(table, row)))
}

/// The rows that `queryAll` would match, if the object had no restrictions.
pub(crate) fn matching_ids(db: &Database, soql: &str) -> Result<BTreeSet<Id>, ApiError> {
    let query = parse(soql)?;
    let scope = Scope::new(db, soql, &query.object, None)?;
    let filter = bind_filter(&scope, &query)?;
    Ok(matching(db, scope.table, &filter, true)
        .filter(|row| !row.phantom)
        .map(|row| row.id)
        .collect())
}

pub(super) fn bind_filter(scope: &Scope<'_>, query: &Query) -> Result<Filter, ApiError> {
    let Some(condition) = &query.condition else {
        return Ok(Filter::All(Vec::new()));
    };
    semi_join::check_placement(scope, condition)?;
    Filter::bind(scope, condition)
}

fn order(scope: &Scope<'_>, query: &Query) -> Result<Vec<Sort>, ApiError> {
    let mut sorts = Vec::new();
    for order in &query.order {
        let path = scope.path(&order.field)?;
        if !path.field.sortable || path.field.refuses_order {
            let message = format!(
                "field '{}' can not be sorted in a query call",
                path.field.name
            );
            return Err(scope.error("INVALID_FIELD", &order.field, message));
        }
        sorts.push(Sort {
            path,
            descending: order.descending,
            nulls_last: order.nulls_last,
        });
    }
    Ok(sorts)
}
