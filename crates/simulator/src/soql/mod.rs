//! SOQL: from text, through a syntax tree and a plan, to rows.

mod clauses;
mod dates;
mod filter;
mod lexer;
mod names;
mod parser;
mod plan;
mod projection;
mod restrictions;
mod semi_join;
mod syntax;

use parser::parse;
pub(crate) use plan::{Api, Output, Plan, Splitting, matching_ids};
pub(crate) use projection::{Column, Node, Projection, Selected};
use syntax::Item;

/// The object that a well-formed query reads, and whether it only counts or aggregates.
pub(crate) fn outline(soql: &str) -> Option<(String, bool)> {
    let query = parse(soql).ok()?;
    let counts = matches!(query.items[0], Item::Count | Item::Aggregate { .. });
    Some((query.object.text, counts))
}
