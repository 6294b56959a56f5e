//! Housekeeping: what readers see, fewer and fuller files, and nothing kept past retention.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use downpour_destination::Result;
use downpour_destination::rules::misuse;
use downpour_files::names::{attempted_version, is_temporary, written_for};
use downpour_files::space::{FileSize, SpaceLimit, written_at};
use downpour_files::{name_of, now_millis, weight};
use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;
use roaring::RoaringBitmap;

use crate::log::version_of;
use crate::manifest::DataFile;
use crate::shown::Visibility;
use crate::table::AvroTable;

/// Files merge only with others of about their size, so a row is rewritten once for each such growth.
const FAN_IN: u32 = 8;
/// Rows are sorted by Id in runs of this size.
const RUN_BYTES: usize = 32 << 20;
/// A merged file can fill the tier above, once for each tier.
const MOST_ROUNDS: usize = 8;
/// There is no time travel, so replaced files serve only readers that are still running.
const LONGEST_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

/// The sets of files that are due to be merged, each in the order of its Ids.
fn plan(files: &[DataFile], size: FileSize) -> Vec<Vec<DataFile>> {
    let mut tiers = BTreeMap::<_, Vec<_>>::new();
    for file in files.iter().filter(|file| file.bytes < size.small()) {
        let tier = (&file.partition, file.rows.max(1).ilog(FAN_IN));
        tiers.entry(tier).or_default().push(file.clone());
    }
    let mut groups = Vec::from_iter(tiers.into_values());
    groups.retain(|files| files.len() >= FAN_IN as usize);
    for files in &mut groups {
        files.sort_by(|a, b| a.min_id.cmp(&b.min_id));
    }
    groups
}

fn paths(files: Vec<ObjectMeta>) -> Vec<Path> {
    files.into_iter().map(|it| it.location).collect()
}

impl AvroTable {
    pub async fn upkeep(&mut self) -> Result<()> {
        // Vacuuming frees space, so it runs even if the disk was too full for mending.
        let mended = self.mend().await;
        mended.and(self.vacuum(self.cutoff()).await)?;
        if self.compact().await? {
            self.vacuum(self.cutoff()).await?;
        }
        Ok(())
    }

    /// Files that were replaced at this time or before are past retention.
    fn cutoff(&self) -> i64 {
        now_millis(&self.clock) - self.options.retention.min(LONGEST_RETENTION).as_millis() as i64
    }

    /// `cutoff`, or a later one if the table's past has outgrown its space limit.
    async fn cutoff_within_limit(&self, cutoff: i64, manifests: &[ObjectMeta]) -> Result<i64> {
        let table_bytes = self.files().iter().map(|file| file.bytes).sum();
        let limit = SpaceLimit::of(table_bytes);
        // Each commit has written the table at most, so a quiet one need not be listed.
        let most_written: u64 = manifests.iter().map(|it| it.size + table_bytes).sum();
        if !self.options.may_shorten_retention || most_written <= limit.bytes {
            return Ok(cutoff);
        }
        let data = self.location.data.files(None).await?;
        let files = data.iter().chain(manifests);
        Ok(limit.cutoff(files, cutoff, now_millis(&self.clock)))
    }

    /// Deletes all that the newest version does not need.
    pub async fn erase(&mut self) -> Result<()> {
        if Arc::strong_count(&self.scans) > 1 {
            return Err(misuse("the past was erased during a scan"));
        }
        self.mend().await?;
        let Some(stored) = self.snapshot.as_ref().map(|it| it.stored.clone()) else {
            // With no commit, any file is a leftover of a crash.
            let files = self.location.home.files(None).await?;
            if !self.is_current().await? {
                return Err(self.location.stale());
            }
            return self.location.home.delete(paths(files)).await;
        };
        // An empty commit takes the next version, so uncommitted files written for it can be deleted.
        self.publish(self.files().to_vec(), stored.revision, stored.checkpoint)
            .await?;
        self.vacuum(i64::MAX).await
    }

    /// Lets readers see the committed files, if they do not.
    pub async fn show(&mut self) -> Result<()> {
        let Some(snapshot) = &mut self.snapshot else {
            return Ok(());
        };
        if self.location.visibility(snapshot).await? != Visibility::Current {
            self.location.show(snapshot, &mut self.rng).await?;
        }
        snapshot.stored.disturbed = false;
        Ok(())
    }

