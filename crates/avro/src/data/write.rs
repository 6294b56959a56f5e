//! Writes rows into new data files, in bounded memory.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_schema::SchemaRef;
use downpour_destination::{Result, SYNCED_AT_COLUMN, arrow_schema};
use downpour_files::names::file_id;
use downpour_files::partition::{self, Values};
use downpour_files::space::FileSize;
use downpour_files::{Arranger, Folder, weight};
use object_store::path::Path;

use super::EXTENSION;
use crate::container::{Writer, crc};
use crate::manifest::{DataFile, StoredDefinition};
use crate::schema;

/// A file ends at this size before compression too, which is what a rewrite takes time for.
const DECODED_FILE_BYTES: usize = 128 << 20;

/// The files of one commit.
pub struct FileWriter {
    folder: Folder,
    schema: SchemaRef,
    json: String,
    arranger: Arranger,
    version: u64,
    file_size: FileSize,
    rng: fastrand::Rng,
    open: Option<OpenFile>,
    finished: Vec<DataFile>,
    /// Every file begun, for when the commit is abandoned.
    begun: Vec<Path>,
}

struct OpenFile {
    writer: Writer<Vec<u8>>,
    values: Values,
    decoded_bytes: usize,
    synced_until: Option<i64>,
}

impl FileWriter {
    pub fn new(
        folder: Folder,
        table: &str,
        definition: &StoredDefinition,
        version: u64,
        file_size: FileSize,
        rng: fastrand::Rng,
    ) -> Result<Self> {
        Ok(Self {
            folder,
            schema: arrow_schema(&definition.columns),
            json: schema::of_columns(&definition.columns, definition.description.as_deref())?,
            arranger: Arranger::new(table, &definition.partition_by),
            version,
            file_size,
            rng,
            open: None,
            finished: Vec::new(),
            begun: Vec::new(),
        })
    }

    /// Writes the batches' rows in the order of their Ids, which lets `find` skip most blocks.
    pub async fn write(&mut self, batches: &[RecordBatch]) -> Result<()> {
        batches.iter().try_for_each(|it| self.arranger.push(it))?;
        if self.arranger.is_due() {
            self.encode_waiting().await?;
        }
        Ok(())
    }

    async fn encode_waiting(&mut self) -> Result<()> {
        for piece in self.arranger.take() {
            let (values, rows) = piece?;
            if matches!(&self.open, Some(open) if open.values != values) {
                self.close().await?;
            }
            let target = self.file_size.target();
            let open = self.open_for(values)?;
            open.writer.write(&rows)?;
            open.decoded_bytes += weight(&rows);
            open.synced_until = open.synced_until.max(synced_until(&rows));
            if open.writer.written() >= target || open.decoded_bytes >= DECODED_FILE_BYTES {
                self.close().await?;
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    fn open_for(&mut self, values: Values) -> Result<&mut OpenFile> {
        Ok(match &mut self.open {
            Some(open) => open,
            none => {
                let (json, marker) = (self.json.clone(), self.rng.u128(..));
                none.insert(OpenFile {
                    writer: Writer::indexed(Vec::new(), &self.schema, json, marker)?,
                    values,
                    decoded_bytes: 0,
                    synced_until: None,
                })
            }
        })
    }

    async fn close(&mut self) -> Result<()> {
        let Some(open) = self.open.take() else {
            return Ok(());
        };
        let (content, blocks) = open.writer.finish_indexed()?;
        let index = serde_json::to_vec(&blocks).expect("an index is plain JSON");
        let min_id = blocks.iter().map(|it| &it.min_id).min();
        let max_id = blocks.iter().map(|it| &it.max_id).max();
        let file = DataFile {
            name: format!("part-{}{EXTENSION}", file_id(self.version, &mut self.rng)),
            partition: partition::folders(self.arranger.partition_by(), &open.values),
            rows: blocks.iter().map(|it| it.rows).sum(),
            bytes: content.len() as u64,
            crc: crc(&content),
            index_crc: crc(&index),
            min_id: min_id.cloned().unwrap_or_default(),
            max_id: max_id.cloned().unwrap_or_default(),
            synced_until: open.synced_until,
        };
        for (name, content) in [(file.name.clone(), content), (file.index_name(), index)] {
            let path = self.folder.file(&name);
            self.begun.push(path.clone());
            self.folder.write(&path, content).await?;
        }
        self.file_size.grow(file.bytes);
        self.finished.push(file);
        Ok(())
    }

    /// Makes the next rows start a new file.
    pub async fn end_file(&mut self) -> Result<()> {
        self.encode_waiting().await?;
        self.close().await
    }

    /// Makes all rows durable, and describes their files.
    pub async fn finish(&mut self) -> Result<Vec<DataFile>> {
        self.end_file().await?;
        Ok(std::mem::take(&mut self.finished))
    }

    /// Writes a file that has the schema and no rows.
    pub async fn empty_file(&mut self) -> Result<Vec<DataFile>> {
        self.open_for(Values::new())?;
        self.finish().await
    }

    /// Deletes what was written. What cannot be deleted now is left to upkeep.
    pub async fn abandon(self) {
        if let Err(error) = self.folder.delete(self.begun).await {
            tracing::debug!(%error, "abandoned files stay until upkeep");
        }
    }
}

fn synced_until(rows: &RecordBatch) -> Option<i64> {
    let column = rows.column_by_name(SYNCED_AT_COLUMN)?;
    let times = column.as_primitive_opt::<TimestampMicrosecondType>()?;
    times.iter().flatten().max()
}
