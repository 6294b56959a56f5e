//! A fixture on disk: `format-N/<kind>.tar.gz`, with `about.json` and either `lake/` or `schema.sql`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use downpour_delta::object_store::ObjectStoreExt;
use downpour_delta::testing::FaultyStore;
use downpour_destination::{DeletionVectors, Format};
use downpour_model::settings::Api;
use downpour_scenarios::{Backend, World};
use flate2::read::GzDecoder;
use serde_json::{Value as Json, json};

use super::story::Story;
use crate::{THING, things};

/// The content of each path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Stands for the schema's name in a dump.
#[cfg(feature = "servers")]
pub const SCHEMA: &str = "stored_schema";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Delta,
    DeltaVectors,
    Avro,
    #[cfg(feature = "servers")]
    Postgres,
}

impl Kind {
    pub fn file_in(self, format: &Path) -> PathBuf {
        format.join(match self {
            Self::Delta => "delta.tar.gz",
            Self::DeltaVectors => "delta-vectors.tar.gz",
            Self::Avro => "avro.tar.gz",
            #[cfg(feature = "servers")]
            Self::Postgres => "postgres.tar.gz",
        })
    }

    pub fn set_up(self, world: &mut World) {
        world.backend = Backend::Memory;
        world.store = FaultyStore::in_memory(world.store.clock());
        let storage = &mut world.settings.defaults.storage;
        match self {
            Self::Delta => storage.deletion_vectors = DeletionVectors::Off,
            Self::DeltaVectors => storage.deletion_vectors = DeletionVectors::On,
            Self::Avro => storage.format = Format::Avro,
            #[cfg(feature = "servers")]
            Self::Postgres => world.backend = Backend::Postgres(Default::default()),
        }
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")
}

pub fn formats() -> Vec<PathBuf> {
    let entries = fs::read_dir(root()).unwrap().map(Result::unwrap);
    let formats = entries.filter(|it| it.file_name().to_string_lossy().starts_with("format-"));
    let mut formats = Vec::from_iter(formats.map(|entry| entry.path()));
    formats.sort();
    formats
}

/// The folder for the format that the engine writes.
pub async fn current_format() -> PathBuf {
    let (world, _) = things(1, Api::Rest);
    world.sync_one().await;
    let checkpoint = world.table(THING).await.stored.checkpoint;
    let checkpoint: Json = serde_json::from_slice(&checkpoint).unwrap();
    root().join(format!("format-{}", checkpoint["format"].as_u64().unwrap()))
}

/// The Ids that the simulator chose, of the org and of each object's last row.
pub fn identity(story: &Story) -> Json {
    let rows = story.ids.values().map(|ids| ids[ids.len() - 1]);
    let ids = [story.world.org.id()].into_iter().chain(rows);
    json!(Vec::from_iter(ids.map(|id| id.to_string())))
}

fn unpack(fixture: &Path) -> Files {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(fixture).unwrap()));
    let mut files = Files::new();
    for mut entry in archive.entries().unwrap().map(Result::unwrap) {
        let path = entry.path().unwrap().to_str().unwrap().into();
        entry.read_to_end(files.entry(path).or_default()).unwrap();
    }
    files
}

/// Copies a fixture into the story's destination, and gives its `about.json`.
pub async fn restore(fixture: &Path, story: &mut Story) -> Json {
    let files = unpack(fixture);
    let about: Json = serde_json::from_slice(&files["about.json"]).unwrap();
    assert_eq!(
        about["ids"],
        identity(story),
        "the simulator must give this org the Ids that the fixture has"
    );
    #[cfg(feature = "servers")]
    if let Backend::Postgres(scratch) = &story.world.backend {
        let dump = str::from_utf8(&files["schema.sql"]).unwrap();
        scratch.sql(&dump.replace(SCHEMA, &scratch.schema));
        return about;
    }
    // An Avro table counts as disturbed unless its files keep their times, to the microsecond.
    let written = Arc::new(Mutex::new(None));
    let (time, now) = (written.clone(), story.world.store.clock());
    let clock = move || time.lock().unwrap().unwrap_or_else(|| now());
    story.world.store = FaultyStore::in_memory(Arc::new(clock));
    for (path, time) in about["files"].as_object().unwrap() {
        let time: DateTime<Utc> = time.as_str().unwrap().parse().unwrap();
        *written.lock().unwrap() = Some(time.into());
        let (bytes, path) = (files[path].clone(), path.as_str().into());
        story.world.store.put(&path, bytes.into()).await.unwrap();
    }
    *written.lock().unwrap() = None;
    about
}
