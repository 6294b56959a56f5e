//! When a read that is under way is saved, so that a crash does not repeat it.

use std::time::Duration;

use downpour_model::read::{BULK_PAGE_ROWS, ReadState};
use tokio::time::{Instant, timeout_at};

/// A read by REST is saved after this many rows or this long, whichever comes first.
const ROWS_A_SAVE: usize = 20_000;
const TIME_A_SAVE: Duration = Duration::from_secs(10);

/// Since the last save.
pub(super) struct Saves {
    since: Instant,
    /// A save is due once this many rows are staged.
    due_at: Option<usize>,
}

impl Saves {
    pub fn new() -> Self {
        Self {
            since: Instant::now(),
            due_at: None,
        }
    }

    /// A job, each of its pages and each of the user's slices are saved. The end of any other read is
    /// saved with what follows.
    pub fn mark(&mut self, before: &ReadState, read: &ReadState, staged: usize) {
        let has_slice_ended =
            before.slice_that_moved(read).is_some() && read.slices.len() < before.slices.len();
        let page = read.received().saturating_sub(before.received());
        self.due_at = match staged {
            1.. if has_slice_ended => Some(0),
            _ if read.slices.is_empty() => None,
            // Pages that are read side by side end together, and a small file for the last rows of
            // each would have to be compacted.
            1.. if read.is_by_bulk() => Some(page.min(BULK_PAGE_ROWS) as usize),
            _ if read.is_by_bulk() || staged >= ROWS_A_SAVE || self.is_late() => Some(0),
            _ => self.due_at,
        };
    }

    pub fn is_due(&self, staged: usize) -> bool {
        self.due_at
            .is_some_and(|rows| staged >= rows || self.is_late())
    }

    /// A download that stalls does not put off a save that is due.
    pub async fn unless_overdue<T>(&self, next: impl Future<Output = T>) -> Option<T> {
        match self.due_at {
            Some(_) => timeout_at(self.since + TIME_A_SAVE, next).await.ok(),
            None => Some(next.await),
        }
    }

    fn is_late(&self) -> bool {
        self.since.elapsed() >= TIME_A_SAVE
    }
}
