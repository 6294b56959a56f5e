//! Housekeeping: fewer and fuller data files, and nothing kept past retention.

mod compact;
mod due;
mod erase;
mod vacuum;

use downpour_destination::Result;

use crate::commit::Purpose;
use crate::snapshot::Snapshot;
use crate::table::DeltaTable;

impl DeltaTable {
    pub async fn upkeep(&mut self) -> Result<()> {
        // Vacuuming frees space, so it comes first in case the disk is too full to compact.
        self.vacuum_if_due().await?;
        let has_compacted = self.compact().await?;
        if self.commit_after_clear().await? || has_compacted {
            self.vacuum_if_due().await?;
        }
        Ok(())
    }

    /// A log keeps its newest commit for ever, so one that names cleared values gets an empty
    /// successor. Returns whether that was due.
    async fn commit_after_clear(&mut self) -> Result<bool> {
        let is_due =
            |it: &Snapshot| it.envelope.clean_from > it.segment.version && !it.stored.disturbed;
        if !self.snapshot.as_ref().is_some_and(is_due) {
            return Ok(false);
        }
        self.publish(Vec::new(), Purpose::Compact).await?;
        Ok(true)
    }
}
