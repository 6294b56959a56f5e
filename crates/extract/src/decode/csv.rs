//! Bulk result pages, decoded as their bytes arrive.

use std::borrow::Cow;
use std::sync::Arc;

use downpour_model::{Error, Result};

use super::builder::RowsBuilder;
use super::split::{Malformed, Splitter, ValueRange};
use crate::projection::Projection;
use crate::rows::Rows;

/// Rows are handed on in batches of about this much memory, however large the page.
const BATCH_BYTES: usize = 2 << 20;
/// Wide rows may take twice that to reach this many, since a batch costs time for every column.
const LEAST_BATCH_ROWS: usize = 500;

/// An object's long text fields hold 1,638,400 characters at most, so no real row comes near.
const MAX_ROW_BYTES: usize = 16 << 20;

/// The text is gone through once for each column, so it should fit the processor's cache.
const PIECE_BYTES: usize = 256 << 10;

/// Decodes one page: a header line, then rows.
pub struct CsvDecoder {
    projection: Arc<Projection>,
    splitter: Splitter,
    builder: RowsBuilder,
    /// The projection's position of each CSV column, once the header has been read.
    columns: Option<Vec<usize>>,
    batch_bytes: usize,
    /// Since the piece in which a row last ended. Empty lines count, which take no memory.
    bytes_without_row: usize,
    rows: u64,
}

impl CsvDecoder {
    pub fn new(projection: Arc<Projection>) -> Self {
        Self {
            splitter: Splitter::new(projection.fields.len()),
            builder: RowsBuilder::new(projection.clone(), 0),
            columns: None,
            projection,
            batch_bytes: 0,
            bytes_without_row: 0,
            rows: 0,
        }
    }

    /// Takes the next bytes of the page, and gives a batch when one is full.
    pub fn push(&mut self, input: &[u8]) -> Result<Option<Rows>> {
        input
            .chunks(PIECE_BYTES)
            .try_for_each(|chunk| self.decode(chunk))?;
        let is_short = self.builder.rows() < LEAST_BATCH_ROWS;
        if self.batch_bytes < BATCH_BYTES << usize::from(is_short) {
            return Ok(None);
        }
        self.batch_bytes = 0;
        Ok(Some(self.builder.take()))
    }

    /// How many whole rows have been decoded.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// The last batch. Fails if the page stops in the middle of a line.
    pub fn finish(mut self) -> Result<Rows> {
        if self.splitter.unfinished() > 0 {
            return Err(Error::Unintelligible(
                "a result page ends in the middle of a row".into(),
            ));
        }
        Ok(self.builder.take())
    }

    fn decode(&mut self, chunk: &[u8]) -> Result<()> {
        self.bytes_without_row += chunk.len();
        if self.bytes_without_row > MAX_ROW_BYTES {
            return Err(Error::Endless("a row is longer than 16 MiB".into()));
        }
        let width = self.projection.fields.len();
        let (bytes, mut values) = self.splitter.push(chunk).map_err(|malformed| {
            Error::Unintelligible(match malformed {
                Malformed::Width => format!("a result line does not have {width} values"),
                Malformed::StrayQuote => "a result line has a quote that is not escaped".into(),
            })
        })?;
        if self.columns.is_none()
            && let Some(header) = values.split_off(..width)
        {
            let names = header
                .iter()
                .map(|name| String::from_utf8_lossy(&bytes[name.range()]));
            self.columns = Some(positions(&self.projection, names)?);
        }
        let Some(columns) = self.columns.as_ref().filter(|_| !values.is_empty()) else {
            return Ok(());
        };
        self.bytes_without_row = 0;
        self.builder.make_room();
        // One check of all the text is much cheaper than one for each value.
        match simdutf8::basic::from_utf8(bytes) {
            Ok(text) => {
                for (at, &column) in columns.iter().enumerate() {
                    let texts = values[at..]
                        .iter()
                        .step_by(width)
                        .map(|value| &text[value.range()]);
                    self.builder.push(column, texts);
                }
                self.builder.end_rows(values.len() / width)?;
            }
            Err(_) => values
                .chunks(width)
                .try_for_each(|line| push_doubtful(&mut self.builder, bytes, line, columns))?,
        }
        self.rows += (values.len() / width) as u64;
        // A null takes room too.
        self.batch_bytes += bytes.len() + 3 * values.len();
        Ok(())
    }
}

fn push_doubtful(
    builder: &mut RowsBuilder,
    bytes: &[u8],
    line: &[ValueRange],
    columns: &[usize],
) -> Result<()> {
    for (value, &column) in line.iter().zip(columns) {
        match String::from_utf8_lossy(&bytes[value.range()]) {
            Cow::Borrowed(text) => builder.push(column, std::iter::once(text)),
            Cow::Owned(readable) => builder.push_garbled(column, readable),
        }
    }
    builder.end_rows(1)
}

fn positions(
    projection: &Projection,
    names: impl Iterator<Item = impl AsRef<str>>,
) -> Result<Vec<usize>> {
    let mut is_taken = vec![false; projection.fields.len()];
    let position = |name: &str| {
        let at = projection.position(name)?;
        (!std::mem::replace(&mut is_taken[at], true)).then_some(at)
    };
    let names: Vec<_> = names.collect();
    let positions: Option<_> = names.iter().map(AsRef::as_ref).map(position).collect();
    let wrong = "a result page's header is not the list of fields asked for";
    positions.ok_or_else(|| Error::Unintelligible(wrong.into()))
}
