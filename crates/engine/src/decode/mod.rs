//! From the org's JSON and CSV to Arrow. Both go through one set of parsers, so that a record gives
//! the same row by every API.

mod builder;
mod column;
mod convert;
mod csv;
mod json;
mod number;
mod projection;
mod rows;
mod split;
mod time;
mod treatment;

pub(crate) use column::ColumnBuilder;
pub(crate) use convert::convert;
pub use convert::value_text;
pub use csv::CsvDecoder;
pub use json::decode_json;
pub use projection::Projection;
pub(crate) use projection::{Changes, Role, SourceField};
pub use rows::{Reject, Rows};
pub(crate) use rows::{flags, id_array, latest_stamp};
pub(crate) use treatment::{HashKey, Treatment};

/// Why a value is not stored as the org sent it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("rounded: more digits than the column holds")]
    Rounded,
    #[error("stored as null: outside the column's range")]
    OutOfRange,
    #[error("stored as null: not {0}")]
    Not(&'static str),
    #[error("stored as null: larger than `base64_max`")]
    TooLarge,
    /// Of an added column, whose entry holds the expression's inputs.
    #[error("stored as null: {0}")]
    Failed(String),
    /// The destination says what it stored instead, and why.
    #[error("{0}")]
    Altered(&'static str),
    /// Of an entry whose text the error table itself cannot hold.
    #[error("{0}; `value` is the text as a JSON string")]
    Quoted(Box<Misfit>),
    #[error("{0}{suffix}", suffix = Self::HASHED)]
    Hashed(Box<Misfit>),
}

impl Misfit {
    /// Ends the reason of an entry that holds no plain value.
    pub(crate) const HASHED: &str = "; `value` is the hash of the text";
}

/// A parsed value, and whether it equals its text.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Parsed<T> {
    Exact(T),
    Rounded(T),
}