    async fn mend(&mut self) -> Result<()> {
        let Some(snapshot) = &mut self.snapshot else {
            return Ok(());
        };
        match self.location.visibility(snapshot).await? {
            Visibility::Current => return Ok(()),
            Visibility::Behind => {}
            Visibility::Disturbed => {
                snapshot.stored.disturbed = true;
                // Shown files are hard links to the data files, so a change to one damages both.
                for file in &snapshot.manifest.files {
                    snapshot.reader.check(file).await?;
                }
            }
        }
        self.show().await
    }

    /// Returns whether any files were merged.
    async fn compact(&mut self) -> Result<bool> {
        for round in 0..MOST_ROUNDS {
            let groups = plan(self.files(), self.file_size());
            let Some(snapshot) = self.snapshot.as_ref().filter(|_| !groups.is_empty()) else {
                return Ok(round > 0);
            };
            let (reader, stored) = (snapshot.reader.clone(), snapshot.stored.clone());
            let none = RoaringBitmap::new();
            for group in &groups {
                let (mut run, mut run_bytes) = (Vec::new(), 0);
                for file in group {
                    let mut batches = reader.read_except(file, &none, &stored.schema).await?;
                    while let Some(batch) = batches.try_next().await? {
                        run_bytes += weight(&batch);
                        run.push(batch);
                        if run_bytes >= RUN_BYTES {
                            self.writer()?.write(&std::mem::take(&mut run)).await?;
                            run_bytes = 0;
                        }
                    }
                }
                self.writer()?.write(&run).await?;
                self.writer()?.end_file().await?;
            }
            let merged = BTreeSet::from_iter(groups.iter().flatten().map(|file| &file.name));
            let mut files = self.files().to_vec();
            files.retain(|file| !merged.contains(&file.name));
            files.extend(self.writer()?.finish().await?);
            self.publish(files, stored.revision, stored.checkpoint)
                .await?;
        }
        Ok(true)
    }

    /// Deletes the versions that were replaced up to `cutoff`, and the files of those alone.
    async fn vacuum(&self, cutoff: i64) -> Result<()> {
        let is_scanned = Arc::strong_count(&self.scans) > 1;
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| !is_scanned) else {
            return Ok(());
        };
        let (location, newest) = (&self.location, &snapshot.manifest);
        let long_ago = now_millis(&self.clock) - LONGEST_RETENTION.as_millis() as i64;
        let is_older = |file: &ObjectMeta, time: i64| written_at(file) <= time;
        let manifests = location.log.folder.files(None).await?;
        let cutoff = self.cutoff_within_limit(cutoff, &manifests).await?;
        let recent = manifests.iter().filter(|it| !is_older(it, cutoff));
        let first_recent = recent.filter_map(version_of).min();
        let oldest = first_recent.map_or(newest.version, |it| it.saturating_sub(1));
        let mut old = manifests.clone();
        old.retain(|file| version_of(file).is_some_and(|version| version < oldest));
        if oldest == newest.version {
            // A generation outlives its manifest if it was still shown at the last vacuum.
            location.prune_shown(newest.files_version).await?;
        }
        if old.is_empty() {
            return Ok(());
        }

        let mut unneeded = location.data.files(None).await?;
        // A snapshot older than the listings would take a newer commit's files for garbage.
        if !self.is_current().await? {
            return Err(self.location.stale());
        }
        let Some(retained) = location.log.read(oldest).await? else {
            return Ok(());
        };
        // A file that a later version has was either in this one, or written for a later one.
        let needed = retained.files.iter().chain(&newest.files);
        let needed = BTreeSet::from_iter(needed.flat_map(|it| [it.name.clone(), it.index_name()]));
        unneeded.retain(|file| {
            let name = name_of(&file.location);
            written_for(name).is_some_and(|version| version <= oldest) && !needed.contains(name)
        });
        location.prune_shown(retained.files_version).await?;
        let mut leftovers = location.home.entries().await?.objects;
        leftovers.extend(manifests);
        leftovers.retain(|file| {
            let name = name_of(&file.location);
            let has_lost = attempted_version(name).is_some_and(|version| version <= oldest);
            is_temporary(name) && (has_lost || is_older(file, long_ago))
        });
        unneeded.extend(leftovers);
        location.home.delete(paths(unneeded)).await?;
        // Manifests go last, as they are what makes the next vacuum due.
        location.home.delete_in_order(paths(old)).await
    }
}
