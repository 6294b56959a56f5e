//! Where a table's parts are, and loading its newest version from there.

use std::path::PathBuf;

use downpour_destination::rules::check_table_name;
use downpour_destination::{Error, Format, Layout, Result, Stored, arrow_schema};
use downpour_files::names::{PRIVATE, written_for};
use downpour_files::{Folder, check_neighbours, foreign, name_of, on_disk};

use crate::data::Reader;
use crate::log::{Anchor, Log};
use crate::manifest::Manifest;
use crate::shown::Sight;

#[derive(Clone)]
pub struct Place {
    pub name: String,
    root: Folder,
    /// The table itself: `_downpour/avro/<name>`.
    pub home: Folder,
    pub data: Folder,
    pub log: Log,
    /// What readers see: `<name>`.
    pub shown: Folder,
    /// The root in the file system, if links can be made there.
    pub on_disk: Option<PathBuf>,
}

/// One version of a table.
pub struct Snapshot {
    pub anchor: Anchor,
    pub manifest: Manifest,
    pub reader: Reader,
    pub stored: Stored,
}

/// The folder of all Avro tables' homes.
pub fn area(root: &Folder) -> Folder {
    root.child(PRIVATE).child("avro")
}

impl Place {
    pub fn new(root: &Folder, name: &str, is_local: bool) -> Result<Self> {
        check_table_name(name)?;
        let home = area(root).child(name);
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

    /// A file that vanishes under us is usually the work of a writer who got ahead: says so if it is.
    pub async fn explain(&self, base: Option<&Anchor>, error: Error) -> Error {
        let is_lasting = matches!(error, Error::Damaged { .. } | Error::Unusable { .. });
        if !is_lasting && !matches!(error, Error::Storage { .. }) {
            return error;
        }
        match self.log.is_at(base).await {
            Ok(false) => self.stale(),
            // It is not yet known that trying again cannot help.
            Err(passing) if is_lasting => passing,
            _ => error,
        }
    }

    /// `None` if there is no commit.
    pub async fn load(&self) -> Result<Option<Snapshot>> {
        // Manifests do not name their table, so ask the listing how it is spelt.
        check_neighbours(&area(&self.root), &self.name).await?;
        let Some((anchor, manifest)) = self.log.newest().await? else {
            self.check_vacant().await?;
            return Ok(None);
        };
        let mut snapshot = self.snapshot(anchor, manifest)?;
        snapshot.stored.disturbed = self.look(&snapshot).await? == Sight::Disturbed;
        Ok(Some(snapshot))
    }

    pub fn snapshot(&self, anchor: Anchor, manifest: Manifest) -> Result<Snapshot> {
        let schema = arrow_schema(&manifest.shape.columns);
        let stored = Stored {
            checkpoint: manifest.checkpoint.clone(),
            revision: manifest.revision,
            schema: schema.clone(),
            description: manifest.shape.description.clone(),
            partition_by: manifest.shape.partition_by.clone(),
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
            reader: Reader::new(self.home.clone(), self.data.clone(), schema)?,
            anchor,
            manifest,
            stored,
        })
    }

    /// Accepts a folder in which all is hidden, or left of a table of ours that is no more.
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
