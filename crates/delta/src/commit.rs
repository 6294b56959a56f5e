//! Turns what is staged into files, and the files into one new version.

use bytes::Bytes;
use downpour_destination::rules::misuse;
use downpour_destination::{Error, Result};
use downpour_files::{Appended, names, now_millis, partition};
use futures::TryStreamExt;
use roaring::RoaringTreemap;
use serde_json::json;

use crate::data::vector::VectorFile;
use crate::data::{self, DataFile};
use crate::envelope::{APP_ID, Envelope, EnvelopeId};
use crate::log::{Action, Add, Log, Metadata, Segment, State, Txn};
use crate::snapshot::{Snapshot, View};
use crate::table::{DeltaTable, StagedChanges};
use crate::{checkpoint, protocol};

/// Opening a table reads one Delta checkpoint and fewer commits than this.
const CHECKPOINT_INTERVAL: u64 = 10;
const IN_COMMIT_TIMESTAMP: &str = "inCommitTimestamp";

pub enum Purpose {
    Write {
        checkpoint: Bytes,
    },
    /// Keeps the checkpoint and its revision.
    Compact,
    /// As `Compact`, and the log before this commit is to be deleted.
    Erase,
}

impl DeltaTable {
    pub async fn commit_staged(&mut self, checkpoint: Bytes) -> Result<()> {
        let mut actions = self.definition_actions()?;
        let removals = self.remove_staged_rows().await?;
        let now = now_millis(&self.clock);
        for (file, replacement) in removals {
            actions.push(file.removal(now, true).into());
            actions.extend(replacement.map(Action::from));
        }
        let added = self.writer().finish(now, true).await?;
        actions.extend(added.into_iter().map(Action::from));
        self.publish(actions, Purpose::Write { checkpoint }).await?;
        self.staged = StagedChanges::default();
        Ok(())
    }

    fn definition_actions(&mut self) -> Result<Vec<Action>> {
        self.next_schema()?;
        let view = self.snapshot.as_ref().map(|snapshot| &snapshot.view);
        let (mut protocol, mut metadata) = match view {
            Some(view) => (view.protocol.clone(), Metadata::clone(&view.metadata)),
            None => {
                let id = uuid::Builder::from_random_bytes(self.rng.u128(..).to_be_bytes());
                let metadata = Metadata {
                    id: id.into_uuid().to_string(),
                    created_time: Some(now_millis(&self.clock)),
                    ..Metadata::default()
                };
                (protocol::plainest(), metadata)
            }
        };
        if let Some(new) = &self.staged.definition {
            metadata.schema_string = new.columns.to_json();
            metadata.description.clone_from(&new.description);
            metadata.partition_columns.clone_from(&new.partition_by);
        }
        if self.uses_vectors() {
            protocol::enable_vectors(&mut protocol, &mut metadata);
        }
        let mut actions = Vec::new();
        if view.is_none_or(|view| view.protocol != protocol) {
            actions.push(protocol.into());
        }
        if view.is_none_or(|view| *view.metadata != metadata) {
            actions.push(metadata.into());
        }
        Ok(actions)
    }

    /// Returns each file that goes and, if it comes back with a new vector, that entry.
    async fn remove_staged_rows(&mut self) -> Result<Vec<(Add, Option<Add>)>> {
        if self.staged.cleared {
            let files = self.files().iter();
            return Ok(files.map(|file| (Add::clone(&file.add), None)).collect());
        }
        let mut removals = Vec::new();
        let mut rewrites = Vec::new();
        let mut vectors = VectorFile::new(names::file_id(self.next_version(), &mut self.rng));
        for (index, mut gone) in std::mem::take(&mut self.staged.removed) {
            let file = self.files().get(index);
            let file = file.filter(|file| gone.max() < Some(file.rows));
            let file = file.ok_or_else(|| misuse("a row was removed that was not found"))?;
            gone |= file.deleted(&self.reader.folder).await?;
            let mut replacement = None;
            if gone.len() < file.rows && self.uses_vectors() {
                replacement = Some(Add {
                    data_change: true,
                    stats: Some(data::widen(file.add.stats.as_deref(), file.rows)),
                    deletion_vector: Some(vectors.push(gone)),
                    ..Add::clone(&file.add)
                });
            } else if gone.len() < file.rows {
                rewrites.push((file.clone(), gone));
            }
            removals.push((Add::clone(&file.add), replacement));
        }
        if let Some((name, content)) = vectors.finish() {
            let path = self.reader.folder.file(&name);
            self.writer().attach(path, content).await?;
        }
        rewrites.sort_by_key(|(file, _)| file.live_bytes());
        for (file, gone) in rewrites {
            self.rewrite(&file, &gone).await?;
        }
        Ok(removals)
    }

    async fn rewrite(&mut self, file: &DataFile, gone: &RoaringTreemap) -> Result<()> {
        let schema = self.next_schema()?;
        let mut kept = self.reader.read_except(file, &schema, gone).await?;
        if file.live_bytes() >= self.file_size().small() {
            // A large file is rewritten alone, to keep its Id range narrow. A small one joins the new rows.
            self.writer().end_file().await?;
        }
        while let Some(batch) = kept.try_next().await? {
            self.writer().write(&[batch]).await?;
        }
        Ok(())
    }

