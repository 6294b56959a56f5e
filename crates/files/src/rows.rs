//! Where rows lie in a table's files.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, SchemaRef};
use arrow_select::concat::concat_batches;
use downpour_destination::rules::misuse;
use downpour_destination::{Error, Result, RowRef, RowStream};
use futures::TryStreamExt;

/// Bounds on the Ids in a file, a row group or a page.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdRange<T> {
    pub min: T,
    pub max: T,
}

impl<T: AsRef<[u8]>> IdRange<T> {
    pub fn may_hold_any(&self, sorted_ids: &[&[u8]]) -> bool {
        let (min, max) = (self.min.as_ref(), self.max.as_ref());
        let first = sorted_ids.partition_point(|id| *id < min);
        // Some writers cut a long maximum short without raising it.
        let is_within = |id: &&[u8]| *id <= max || id.starts_with(max);
        sorted_ids.get(first).is_some_and(is_within)
    }
}

/// A `RowRef` is a file's index in the snapshot, then this many bits of position within it.
const POSITION_BITS: u32 = 40;

pub fn row_ref(file: usize, position: u64) -> RowRef {
    RowRef((file as u64) << POSITION_BITS | position)
}

pub fn locate(row: RowRef) -> (usize, u64) {
    let position = row.0 & ((1 << POSITION_BITS) - 1);
    ((row.0 >> POSITION_BITS) as usize, position)
}

/// Makes one batch of several, and reads no more once they come to `most_bytes`.
pub struct BatchCollector {
    batches: Vec<RecordBatch>,
    room: usize,
}

impl BatchCollector {
    pub fn new(most_bytes: usize) -> Self {
        Self {
            batches: Vec::new(),
            room: most_bytes,
        }
    }

    pub fn push(&mut self, batch: RecordBatch) {
        self.room = self.room.saturating_sub(crate::weight(&batch));
        self.batches.push(batch);
    }

    /// Says whether there is room for more.
    pub async fn take_from(&mut self, mut batches: RowStream) -> Result<bool> {
        while self.room > 0
            && let Some(batch) = batches.try_next().await?
        {
            self.push(batch);
        }
        Ok(self.room > 0)
    }

    pub fn finish(self, schema: &SchemaRef) -> Result<RecordBatch> {
        concat_batches(schema, &self.batches).map_err(too_large)
    }
}

pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(too_large)
}

fn too_large(error: ArrowError) -> Error {
    misuse(format_args!(
        "cannot gather the rows into one batch: {error}"
    ))
}
