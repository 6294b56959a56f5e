//! Removes every trace of the rows that are not in the newest version.

use std::sync::Arc;

use downpour_destination::rules::misuse;
use downpour_destination::{Error, Result};
use downpour_files::{name_of, names};

use crate::commit::Purpose;
use crate::log::Metadata;
use crate::snapshot::View;
use crate::table::DeltaTable;

impl DeltaTable {
    pub async fn erase(&mut self) -> Result<()> {
        if Arc::strong_count(&self.scans) > 1 {
            return Err(misuse("the past was erased during a scan"));
        }
        self.location.finish_discarding().await?;
        let Some(snapshot) = &self.snapshot else {
            return self.erase_first_attempts().await;
        };
        // Committing now would record another writer's changes as ours, and hide them from repair.
        if snapshot.stored.disturbed {
            return Err(Error::Unusable {
                problem: format!("someone else has changed `{}`", self.reader.folder.label),
                remedy: "run `downpour sync`, then try again".into(),
            });
        }
        let metadata = Metadata::clone(&snapshot.view.metadata);
        let files = self.files().iter();
        let with_vectors = files.filter(|file| file.add.deletion_vector.is_some());
        let groups = Vec::from_iter(with_vectors.map(|file| vec![file.clone()]));
        self.merge(&groups).await?;
        // This commit names no file, so the log can begin with it. Any Delta writer gives up a
        // commit in flight when it meets a `metaData` action, so their files may be deleted too.
        self.publish(vec![metadata.into()], Purpose::Erase).await?;
        self.vacuum_everything().await
    }

    /// Before a first commit there is no log to fence with, so that commit looks for its own files.
    pub(crate) async fn was_erased(&self, first: &View) -> Result<bool> {
        let files = self.reader.folder.files(None).await?;
        let present = foldhash::HashSet::from_iter(files.into_iter().map(|file| file.location));
        Ok(!first.files.iter().all(|file| present.contains(&file.path)))
    }

    /// Deletes the rows that a crash before the first commit left.
    async fn erase_first_attempts(&self) -> Result<()> {
        let folder = &self.reader.folder;
        let files = folder.files(None).await?;
        if !self.is_current().await? {
            return Err(self.stale());
        }
        let paths = files.into_iter().map(|file| file.location);
        let is_ours = |name: &str| names::written_for(name).is_some() || names::is_temporary(name);
        let ours = paths.filter(|path| is_ours(name_of(path)));
        folder.delete(ours.collect()).await
    }
}