    /// Commits the actions, whose files are durable, as the version after the snapshot's.
    pub async fn publish(&mut self, mut actions: Vec<Action>, purpose: Purpose) -> Result<()> {
        let now = now_millis(&self.clock);
        let envelope_id = EnvelopeId::new(self.next_version(), &mut self.rng);
        actions.insert(0, self.commit_info(&purpose, now).await?);
        actions.push(Action::from(Txn {
            app_id: APP_ID.into(),
            version: envelope_id.0 as i64,
            last_updated: Some(now),
        }));

        // All that can fail comes before the commit.
        let before = self.snapshot.as_ref().map(|snapshot| &snapshot.view);
        let mut state = before.map(|view| view.state.clone()).unwrap_or_default();
        state.apply(&actions);
        let view = View::new(state, before, &self.reader).await?;
        if before.is_none_or(|before| before.partitions() < view.partitions()) {
            let by = &view.metadata.partition_columns;
            partition::check_count(&self.location.name, by, view.partitions())?;
        }
        let contents = view.contents();
        let clean_from = self.clean_from(&purpose, &view.state, &actions);
        let (revision, checkpoint) = match (purpose, &self.snapshot) {
            (Purpose::Write { checkpoint }, _) => (self.rng.u64(..), checkpoint),
            (_, Some(Snapshot { stored, .. })) if stored.rows == contents.rows => {
                (stored.revision, stored.checkpoint.clone())
            }
            _ => return Err(misuse("compaction changed the number of rows")),
        };
        let envelope = Envelope {
            clean_from,
            table: self.location.name.clone(),
            revision,
            contents,
            checkpoint,
        };
        let path = envelope_id.path(&self.reader.folder);
        self.writer().attach(path, envelope.encode()).await?;
        if !self.is_current().await? || (self.snapshot.is_none() && self.was_erased(&view).await?) {
            return Err(self.stale());
        }

        // From here the files may be part of the table, so a reload must not delete them.
        let writer = self.staged.writer.take();
        let log = Log::of(&self.reader.folder);
        let base = self.snapshot.as_ref().map(|snapshot| &snapshot.segment);
        let mut segment = match log.append(base, &actions).await {
            Appended::Committed(segment) => segment,
            Appended::Conflict => {
                self.staged.writer = writer;
                return Err(self.stale());
            }
            Appended::Unknown(source) => {
                let table = self.location.name.clone();
                return Err(Error::OutcomeUnknown { table, source });
            }
        };
        let commits = segment.commits();
        if commits.end - commits.start >= CHECKPOINT_INTERVAL
            && let Err(error) = self.write_checkpoint(&mut segment).await
        {
            // The commit stands, and the next one tries again.
            tracing::warn!(table = self.location.name, %error, "no Delta checkpoint was written");
        }
        self.snapshot = Some(Snapshot::new(segment, view, envelope_id, envelope));
        Ok(())
    }

    async fn write_checkpoint(&self, segment: &mut Segment) -> Result<()> {
        let cutoff = self.vacuumed_to().await?.max(self.cutoff());
        checkpoint::write(&self.reader, segment, cutoff).await
    }

    /// The first version whose log holds nothing of cleared rows, once these actions are committed.
    fn clean_from(&self, purpose: &Purpose, state: &State, actions: &[Action]) -> u64 {
        match &self.snapshot {
            None => 0,
            Some(_) if matches!(purpose, Purpose::Erase) => self.next_version(),
            Some(snapshot) if !self.staged.cleared => snapshot.envelope.clean_from,
            Some(_) => {
                // A removal names its file, whose path spells the values of its partition.
                let mut removals = actions.iter().filter_map(|action| action.remove.as_ref());
                self.next_version() + u64::from(removals.any(state.is_of_lost_partition()))
            }
        }
    }

    /// The next commit's time, if the table asks for one.
    async fn in_commit_timestamp(&self, now: i64) -> Result<Option<i64>> {
        let snapshot = self.snapshot.as_ref();
        let Some(snapshot) = snapshot.filter(|it| protocol::dates_commits(&it.view.metadata))
        else {
            return Ok(None);
        };
        let (log, version) = (Log::of(&self.reader.folder), snapshot.segment.version);
        let last = log.commits(version..version + 1).try_next().await?;
        let mut actions = last.flatten().into_iter().flatten();
        let last = actions.find_map(|it| it.commit_info?[IN_COMMIT_TIMESTAMP].as_i64());
        Ok(Some(
            last.map_or(now, |last| now.max(last.saturating_add(1))),
        ))
    }

    async fn commit_info(&self, purpose: &Purpose, now: i64) -> Result<Action> {
        let (operation, parameters) = match purpose {
            Purpose::Compact | Purpose::Erase => ("OPTIMIZE", json!({})),
            Purpose::Write { .. } if self.staged.cleared => ("WRITE", json!({"mode": "Overwrite"})),
            Purpose::Write { .. } if self.snapshot.is_none() => ("CREATE TABLE", json!({})),
            Purpose::Write { .. } => ("MERGE", json!({})),
        };
        let mut info = json!({
            "timestamp": now,
            "operation": operation,
            "operationParameters": parameters,
            "isBlindAppend": false,
            "engineInfo": concat!("downpour/", env!("CARGO_PKG_VERSION")),
        });
        if let Some(time) = self.in_commit_timestamp(now).await? {
            info[IN_COMMIT_TIMESTAMP] = time.into();
        }
        Ok(Action {
            commit_info: Some(info),
            ..Action::default()
        })
    }
}
