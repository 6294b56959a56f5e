//! Decoded records.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use downpour_salesforce::RecordId;

use super::{Misfit, Projection};
use crate::compare::Picks;

#[derive(Debug)]
pub struct Rows {
    pub(crate) projection: Arc<Projection>,
    pub values: RecordBatch,
    pub ids: Vec<RecordId>,
    pub deleted: Vec<bool>,
    pub rejects: Vec<Reject>,
}

/// A value that its column could not hold exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    pub id: RecordId,
    pub field: String,
    /// The text as the org sent it.
    pub value: String,
    pub reason: Misfit,
}

impl Rows {
    pub(crate) fn new(
        projection: Arc<Projection>,
        columns: Vec<ArrayRef>,
        ids: Vec<RecordId>,
        rejects: Vec<Reject>,
    ) -> Self {
        let deleted = match projection.deleted {
            Some(at) => flags(&columns[at]),
            None => vec![false; ids.len()],
        };
        let values = RecordBatch::try_new(projection.schema.clone(), columns)
            .expect("columns are built from the projection");
        Self {
            projection,
            values,
            ids,
            deleted,
            rejects,
        }
    }

    pub(crate) fn empty(projection: Arc<Projection>) -> Self {
        let columns = RecordBatch::new_empty(projection.schema.clone());
        Self::new(
            projection,
            columns.columns().to_vec(),
            Vec::new(),
            Vec::new(),
        )
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// In microseconds.
    pub(crate) fn stamp(&self, row: usize) -> Option<i64> {
        latest_stamp(
            self.projection
                .stamps
                .iter()
                .map(|&at| self.values.column(at)),
            row,
        )
    }

    pub(crate) fn is_archived(&self, row: usize) -> bool {
        let flags = self
            .projection
            .archived
            .map(|at| self.values.column(at).as_boolean());
        flags.is_some_and(|flags| flags.is_valid(row) && flags.value(row))
    }

    /// These rows, without their rejects.
    pub(crate) fn pick(&self, rows: &[usize]) -> Self {
        let picks = Picks::new(rows.iter().copied(), self.len());
        let columns = self
            .values
            .columns()
            .iter()
            .map(|column| picks.from(column));
        let ids = rows.iter().map(|&row| self.ids[row]).collect();
        Self::new(self.projection.clone(), columns.collect(), ids, Vec::new())
    }
}

/// The latest of a row's cursor columns, in microseconds. A date counts as its midnight in UTC.
pub(crate) fn latest_stamp<'a>(
    cursors: impl IntoIterator<Item = &'a ArrayRef>,
    row: usize,
) -> Option<i64> {
    let stamp = |column: &ArrayRef| match column.as_primitive_opt::<Date32Type>() {
        Some(days) => Some(i64::from(days.value(row)) * 86_400_000_000),
        None => Some(
            column
                .as_primitive_opt::<TimestampMicrosecondType>()?
                .value(row),
        ),
    };
    cursors
        .into_iter()
        .filter(|column| column.is_valid(row))
        .filter_map(stamp)
        .max()
}

/// Null counts as false.
pub(crate) fn flags(column: &dyn Array) -> Vec<bool> {
    let flags = column.as_boolean().iter();
    flags.map(|flag| flag == Some(true)).collect()
}

pub(crate) fn id_array(ids: impl IntoIterator<Item = RecordId>) -> StringArray {
    let mut array = arrow_array::builder::StringBuilder::new();
    ids.into_iter()
        .for_each(|id| array.append_value(id.as_str()));
    array.finish()
}
