//! Why an org cannot be built.

use std::path::PathBuf;

/// Five system fields, and Salesforce's most custom fields with room for standard ones.
pub(crate) const WIDE_COLUMNS: std::ops::RangeInclusive<usize> = 6..=1_000;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable {
        path: PathBuf,
        reason: std::io::Error,
    },
    #[error("{} holds no .json files; put there the answer of `sobjects/NAME/describe` for each object", .0.display())]
    NoDescribes(PathBuf),
    #[error("{} is not a Salesforce describe: {reason}; save the API's answer unchanged, as UTF-8", path.display())]
    NotADescribe { path: PathBuf, reason: String },
    #[error("the wide object takes {least} to {most} columns, not {0}", least = WIDE_COLUMNS.start(), most = WIDE_COLUMNS.end())]
    Columns(usize),
    #[error("the JWT key is not an RSA public key or certificate, in PEM or DER")]
    JwtKey,
    #[error("{0}")]
    Schema(String),
}
