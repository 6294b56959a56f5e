//! Turns what is staged into files, and the files into one new version.

use bytes::Bytes;
use downpour_destination::{Error, Result, Table};
use downpour_files::partition;
use futures::TryStreamExt;

use crate::data::Reader;
use crate::log::Appended;
use crate::manifest::{DataFile, Manifest};
use crate::table::AvroTable;

impl AvroTable {
    pub async fn commit_staged(&mut self, checkpoint: Bytes) -> Result<()> {
        let mut files = self.carry_over().await?;
        let added = self.new_files()?.finish().await?;
        if !added.is_empty() {
            files.retain(|file| file.rows > 0);
        }
        files.extend(added);
        if files.is_empty() {
            files = self.new_files()?.empty_file().await?;
        }
        let revision = self.rng.u64(..);
        self.publish(files, revision, checkpoint).await
    }

    /// Rewrites the files that lose rows or have another shape, and returns those that stay.
    async fn carry_over(&mut self) -> Result<Vec<DataFile>> {
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| !self.staged.cleared) else {
            return Ok(Vec::new());
        };
        let (reader, schema) = (snapshot.reader.clone(), self.next_shape()?.1.clone());
        let mut removed = Reader::by_file(self.files(), &self.staged.removed)?;
        let (mut kept, mut rewrites) = (Vec::new(), Vec::new());
        for (index, file) in self.files().iter().cloned().enumerate() {
            let gone = removed.remove(&index).unwrap_or_default();
            if gone.is_empty() && self.staged.shape.is_none() {
                kept.push(file);
            } else if gone.len() < file.rows.into() {
                rewrites.push((file, gone));
            }
        }
        if snapshot.stored.disturbed {
            // Readers' files are these very files under another name.
            for file in &kept {
                reader.check(file).await?;
            }
        }
        rewrites.sort_by_key(|(file, _)| file.bytes);
        for (file, gone) in rewrites {
            let mut rest = reader.read_except(&file, &gone, &schema).await?;
            if file.bytes >= self.file_size().small() {
                // A file of its own keeps its narrow range of Ids. A small one joins the new rows.
                self.new_files()?.end_file().await?;
            }
            while let Some(batch) = rest.try_next().await? {
                self.new_files()?.write(&[batch]).await?;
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
            shape: self.next_shape()?.0.clone(),
            files,
            checkpoint,
        };
        let by = &manifest.shape.partition_by;
        partition::check_count(&self.place.name, by, manifest.partitions())?;
        if before.is_none() {
            // Someone may have made a Delta table of this name since it was opened.
            self.place.check_vacant().await?;
            // Before a first commit there is no log with which `erase_past` could fence us.
            let (data, present) = (&self.place.data, self.place.data.files(None).await?);
            let present =
                std::collections::HashSet::<_>::from_iter(present.iter().map(|it| &it.location));
            if !manifest
                .files
                .iter()
                .all(|file| present.contains(&data.file(&file.name)))
            {
                return Err(self.place.stale());
            }
        }
        if !self.is_current().await? {
            return Err(self.place.stale());
        }

        // From here the files may be part of the table, so a reload must not delete them.
        let staged = std::mem::take(&mut self.staged);
        let table = self.place.name.clone();
        let base = before.map(|it| &it.anchor);
        let anchor = match self.place.log.append(base, &manifest).await {
            Appended::Stands(anchor) => anchor,
            Appended::Lost => {
                self.staged = staged;
                return Err(self.place.stale());
            }
            Appended::Unknown(source) => return Err(Error::OutcomeUnknown { table, source }),
        };
        let was_disturbed = self.stored().is_some_and(|it| it.disturbed);
        let shown = async {
            let mut snapshot = self.place.snapshot(anchor, manifest)?;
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
