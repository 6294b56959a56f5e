//! Loads a table's newest version, and opens the table at it.

use downpour_destination::{Result, Table, TableOptions};
use downpour_files::{Clock, check_neighbours};

use crate::location::{Snapshot, TableLocation, tables_folder};
use crate::shown::Visibility;
use crate::table::AvroTable;

impl TableLocation {
    /// `None` if there is no commit.
    pub async fn load(&self) -> Result<Option<Snapshot>> {
        // Manifests do not name their table, so ask the listing how it is spelt.
        check_neighbours(&tables_folder(&self.root), &self.name).await?;
        let Some((tag, manifest)) = self.log.newest().await? else {
            self.check_vacant().await?;
            return Ok(None);
        };
        let mut snapshot = self.snapshot(tag, manifest)?;
        snapshot.stored.disturbed = self.visibility(&snapshot).await? == Visibility::Disturbed;
        Ok(Some(snapshot))
    }

    /// `snapshot` is what [`load`](Self::load) returned. File names come from `rng`.
    pub fn open(
        self,
        snapshot: Option<Snapshot>,
        options: TableOptions,
        clock: Clock,
        rng: fastrand::Rng,
    ) -> Box<dyn Table> {
        Box::new(AvroTable {
            location: self,
            options,
            clock,
            rng,
            snapshot,
            staged: Default::default(),
            scans: Default::default(),
            needs_reload: false,
        })
    }
}
