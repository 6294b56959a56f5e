//! What one object demands of a query, and what it adds to the query unasked.

use std::time::Duration;

use super::filter::Filter;
use super::plan::{Api, Output};
use super::syntax::Query;
use crate::Object;
use crate::error::ApiError;
use crate::schema::PRIVATE;
use crate::store::{Database, Table};

const LONGEST_RUN: Duration = Duration::from_secs(120);

/// Refuses a query whatever it says.
pub(super) fn check_object(object: &Object) -> Result<(), ApiError> {
    if !object.queryable {
        let message = format!("entity type {} does not support query", object.name);
        return Err(ApiError::bad_request("INVALID_TYPE_FOR_OPERATION", message));
    }
    match &object.habits.refusal {
        Some((code, message)) => Err(ApiError::bad_request(code, message)),
        None => Ok(()),
    }
}

pub(super) fn check_query(
    db: &Database,
    object: &Object,
    (query, output, filter): (&Query, &Output, &Filter),
    api: Api,
) -> Result<(), ApiError> {
    let aggregates = !matches!(output, Output::Rows(_));
    let unmet = if aggregates && object.habits.refuses_aggregates {
        Some(format!(
            "{} does not support aggregate queries",
            object.name
        ))
    } else if db.waives_restrictions(object) {
        None
    } else {
        missing_filter(object, filter).or_else(|| missing_limit(object, query))
    };
    if let Some(usual) = unmet {
        let code = match api {
            Api::Bulk => "API_ERROR",
            Api::Rest => "MALFORMED_QUERY",
        };
        let message = object.habits.restriction_message.clone().unwrap_or(usual);
        return Err(ApiError::bad_request(code, message));
    }
    let bounded = matches!(output, Output::Count) && query.limit.is_some();
    if aggregates && object.habits.slow_to_count && !bounded {
        return Err(ApiError {
            takes: LONGEST_RUN,
            ..ApiError::timeout()
        });
    }
    Ok(())
}

fn missing_filter(object: &Object, filter: &Filter) -> Option<String> {
    let required = &object.required_filter;
    let (meets, lists): (fn(&Filter, &str) -> bool, _) = match object.habits.equals_only {
        true => (Filter::equates, ""),
        false => (Filter::pins, " or multiple Id's using the IN operator"),
    };
    (!required.is_empty() && !required.iter().any(|field| meets(filter, field))).then(|| {
        format!(
            "Implementation restriction: {} requires a filter by a single Id on {} using the equals operator{lists}.",
            object.name,
            required.join(" or ")
        )
    })
}

fn missing_limit(object: &Object, query: &Query) -> Option<String> {
    let most = object.habits.required_limit?;
    query.limit.is_none_or(|limit| limit > most).then(|| {
        format!(
            "Implementation restriction: {} only allows security evaluation for non-admin users when LIMIT is specified and at most {most}",
            object.name
        )
    })
}

/// The query's filter, with the terms that its object and its `USING SCOPE` imply.
pub(super) fn with_implied_terms(
    table: &Table,
    query: &Query,
    filter: Filter,
) -> Result<Filter, ApiError> {
    let habits = &table.object.habits;
    let private = match &query.scope {
        None => false,
        Some(scope) if scope.eq_ignore_ascii_case("everything") => false,
        Some(scope) if scope.eq_ignore_ascii_case("allPrivate") && habits.private_rows => true,
        Some(scope) => {
            let message = format!("Scope '{scope}' is not supported for {}", table.object.name);
            return Err(ApiError::bad_request("INVALID_QUERY_SCOPE", message));
        }
    };
    let implied = habits.implied_filter.as_deref();
    let implied = implied.filter(|checkbox| !filter.pins(checkbox) && !filter.pins("Id"));
    let terms = [
        implied.map(|checkbox| (checkbox, true)),
        habits.private_rows.then_some((PRIVATE, private)),
    ];
    let term = |(name, value)| Some(Filter::checkbox(table.field(name)?, value));
    let terms = terms.into_iter().flatten().filter_map(term);
    Ok(Filter::All(terms.chain([filter]).collect()))
}
