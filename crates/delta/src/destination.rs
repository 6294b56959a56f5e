//! A folder of Delta tables.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use downpour_destination::rules::{check_hidden_name, check_table_name};
use downpour_destination::{
    DeletionVectors, Destination, Error, Format, Result, Table, TableOptions,
};
use downpour_files::names::PRIVATE;
use downpour_files::{Clock, Folder, LocalStore, name_of, now_millis};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, PutMode};

use crate::envelope::APP_ID;
use crate::hidden;
use crate::location::TableLocation;
use crate::log::{Log, State};
use crate::notes::Notes;
use crate::table::{DeltaTable, StagedChanges};

/// Nobody else reads a hidden table, so it takes the cheapest writes and keeps no past.
const HIDDEN_OPTIONS: TableOptions = TableOptions {
    format: Format::Delta,
    deletion_vectors: DeletionVectors::On,
    retention: Duration::ZERO,
    may_shorten_retention: false,
};

const CHECKS_IN_FLIGHT: usize = 8;

pub struct DeltaDestination {
    root: Folder,
    notes: Notes,
    clock: Clock,
    rng: Mutex<fastrand::Rng>,
}

impl DeltaDestination {
    /// Tables in a local folder, which is made by the first write.
    pub fn local(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let (store, root) = LocalStore::for_folder(path.as_ref())?;
        let label = path.as_ref().display().to_string();
        Ok(Self::live(Arc::new(store), root, label))
    }

    /// As [`new`](Self::new), on the system's clock. Messages call the folder `label`.
    pub fn live(store: Arc<dyn ObjectStore>, path: Path, label: String) -> Self {
        // From the operating system, since two processes must never pick the same names.
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self::at(
            Folder { store, path, label },
            Arc::new(SystemTime::now),
            high ^ low,
        )
    }

    /// Tables under `root` in any store that has [`PutMode::Create`] and durable writes.
    ///
    /// File names come from `seed` and the time of this call, so destinations that share a store
    /// must differ in one of them. The store's file times must follow `clock`.
    pub fn new(store: Arc<dyn ObjectStore>, root: Path, clock: Clock, seed: u64) -> Self {
        let root = Folder {
            label: format!("{store}/{root}"),
            store,
            path: root,
        };
        Self::at(root, clock, seed)
    }

    fn at(root: Folder, clock: Clock, seed: u64) -> Self {
        let seed = fastrand::Rng::with_seed(seed).u64(..) ^ now_millis(&clock) as u64;
        Self {
            notes: Notes::new(&root),
            root,
            clock,
            rng: Mutex::new(fastrand::Rng::with_seed(seed)),
        }
    }

    pub fn root(&self) -> &Folder {
        &self.root
    }

    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// A source of names that no other table shares.
    pub fn fork_rng(&self) -> fastrand::Rng {
        self.rng.lock().expect("forking cannot panic").fork()
    }

    fn locate(&self, table: &str, is_hidden: bool) -> Result<TableLocation> {
        if is_hidden {
            check_hidden_name(table)?;
        } else {
            check_table_name(table)?;
        }
        Ok(TableLocation {
            parent: if is_hidden {
                hidden::tables_folder(&self.root)
            } else {
                self.root.clone()
            },
            name: table.into(),
            is_hidden,
        })
    }

    async fn open_at(&self, at: TableLocation, options: TableOptions) -> Result<Box<dyn Table>> {
        let rng = self.fork_rng();
        let (reader, snapshot) = at.load().await?;
        Ok(Box::new(DeltaTable {
            location: at,
            options,
            clock: self.clock.clone(),
            rng,
            reader,
            snapshot,
            staged: StagedChanges::default(),
            scans: Arc::default(),
            needs_reload: false,
        }))
    }

    async fn has_written(&self, table: &str) -> Result<bool> {
        let folder = self.root.child(table);
        let entries = folder.entries().await?.common_prefixes;
        if !entries.iter().any(|path| name_of(path) == PRIVATE) {
            return Ok(false);
        }
        let log = Log::of(&folder);
        let Some(segment) = log.newest().await? else {
            return Ok(false);
        };
        match log.replay(&segment, State::default()).await {
            Ok(Some(state)) => Ok(state.txns.contains_key(APP_ID)),
            // A damaged table is still ours, and opening it says what is wrong.
            Ok(None) | Err(Error::Unusable { .. }) => Ok(true),
            Err(error) => Err(error),
        }
    }
}

#[async_trait]
impl Destination for DeltaDestination {
    fn location(&self, table: &str) -> String {
        self.root.child(table).label
    }

    async fn probe(&self) -> Result<()> {
        let name = format!("_downpour-probe-{:016x}", self.fork_rng().u64(..));
        let path = self.root.file(&name);
        // Some stores make a missing bucket for the first write to it.
        self.root.child(&name).entries().await?;
        let create = async || {
            let (store, mode) = (&self.root.store, PutMode::Create.into());
            match store.put_opts(&path, "probe".into(), mode).await {
                Ok(_) => Ok(true),
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                Err(error) => Err(self.root.failed("write to", error)),
            }
        };
        // Only the second write must be refused. The first may be too, if the store retried it.
        let outcome = match async {
            create().await?;
            create().await
        }
        .await
        {
            Ok(true) => Err(Error::Unusable {
                problem: format!("`{}` lets one commit overwrite another", self.root.label),
                remedy: "choose storage that supports conditional writes, with no proxy in \
                         between that drops their header"
                    .into(),
            }),
            other => other.map(drop),
        };
        outcome.and(self.root.delete(vec![path]).await)
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let check = |name: String| async { Ok(self.has_written(&name).await?.then_some(name)) };
        let checked = stream::iter(self.likely_tables().await?).map(check);
        let checked: Vec<_> = checked.buffered(CHECKS_IN_FLIGHT).try_collect().await?;
        Ok(checked.into_iter().flatten().collect())
    }

    async fn likely_tables(&self) -> Result<Vec<String>> {
        let folders = self.root.entries().await?.common_prefixes;
        let names = folders.iter().map(|path| name_of(path).to_owned());
        let mut names = Vec::from_iter(names.filter(|name| check_table_name(name).is_ok()));
        names.sort_unstable();
        Ok(names)
    }

    async fn open(&self, table: &str, options: &TableOptions) -> Result<Box<dyn Table>> {
        self.open_at(self.locate(table, false)?, options.clone())
            .await
    }

    async fn open_hidden(&self, table: &str) -> Result<Box<dyn Table>> {
        self.open_at(self.locate(table, true)?, HIDDEN_OPTIONS)
            .await
    }

    async fn discard_hidden(&self, table: &str) -> Result<()> {
        let location = self.locate(table, true)?;
        // By its exact name, or a file system that ignores case would hand us another table's.
        let hidden = location.parent.entries().await?.common_prefixes;
        if hidden.iter().any(|path| name_of(path) == table) {
            hidden::discard(&location.parent.child(table)).await?;
        }
        Ok(())
    }

    async fn write_note(&self, table: &str, note: Bytes) -> Result<()> {
        self.notes.write(table, note).await
    }

    async fn read_note(&self, table: &str) -> Result<Option<Bytes>> {
        self.notes.read(table).await
    }

    async fn notes(&self) -> Result<Vec<String>> {
        Ok(self.notes.names().await?.into_iter().collect())
    }
}
