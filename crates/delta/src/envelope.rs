//! The file that holds the engine's checkpoint: one line of JSON, then the checkpoint's bytes.
//!
//! It is written before the commit, whose `txn` action names it. That action, unlike `commitInfo`,
//! outlives log clean-up.

use bytes::Bytes;
use downpour_destination::Result;
use downpour_files::Folder;
use downpour_files::names::PRIVATE;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

pub const APP_ID: &str = "downpour";
const FORMAT: u32 = 1;

/// Names an envelope. It is the integer in the `txn` action: the table version, then 32 random bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnvelopeId(pub u64);

impl EnvelopeId {
    pub fn new(version: u64, rng: &mut fastrand::Rng) -> Self {
        Self(version << 32 | u64::from(rng.u32(..)))
    }

    pub fn from_file_name(name: &str) -> Option<Self> {
        let (version, random) = name.strip_suffix(".checkpoint")?.split_once('-')?;
        let random = u32::from_str_radix(random, 16).ok()?;
        Some(Self(version.parse::<u64>().ok()? << 32 | u64::from(random)))
    }

    pub fn version(self) -> u64 {
        self.0 >> 32
    }

    pub fn path(self, table: &Folder) -> Path {
        let name = format!("{:010}-{:08x}.checkpoint", self.version(), self.0 as u32);
        table.child(PRIVATE).file(&name)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub table: String,
    pub revision: u64,
    /// What the commit left, to tell later whether anyone else changed it.
    pub contents: Contents,
    /// The log before this version may hold values that were cleared.
    #[serde(default)]
    pub clean_from: u64,
    #[serde(skip)]
    pub checkpoint: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub rows: u64,
    /// A digest of the columns' names and types, and of which make partitions.
    pub columns: u64,
    /// A digest of the names of the data files and their vectors.
    pub files: u64,
}

#[derive(Serialize, Deserialize)]
struct Header<T> {
    format: u32,
    length: usize,
    #[serde(flatten)]
    envelope: T,
}

impl Envelope {
    pub fn encode(&self) -> Vec<u8> {
        let header = Header {
            format: FORMAT,
            length: self.checkpoint.len(),
            envelope: self,
        };
        let header = serde_json::to_vec(&header).expect("a header is plain JSON");
        [&header, &b"\n"[..], &self.checkpoint].concat()
    }

    pub fn decode(bytes: &Bytes, table: &Folder) -> Result<Self> {
        let damaged = |error| table.damaged(format_args!("its checkpoint file: {error}"));
        let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or(&[]);
        let header: serde_json::Value = serde_json::from_slice(line).map_err(damaged)?;
        if header["format"].as_u64() > Some(FORMAT.into()) {
            return Err(table.too_new());
        }
        let header: Header<Self> = serde_json::from_value(header).map_err(damaged)?;
        if bytes.len().checked_sub(line.len() + 1) != Some(header.length) {
            return Err(table.damaged("its checkpoint file has the wrong length"));
        }
        Ok(Self {
            checkpoint: bytes.slice(line.len() + 1..),
            ..header.envelope
        })
    }
}
