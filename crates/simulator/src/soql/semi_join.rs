//! `IN (SELECT ...)`: where it may stand, and the Ids that it stands for.

use super::filter::Key;
use super::names::{Path, Scope};
use super::plan::{bind_filter, matching};
use super::syntax::{Condition, Item, Query};
use crate::FieldType;
use crate::error::ApiError;

const MOST_SEMI_JOINS: usize = 2;
const NOT_IN_SEMI_JOINS: [&str; 6] = [
    "ActivityHistory",
    "Attachment",
    "Event",
    "Note",
    "OpenActivity",
    "Task",
];
const NESTED: &str = "Semi join sub-selects are only allowed at the top level WHERE expressions and not in nested WHERE expressions.";

impl Condition {
    pub(super) fn semi_joins(&self) -> usize {
        match self {
            Self::And(terms) | Self::Or(terms) => terms.iter().map(Self::semi_joins).sum(),
            Self::Not(inner) => inner.semi_joins(),
            Self::InQuery { .. } => 1,
            _ => 0,
        }
    }
}

pub(super) fn check_placement(scope: &Scope<'_>, condition: &Condition) -> Result<(), ApiError> {
    if condition.semi_joins() > MOST_SEMI_JOINS {
        return Err(ApiError::malformed(
            "Maximum 2 semi join sub-selects are allowed",
        ));
    }
    check_depth(scope, condition, true)
}

fn check_depth(scope: &Scope<'_>, condition: &Condition, top: bool) -> Result<(), ApiError> {
    let refusal = match condition {
        _ if condition.semi_joins() == 0 => return Ok(()),
        // Parentheses around one term mean nothing.
        Condition::And(terms) if let [only] = &terms[..] => return check_depth(scope, only, top),
        Condition::And(terms) if top || !scope.db.quirks.grouped_semi_joins_refused => {
            return terms
                .iter()
                .try_for_each(|term| check_depth(scope, term, false));
        }
        Condition::Or(_) if top => "Semi join sub-selects are not allowed with the 'OR' operator",
        Condition::And(_) | Condition::Or(_) => NESTED,
        Condition::Not(_) => "'NOT' operator cannot be combined with semi/anti join subqueries",
        _ => return Ok(()),
    };
    Err(ApiError::malformed(refusal))
}

/// The objects whose Ids a field holds.
fn targets<'a>(scope: &Scope<'a>, path: &'a Path) -> &'a [String] {
    match path.field.kind {
        FieldType::Id => std::slice::from_ref(&scope.db.tables[scope.table].object.name),
        _ => &path.field.targets,
    }
}

pub(super) fn ids(
    outer: &Scope<'_>,
    left: &Path,
    query: &Query,
) -> Result<Vec<Key<'static>>, ApiError> {
    let scope = Scope::new(outer.db, outer.soql, &query.object, query.alias.as_deref())?;
    let path = match &query.items[..] {
        [Item::Field(name)] if query.order.is_empty() && query.limit.is_none() => {
            Some(scope.path(name)?)
        }
        _ => None,
    };
    let path = path
        .filter(|path| path.field.kind.is_id() && path.hops.is_empty())
        .ok_or_else(|| {
            ApiError::malformed(
                "The inner select must have one Id field of its own, and no ORDER BY or LIMIT",
            )
        })?;
    let object = &scope.db.tables[scope.table].object.name;
    let refusal = if !left.hops.is_empty() {
        format!(
            "The left operand '{}' cannot have more than one level of relationships",
            left.name()
        )
    } else if scope.table == outer.table {
        "The inner and outer selects should not be on the same object type".to_owned()
    } else if NOT_IN_SEMI_JOINS.contains(&&**object) {
        format!("Entity '{object}' is not supported for semi join inner selects")
    } else if query
        .condition
        .as_ref()
        .is_some_and(|inner| inner.semi_joins() > 0)
    {
        "Nesting of semi join sub-selects is not supported".to_owned()
    } else if !targets(outer, left)
        .iter()
        .any(|target| targets(&scope, &path).contains(target))
    {
        format!(
            "The selected field '{}' and the left operand '{}' should point to the same object type",
            path.name(),
            left.name()
        )
    } else {
        let filter = bind_filter(&scope, query)?;
        let cells = matching(scope.db, scope.table, &filter, false)
            .map(|row| path.cell(scope.db.view(scope.table, row)));
        let ids = cells.filter(|cell| !cell.is_null());
        return Ok(ids
            .map(|cell| Key::of(cell.into_owned(), FieldType::Id))
            .collect());
    };
    Err(ApiError::malformed(refusal))
}
