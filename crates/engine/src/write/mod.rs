//! Getting rows into a table. Every write is a merge by Id, so that repeating one changes nothing.

mod clock_columns;
mod errors;
mod merge;
mod rewrite;
mod seen;
mod stage;
mod staged;

use std::sync::Arc;

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use downpour_destination::{Definition, Table};
use downpour_salesforce::{Clock, RecordId};

pub(crate) use errors::ErrorTable;
pub use errors::error_table_name;
pub(crate) use merge::{Mended, Trust};
pub(crate) use rewrite::all_rows;
use seen::Seen;
use staged::Staged;

use crate::checkpoint::Checkpoint;
use crate::fetch::Learned;
use crate::ledger::{Ledger, Place};
use crate::schema::{Shaper, Source};
use crate::watermark::{CLOCK_SLACK, OrgTime};
use crate::{Absent, Activity, Counts, Deletes, Mode, ObjectSettings, Projection, Result};

/// Beyond this a commit is made even in the middle of a slice, as staged Ids are kept in memory.
const MOST_STAGED_ROWS: usize = 200_000;

/// What a writer needs besides the table, and where it reports.
pub(crate) struct Desk {
    pub errors: ErrorTable,
    pub clock: Clock,
    pub began: OrgTime,
    pub committed: Counts,
}

pub(crate) struct Writer<'a> {
    ledger: &'a mut Ledger,
    desk: &'a mut Desk,
    /// Is moved on only once the rows that it speaks of are staged, so it may be saved at any time.
    pub checkpoint: Checkpoint,
    pub activity: Activity,
    /// The label of the slice that is being loaded.
    pub slice: Option<String>,
    /// Counted only while it is set.
    pub mended: Option<Mended>,
    /// Goes into every checkpoint that is saved.
    learned: Learned,
    shaper: Shaper,
    /// Rows that the org no longer lists stay live.
    keeps_absent: bool,
    /// Rows that the org no longer has are removed, not flagged.
    removes_absent: bool,
    is_cut_by_own_id: bool,
    /// The columns that the org has fields for.
    whole: Arc<Projection>,
    definition: Definition,
    /// The table needs a commit even if no row changes.
    is_outdated: bool,
    staged: Staged,
    counts: Counts,
    /// The `_synced_at` of the open commit's rows.
    synced_at: Option<DateTime<Utc>>,
    /// Every Id in a table that we are filling from empty.
    loaded: Option<Seen>,
    /// The open commit removes rows for good.
    has_removed: bool,
    /// A stored row with this stamp or a later one may have been saved again under the same stamp.
    unsettled_from: OrgTime,
}

impl<'a> Writer<'a> {
    /// Follow it with [`define`](Self::define) or [`replace_all`](Self::replace_all).
    pub fn new(
        ledger: &'a mut Ledger,
        desk: &'a mut Desk,
        mut checkpoint: Checkpoint,
        source: &Source,
        settings: &ObjectSettings,
        expected_rows: Option<u64>,
    ) -> Result<Self> {
        let shaper = Shaper::new(&checkpoint.shape, settings)?;
        let definition = Definition {
            columns: shaper.columns.clone(),
            description: settings.description.clone(),
            has_unique_ids: true,
            partition_by: match ledger.place {
                Place::Visible => checkpoint.shape.partition_by(settings)?,
                Place::Hidden | Place::Twin => Vec::new(),
            },
            expected_rows,
        };
        let is_outdated = ledger.table.stored().is_some_and(|stored| {
            stored.disturbed
                || stored.description != definition.description
                || stored.schema.fields().len() != definition.columns.len()
                || ledger.checkpoint().is_some_and(|saved| {
                    saved.shape != checkpoint.shape || saved.has_history != checkpoint.has_history
                })
        });
        if let (Some(shown), None) = (&ledger.shown, ledger.committed()) {
            // A fresh resync after the tracked rows were lost: what was derived from them goes too.
            checkpoint.fresh_at = tick(&desk.clock, shown.saved.through);
            checkpoint.synced_at = checkpoint.fresh_at;
        }
        let settled = checkpoint.deletes.settled;
        let last_pass = checkpoint.complete_to.map(|began| began - CLOCK_SLACK);
        Ok(Self {
            unsettled_from: last_pass.map_or(settled, |began| began.min(settled)),
            loaded: (ledger.rows() == 0).then(|| Seen::new(expected_rows)),
            activity: Activity::Changes,
            slice: None,
            mended: None,
            learned: source.learned.clone(),
            keeps_absent: source.absent == Absent::Keep,
            removes_absent: settings.mode == Mode::Replace || settings.deletes == Deletes::Remove,
            is_cut_by_own_id: settings.reading.chunk_parent.is_none(),
            whole: source.whole.clone(),
            staged: Staged::default(),
            counts: Counts::default(),
            synced_at: None,
            has_removed: ledger.table.stored().is_none(),
            ledger,
            desk,
            checkpoint,
            shaper,
            definition,
            is_outdated,
        })
    }

