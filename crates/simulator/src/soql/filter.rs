//! `WHERE`: checks literals against their fields, and tests rows.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::names::{Path, Scope};
use super::semi_join;
use super::syntax::{Condition, Glyph, Literal, Name, Operator};
use crate::clock::stored;
use crate::error::ApiError;
use crate::store::{Cell, RowView};
use crate::{Field, FieldType, Id};

/// A value as it is compared and sorted. Stored dates and times sort as text.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(super) enum Key<'a> {
    Null,
    Number(f64),
    Text(Cow<'a, str>),
}

impl<'a> Key<'a> {
    pub fn of(cell: Cell<'a>, kind: FieldType) -> Self {
        if cell.is_null() {
            Self::Null
        } else if kind.is_number() {
            cell.text.parse().map_or(Self::Null, Self::Number)
        } else if kind.is_text() {
            Self::Text(cell.text.to_lowercase().into())
        } else {
            Self::Text(cell.text)
        }
    }

    pub fn order(&self, other: &Key<'a>) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }

    fn id(&self) -> Option<Id> {
        match self {
            Self::Text(text) => text.parse().ok(),
            _ => None,
        }
    }
}

pub(super) enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    /// A literal covers a span from its first value to its last: `TODAY` is a day of datetimes.
    Compare(Path, Operator, Key<'static>, Key<'static>),
    Like(Path, Vec<Glyph>),
    /// The keys are sorted.
    In(Path, Vec<Key<'static>>),
    Includes(Path, Vec<Key<'static>>),
}

impl Filter {
    pub fn bind(scope: &Scope<'_>, condition: &Condition) -> Result<Self, ApiError> {
        let each = |terms: &[Condition]| {
            terms
                .iter()
                .map(|term| Self::bind(scope, term))
                .collect::<Result<_, _>>()
        };
        let operator_error = |name: &Name| {
            let message = format!("invalid operator on field '{}'", name.text);
            Err(scope.error("INVALID_QUERY_FILTER_OPERATOR", name, message))
        };
        let keys = |name, path: &Path, literals: &[Literal]| {
            let key = |literal| Ok(span(scope, name, path, literal)?.0);
            literals
                .iter()
                .map(key)
                .collect::<Result<Vec<_>, ApiError>>()
        };
        Ok(match condition {
            Condition::And(terms) => Self::All(each(terms)?),
            Condition::Or(terms) => Self::Any(each(terms)?),
            Condition::Not(inner) => Self::Not(Box::new(Self::bind(scope, inner)?)),
            Condition::Compare(name, operator, literal) => {
                let path = filterable(scope, name)?;
                let (first, last) = span(scope, name, &path, literal)?;
                let unordered = matches!(
                    path.field.kind,
                    FieldType::Boolean | FieldType::MultiPicklist
                );
                if !matches!(operator, Operator::Equal | Operator::NotEqual)
                    && (unordered || *literal == Literal::Null)
                {
                    return operator_error(name);
                }
                Self::Compare(path, *operator, first, last)
            }
            Condition::Like(name, pattern) => {
                let path = filterable(scope, name)?;
                if !path.field.kind.is_text() {
                    return operator_error(name);
                }
                let lower = |glyph: &Glyph| match *glyph {
                    Glyph::Plain(c) => c.to_lowercase().map(Glyph::Plain).collect(),
                    escaped => vec![escaped],
                };
                Self::Like(path, pattern.iter().flat_map(lower).collect())
            }
            Condition::In(name, literals)
                if literals
                    .iter()
                    .any(|literal| matches!(literal, Literal::Period(_))) =>
            {
                let equal = |literal: &Literal| {
                    Condition::Compare(name.clone(), Operator::Equal, literal.clone())
                };
                Self::Any(each(&literals.iter().map(equal).collect::<Vec<_>>())?)
            }
            Condition::In(name, literals) => {
                let path = filterable(scope, name)?;
                let keys = keys(name, &path, literals)?;
                Self::among(path, keys)
            }
            Condition::InQuery {
                field: name,
                query,
                negated,
            } => {
                let path = filterable(scope, name)?;
                if !path.field.kind.is_id() {
                    return operator_error(name);
                }
                let ids = semi_join::ids(scope, &path, query)?;
                let among = Self::among(path, ids);
                if *negated {
                    Self::Not(Box::new(among))
                } else {
                    among
                }
            }
            Condition::Includes(name, literals) => {
                let path = filterable(scope, name)?;
                if path.field.kind != FieldType::MultiPicklist {
                    return operator_error(name);
                }
                let keys = keys(name, &path, literals)?;
                Self::Includes(path, keys)
            }
        })
    }

    pub fn checkbox(field: &Field, value: bool) -> Self {
        let key = Key::Text(value.to_string().into());
        Self::Compare(Path::own(field), Operator::Equal, key.clone(), key)
    }

    fn among(path: Path, mut keys: Vec<Key<'static>>) -> Self {
        keys.sort_by(Key::order);
        keys.dedup();
        Self::In(path, keys)
    }

    pub fn accepts(&self, row: RowView<'_>) -> bool {
        let key = |path: &Path| Key::of(path.cell(row), path.field.kind);
        match self {
            Self::All(terms) => terms.iter().all(|term| term.accepts(row)),
            Self::Any(terms) => terms.iter().any(|term| term.accepts(row)),
            Self::Not(inner) => !inner.accepts(row),
            Self::Compare(path, operator, first, last) => {
                let key = key(path);
                match operator {
                    Operator::Equal => key >= *first && key <= *last,
                    Operator::NotEqual => key < *first || key > *last,
                    _ if key == Key::Null => false,
                    Operator::Less => key < *first,
                    Operator::AtMost => key <= *last,
                    Operator::Greater => key > *last,
                    Operator::AtLeast => key >= *first,
                }
            }
            Self::Like(path, pattern) => {
                matches!(key(path), Key::Text(text) if like(pattern, &text))
            }
            Self::In(path, keys) => {
                let key = key(path);
                keys.binary_search_by(|other| other.order(&key)).is_ok()
            }
            Self::Includes(path, wanted) => {
                let Key::Text(held) = key(path) else {
                    return false;
                };
                let holds = |choice| held.split(';').any(|other| other == choice);
                wanted
                    .iter()
                    .any(|all| matches!(all, Key::Text(all) if all.split(';').all(holds)))
            }
        }
    }

    /// Whether every accepted row has `field` equal to one of some listed values.
    pub fn pins(&self, field: &str) -> bool {
        match self {
            Self::All(terms) => terms.iter().any(|term| term.pins(field)),
            Self::Any(terms) => terms.iter().all(|term| term.pins(field)),
            Self::Compare(path, Operator::Equal, key, _) => path.is_own(field) && *key != Key::Null,
            Self::In(path, _) => path.is_own(field),
            _ => false,
        }
    }

    /// Whether every accepted row has `field` equal to one value, given with `=`.
    pub fn equates(&self, field: &str) -> bool {
        match self {
            Self::All(terms) => terms.iter().any(|term| term.equates(field)),
            Self::Compare(..) => self.pins(field),
            _ => false,
        }
    }

    /// Narrows the part of the Id index that has to be read.
    pub fn narrow(&self, ids: &mut IdSpan) {
        match self {
            Self::All(terms) => terms.iter().for_each(|term| term.narrow(ids)),
            Self::In(path, keys) if path.is_key() => {
                ids.only = Some(keys.iter().filter_map(Key::id).collect())
            }
            Self::Compare(path, operator, key, _) if path.is_key() => match (operator, key.id()) {
                (Operator::Equal, id) => ids.only = Some(id.into_iter().collect()),
                (Operator::Greater | Operator::AtLeast, Some(id)) => ids.first = ids.first.max(id),
                (Operator::Less | Operator::AtMost, Some(id)) => ids.last = ids.last.min(id),
                _ => {}
            },
            _ => {}
        }
    }
}

pub(super) struct IdSpan {
    pub first: Id,
    pub last: Id,
    pub only: Option<Vec<Id>>,
}

fn filterable(scope: &Scope<'_>, name: &Name) -> Result<Path, ApiError> {
    let path = scope.path(name)?;
    let message = || {
        format!(
            "field '{}' can not be filtered in a query call",
            path.field.name
        )
    };
    if !path.field.filterable {
        Err(scope.error("INVALID_FIELD", name, message()))
    } else if path.field.refuses_filter {
        Err(scope.error("INVALID_QUERY_FILTER_OPERATOR", name, message()))
    } else {
        Ok(path)
    }
}

fn span(
    scope: &Scope<'_>,
    name: &Name,
    path: &Path,
    literal: &Literal,
) -> Result<(Key<'static>, Key<'static>), ApiError> {
    let text = |text: String| Key::Text(text.into());
    let kind = path.field.kind;
    let key = match (literal, kind) {
        (Literal::Null, FieldType::Boolean) => text("false".to_owned()),
        (Literal::Null, _) => Key::Null,
        (Literal::Bool(value), FieldType::Boolean) => text(value.to_string()),
        (Literal::Number(number), _)
            if kind.is_number() && !(kind.is_integer() && number.contains('.')) =>
        {
            number.parse().map_or(Key::Null, Key::Number)
        }
        (Literal::Text(value), _) if value.is_empty() && (kind.is_id() || kind.is_text()) => {
            Key::Null
        }
        (Literal::Text(value), _) if kind.is_id() => match value.parse::<Id>() {
            Ok(id) => text(id.to_string()),
            Err(_) => {
                return Err(scope.error(
                    "INVALID_QUERY_FILTER_OPERATOR",
                    name,
                    format!("invalid ID field: {value}"),
                ));
            }
        },
        (Literal::Text(value), _) if kind.is_text() => text(value.to_lowercase()),
        (Literal::Date(date), FieldType::Date) => text(date.to_string()),
        (Literal::DateTime(time), FieldType::DateTime)
            if scope.db.quirks.literal_fractions_compared =>
        {
            text(time.format("%Y-%m-%dT%H:%M:%S%.3f").to_string())
        }
        (Literal::DateTime(time), FieldType::DateTime) => text(stored(*time)),
        (Literal::Period(period), FieldType::Date | FieldType::DateTime) => {
            let (first, last) = period.days(scope.db.now.date_naive());
            // A bare date sorts before every instant of its day, and `T24` after them.
            return Ok((text(first.to_string()), text(format!("{last}T24"))));
        }
        _ => {
            let wanted = kind.soap_type().rsplit(':').next().unwrap_or_default();
            let quotes = if kind.is_id() || kind.is_text() {
                "should"
            } else {
                "should not"
            };
            let message = format!(
                "value of filter criterion for field '{}' must be of type {wanted} and {quotes} be enclosed in quotes",
                path.field.name
            );
            return Err(scope.error("INVALID_FIELD", name, message));
        }
    };
    Ok((key.clone(), key))
}

/// Goes back only to the latest `%`, so no pattern takes more than quadratic time.
fn like(pattern: &[Glyph], text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    let (mut p, mut t, mut retry) = (0, 0, None);
    while t < text.len() {
        match (pattern.get(p), retry) {
            (Some(Glyph::Plain('%')), _) => (p, retry) = (p + 1, Some((p + 1, t))),
            (Some(Glyph::Plain('_')), _) => (p, t) = (p + 1, t + 1),
            (Some(Glyph::Plain(c) | Glyph::Escaped(c)), _) if *c == text[t] => {
                (p, t) = (p + 1, t + 1)
            }
            (_, Some((after, from))) => (p, t, retry) = (after, from + 1, Some((after, from + 1))),
            (_, None) => return false,
        }
    }
    pattern[p..].iter().all(|glyph| *glyph == Glyph::Plain('%'))
}
