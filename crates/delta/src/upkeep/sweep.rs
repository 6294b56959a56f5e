//! Deletes the files that no version within retention and no commit in flight can need.

use std::sync::Arc;

use downpour_destination::Result;
use downpour_files::names::{self, PRIVATE};
use downpour_files::{Folder, name_of, now_millis};
use foldhash::HashSet;
use futures::TryStreamExt;
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::data::vector;
use crate::envelope::Ticket;
use crate::log::{self, Kind, Log, Segment, State, Vector};
use crate::snapshot::Snapshot;
use crate::table::DeltaTable;

const MARKER: &str = "swept.json";
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// A sweep lists the table and reads its recent log, so it runs only this often per retention.
/// An eighth is promised, and the difference is for a store whose clock is ahead of ours.
const SWEEPS_PER_RETENTION: u128 = 10;

/// What the last sweep left for the next.
#[derive(Serialize, Deserialize)]
struct Marker {
    at: i64,
    /// The version swept, if nothing was left waiting for its retention to end.
    settled: Option<u64>,
}

impl DeltaTable {
    pub(super) async fn sweep_if_due(&self) -> Result<()> {
        let Some(snapshot) = &self.snapshot else {
            return Ok(());
        };
        let folder = &self.reader.folder;
        let (now, version) = (now_millis(&self.clock), snapshot.segment.version);
        let path = folder.child(PRIVATE).file(MARKER);
        let last = folder.read(&path).await?;
        let last = last.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let last = last.unwrap_or(Marker {
            at: snapshot.view.metadata.created_time.unwrap_or(0),
            settled: None,
        });
        let elapsed = now.abs_diff(last.at);
        let is_early =
            u128::from(elapsed) < self.options.retention.as_millis() / SWEEPS_PER_RETENTION;
        let is_settled = last.settled == Some(version) && elapsed < DAY_MILLIS as u64;
        if is_early || is_settled || Arc::strong_count(&self.scans) > 1 {
            return Ok(());
        }

        let is_settled = self.begin_sweep(snapshot).await?.run().await?;
        let marker = Marker {
            at: now,
            settled: is_settled.then_some(version),
        };
        folder
            .write(&path, serde_json::json!(marker).to_string())
            .await
    }

    /// Deletes all that the newest version, which is ours, does not need.
    pub(super) async fn sweep_everything(&self) -> Result<()> {
        let Some(snapshot) = &self.snapshot else {
            return Ok(());
        };
        let mut sweep = self.begin_sweep(snapshot).await?;
        let mut log = sweep.log_files.iter();
        let newest = log.find(|file| file.location == snapshot.segment.anchor.0);
        sweep.stranger_cutoff = newest.map(written_at).ok_or_else(|| self.stale())?;
        (sweep.cutoff, sweep.keeps_log) = (i64::MAX, false);
        sweep.run().await.map(drop)
    }

    async fn begin_sweep<'a>(&'a self, snapshot: &'a Snapshot) -> Result<Sweep<'a>> {
        let folder = &self.reader.folder;
        let (log, metadata) = (Log::of(folder), &snapshot.view.metadata);
        let sweep = Sweep {
            folder,
            snapshot,
            cutoff: self.cutoff(),
            stranger_cutoff: self.cutoff().min(now_millis(&self.clock) - DAY_MILLIS),
            keeps_log: metadata.property_is("delta.enableExpiredLogCleanup", "false"),
            data: folder.partitioned_files().await?,
            private: folder.child(PRIVATE).entries().await?.objects,
            log_files: log.folder.entries().await?.objects,
            log,
        };
        // What is needed can be judged only by a version at least as new as the listings.
        if !self.is_current().await? {
            return Err(self.stale());
        }
        Ok(sweep)
    }
}

struct Sweep<'a> {
    folder: &'a Folder,
    log: Log,
    snapshot: &'a Snapshot,
    /// What was replaced at this time or before is past retention.
    cutoff: i64,
    /// The same for files that may belong to a commit in flight, though their names do not say.
    stranger_cutoff: i64,
    keeps_log: bool,
    data: Vec<ObjectMeta>,
    private: Vec<ObjectMeta>,
    log_files: Vec<ObjectMeta>,
}

fn written_at(file: &ObjectMeta) -> i64 {
    file.last_modified.timestamp_millis()
}