    pub fn define(&mut self) -> Result<()> {
        Ok(self.ledger.table.define(&self.definition)?)
    }

    /// For use with nothing staged.
    pub fn ledger(&mut self) -> &mut Ledger {
        self.ledger
    }

    /// As last committed.
    pub fn table(&self) -> &dyn Table {
        self.ledger.table.as_ref()
    }

    pub fn staged_rows(&self) -> usize {
        self.staged.len()
    }

    /// Saves the checkpoint for a later run: with the staged rows, or else without a new version.
    pub async fn save(&mut self) -> Result<()> {
        if !self.commit_or_advance().await? {
            self.ledger.write_note(None).await?;
        }
        Ok(())
    }

    /// As [`save`](Self::save), for when the caller is about to write the note anyway. Says whether
    /// it made a commit.
    pub async fn commit_or_advance(&mut self) -> Result<bool> {
        if self.is_outdated || self.counts.rows() > 0 {
            self.commit().await?;
            return Ok(true);
        }
        self.flush_errors().await?;
        self.checkpoint.restrictions = self.learned.dated(self.desk.began);
        self.ledger.advance(&self.checkpoint).await?;
        Ok(false)
    }

    /// Makes the staged rows visible to searches.
    pub async fn settle(&mut self) -> Result<()> {
        if self.counts.rows() > 0 {
            self.commit().await?;
        }
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<()> {
        // Errors go first. They are unique by content, so after a crash here they are not repeated.
        self.flush_errors().await?;
        let counts = std::mem::take(&mut self.counts);
        if counts.rows() > 0 || self.has_removed {
            self.checkpoint.synced_at = self.synced_at();
        }
        if std::mem::take(&mut self.has_removed) {
            self.checkpoint.removed_at = self.checkpoint.synced_at;
        }
        self.synced_at = None;
        if counts.rows() > 0 {
            self.checkpoint
                .log_batch(self.activity, self.slice.clone(), counts);
        }
        self.checkpoint.committed_at = self.desk.began;
        self.checkpoint.restrictions = self.learned.dated(self.desk.began);
        self.ledger.commit(&self.checkpoint).await?;
        self.desk.committed += counts;
        self.staged.clear();
        self.is_outdated = false;
        Ok(())
    }

    async fn flush_errors(&mut self) -> Result<()> {
        if !self.desk.errors.is_empty() {
            let now = self.now();
            self.desk.committed.value_errors += self.desk.errors.flush(now).await?;
        }
        Ok(())
    }

    fn now(&self) -> DateTime<Utc> {
        tick(&self.desk.clock, self.checkpoint.synced_at)
    }

    fn synced_at(&mut self) -> DateTime<Utc> {
        let now = self.now();
        *self.synced_at.get_or_insert(now)
    }

    /// Searches see committed rows only, so a row is never staged twice.
    async fn make_room_for(&mut self, ids: &[RecordId]) -> Result<()> {
        let is_full = self.staged.len() >= MOST_STAGED_ROWS;
        if is_full || ids.iter().any(|id| self.staged.get(id).is_some()) {
            self.settle().await?;
        }
        Ok(())
    }
}

/// The time for `_synced_at`. It is after the `latest` even if the clock goes back, so that a
/// consumer who asks for rows after the last value it saw misses none.
pub(crate) fn tick(clock: &Clock, latest: DateTime<Utc>) -> DateTime<Utc> {
    let (now, tick) = (DateTime::<Utc>::from(clock()), TimeDelta::microseconds(1));
    now.duration_trunc(tick).unwrap_or(now).max(latest + tick)
}
