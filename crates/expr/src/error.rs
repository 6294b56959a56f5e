/// Why an expression or a type was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    cause: String,
    hint: String,
}

impl Error {
    pub(crate) fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub(crate) fn unsupported(what: impl std::fmt::Display) -> Self {
        Self::new(format!("{what} is not supported"), SEE_DOCS)
    }

    /// Suggests the name that was most likely meant, or else gives `hint`.
    pub(crate) fn unknown<'a>(
        cause: String,
        name: &str,
        known: impl Iterator<Item = &'a str>,
        hint: &str,
    ) -> Self {
        match crate::nearest(name, known.map(|other| (other, other))) {
            Some(other) => Self::new(cause, format!("did you mean `{other}`?")),
            None => Self::new(cause, hint),
        }
    }

    pub(crate) fn within(self, function: &str) -> Self {
        Self::new(format!("in `{function}`, {}", self.cause), self.hint)
    }

    pub fn hint(&self) -> String {
        self.hint.clone()
    }
}

pub(crate) const SEE_DOCS: &str = "docs/expressions.md lists what an expression may use";

/// Why one value has no result. The text is static so that it can never quote a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// Spark raises an error too, and its `try_` functions give null.
    Invalid(&'static str),
    /// Spark may have an answer that we cannot give, so nothing turns this into null.
    Limit(&'static str),
}

impl Fault {
    pub const OVERFLOW: Self = Self::Invalid("the number is too large for its type");
    pub const DIVISION_BY_ZERO: Self = Self::Invalid("division by zero");
    pub const TOO_LONG: Self = Self::Limit("the result is too long");

    pub fn reason(self) -> &'static str {
        let (Self::Invalid(reason) | Self::Limit(reason)) = self;
        reason
    }
}
