//! Where a table is, and loading its newest version from there.

use downpour_destination::{Error, Result};
use downpour_files::names::{self, PRIVATE};
use downpour_files::{Folder, check_neighbours, foreign, name_of};

use crate::data::FileReader;
use crate::hidden;
use crate::log::LOG_FOLDER;
use crate::snapshot::Snapshot;

/// Where a table, hidden or not, is looked for.
pub struct TableLocation {
    pub parent: Folder,
    pub name: String,
    pub is_hidden: bool,
}

impl TableLocation {
    pub async fn load(&self) -> Result<(FileReader, Option<Snapshot>)> {
        let home = self.parent.child(&self.name);
        if !self.is_hidden {
            return self.load_from(home).await;
        }
        let mut folder = hidden::current(&home).await?;
        loop {
            let path = folder.path.clone();
            let loaded = self.load_from(folder).await;
            if !matches!(loaded, Err(Error::Unusable { .. })) {
                return loaded;
            }
            // A hidden table that another process is discarding looks damaged: try its successor.
            folder = hidden::current(&home).await?;
            if folder.path == path {
                return loaded;
            }
        }
    }

    /// Deletes what a crash left of the hidden tables that had this name before.
    pub async fn finish_discarding(&self) -> Result<()> {
        if !self.is_hidden {
            return Ok(());
        }
        hidden::delete_discarded(&self.parent.child(&self.name)).await
    }

    async fn load_from(&self, folder: Folder) -> Result<(FileReader, Option<Snapshot>)> {
        let reader = FileReader::new(folder);
        let snapshot = Snapshot::load(&reader).await?;
        if snapshot
            .as_ref()
            .is_none_or(|it| it.envelope.table != self.name)
        {
            check_neighbours(&self.parent, &self.name).await?;
        }
        if snapshot.is_none() {
            check_vacant(&reader.folder).await?;
        }
        Ok((reader, snapshot))
    }
}

/// Accepts a folder with no commit if all it holds is hidden or left by a first attempt of ours.
async fn check_vacant(folder: &Folder) -> Result<()> {
    let entries = folder.entries().await?;
    let is_leftover = |name: &str| {
        name.starts_with('.') || (names::written_for(name).is_some() && !name.ends_with(".avro"))
    };
    let is_harmless = |name: &str| [PRIVATE, LOG_FOLDER].contains(&name) || is_leftover(name);
    let mut files = entries.objects;
    let mut others = Vec::from_iter(entries.common_prefixes.iter().map(name_of));
    others.retain(|name| !is_harmless(name));
    if !others.is_empty() {
        if !others.iter().all(|name| name.contains('=')) {
            return Err(foreign(folder));
        }
        files = folder.partitioned_files().await?;
    }
    if files.iter().all(|it| is_harmless(name_of(&it.location))) {
        Ok(())
    } else {
        Err(foreign(folder))
    }
}
