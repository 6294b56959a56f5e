//! An open table: its reads, and the changes staged for its next commit.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use async_trait::async_trait;
use bytes::Bytes;
use downpour_destination::rules::{self, misuse};
use downpour_destination::{
    Definition, DeletionVectors, Error, Found, Result, RowRef, RowStream, Stored, Table,
    TableOptions,
};
use downpour_files::space::FileSize;
use downpour_files::{Arranger, Clock, locate, now_millis, partition};
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringTreemap;

use crate::data::{self, DataFile, FileReader, FileWriter};
use crate::location::TableLocation;
use crate::log::{Log, Segment};
use crate::protocol::{self, ROWS_WORTH_VECTORS};
use crate::schema::Columns;
use crate::snapshot::Snapshot;

const FILE_BYTES_WITH_VECTORS: u64 = 128 << 20;
/// Smaller, since one changed row costs a rewrite of its whole file.
const MOST_FILE_BYTES_WITHOUT_VECTORS: u64 = 32 << 20;

pub struct DeltaTable {
    pub location: TableLocation,
    pub options: TableOptions,
    pub clock: Clock,
    pub rng: fastrand::Rng,
    pub reader: FileReader,
    pub snapshot: Option<Snapshot>,
    pub staged: StagedChanges,
    /// Each running scan holds a clone, and upkeep deletes nothing while there is one.
    pub scans: Arc<()>,
    /// A write failed or was dropped half way, so what is staged is not what the caller thinks.
    pub needs_reload: bool,
}

#[derive(Default)]
pub struct StagedChanges {
    pub definition: Option<NewDefinition>,
    pub cleared: bool,
    /// The readable files of a damaged table. Reads use them in place of the snapshot's.
    pub salvaged: Option<Vec<Arc<DataFile>>>,
    /// Positions, by the index of their file.
    pub removed: BTreeMap<usize, RoaringTreemap>,
    pub writer: Option<FileWriter>,
}

/// A definition that differs from the committed one.
pub struct NewDefinition {
    pub columns: Columns,
    pub schema: SchemaRef,
    pub description: Option<String>,
    pub partition_by: Vec<String>,
    pub expected_rows: Option<u64>,
}

/// The version that a read or a write began from.
struct BaseVersion {
    log: Log,
    segment: Option<Segment>,
    table: String,
}

impl BaseVersion {
    /// Turns the error into `Stale` if another writer has committed, which explains a missing file.
    async fn explain(&self, error: Error) -> Error {
        if !matches!(error, Error::Storage { .. } | Error::Damaged { .. }) {
            return error;
        }
        match self.log.is_at(self.segment.as_ref()).await {
            Ok(false) => Error::Stale {
                table: self.table.clone(),
            },
            // The log could not be read, so the damage is unconfirmed: report the retryable error.
            Err(passing) if matches!(error, Error::Damaged { .. }) => passing,
            _ => error,
        }
    }
}

impl DeltaTable {
    pub fn files(&self) -> &[Arc<DataFile>] {
        self.snapshot.as_ref().map_or(&[], |it| &it.view.files)
    }

    fn files_to_read(&self) -> &[Arc<DataFile>] {
        self.staged.salvaged.as_deref().unwrap_or(self.files())
    }

    pub fn next_version(&self) -> u64 {
        self.snapshot
            .as_ref()
            .map_or(0, |it| it.segment.version + 1)
    }

    /// Files that were replaced at this time or before are past retention.
    pub fn cutoff(&self) -> i64 {
        let retention = i64::try_from(self.options.retention.as_millis()).unwrap_or(i64::MAX);
        now_millis(&self.clock).saturating_sub(retention)
    }

    /// Whether the next commit removes rows by deletion vector.
    pub fn uses_vectors(&self) -> bool {
        match (self.options.deletion_vectors, &self.snapshot) {
            (DeletionVectors::On, _) => true,
            (DeletionVectors::Off, _) => false,
            (DeletionVectors::Auto, Some(Snapshot { view, .. })) => {
                protocol::may_write_vectors(&view.protocol, &view.metadata)
            }
            (DeletionVectors::Auto, None) => {
                let staged = self.staged.definition.as_ref();
                let expected = staged.and_then(|it| it.expected_rows);
                expected.is_none_or(|rows| rows > ROWS_WORTH_VECTORS)
            }
        }
    }

    /// The columns that the next commit's rows have.
    pub fn next_schema(&self) -> Result<SchemaRef> {
        let staged = self.staged.definition.as_ref().map(|it| &it.schema);
        let schema = staged.or(self.stored().map(|stored| &stored.schema));
        let undefined = || misuse("a table was written before it was defined");
        schema.cloned().ok_or_else(undefined)
    }

    fn next_partition_by(&self) -> &[String] {
        let staged = self.staged.definition.as_ref().map(|it| &it.partition_by);
        let by = staged.or(self.stored().map(|stored| &stored.partition_by));
        by.map_or(&[], Vec::as_slice)
    }

    pub fn file_size(&self) -> FileSize {
        if self.uses_vectors() {
            return FileSize::fixed(FILE_BYTES_WITH_VECTORS);
        }
        let table_bytes = self.stored().map_or(0, |stored| stored.layout.bytes);
        FileSize::growing(table_bytes, MOST_FILE_BYTES_WITHOUT_VECTORS)
    }

    /// The writer of the next commit's files.
    pub fn writer(&mut self) -> &mut FileWriter {
        let file_size = self.file_size();
        let version = self.next_version();
        let arranger = Arranger::new(&self.location.name, self.next_partition_by());
        self.staged.writer.get_or_insert_with(|| {
            let folder = self.reader.folder.clone();
            FileWriter::new(folder, arranger, version, file_size, self.rng.fork())
        })
    }

