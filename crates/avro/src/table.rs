//! An open table: its reads, and the changes staged for its next commit.

use std::sync::Arc;

use arrow_array::{RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use async_trait::async_trait;
use bytes::Bytes;
use downpour_destination::rules::{self, misuse};
use downpour_destination::{
    Definition, Found, Result, RowRef, RowStream, Stored, Table, TableOptions, arrow_schema,
};
use downpour_files::space::FileSize;
use downpour_files::{Clock, partition};
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;

use crate::data::FileWriter;
use crate::location::{Snapshot, TableLocation};
use crate::manifest::{DataFile, StoredDefinition};
use crate::schema;

/// A file is built in memory.
const MOST_FILE_BYTES: u64 = 16 << 20;

pub struct AvroTable {
    pub location: TableLocation,
    pub options: TableOptions,
    pub clock: Clock,
    pub rng: fastrand::Rng,
    pub snapshot: Option<Snapshot>,
    pub staged: StagedChanges,
    /// Each running scan holds a clone, and upkeep deletes nothing while there is one.
    pub scans: Arc<()>,
    /// A write failed or was dropped half way, so what is staged is not what the caller thinks.
    pub needs_reload: bool,
}

#[derive(Default)]
pub struct StagedChanges {
    /// A definition that differs from the committed one.
    pub definition: Option<(StoredDefinition, SchemaRef)>,
    pub cleared: bool,
    /// The readable files of a damaged table. Reads use them in place of the snapshot's.
    pub salvaged: Option<Vec<DataFile>>,
    pub removed: Vec<RowRef>,
    pub files: Option<FileWriter>,
}

impl AvroTable {
    pub fn files(&self) -> &[DataFile] {
        self.snapshot.as_ref().map_or(&[], |it| &it.manifest.files)
    }

    fn files_to_read(&self) -> &[DataFile] {
        self.staged.salvaged.as_deref().unwrap_or(self.files())
    }

    pub fn next_version(&self) -> u64 {
        let snapshot = self.snapshot.as_ref();
        snapshot.map_or(0, |it| it.manifest.version + 1)
    }

    /// The definition that the next commit's files are written with.
    pub fn next_definition(&self) -> Result<(&StoredDefinition, &SchemaRef)> {
        match (&self.staged.definition, &self.snapshot) {
            (Some((definition, schema)), _) => Ok((definition, schema)),
            (None, Some(it)) => Ok((&it.manifest.definition, &it.stored.schema)),
            (None, None) => Err(misuse("a table was written before it was defined")),
        }
    }

    pub fn file_size(&self) -> FileSize {
        let table_bytes = self.stored().map_or(0, |stored| stored.layout.bytes);
        FileSize::growing(table_bytes, MOST_FILE_BYTES)
    }

    pub fn writer(&mut self) -> Result<&mut FileWriter> {
        let files = match self.staged.files.take() {
            Some(files) => files,
            None => {
                let (rng, folder) = (self.rng.fork(), self.location.data.clone());
                let definition = self.next_definition()?.0;
                let (version, size) = (self.next_version(), self.file_size());
                FileWriter::new(folder, &self.location.name, definition, version, size, rng)?
            }
        };
        Ok(self.staged.files.insert(files))
    }

    pub async fn is_current(&self) -> Result<bool> {
        let base = self.snapshot.as_ref().map(|it| &it.tag);
        self.location.log.is_at(base).await
    }

    async fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        let base = self.snapshot.as_ref().map(|it| &it.tag);
        match outcome {
            Ok(value) => Ok(value),
            Err(error) => Err(self.location.explain(base, error).await),
        }
    }

    /// Takes the staged definition aside, as upkeep writes files of the committed one.
    fn begin_upkeep(&mut self) -> Result<Option<(StoredDefinition, SchemaRef)>> {
        rules::begin_write(&mut self.needs_reload)?;
        let staged = &self.staged;
        if staged.cleared || staged.files.is_some() || !staged.removed.is_empty() {
            return Err(misuse("upkeep was started with rows staged"));
        }
        Ok(self.staged.definition.take())
    }

    async fn end_write(&mut self, outcome: Result<()>) -> Result<()> {
        self.needs_reload = outcome.is_err();
        self.explain(outcome).await
    }

    fn project(&self, columns: &[&str]) -> Result<SchemaRef> {
        let committed = self.stored().map(|stored| &stored.schema);
        let staged = self.staged.definition.as_ref().map(|(_, schema)| schema);
        rules::project(&self.location.name, committed, staged, columns)
    }

    fn scan_files(&self, mut files: Vec<DataFile>, columns: &[&str]) -> RowStream {
        let (schema, snapshot) = match (self.project(columns), &self.snapshot) {
            (Err(error), _) => return stream::iter([Err(error)]).boxed(),
            (Ok(_), None) => return stream::empty().boxed(),
            (Ok(schema), Some(snapshot)) => (schema, snapshot),
        };
        files.sort_by(|a, b| a.min_id.cmp(&b.min_id));
        let (reader, running) = (snapshot.reader.clone(), self.scans.clone());
        let read = move |file: DataFile| {
            let _held_until_dropped = &running;
            let (reader, schema) = (reader.clone(), schema.clone());
            async move {
                reader
                    .read_except(&file, &RoaringBitmap::new(), &schema)
                    .await
            }
        };
        let base = Arc::new((self.location.clone(), snapshot.tag.clone()));
        let explain = move |error| {
            let base = base.clone();
            async move { Err(base.0.explain(Some(&base.1), error).await) }
        };
        let batches = stream::iter(files).then(read).try_flatten();
        batches.or_else(explain).boxed()
    }

    fn check_change(&self, old: &StoredDefinition, new: &StoredDefinition) -> Result<()> {
        let table = &self.location.name;
        if old.partition_by != new.partition_by {
            return Err(partition::cannot_change(table));
        }
        let lost = old.columns.iter().find(|old| {
            let mut columns = new.columns.iter();
            !columns.any(|new| new.name == old.name && new.ty.arrow() == old.ty.arrow())
        });
        lost.map_or(Ok(()), |lost| Err(rules::cannot_drop(table, &lost.name)))
    }
}

