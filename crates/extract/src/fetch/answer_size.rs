//! How many rows to ask for at a time, once an answer has proved too large to hold.

use std::sync::{Mutex, MutexGuard};

use downpour_model::read::REST_PAGE_ROWS;
use downpour_model::values::{BATCH_BYTES, bytes_of};
use foldhash::HashMap;

use crate::projection::Projection;
use crate::rows::Rows;

/// A refused answer tells only that it was too large, so the next try is far smaller.
const SHRINK: u64 = 16;

/// By the number of fields, since a listing of Ids is never the trouble. It lasts for one pass: the
/// rows of the next may be short.
#[derive(Default)]
pub(super) struct AnswerSizes(Mutex<HashMap<usize, u64>>);

impl AnswerSizes {
    pub fn most_rows(&self, selected: &Projection) -> Option<u64> {
        self.sizes().get(&selected.fields.len()).copied()
    }

    /// After too large an answer of at most `rows`. False if there cannot be fewer.
    pub fn shrink(&self, selected: &Projection, rows: Option<u64>) -> bool {
        let known = self.most_rows(selected).unwrap_or(REST_PAGE_ROWS);
        let rows = rows
            .filter(|rows| *rows > 0)
            .map_or(known, |it| it.min(known));
        let fewer = (rows / SHRINK).max(1);
        self.sizes().insert(selected.fields.len(), fewer);
        rows > 1
    }

    /// Moves towards the number of such rows that make a batch.
    pub fn adapt(&self, rows: &Rows) {
        if let Some(most) = self.sizes().get_mut(&rows.projection.fields.len())
            && !rows.is_empty()
        {
            let fitting = BATCH_BYTES / (bytes_of(&rows.values) / rows.len() + 1);
            *most = (fitting as u64).clamp(1, (*most * 2).min(REST_PAGE_ROWS));
        }
    }

    fn sizes(&self) -> MutexGuard<'_, HashMap<usize, u64>> {
        self.0.lock().expect("no holder panics")
    }
}
