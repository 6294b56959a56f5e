//! Where a table's parts are.

use std::path::PathBuf;

use downpour_destination::rules::check_table_name;
use downpour_destination::{Error, Format, Layout, Result, Stored, arrow_schema};
use downpour_files::names::{PRIVATE, written_for};
use downpour_files::{Folder, check_neighbours, foreign, name_of, on_disk};

use crate::data::FileReader;
use crate::log::{Log, VersionTag};
use crate::manifest::Manifest;

#[derive(Clone)]
pub struct TableLocation {
    pub name: String,
    pub(crate) root: Folder,
    /// The table itself: `_downpour/avro/<name>`.
    pub(crate) home: Folder,
    pub(crate) data: Folder,
    pub(crate) log: Log,
    /// What readers see: `<name>`.
    pub(crate) shown: Folder,
    /// The root in the file system, if links can be made there.
    pub(crate) on_disk: Option<PathBuf>,
}

/// One version of a table.
pub struct Snapshot {
    pub(crate) tag: VersionTag,
    pub(crate) manifest: Manifest,
    pub(crate) reader: FileReader,
    pub(crate) stored: Stored,
}

/// The folder that holds the `home` of every Avro table.
pub fn tables_folder(root: &Folder) -> Folder {
    root.child(PRIVATE).child("avro")
}

impl TableLocation {
    pub fn new(root: &Folder, name: &str, is_local: bool) -> Result<Self> {
        check_table_name(name)?;
        let home = tables_folder(root).child(name);
        Ok(Self {
            name: name.into(),
            root: root.clone(),
            data: home.child("data"),
            log: Log::of(&home),
            home,
            shown: root.child(name),
            on_disk: (is_local && cfg!(unix)).then(|| on_disk(&root.path)),
        })
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(!self.log.is_at(None).await?)
    }

    /// Links to the data files take no space, but copies do.
    pub async fn bytes(&self) -> Result<u64> {
        let is_linked = self
            .on_disk
            .as_ref()
            .is_some_and(|root| root.join(&self.name).is_symlink());
        let copies = if is_linked {
            0
        } else {
            self.shown.bytes().await?
        };
        Ok(self.data.bytes().await? + self.log.folder.bytes().await? + copies)
    }

    pub fn stale(&self) -> Error {
        Error::Stale {
            table: self.name.clone(),
        }
    }

    /// Turns the error into `Stale` if another writer has committed, which explains a missing file.
    pub async fn explain(&self, base: Option<&VersionTag>, error: Error) -> Error {
        let is_lasting = matches!(error, Error::Damaged { .. } | Error::Unusable { .. });
        if !is_lasting && !matches!(error, Error::Storage { .. }) {
            return error;
        }
        match self.log.is_at(base).await {
            Ok(false) => self.stale(),
            // The log could not be read, so the damage is unconfirmed: report the retryable error.
            Err(passing) if is_lasting => passing,
            _ => error,
        }
    }

    pub fn snapshot(&self, tag: VersionTag, manifest: Manifest) -> Result<Snapshot> {
        let schema = arrow_schema(&manifest.definition.columns);
        let stored = Stored {
            checkpoint: manifest.checkpoint.clone(),
            revision: manifest.revision,
            schema: schema.clone(),
            description: manifest.definition.description.clone(),
            partition_by: manifest.definition.partition_by.clone(),
            rows: manifest.rows(),
            disturbed: false,
            layout: Layout {
                format: Format::Avro,
                version: manifest.version,
                files: manifest.files.len() as u64,
                bytes: manifest.files.iter().map(|file| file.bytes).sum(),
                deletion_vectors: false,
                advice: None,
            },
        };
        Ok(Snapshot {
            reader: FileReader::new(self.home.clone(), self.data.clone(), schema)?,
            tag,
            manifest,
            stored,
        })
    }

    /// Fails unless the shown folder holds only hidden files and leftovers of a deleted table of ours.
    pub async fn check_vacant(&self) -> Result<()> {
        check_neighbours(&self.root, &self.name).await?;
        let private = self.shown.file(PRIVATE);
        let is_harmless = |file: &object_store::ObjectMeta| {
            let name = name_of(&file.location);
            name.starts_with('.')
                || written_for(name).is_some()
                || file.location.prefix_matches(&private)
        };
        if self.shown.files(None).await?.iter().all(is_harmless) {
            Ok(())
        } else {
            Err(foreign(&self.shown))
        }
    }
}
