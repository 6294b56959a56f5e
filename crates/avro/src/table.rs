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

use crate::data::NewFiles;
use crate::manifest::{DataFile, Shape};
use crate::place::{Place, Snapshot};
use crate::schema;

/// A file is built in memory.
const MOST_FILE_BYTES: u64 = 16 << 20;

pub struct AvroTable {
    pub place: Place,
    pub options: TableOptions,
    pub clock: Clock,
    pub rng: fastrand::Rng,
    pub snapshot: Option<Snapshot>,
    pub staged: Staged,
    /// Each running scan holds a clone, and upkeep deletes nothing while there is one.
    pub scans: Arc<()>,
    /// A write failed or was dropped half way, so what is staged is not what the caller thinks.
    pub needs_reload: bool,
}

#[derive(Default)]
pub struct Staged {
    /// A definition that differs from the committed one.
    pub shape: Option<(Shape, SchemaRef)>,
    pub cleared: bool,
    /// What reads take in place of the files of a damaged table.
    pub salvaged: Option<Vec<DataFile>>,
    pub removed: Vec<RowRef>,
    pub files: Option<NewFiles>,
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

    /// What the next commit's files follow.
    pub fn next_shape(&self) -> Result<(&Shape, &SchemaRef)> {
        match (&self.staged.shape, &self.snapshot) {
            (Some((shape, schema)), _) => Ok((shape, schema)),
            (None, Some(it)) => Ok((&it.manifest.shape, &it.stored.schema)),
            (None, None) => Err(misuse("a table was written before it was defined")),
        }
    }

    pub fn file_size(&self) -> FileSize {
        let table_bytes = self.stored().map_or(0, |stored| stored.layout.bytes);
        FileSize::growing(table_bytes, MOST_FILE_BYTES)
    }

    pub fn new_files(&mut self) -> Result<&mut NewFiles> {
        let files = match self.staged.files.take() {
            Some(files) => files,
            None => {
                let (rng, folder) = (self.rng.fork(), self.place.data.clone());
                let shape = self.next_shape()?.0;
                let (version, size) = (self.next_version(), self.file_size());
                NewFiles::new(folder, &self.place.name, shape, version, size, rng)?
            }
        };
        Ok(self.staged.files.insert(files))
    }

    pub async fn is_current(&self) -> Result<bool> {
        let base = self.snapshot.as_ref().map(|it| &it.anchor);
        self.place.log.is_at(base).await
    }

    async fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        let base = self.snapshot.as_ref().map(|it| &it.anchor);
        match outcome {
            Ok(value) => Ok(value),
            Err(error) => Err(self.place.explain(base, error).await),
        }
    }

    fn begin_write(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.needs_reload, true) {
            return Err(misuse(
                "a table was written after a failure, with no reload",
            ));
        }
        Ok(())
    }

    /// Takes the staged shape aside, as upkeep writes files of the committed one.
    fn begin_upkeep(&mut self) -> Result<Option<(Shape, SchemaRef)>> {
        self.begin_write()?;
        let staged = &self.staged;
        if staged.cleared || staged.files.is_some() || !staged.removed.is_empty() {
            return Err(misuse("upkeep was started with rows staged"));
        }
        Ok(self.staged.shape.take())
    }

    async fn end_write(&mut self, outcome: Result<()>) -> Result<()> {
        self.needs_reload = outcome.is_err();
        self.explain(outcome).await
    }

    fn project(&self, columns: &[&str]) -> Result<SchemaRef> {
        let committed = self.stored().map(|stored| &stored.schema);
        let staged = self.staged.shape.as_ref().map(|(_, schema)| schema);
        rules::project(&self.place.name, committed, staged, columns)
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
        let base = Arc::new((self.place.clone(), snapshot.anchor.clone()));
        let explain = move |error| {
            let base = base.clone();
            async move { Err(base.0.explain(Some(&base.1), error).await) }
        };
        let batches = stream::iter(files).then(read).try_flatten();
        batches.or_else(explain).boxed()
    }

    fn check_change(&self, old: &Shape, new: &Shape) -> Result<()> {
        let table = &self.place.name;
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
        self.snapshot = self.place.load().await?;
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

    fn define(&mut self, definition: &Definition) -> Result<()> {
        let shape = Shape {
            columns: definition.columns.clone(),
            description: definition.description.clone(),
            partition_by: definition.partition_by.clone(),
        };
        if self.next_shape().is_ok_and(|(next, _)| *next == shape) {
            return Ok(());
        }
        let arrow = arrow_schema(&shape.columns);
        rules::check_columns(&shape.columns)?;
        schema::record(&arrow)?;
        partition::check(&self.place.name, &arrow, &shape.partition_by)?;
        if self.staged.files.is_some() {
            return Err(misuse("columns were changed after rows were inserted"));
        }
        let committed = self.snapshot.as_ref().map(|it| &it.manifest.shape);
        if let Some(committed) = committed.filter(|_| !self.staged.cleared) {
            self.check_change(committed, &shape)?;
        }
        self.staged.shape = (committed != Some(&shape)).then_some((shape, arrow));
        Ok(())
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.begin_write()?;
        let rows = rules::check_inserted(rows, self.next_shape()?.1.clone())?;
        let written = match rows.num_rows() {
            0 => Ok(()),
            _ => self.new_files()?.write(&[rows]).await,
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
        self.begin_write()?;
        let committed = self.commit_staged(checkpoint).await;
        self.end_write(committed).await
    }

    async fn maintain(&mut self) -> Result<()> {
        let shape = self.begin_upkeep()?;
        let maintained = self.upkeep().await;
        self.staged.shape = shape;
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
        self.place.bytes().await
    }

    async fn erase_past(&mut self) -> Result<()> {
        let shape = self.begin_upkeep()?;
        let erased = self.erase().await;
        self.staged.shape = shape;
        self.end_write(erased).await
    }
}
