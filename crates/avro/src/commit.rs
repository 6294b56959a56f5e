//! Turns what is staged into files, and the files into one new version.

use bytes::Bytes;
use downpour_destination::{Error, Result, Table};
use downpour_files::{Appended, partition};
use futures::TryStreamExt;

use crate::data::FileReader;
use crate::manifest::{DataFile, Manifest};
use crate::table::AvroTable;

impl AvroTable {
    pub async fn commit_staged(&mut self, checkpoint: Bytes) -> Result<()> {
        let mut files = self.carry_over().await?;
        let added = self.writer()?.finish().await?;
        if !added.is_empty() {
            files.retain(|file| file.rows > 0);
        }
        files.extend(added);
        if files.is_empty() {
            files = self.writer()?.empty_file().await?;
        }
        let revision = self.rng.u64(..);
        self.publish(files, revision, checkpoint).await
    }

    /// Rewrites the files that lose rows or have another definition, and returns those that stay.
    async fn carry_over(&mut self) -> Result<Vec<DataFile>> {
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| !self.staged.cleared) else {
            return Ok(Vec::new());
        };
        let (reader, schema) = (snapshot.reader.clone(), self.next_definition()?.1.clone());
        let mut removed = FileReader::by_file(self.files(), &self.staged.removed)?;
        let (mut kept, mut rewrites) = (Vec::new(), Vec::new());
        for (index, file) in self.files().iter().cloned().enumerate() {
            let gone = removed.remove(&index).unwrap_or_default();
            if gone.is_empty() && self.staged.definition.is_none() {
                kept.push(file);
            } else if gone.len() < file.rows.into() {
                rewrites.push((file, gone));
            }
        }
        if snapshot.stored.disturbed {
            // Shown files are hard links to the data files, so a change to one damages both.
            for file in &kept {
                reader.check(file).await?;
            }
        }
        rewrites.sort_by_key(|(file, _)| file.bytes);
        for (file, gone) in rewrites {
            let mut rest = reader.read_except(&file, &gone, &schema).await?;
            if file.bytes >= self.file_size().small() {
                // A large file is rewritten alone, to keep its Id range narrow. A small one joins the new rows.
                self.writer()?.end_file().await?;
            }
            while let Some(batch) = rest.try_next().await? {
                self.writer()?.write(&[batch]).await?;
            }
        }
        Ok(kept)
    }

    /// Commits the files, which are durable, as the next version, and shows them to readers.
    pub async fn publish(
        &mut self,
        files: Vec<DataFile>,
        revision: u64,
        checkpoint: Bytes,
    ) -> Result<()> {
        let (version, before) = (self.next_version(), self.snapshot.as_ref());
        let unchanged = before.filter(|it| it.manifest.files == files);
        let manifest = Manifest {
            version,
            revision,
            files_version: unchanged.map_or(version, |it| it.manifest.files_version),
            definition: self.next_definition()?.0.clone(),
            files,
            checkpoint,
        };
        let by = &manifest.definition.partition_by;
        partition::check_count(&self.location.name, by, manifest.partitions())?;
        if before.is_none() {
            // Someone may have made a Delta table of this name since it was opened.
            self.location.check_vacant().await?;
            // Before a first commit there is no log with which `erase_past` could fence us.
            let (data, present) = (&self.location.data, self.location.data.files(None).await?);
            let present =
                std::collections::HashSet::<_>::from_iter(present.iter().map(|it| &it.location));
            if !manifest
                .files
                .iter()
                .all(|file| present.contains(&data.file(&file.name)))
            {
                return Err(self.location.stale());
            }
        }
        if !self.is_current().await? {
            return Err(self.location.stale());
        }

        // From here the files may be part of the table, so a reload must not delete them.
        let staged = std::mem::take(&mut self.staged);
        let table = self.location.name.clone();
        let base = before.map(|it| &it.tag);
        let tag = match self.location.log.append(base, &manifest).await {
            Appended::Committed(tag) => tag,
            Appended::Conflict => {
                self.staged = staged;
                return Err(self.location.stale());
            }
            Appended::Unknown(source) => return Err(Error::OutcomeUnknown { table, source }),
        };
        let was_disturbed = self.stored().is_some_and(|it| it.disturbed);
        let shown = async {
            let mut snapshot = self.location.snapshot(tag, manifest)?;
            snapshot.stored.disturbed = was_disturbed;
            self.snapshot = Some(snapshot);
            self.show().await
        };
        // The version stands, but it is not what readers see until upkeep has mended that.
        shown.await.map_err(|error| Error::OutcomeUnknown {
            table,
            source: error.into(),
        })
    }
}
