//! A query as it was written.

use chrono::NaiveDate;

use super::dates::Period;
use crate::clock::Time;

/// A name, perhaps dotted, and where it stands in the query.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    pub at: usize,
}

#[derive(Debug)]
pub(crate) struct Query {
    pub items: Vec<Item>,
    pub object: Name,
    pub alias: Option<String>,
    /// What follows `USING SCOPE`.
    pub scope: Option<String>,
    pub condition: Option<Condition>,
    pub grouped: bool,
    pub order: Vec<Order>,
    pub limit: Option<usize>,
    pub offset: Option<usize>,
}

#[derive(Debug)]
pub(crate) enum Item {
    Field(Name),
    /// `FIELDS(ALL)`, `FIELDS(STANDARD)` or `FIELDS(CUSTOM)`.
    Fields {
        standard: bool,
        custom: bool,
    },
    /// `COUNT()`.
    Count,
    Aggregate {
        function: Function,
        field: Name,
        alias: Option<String>,
    },
    Children,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Count,
    Min,
    Max,
}

#[derive(Debug)]
pub(crate) struct Order {
    pub field: Name,
    pub descending: bool,
    pub nulls_last: bool,
}

#[derive(Debug)]
pub(crate) enum Condition {
    And(Vec<Condition>),
    Or(Vec<Condition>),
    Not(Box<Condition>),
    Compare(Name, Operator, Literal),
    Like(Name, Vec<Glyph>),
    In(Name, Vec<Literal>),
    InQuery {
        field: Name,
        query: Box<Query>,
        negated: bool,
    },
    Includes(Name, Vec<Literal>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// One element of a quoted string, where `%` and `_` matter only to `LIKE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Glyph {
    Plain(char),
    Escaped(char),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Date(NaiveDate),
    DateTime(Time),
    /// Such as `YESTERDAY`.
    Period(Period),
}

impl Condition {
    /// Whether it tests a field with "id" anywhere in its name.
    pub fn names_an_id(&self) -> bool {
        match self {
            Self::And(terms) | Self::Or(terms) => terms.iter().any(Self::names_an_id),
            Self::Not(inner) => inner.names_an_id(),
            Self::Compare(field, ..)
            | Self::Like(field, _)
            | Self::In(field, _)
            | Self::InQuery { field, .. }
            | Self::Includes(field, _) => {
                let name = field.text.rsplit('.').next().unwrap_or_default();
                name.to_ascii_lowercase().contains("id")
            }
        }
    }
}