    pub fn stale(&self) -> Error {
        Error::Stale {
            table: self.location.name.clone(),
        }
    }

    pub async fn is_current(&self) -> Result<bool> {
        let base = self.snapshot.as_ref().map(|snapshot| &snapshot.segment);
        Log::of(&self.reader.folder).is_at(base).await
    }

    async fn explain<T>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Ok(value) => Ok(value),
            Err(error) => Err(self.base().explain(error).await),
        }
    }

    fn base(&self) -> BaseVersion {
        BaseVersion {
            log: Log::of(&self.reader.folder),
            segment: self.snapshot.as_ref().map(|it| it.segment.clone()),
            table: self.location.name.clone(),
        }
    }

    fn begin_upkeep(&mut self) -> Result<()> {
        rules::begin_write(&mut self.needs_reload)?;
        let staged = &self.staged;
        if staged.cleared || staged.writer.is_some() || !staged.removed.is_empty() {
            return Err(misuse("upkeep was started with rows staged"));
        }
        Ok(())
    }

    async fn end_write(&mut self, outcome: Result<()>) -> Result<()> {
        self.needs_reload = outcome.is_err();
        self.explain(outcome).await
    }

    fn scan_files(&self, mut files: Vec<Arc<DataFile>>, columns: &[&str]) -> RowStream {
        let schema = match self.project(columns) {
            Ok(schema) => schema,
            Err(error) => return stream::iter([Err(error)]).boxed(),
        };
        files.sort_by(|a, b| a.ids.cmp(&b.ids));
        let (reader, running) = (self.reader.clone(), self.scans.clone());
        let read = move |file: Arc<DataFile>| {
            let _held_until_dropped = &running;
            let (reader, schema) = (reader.clone(), schema.clone());
            async move { reader.read_live(&file, &schema).await }
        };
        let base = Arc::new(self.base());
        let explain = move |error| {
            let base = base.clone();
            async move { Err(base.explain(error).await) }
        };
        let batches = stream::iter(files).then(read).try_flatten();
        batches.or_else(explain).boxed()
    }

    fn project(&self, columns: &[&str]) -> Result<SchemaRef> {
        let committed = self.stored().map(|stored| &stored.schema);
        let staged = self.staged.definition.as_ref().map(|it| &it.schema);
        rules::project(&self.location.name, committed, staged, columns)
    }
}

#[async_trait]
impl Table for DeltaTable {
    fn stored(&self) -> Option<&Stored> {
        self.snapshot.as_ref().map(|snapshot| &snapshot.stored)
    }

    async fn reload(&mut self) -> Result<()> {
        self.needs_reload = true;
        if let Some(writer) = std::mem::take(&mut self.staged).writer {
            writer.abandon().await;
        }
        (self.reader, self.snapshot) = self.location.load().await?;
        self.needs_reload = false;
        Ok(())
    }

    async fn find(&mut self, ids: &StringArray, columns: &[&str]) -> Result<Found> {
        let schema = self.project(columns)?;
        let found = data::find(&self.reader, self.files_to_read(), ids, &schema).await;
        self.explain(found).await
    }

    async fn fetch(&mut self, rows: &[RowRef], columns: &[&str]) -> Result<RecordBatch> {
        let schema = self.project(columns)?;
        let fetched = data::fetch(&self.reader, self.files_to_read(), rows, &schema).await;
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
        let view = self.snapshot.as_ref().map(|snapshot| &snapshot.view);
        let columns = Columns::define(&definition.columns, view.map(|view| &*view.columns))?;
        let schema = columns.arrow();
        let by = &definition.partition_by;
        partition::check(&self.location.name, &schema, by)?;
        if self.staged.writer.is_some()
            && (schema != self.next_schema()? || by != self.next_partition_by())
        {
            return Err(misuse("columns were changed after rows were inserted"));
        }
        if let Some(view) = view {
            let is_repartitioned = view.metadata.partition_columns != *by;
            if is_repartitioned && !self.staged.cleared {
                return Err(partition::cannot_change(&self.location.name));
            }
            if !is_repartitioned
                && *view.columns == columns
                && view.metadata.description == definition.description
            {
                self.staged.definition = None;
                return Ok(());
            }
            let lost = view.columns.first_lost_in(&columns);
            if let Some(lost) = lost.filter(|_| !self.staged.cleared) {
                return Err(rules::cannot_drop(&self.location.name, lost));
            }
        }
        self.staged.definition = Some(NewDefinition {
            columns,
            schema,
            description: definition.description.clone(),
            partition_by: definition.partition_by.clone(),
            expected_rows: definition.expected_rows,
        });
        Ok(())
    }

    async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        rules::begin_write(&mut self.needs_reload)?;
        let rows = rules::check_inserted(rows, self.next_schema()?)?;
        let written = match rows.num_rows() {
            0 => Ok(()),
            _ => self.writer().write(&[rows]).await,
        };
        self.end_write(written).await
    }

    fn remove(&mut self, rows: &[RowRef]) {
        for (file, position) in rows.iter().copied().map(locate) {
            self.staged
                .removed
                .entry(file)
                .or_default()
                .insert(position);
        }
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
        self.begin_upkeep()?;
        let maintained = self.upkeep().await;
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
        self.reader.folder.bytes().await
    }

    async fn erase_past(&mut self) -> Result<()> {
        self.begin_upkeep()?;
        let erased = self.erase().await;
        self.end_write(erased).await
    }
}
