//! What the user has done to a field's values on their way into the table.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use aws_lc_rs::hmac;
use downpour_destination::ColumnType;
use downpour_salesforce::Secret;
use serde::{Deserialize, Serialize};

use super::{Misfit, convert, value_text};
use crate::Side;
use crate::schema::ByField;

/// In this order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Treatment {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trim: Option<Side>,
    /// For the values of a field history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_field: Option<Box<ByField>>,
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub ty: Option<ColumnType>,
    /// The [`fingerprint`](HashKey::fingerprint) of the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
}

impl Treatment {
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    /// Some or all values are hashed or left out.
    pub fn conceals(&self) -> bool {
        self.hash.is_some() || self.by_field.is_some()
    }

    /// Whether values that were stored under `old` may be plain where they no longer should be.
    pub fn conceals_more_than(&self, old: &Self) -> bool {
        (self.hash.is_some() && old.hash.is_none())
            || (self.by_field.is_some() && !self.has_by_field_of(old))
    }

    pub fn has_by_field_of(&self, other: &Self) -> bool {
        match (&self.by_field, &other.by_field) {
            (Some(own), Some(other)) => own.treats_like(other),
            (own, other) => own == other,
        }
    }

    /// The type of the values before they are hashed.
    pub fn plain_type(&self, natural: ColumnType) -> ColumnType {
        self.ty.unwrap_or(natural)
    }

    /// Text and numbers are parsed straight into the chosen type, which may hold what the usual one
    /// cannot. Other values are spelled differently by each API, so they go by way of their own type.
    pub fn parsed_type(&self, natural: ColumnType) -> ColumnType {
        use ColumnType::*;
        let is_number = |ty| matches!(ty, Int | Long | Decimal { .. } | Double);
        match self.ty.filter(|_| self.by_field.is_none()) {
            Some(chosen) if natural == Text || (is_number(natural) && is_number(chosen)) => chosen,
            _ => natural,
        }
    }

    /// Converts and hashes a column, and gives the row, text and reason of each value that did not fit.
    pub fn finish(
        &self,
        mut column: ArrayRef,
        key: Option<&HashKey>,
    ) -> (ArrayRef, Vec<(usize, String, Misfit)>) {
        let mut misfits = Vec::new();
        if let Some(ty) = self.ty.filter(|ty| ty.arrow() != *column.data_type()) {
            (column, misfits) = convert(&column, ty);
        }
        if self.hash.is_some() {
            let key = key.expect("a hashed field has a key");
            let hashes = (0..column.len()).map(|row| Some(key.hash(&value_text(&column, row)?)));
            column = Arc::new(hashes.collect::<StringArray>());
        }
        (column, misfits)
    }

    /// The text of a value that did not fit, as the error table may show it.
    pub fn conceal(&self, text: String, key: Option<&HashKey>) -> String {
        match key.filter(|_| self.hash.is_some()) {
            Some(key) => key.hash(&text),
            None => text,
        }
    }

    /// The reason that goes with the text of [`conceal`](Self::conceal).
    pub fn explain(&self, reason: Misfit) -> Misfit {
        match self.hash {
            Some(_) => Misfit::Hashed(Box::new(reason)),
            None => reason,
        }
    }
}

impl Side {
    /// Spaces only, as in SQL.
    pub(crate) fn trim(self, text: &str) -> &str {
        match self {
            Self::Left => text.trim_start_matches(' '),
            Self::Right => text.trim_end_matches(' '),
            Self::Both => text.trim_matches(' '),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct HashKey(Arc<hmac::Key>);

impl HashKey {
    pub fn new(secret: &Secret) -> Self {
        Self(Arc::new(hmac::Key::new(
            hmac::HMAC_SHA256,
            secret.expose().as_bytes(),
        )))
    }

    pub fn hash(&self, text: &str) -> String {
        let tag = hmac::sign(&self.0, text.as_bytes());
        tag.as_ref()
            .iter()
            .fold(String::with_capacity(64), |mut hex, byte| {
                let _ = write!(hex, "{byte:02x}");
                hex
            })
    }

    /// Tells keys apart, and says no more about the key than any hashed value does.
    pub fn fingerprint(&self) -> String {
        self.hash("downpour")[..16].into()
    }
}