#[async_trait]
impl Table for AvroTable {
    fn stored(&self) -> Option<&Stored> {
        self.snapshot.as_ref().map(|snapshot| &snapshot.stored)
    }

    async fn reload(&mut self) -> Result<()> {
        self.needs_reload = true;
        if let Some(files) = std::mem::take(&mut self.staged).files {
            files.abandon().await;
        }
        self.snapshot = self.location.load().await?;
        self.needs_reload = false;
        Ok(())
    }

    async fn find(&mut self, ids: &StringArray, columns: &[&str]) -> Result<Found> {
        let schema = self.project(columns)?;
        let Some(snapshot) = &self.snapshot else {
            let (rows, refs) = (RecordBatch::new_empty(schema), Vec::new());
            return Ok(Found { rows, refs });
        };
        let found = snapshot
            .reader
            .find(self.files_to_read(), ids, &schema)
            .await;
        self.explain(found).await
    }

    async fn fetch(&mut self, rows: &[RowRef], columns: &[&str]) -> Result<RecordBatch> {
        let schema = self.project(columns)?;
        let fetched = match &self.snapshot {
            _ if rows.is_empty() => Ok(RecordBatch::new_empty(schema)),
            Some(snapshot) => {
                snapshot
                    .reader
                    .fetch(self.files_to_read(), rows, &schema)
                    .await
            }
            None => Err(misuse("a row was fetched that was not found")),
        };
        self.explain(fetched).await
    }

    fn scan(&self, columns: &[&str]) -> RowStream {
        self.scan_files(self.files_to_read().to_vec(), columns)
    }

    fn scan_since(&self, columns: &[&str], synced_after: i64) -> RowStream {
        let mut files = self.files_to_read().to_vec();
        files.retain(|file| file.synced_until.is_none_or(|until| until > synced_after));
        self.scan_files(files, columns)
    }

    fn define(&mut self, requested: &Definition) -> Result<()> {
        let definition = StoredDefinition {
            columns: requested.columns.clone(),
            description: requested.description.clone(),
            partition_by: requested.partition_by.clone(),
        };
        if matches!(self.next_definition(), Ok((next, _)) if *next == definition) {
            return Ok(());
        }
        let arrow = arrow_schema(&definition.columns);
        rules::check_columns(&definition.columns)?;
        schema::record(&arrow)?;
        partition::check(&self.location.name, &arrow, &definition.partition_by)?;
        if self.staged.files.is_some() {
            return Err(misuse("columns were changed after rows were inserted"));
        }
        let committed = self.snapshot.as_ref().map(|it| &it.manifest.definition);
        if let Some(committed) = committed.filter(|_| !self.staged.cleared) {
            self.check_change(committed, &definition)?;
        }
        self.staged.definition = (committed != Some(&definition)).then_some((definition, arrow));
        Ok(())
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        rules::begin_write(&mut self.needs_reload)?;
        let rows = rules::check_inserted(rows, self.next_definition()?.1.clone())?;
        let written = match rows.num_rows() {
            0 => Ok(()),
            _ => self.writer()?.write(&[rows]).await,
        };
        self.end_write(written).await
    }

    fn remove(&mut self, rows: &[RowRef]) {
        self.staged.removed.extend(rows);
    }

    fn clear(&mut self) {
        self.staged.cleared = true;
    }

    async fn commit(&mut self, checkpoint: Bytes) -> Result<()> {
        rules::begin_write(&mut self.needs_reload)?;
        let committed = self.commit_staged(checkpoint).await;
        self.end_write(committed).await
    }

    async fn maintain(&mut self) -> Result<()> {
        let definition = self.begin_upkeep()?;
        let maintained = self.upkeep().await;
        self.staged.definition = definition;
        self.end_write(maintained).await
    }

    async fn check_files(&self) -> Result<()> {
        self.explain(self.look_for_files().await).await
    }

    async fn salvage(&mut self) -> Result<bool> {
        self.staged.salvaged = self.explain(self.readable_files().await).await?;
        self.staged.cleared |= self.staged.salvaged.is_some();
        Ok(self.staged.salvaged.is_some())
    }

    async fn bytes_on_disk(&self) -> Result<u64> {
        self.location.bytes().await
    }

    async fn erase_past(&mut self) -> Result<()> {
        let definition = self.begin_upkeep()?;
        let erased = self.erase().await;
        self.staged.definition = definition;
        self.end_write(erased).await
    }
}
