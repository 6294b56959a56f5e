//! One version of a table: a line of JSON, then the bytes of the engine's checkpoint.

use std::collections::BTreeSet;

use bytes::Bytes;
use downpour_destination::{Column, Result};
use downpour_files::Folder;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u64,
    pub revision: u64,
    /// The version that last changed `files`.
    pub files_version: u64,
    #[serde(flatten)]
    pub definition: StoredDefinition,
    /// Never empty: a table without rows has a file for its schema.
    pub files: Vec<DataFile>,
    #[serde(skip)]
    pub checkpoint: Bytes,
}

/// The columns, description and partitioning that all files of a version share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredDefinition {
    pub columns: Vec<Column>,
    pub description: Option<String>,
    pub partition_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataFile {
    pub name: String,
    /// The folders in which readers see it, each followed by `/`.
    pub partition: String,
    pub rows: u32,
    pub bytes: u64,
    pub crc: u32,
    pub index_crc: u32,
    pub min_id: String,
    pub max_id: String,
    /// No row has a later `_synced_at`, in microseconds.
    pub synced_until: Option<i64>,
}

impl DataFile {
    pub fn index_name(&self) -> String {
        format!("{}.index", self.name)
    }

    /// Its path within the folder that readers see.
    pub fn shown_as(&self) -> String {
        format!("{}{}", self.partition, self.name)
    }
}

#[derive(Serialize, Deserialize)]
struct Header<T> {
    format: u32,
    checkpoint_bytes: usize,
    #[serde(flatten)]
    manifest: T,
}

#[derive(Deserialize)]
struct AnyHeader {
    format: u32,
}

impl Manifest {
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| u64::from(file.rows)).sum()
    }

    pub fn partitions(&self) -> usize {
        BTreeSet::from_iter(self.files.iter().map(|file| &file.partition)).len()
    }

    pub fn encode(&self) -> Bytes {
        let header = Header {
            format: FORMAT,
            checkpoint_bytes: self.checkpoint.len(),
            manifest: self,
        };
        let header = serde_json::to_vec(&header).expect("a manifest is plain JSON");
        [&header, &b"\n"[..], &self.checkpoint].concat().into()
    }

    pub fn decode(bytes: &Bytes, home: &Folder) -> Result<Self> {
        let damaged = |error| home.damaged(format_args!("its manifest: {error}"));
        let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or(&[]);
        let AnyHeader { format } = serde_json::from_slice(line).map_err(damaged)?;
        if format > FORMAT {
            return Err(home.too_new());
        }
        let header: Header<Self> = serde_json::from_slice(line).map_err(damaged)?;
        if bytes.len().checked_sub(line.len() + 1) != Some(header.checkpoint_bytes) {
            return Err(home.damaged("its manifest has the wrong length"));
        }
        // Paths are made of these names, so none may lead out of the table's folders.
        let strays = |file: &DataFile| {
            let path = file.shown_as();
            path.contains('\\') || path.split('/').any(|it| matches!(it, "" | "." | ".."))
        };
        if header.manifest.files.iter().any(strays) {
            return Err(home.damaged("its manifest names a file elsewhere"));
        }
        Ok(Self {
            checkpoint: Bytes::copy_from_slice(&bytes[line.len() + 1..]),
            ..header.manifest
        })
    }
}
