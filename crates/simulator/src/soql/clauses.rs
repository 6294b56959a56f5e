//! What each API allows a query to select and to say.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Projection;
use super::names::{Path, Scope};
use super::plan::{Aggregate, Api, Output};
use super::syntax::{Item, Query};
use crate::FieldType;
use crate::error::ApiError;

const LARGEST_OFFSET: usize = 2_000;
const MOST_ROWS_WITH_ALL_FIELDS: usize = 200;

pub(super) fn check_clauses(query: &Query, api: Api) -> Result<(), ApiError> {
    let has = |wanted: fn(&Item) -> bool| query.items.iter().any(wanted);
    let children = has(|item| matches!(item, Item::Children));
    let aggregates = has(|item| matches!(item, Item::Count | Item::Aggregate { .. }));
    let unbounded = has(|item| matches!(item, Item::Fields { custom: true, .. }));
    let bulk_refusal = |message: &str| Err(ApiError::bad_request("API_ERROR", message));
    match api {
        Api::Bulk if children => bulk_refusal(
            "Aggregate Relationships not supported in Bulk V2 Query with CSV content type",
        ),
        Api::Bulk if aggregates || query.grouped => {
            bulk_refusal("Aggregate queries are not supported in Bulk Query")
        }
        Api::Bulk if query.offset.is_some() => {
            bulk_refusal("OFFSET is not supported in Bulk Query")
        }
        Api::Bulk if unbounded => bulk_refusal(
            "The SOQL FIELDS function is not supported with an unbounded set of fields in this API.",
        ),
        _ if children || query.grouped => Err(ApiError::malformed(
            "the simulator supports neither child subqueries nor GROUP BY",
        )),
        _ if aggregates && !query.order.is_empty() => Err(ApiError::malformed(
            "COUNT() and ORDER BY may not be used together",
        )),
        _ if unbounded
            && query
                .limit
                .is_none_or(|limit| limit > MOST_ROWS_WITH_ALL_FIELDS) =>
        {
            Err(ApiError::malformed(
                "The SOQL FIELDS function must have a LIMIT of at most 200",
            ))
        }
        _ if query.offset.is_some_and(|offset| offset > LARGEST_OFFSET) => {
            Err(ApiError::bad_request(
                "NUMBER_OUTSIDE_VALID_RANGE",
                "Maximum SOQL offset allowed is 2000",
            ))
        }
        _ => Ok(()),
    }
}

pub(super) fn output(scope: &Scope<'_>, query: &Query, api: Api) -> Result<Output, ApiError> {
    let table = &scope.db.tables[scope.table];
    let (mut paths, mut aggregates, mut unnamed) = (Vec::new(), Vec::new(), 0..);
    for item in &query.items {
        match item {
            Item::Count if query.items.len() == 1 => return Ok(Output::Count),
            Item::Count | Item::Children => {
                return Err(ApiError::malformed("COUNT() must be selected alone"));
            }
            Item::Field(name) => paths.push(scope.path(name)?),
            Item::Fields { standard, custom } => {
                let fields = table.listed_fields().filter(|field| {
                    if field.is_custom() {
                        *custom
                    } else {
                        *standard
                    }
                });
                paths.extend(fields.map(Path::own));
            }
            Item::Aggregate {
                function,
                field,
                alias,
            } => {
                let path = scope.path(field)?;
                if !path.field.sortable || path.field.kind == FieldType::Boolean {
                    let message = format!(
                        "field {} does not support aggregate operators",
                        path.field.name
                    );
                    return Err(scope.error("MALFORMED_QUERY", field, message));
                }
                let name = alias
                    .clone()
                    .unwrap_or_else(|| format!("expr{}", unnamed.next().unwrap_or(0)));
                aggregates.push(Aggregate {
                    name,
                    function: *function,
                    path,
                });
            }
        }
    }
    if !aggregates.is_empty() {
        return match paths.first() {
            Some(path) => Err(ApiError::malformed(format!(
                "Field must be grouped or aggregated: {}",
                path.name()
            ))),
            None => Ok(Output::Aggregates(aggregates)),
        };
    }
    let mut seen = BTreeSet::new();
    for path in &paths {
        if !seen.insert(path.name()) {
            return Err(ApiError::malformed(format!(
                "duplicate field selected: {}",
                path.name()
            )));
        }
        let refusal = match path.field.kind {
            _ if api == Api::Rest => continue,
            FieldType::Base64 => "Blob field not supported in Bulk V2 Query with CSV content type",
            kind if kind.is_structured() => "Selecting compound data not supported in Bulk Query",
            _ => continue,
        };
        return Err(ApiError::bad_request("API_ERROR", refusal));
    }
    if table
        .object
        .field_limit
        .is_some_and(|most| paths.len() > most)
    {
        return Err(ApiError::too_complicated());
    }
    Ok(Output::Rows(Arc::new(Projection::new(
        scope.db,
        scope.table,
        &paths,
    ))))
}