impl Sweep<'_> {
    /// Returns whether nothing is left that time alone will make due.
    async fn run(&self) -> Result<bool> {
        let oldest = self.oldest_retained_version();
        let (mut doomed, is_settled) = self.unneeded_data(oldest).await?;
        doomed.extend(self.old_envelopes(oldest));
        let leftovers = self.private.iter().chain(&self.log_files).filter(|file| {
            let name = name_of(&file.location);
            let has_lost = names::attempted_version(name).is_some_and(|it| it <= oldest);
            let cutoff = if has_lost {
                self.cutoff
            } else {
                self.stranger_cutoff
            };
            names::is_temporary(name) && written_at(file) <= cutoff
        });
        doomed.extend(leftovers.map(|file| file.location.clone()));
        self.folder.delete(doomed).await?;
        // A paused writer takes a version that is still there as proof that the next was never made.
        self.folder
            .delete_in_order(self.old_log(oldest).await?)
            .await?;
        Ok(is_settled && oldest == self.snapshot.segment.version)
    }

    /// The version that was the newest at the cutoff.
    fn oldest_retained_version(&self) -> u64 {
        let recent = self
            .log_files
            .iter()
            .filter(|it| written_at(it) > self.cutoff);
        let commits = recent
            .filter_map(log::classify)
            .filter(|it| it.1 == Kind::Commit);
        let first = commits.map(|(version, _)| version).min();
        first.map_or(self.snapshot.segment.version, |it| it.saturating_sub(1))
    }

    /// The data and vector files to delete, and whether all that stay are live.
    async fn unneeded_data(&self, oldest: u64) -> Result<(Vec<Path>, bool)> {
        // An earlier sweep may have taken the checkpoint that the snapshot was built on.
        let listed = Segment::up_to(&self.log_files, self.snapshot.segment.version);
        let segment = listed.as_ref().unwrap_or(&self.snapshot.segment);
        let mut live = HashSet::default();
        for file in &self.snapshot.view.files {
            self.note(&mut live, &file.add.path, &file.add.deletion_vector)?;
        }
        let unused = self
            .data
            .iter()
            .filter(|it| !live.contains(name_of(&it.location)));
        let unused: Vec<_> = unused.collect();
        if unused.iter().all(|file| written_at(file) > self.cutoff) {
            return Ok((Vec::new(), unused.is_empty()));
        }

        let (mut retained, mut expired) = (HashSet::default(), HashSet::default());
        let Some(state) = self.log.replay(segment, State::with_tombstones()).await? else {
            return Ok((Vec::new(), false));
        };
        for gone in state.tombstones.unwrap_or_default().values() {
            let set = if gone.is_after(self.cutoff) {
                &mut retained
            } else {
                &mut expired
            };
            self.note(set, &gone.path, &gone.deletion_vector)?;
        }
        // Another writer's checkpoint drops tombstones by its own retention, so ask the commits too.
        let mut commits = self.log.commits(oldest + 1..segment.version + 1);
        while let Some(commit) = commits.try_next().await? {
            for gone in commit.into_iter().flatten().filter_map(|it| it.remove) {
                self.note(&mut retained, &gone.path, &gone.deletion_vector)?;
            }
        }

        let is_unneeded = |file: &&&ObjectMeta| {
            let name = name_of(&file.location);
            match names::written_for(name) {
                _ if retained.contains(name) => false,
                Some(version) => version <= segment.version && written_at(file) <= self.cutoff,
                None if expired.contains(name) => true,
                None => {
                    names::after_data_prefix(name).is_some()
                        && written_at(file) <= self.stranger_cutoff
                }
            }
        };
        let doomed = unused.iter().filter(is_unneeded);
        let doomed: Vec<_> = doomed.map(|file| file.location.clone()).collect();
        let is_settled = doomed.len() == unused.len();
        Ok((doomed, is_settled))
    }

    fn note(&self, set: &mut HashSet<String>, data: &str, vector: &Option<Vector>) -> Result<()> {
        let vector = vector.as_ref().map(|it| vector::path(it, self.folder));
        for path in vector
            .transpose()?
            .flatten()
            .into_iter()
            .chain([self.folder.resolve(data)?])
        {
            // By name alone: a path may reach the file by a link, a mount or another letter case.
            set.insert(name_of(&path).into());
        }
        Ok(())
    }

    fn old_envelopes(&self, oldest: u64) -> Vec<Path> {
        let tickets = self.private.iter().map(|file| name_of(&file.location));
        let tickets: Vec<_> = tickets.filter_map(Ticket::from_file_name).collect();
        let versions = tickets.iter().map(|ticket| ticket.version());
        let in_force = versions.filter(|&it| it <= oldest).max().unwrap_or(0);
        let current = self.snapshot.ticket;
        let is_old = |it: &Ticket| {
            *it != current
                && (it.version() < in_force || current.version().max(it.version()) <= oldest)
        };
        let old = tickets.into_iter().filter(is_old);
        old.map(|ticket| ticket.path(self.folder)).collect()
    }

    /// The log before the checkpoint that the oldest retained version builds on, oldest first.
    async fn old_log(&self, oldest: u64) -> Result<Vec<Path>> {
        if self.keeps_log {
            return Ok(Vec::new());
        }
        // The commits since our last show whether others changed rows or only moved them.
        let limit = oldest.min(self.snapshot.ticket.version());
        // Some readers fail if `_last_checkpoint` names a file that is gone.
        let pointer = self.log.pointer().await?.unwrap_or(u64::MAX);
        let base = log::newest_checkpoint(&self.log_files, limit.min(pointer));
        let mut first_kept = base.map_or(0, |it| it.version);
        // Statistics of cleared rows cannot wait for the ten commits that bring a checkpoint.
        if first_kept < self.snapshot.envelope.clean_from.min(limit)
            && let Some(mut segment) = Segment::up_to(&self.log_files, limit)
        {
            self.log.write_checkpoint(&mut segment, self.cutoff).await?;
            first_kept = segment.checkpoint.map_or(0, |it| it.version);
        }
        let is_old = |file: &&ObjectMeta| log::classify(file).is_some_and(|it| it.0 < first_kept);
        let old = self.log_files.iter().filter(is_old);
        let mut old: Vec<_> = old.map(|file| file.location.clone()).collect();
        old.sort_unstable();
        Ok(old)
    }
}
