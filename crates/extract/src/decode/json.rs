//! REST query records. Numbers are read from their text, as in CSV.

use std::fmt;
use std::sync::Arc;

use downpour_destination::ColumnType;
use downpour_model::{Error, Result};
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::builder::RowsBuilder;
use crate::projection::Projection;
use crate::rows::Rows;

/// A field's name and its value.
const USUAL_MEMBER_BYTES: usize = 28;

/// Decodes the `records` arrays of one or more pages into one batch.
pub fn decode_json<'a>(
    projection: &Arc<Projection>,
    pages: impl IntoIterator<Item = &'a str>,
) -> Result<Rows> {
    let pages = Vec::from_iter(pages);
    let values = pages.iter().map(|page| page.len()).sum::<usize>() / USUAL_MEMBER_BYTES;
    let mut records = Records {
        projection,
        builder: RowsBuilder::new(projection.clone(), values / projection.fields.len()),
        is_filled: vec![false; projection.fields.len()],
        refusal: None,
    };
    for page in pages {
        if let Err(error) = serde_json::Deserializer::from_str(page).deserialize_seq(&mut records) {
            let garbled = || Error::Unintelligible(format!("a query page is garbled: {error}"));
            return Err(records.refusal.unwrap_or_else(garbled));
        }
    }
    Ok(records.builder.take())
}

struct Records<'a> {
    projection: &'a Projection,
    builder: RowsBuilder,
    is_filled: Vec<bool>,
    /// Carries our own error past serde, whose errors are text.
    refusal: Option<Error>,
}

impl Records<'_> {
    fn push(&mut self, column: usize, json: &str) {
        let keeps_json = self.projection.fields[column].natural == ColumnType::Json;
        let quoted = json
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'));
        let unescaped;
        let text = match quoted {
            _ if json == "null" => "",
            Some(text) if !keeps_json && memchr::memchr(b'\\', text.as_bytes()).is_none() => text,
            Some(escaped) if !keeps_json => {
                unescaped = serde_json::from_str::<String>(json);
                match &unescaped {
                    Ok(text) => text,
                    // Half of a surrogate pair, as when the org cuts a text in the middle of an emoji.
                    Err(_) => return self.builder.push_garbled(column, escaped.into()),
                }
            }
            _ => json,
        };
        self.builder.push(column, std::iter::once(text));
    }

    fn end_row(&mut self) -> Result<()> {
        // A null is sent with its key, so a missing key must not pass for one.
        if let Some(at) = self.is_filled.iter().position(|is_filled| !is_filled) {
            let field = &self.projection.fields[at].name;
            return Err(Error::Unintelligible(format!("a record lacks `{field}`")));
        }
        self.is_filled.fill(false);
        self.builder.end_rows(1)
    }
}

impl<'de> Visitor<'de> for &mut Records<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut records: A) -> Result<(), A::Error> {
        while records.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut record: A) -> Result<(), A::Error> {
        // Keys come in the order of the query, so the next field is nearly always the one.
        let mut next = 0;
        while let Some(key) = record.next_key::<&str>()? {
            let column = match self.projection.fields.get(next) {
                Some(field) if field.name.as_str() == key => Some(next),
                _ if key == "attributes" => None,
                _ => self.projection.position(key),
            };
            match column.filter(|column| !self.is_filled[*column]) {
                Some(column) => {
                    self.push(column, record.next_value::<&RawValue>()?.get());
                    self.is_filled[column] = true;
                    next = column + 1;
                }
                None => drop(record.next_value::<IgnoredAny>()?),
            }
        }
        self.end_row().map_err(|refusal| {
            self.refusal = Some(refusal);
            serde::de::Error::custom("refused")
        })
    }
}

impl<'de> DeserializeSeed<'de> for &mut Records<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}
