//! A table's manifests, one for each version. Creating the next one is the commit.

use downpour_destination::Result;
use downpour_files::{Folder, name_of};
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::manifest::Manifest;

/// Another process's clean-up can take a manifest between our listing and our read.
const LOAD_ATTEMPTS: usize = 5;

/// A version, and the ETag of its manifest, which a table that was made again does not share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Anchor {
    version: u64,
    tag: Option<String>,
}

impl Anchor {
    fn of(file: &ObjectMeta) -> Option<Self> {
        Some(Self {
            version: version_of(file)?,
            tag: file.e_tag.clone(),
        })
    }
}

pub fn version_of(file: &ObjectMeta) -> Option<u64> {
    let digits = name_of(&file.location).strip_suffix(".json")?;
    digits.parse().ok().filter(|_| digits.len() == 20)
}

/// What became of an attempt to add a version.
pub enum Appended {
    Stands(Anchor),
    /// Someone else has that version.
    Lost,
    Unknown(Box<dyn std::error::Error + Send + Sync>),
}

#[derive(Clone)]
pub struct Log {
    home: Folder,
    pub folder: Folder,
}

impl Log {
    pub fn of(home: &Folder) -> Self {
        Self {
            home: home.clone(),
            folder: home.child("_log"),
        }
    }

    fn path(&self, version: u64) -> Path {
        self.folder.file(&format!("{version:020}.json"))
    }

    /// The versions from that of `base` on, in order.
    async fn versions(&self, base: Option<&Anchor>) -> Result<Vec<Anchor>> {
        let from = base.map(|it| format!("{:020}", it.version));
        let files = self.folder.files(from.as_deref()).await?;
        Ok(files.iter().filter_map(Anchor::of).collect())
    }

    /// Whether nobody has committed since `base` was the newest version.
    pub async fn is_at(&self, base: Option<&Anchor>) -> Result<bool> {
        Ok(self.versions(base).await?.last() == base)
    }

    pub async fn read(&self, version: u64) -> Result<Option<Manifest>> {
        let bytes = self.folder.read(&self.path(version)).await?;
        let manifest = bytes.map(|bytes| Manifest::decode(&bytes, &self.home));
        match manifest.transpose()? {
            Some(it) if it.version != version => Err(self.home.damaged("a manifest was renamed")),
            manifest => Ok(manifest),
        }
    }

    /// `None` if there is no commit.
    pub async fn newest(&self) -> Result<Option<(Anchor, Manifest)>> {
        for _ in 0..LOAD_ATTEMPTS {
            let Some(anchor) = self.versions(None).await?.pop() else {
                return Ok(None);
            };
            if let Some(manifest) = self.read(anchor.version).await? {
                return Ok(Some((anchor, manifest)));
            }
        }
        Err(self.home.damaged("its newest manifest cannot be found"))
    }

    /// Writes the manifest, which follows `base`, unless its version exists.
    pub async fn append(&self, base: Option<&Anchor>, manifest: &Manifest) -> Appended {
        let (path, bytes) = (self.path(manifest.version), manifest.encode());
        match self.folder.create(&path, bytes).await {
            Ok(true) => {}
            Ok(false) => return Appended::Lost,
            Err(error) => return Appended::Unknown(error.into()),
        }

        // The name is also free if others committed it and cleaned it away while we were paused.
        // Clean-up goes from the oldest version up, so then the base is gone too.
        let versions = match self.versions(base).await {
            Ok(versions) => versions,
            Err(error) => return Appended::Unknown(error.into()),
        };
        let follows_base = base.map_or(versions.len() == 1, |base| versions.contains(base));
        match versions
            .into_iter()
            .find(|it| it.version == manifest.version)
        {
            Some(anchor) if follows_base => Appended::Stands(anchor),
            _ => {
                Appended::Unknown("the manifests were cleaned or replaced during the commit".into())
            }
        }
    }
}
