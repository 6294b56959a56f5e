//! Collects values, given as text, into Arrow columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use downpour_salesforce::RecordId;

use super::{ColumnBuilder, Misfit, Projection, Reject, Rows, time};
use crate::schema::{ByField, FIELD};
use crate::{Error, Result};

/// What objects give as the Id of every row when their rows have none.
const PLACEHOLDER_ID: &str = "000000000000000AAA";

const USUAL_TEXT_BYTES: usize = 20;

pub(super) struct RowsBuilder {
    projection: Arc<Projection>,
    columns: Vec<ColumnBuilder>,
    ids: Vec<RecordId>,
    rejects: Vec<Reject>,
    /// Those that have been ended.
    rows: usize,
    /// Of the rows being built, whose Ids may come after them: row, column, text and reason.
    misfits: Vec<(usize, usize, String, Misfit)>,
    /// The rows of the batch that was just taken, and the bytes of text in each of its columns.
    taken: Option<(usize, Vec<usize>)>,
}

impl RowsBuilder {
    /// With room for about this many rows.
    pub fn new(projection: Arc<Projection>, rows: usize) -> Self {
        Self {
            columns: builders(
                &projection,
                rows,
                std::iter::repeat(rows * USUAL_TEXT_BYTES),
            ),
            projection,
            ids: Vec::new(),
            rejects: Vec::new(),
            rows: 0,
            misfits: Vec::new(),
            taken: None,
        }
    }

    /// Gives one column of the rows being built. Going column by column keeps each loop to one type.
    #[inline]
    pub fn push<'a>(&mut self, column: usize, texts: impl Iterator<Item = &'a str> + Clone) {
        let (field, builder) = (&self.projection.fields[column], &mut self.columns[column]);
        if column == self.projection.id {
            self.ids.extend(texts.flat_map(RecordId::parse));
            return builder.extend(
                self.ids[self.rows..].iter().map(RecordId::as_str),
                |_, _| {},
            );
        }
        let mut report = |at: usize, misfit| {
            let text = texts.clone().nth(at).expect("it was just seen");
            self.misfits
                .push((self.rows + at, column, text.into(), misfit));
        };
        if field.treatment.trim.is_none() && !field.untyped {
            return builder.extend(texts.clone(), report);
        }
        for (at, text) in texts.clone().enumerate() {
            let trimmed = field.treatment.trim.map_or(text, |side| side.trim(text));
            let misfit = match field.untyped {
                true => builder.push(&one_spelling(trimmed)),
                false => builder.push(trimmed),
            };
            if let Some(misfit) = misfit {
                report(at, misfit);
            }
        }
    }

    /// For the one row being built: stores null for bytes that are not text, and keeps what can be
    /// read of them.
    pub fn push_garbled(&mut self, column: usize, readable: String) {
        self.columns[column].push("");
        self.misfits
            .push((self.rows, column, readable, Misfit::Not("valid Unicode")));
    }

    /// Once every column has `count` more values.
    pub fn end_rows(&mut self, count: usize) -> Result<()> {
        let ids = &self.ids[self.rows..];
        if ids.len() != count {
            return Err(Error::Unintelligible("a record has no valid Id".into()));
        }
        if ids
            .iter()
            .any(|id| id.as_bytes() == PLACEHOLDER_ID.as_bytes())
        {
            return Err(Error::Unsupported(
                "its rows have no Ids of their own".into(),
            ));
        }
        self.rows += count;
        self.misfits.sort_by_key(|(row, ..)| *row);
        for (row, column, value, reason) in std::mem::take(&mut self.misfits) {
            self.reject(self.ids[row], column, value, reason);
        }
        Ok(())
    }

    fn reject(&mut self, id: RecordId, column: usize, value: String, reason: Misfit) {
        let field = &self.projection.fields[column];
        if field.is_stored {
            self.rejects.push(Reject {
                field: field.column.name.clone(),
                value: field
                    .treatment
                    .conceal(value, self.projection.hash_key.as_ref()),
                reason: field.treatment.explain(reason),
                id,
            });
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Makes room for a batch like the last. Until then, a download that waits holds only that one.
    pub fn make_room(&mut self) {
        let with_slack = |size: usize| size + size / 8;
        if let Some((rows, bytes)) = self.taken.take() {
            self.columns = builders(
                &self.projection,
                with_slack(rows),
                bytes.into_iter().map(with_slack),
            );
        }
    }

    /// Treats the values of a field history, and their rejects, as the field that each row names.
    fn follow_parent(&mut self, columns: &mut [ArrayRef]) {
        for (at, field) in self.projection.fields.iter().enumerate() {
            let Some(by_field) = &field.treatment.by_field else {
                continue;
            };
            let names = self
                .projection
                .position(FIELD)
                .map(|at| columns[at].clone());
            let names = names.as_ref().and_then(|names| names.as_string_opt());
            let key = field.parent_key.as_ref();
            columns[at] = by_field.carry(&ByField::default(), &columns[at], names, key);
            self.rejects.retain_mut(|reject| {
                if reject.field != field.column.name {
                    return true;
                }
                let row = self.ids.iter().position(|id| *id == reject.id);
                let name = names.zip(row).map(|(names, row)| names.value(row));
                let treated = by_field.apply(name, std::mem::take(&mut reject.value), key);
                treated.map(|value| reject.value = value).is_some()
            });
        }
    }

    /// Takes the rows so far.
    pub fn take(&mut self) -> Rows {
        let projection = self.projection.clone();
        let full = std::mem::replace(
            &mut self.columns,
            builders(&projection, 0, std::iter::repeat(0)),
        );
        self.taken = Some((
            std::mem::take(&mut self.rows),
            full.iter().map(ColumnBuilder::text_bytes).collect(),
        ));
        let mut columns = Vec::with_capacity(full.len());
        let mut parsed: Vec<ArrayRef> = full.into_iter().map(ColumnBuilder::finish).collect();
        self.follow_parent(&mut parsed);
        for (at, (field, parsed)) in projection.fields.iter().zip(parsed).enumerate() {
            let (column, misfits) = field.treatment.finish(parsed, projection.hash_key.as_ref());
            for (row, value, reason) in misfits {
                self.reject(self.ids[row], at, value, reason);
            }
            columns.push(column);
        }
        Rows::new(
            projection,
            columns,
            std::mem::take(&mut self.ids),
            std::mem::take(&mut self.rejects),
        )
    }
}

fn builders(
    projection: &Projection,
    rows: usize,
    text_bytes: impl Iterator<Item = usize>,
) -> Vec<ColumnBuilder> {
    let types = projection
        .fields
        .iter()
        .map(|field| field.treatment.parsed_type(field.natural));
    types
        .zip(text_bytes)
        .map(|(ty, bytes)| ColumnBuilder::new(ty, rows, bytes))
        .collect()
}

/// REST ends a date-time in `+0000` and Bulk in `Z`, even in a field that is stored as text.
fn one_spelling(text: &str) -> Cow<'_, str> {
    match text.strip_suffix("+0000") {
        Some(clock) if time::instant(text).is_ok() => format!("{clock}Z").into(),
        _ => text.into(),
    }
}
