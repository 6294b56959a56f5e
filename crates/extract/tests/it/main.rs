//! Decoding, through the public API. Whole passes are tested in the `downpour` crate, where the
//! engine meets a simulated org and a real destination.

mod decoding;
#[cfg(feature = "recorded")]
mod recorded;

use std::sync::Arc;

use downpour_extract::{CsvDecoder, Projection, Rows};
use downpour_model::Result;
use downpour_model::values::value_text;
use serde_json::json;

/// Of an object with an Id and these fields, given by name and Salesforce type.
fn projection(fields: &[(&str, &str)]) -> Arc<Projection> {
    let fields = [("Id", "id")].iter().chain(fields);
    let fields: Vec<_> = fields
        .map(|(name, kind)| json!({"name": name, "type": kind}))
        .collect();
    let describe = serde_json::from_value(json!({"name": "Thing__c", "fields": fields})).unwrap();
    Projection::of(&describe).unwrap()
}

fn decode_csv<'a>(
    projection: &Arc<Projection>,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Rows> {
    let mut decoder = CsvDecoder::new(projection.clone());
    for chunk in chunks {
        assert!(decoder.push(chunk)?.is_none(), "test pages fit one batch");
    }
    decoder.finish()
}

fn column(rows: &Rows, name: &str) -> Vec<Option<String>> {
    let values = rows.values.column_by_name(name).unwrap();
    (0..rows.len()).map(|row| value_text(values, row)).collect()
}
