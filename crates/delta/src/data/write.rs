//! Writes rows into new data files, in bounded memory.

use arrow_array::RecordBatch;
use downpour_destination::Result;
use downpour_files::partition::{self, Values};
use downpour_files::space::FileSize;
use downpour_files::{Arranger, Folder, names};
use object_store::path::Path;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::upload::OpenFile;
use crate::log::Add;

/// The log spells a path as a URI.
const ESCAPED_IN_LOG: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'=')
    .remove(b'-')
    .remove(b'_')
    .remove(b'.');

/// The files of one commit.
pub struct FileWriter {
    folder: Folder,
    arranger: Arranger,
    version: u64,
    file_size: FileSize,
    rng: fastrand::Rng,
    // The mutex is never locked: it only makes the open file `Sync`.
    open: tokio::sync::Mutex<Option<CurrentFile>>,
    finished: Vec<Add>,
    /// Every file begun, for when the commit is abandoned.
    begun: Vec<Path>,
}

struct CurrentFile {
    file: OpenFile,
    uri: String,
    values: Values,
}

impl FileWriter {
    pub fn new(
        folder: Folder,
        arranger: Arranger,
        version: u64,
        file_size: FileSize,
        rng: fastrand::Rng,
    ) -> Self {
        Self {
            folder,
            arranger,
            version,
            file_size,
            rng,
            open: Default::default(),
            finished: Vec::new(),
            begun: Vec::new(),
        }
    }

    /// Writes the batches' rows in the order of their Ids, which lets `find` skip most pages.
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
            self.encode(values, &rows).await?;
        }
        Ok(())
    }

    async fn encode(&mut self, values: Values, rows: &RecordBatch) -> Result<()> {
        if matches!(self.open.get_mut(), Some(open) if open.values != values) {
            self.close().await?;
        }
        let CurrentFile { file, .. } = match self.open.get_mut() {
            Some(open) => open,
            none => {
                let name = partition::folders(self.arranger.partition_by(), &values)
                    + &names::data_file(names::file_id(self.version, &mut self.rng));
                let path = self.folder.verbatim(&name)?;
                self.begun.push(path.clone());
                none.insert(CurrentFile {
                    file: OpenFile::new(self.folder.clone(), path, rows.schema())?,
                    uri: utf8_percent_encode(&name, ESCAPED_IN_LOG).to_string(),
                    values,
                })
            }
        };
        file.write(rows).await?;
        if file.size() as u64 >= self.file_size.target() {
            self.close().await?;
        }
        tokio::task::yield_now().await;
        Ok(())
    }

    async fn close(&mut self) -> Result<()> {
        let open = self.open.get_mut();
        if let Some(CurrentFile { file, uri, values }) = open {
            let names = self.arranger.partition_by().iter().cloned();
            let values = values.iter().map(|it| (!it.is_empty()).then(|| it.clone()));
            let add = file
                .finish(uri.clone(), names.zip(values).collect())
                .await?;
            self.file_size.grow(add.size);
            self.finished.push(add);
            *open = None;
        }
        Ok(())
    }

    /// Makes the next rows start a new file.
    pub async fn end_file(&mut self) -> Result<()> {
        self.encode_waiting().await?;
        self.close().await
    }

    /// Makes all rows durable, and returns the actions that add them.
    pub async fn finish(&mut self, now: i64, data_change: bool) -> Result<Vec<Add>> {
        self.end_file().await?;
        let stamp = |add| Add {
            modification_time: now,
            data_change,
            ..add
        };
        Ok(self.finished.drain(..).map(stamp).collect())
    }

    /// Writes a file other than Parquet that the commit needs.
    pub async fn attach(&mut self, path: Path, content: Vec<u8>) -> Result<()> {
        self.begun.push(path.clone());
        self.folder.write(&path, content).await
    }

    /// Deletes what was written. What cannot be deleted now is left to upkeep.
    pub async fn abandon(mut self) {
        if let Some(open) = self.open.get_mut() {
            open.file.abort().await;
        }
        if let Err(error) = self.folder.delete(self.begun).await {
            tracing::debug!(%error, "abandoned files stay until upkeep");
        }
    }
}
