//! Merges small files, and rewrites those that are mostly deleted.
//!
//! Files are merged only with others of their partition and of about their size, so a row is
//! rewritten once for each eightfold growth of its file, and the bytes written follow the size of
//! the changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use downpour_destination::Result;
use downpour_files::space::FileSize;
use downpour_files::{now_millis, weight};
use futures::TryStreamExt;

use crate::commit::Purpose;
use crate::data::DataFile;
use crate::log::Action;
use crate::table::DeltaTable;

const FAN_IN: u64 = 8;
/// From 8^5 rows a file is probably a slice of a first load, which is not worth writing twice
/// until there are many.
const SLICE_TIER: u32 = 5;
const SLICE_FAN_IN: u64 = 32;
/// Rows are sorted by Id in runs of this size.
const RUN_BYTES: usize = 32 << 20;
/// A merged file can fill the tier above, once for each tier.
const MOST_ROUNDS: usize = 8;

/// The sets of files that are due to be rewritten together, each in the order of its Ids.
fn plan(files: &[Arc<DataFile>], size: FileSize) -> Vec<Vec<Arc<DataFile>>> {
    let is_mostly_deleted = |file: &DataFile| file.live_rows() * 2 < file.rows;
    let mut groups = Vec::new();
    let mut tiers = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if file.live_bytes() < size.small() {
            let tier = file.live_rows().max(1).ilog(FAN_IN);
            let peers = tiers.entry((&file.add.partition_values, tier));
            peers.or_default().push(file.clone());
        } else if is_mostly_deleted(file) {
            groups.push(vec![file.clone()]);
        }
    }
    for ((_, tier), mut files) in tiers {
        let fan_in = if tier < SLICE_TIER {
            FAN_IN
        } else {
            SLICE_FAN_IN
        };
        if (files.len() as u64) < fan_in {
            files.retain(|file| is_mostly_deleted(file));
        }
        files.sort_by(|a, b| a.ids.cmp(&b.ids));
        groups.extend((!files.is_empty()).then_some(files));
    }
    groups
}

impl DeltaTable {
    /// Returns whether any files were rewritten.
    pub(super) async fn compact(&mut self) -> Result<bool> {
        for round in 0..MOST_ROUNDS {
            // Committing now would record another writer's changes as ours, and hide them from repair.
            let Some(snapshot) = self.snapshot.as_ref().filter(|it| !it.stored.disturbed) else {
                return Ok(false);
            };
            let groups = plan(&snapshot.view.files, self.file_size());
            if groups.is_empty() {
                return Ok(round > 0);
            }
            self.merge(&groups).await?;
        }
        Ok(true)
    }

    /// Commits each group's live rows in new files.
    pub(super) async fn merge(&mut self, groups: &[Vec<Arc<DataFile>>]) -> Result<()> {
        let stored = self.snapshot.as_ref().map(|it| &it.stored);
        let Some(schema) = stored
            .map(|it| it.schema.clone())
            .filter(|_| !groups.is_empty())
        else {
            return Ok(());
        };
        for group in groups {
            let (mut run, mut run_bytes) = (Vec::new(), 0);
            for file in group {
                let mut batches = self.reader.read_live(file, &schema).await?;
                while let Some(batch) = batches.try_next().await? {
                    run_bytes += weight(&batch);
                    run.push(batch);
                    if run_bytes >= RUN_BYTES {
                        self.writer().write(&std::mem::take(&mut run)).await?;
                        run_bytes = 0;
                    }
                }
            }
            self.writer().write(&run).await?;
            self.writer().end_file().await?;
        }
        let now = now_millis(&self.clock);
        let replaced = groups.iter().flatten();
        let mut actions = Vec::from_iter(replaced.map(|it| it.add.removal(now, false).into()));
        let added = self.writer().finish(now, false).await?;
        actions.extend(added.into_iter().map(Action::from));
        self.publish(actions, Purpose::Compact).await
    }
}
