//! Tells pages that lead to an end from pages that go on for ever.

use downpour_model::{Error, Result};
use downpour_salesforce::RecordId;
use foldhash::HashSet;

/// Orgs do send an empty page now and then, as when its rows were deleted during the read.
const MOST_IDLE_PAGES: u32 = 25;
/// Counts may be somewhat off, and a row that is edited during a read may come twice.
const SPARE_ROWS: u64 = 10_000;

/// Pages or queries of which each leads to the next.
#[derive(Default)]
pub(super) struct Chain {
    rows: u64,
    /// In a row, without a new record.
    idle_pages: u32,
    last_ids: HashSet<RecordId>,
}

impl Chain {
    /// Takes a page that ends in `last`, of a result that has `counted` rows by the org's word.
    pub fn follow(
        &mut self,
        rows: u64,
        last: Option<RecordId>,
        counted: Option<u64>,
    ) -> Result<()> {
        self.rows += rows;
        let is_new = rows > 0 && last.is_none_or(|id| self.last_ids.insert(id));
        self.idle_pages = if is_new { 0 } else { self.idle_pages + 1 };
        if self.idle_pages >= MOST_IDLE_PAGES {
            let how = format!("{MOST_IDLE_PAGES} pages in a row brought no new record");
            return Err(Error::Endless(how));
        }
        ensure_near_count(self.rows, counted)
    }
}

pub(super) fn ensure_near_count(received: u64, counted: Option<u64>) -> Result<()> {
    match counted {
        Some(counted) if received.saturating_sub(SPARE_ROWS) > counted.saturating_mul(2) => Err(
            Error::Endless(format!("it counts {counted} rows, and has sent {received}")),
        ),
        _ => Ok(()),
    }
}
