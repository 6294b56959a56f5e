//! A folder of tables in either format.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use downpour_avro::{Snapshot, TableLocation, tables_folder};
use downpour_delta::DeltaDestination;
use downpour_destination::{Destination, Error, Format, Result, Table, TableOptions};
use downpour_files::{Clock, name_of};
use object_store::ObjectStore;
use object_store::path::Path;

/// Delta and Avro tables side by side. Hidden tables and notes are always Delta's.
pub struct Lake {
    delta: DeltaDestination,
    is_local: bool,
}

impl Lake {
    /// Tables in a local folder, which is made by the first write.
    pub fn local(path: impl AsRef<std::path::Path>) -> Result<Self> {
        Ok(Self {
            delta: DeltaDestination::local(path)?,
            is_local: true,
        })
    }

    /// Tables under `root` in a store, on the terms of [`DeltaDestination::new`].
    pub fn new(store: Arc<dyn ObjectStore>, root: Path, clock: Clock, seed: u64) -> Self {
        Self {
            delta: DeltaDestination::new(store, root, clock, seed),
            is_local: false,
        }
    }

    /// Tables under `root` in a bucket. Messages call that folder `label`.
    pub fn remote(store: Arc<dyn ObjectStore>, root: Path, label: String) -> Self {
        Self {
            delta: DeltaDestination::live(store, root, label),
            is_local: false,
        }
    }

    fn avro(
        &self,
        location: TableLocation,
        snapshot: Option<Snapshot>,
        options: &TableOptions,
    ) -> Box<dyn Table> {
        let (clock, rng) = (self.delta.clock().clone(), self.delta.fork_rng());
        location.open(snapshot, options.clone(), clock, rng)
    }

    fn locate(&self, table: &str) -> Result<TableLocation> {
        TableLocation::new(self.delta.root(), table, self.is_local)
    }
}

#[async_trait]
impl Destination for Lake {
    fn location(&self, table: &str) -> String {
        self.delta.location(table)
    }

    async fn probe(&self) -> Result<()> {
        self.delta.probe().await
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let mut tables = self.delta.tables().await?;
        let folders = tables_folder(self.delta.root()).entries().await?;
        for folder in folders.common_prefixes {
            if let Ok(location) = self.locate(name_of(&folder))
                && location.exists().await?
            {
                tables.push(location.name);
            }
        }
        tables.sort_unstable();
        tables.dedup();
        Ok(tables)
    }

    async fn likely_tables(&self) -> Result<Vec<String>> {
        let mut tables = self.delta.likely_tables().await?;
        let folders = tables_folder(self.delta.root()).entries().await?;
        let names = folders.common_prefixes.iter().map(name_of);
        tables.extend(names.map(str::to_owned));
        tables.sort_unstable();
        tables.dedup();
        Ok(tables)
    }

    async fn open(&self, table: &str, options: &TableOptions) -> Result<Box<dyn Table>> {
        // The expected format is asked first, so that opening such a table takes no request more.
        let location = self.locate(table)?;
        if options.format == Format::Avro {
            match location.load().await {
                Ok(Some(snapshot)) => return Ok(self.avro(location, Some(snapshot), options)),
                Err(error @ Error::Storage { .. }) => return Err(error),
                // It may be a Delta table.
                Ok(None) | Err(_) => {}
            }
        }
        let as_delta = match self.delta.open(table, options).await {
            Ok(table) if table.stored().is_some() => return Ok(table),
            not_delta @ (Ok(_) | Err(Error::Foreign { .. })) => not_delta,
            Err(error) => return Err(error),
        };
        if options.format == Format::Delta && !location.exists().await? {
            return as_delta;
        }
        let snapshot = location.load().await?;
        Ok(self.avro(location, snapshot, options))
    }

    async fn open_hidden(&self, name: &str) -> Result<Box<dyn Table>> {
        self.delta.open_hidden(name).await
    }

    async fn discard_hidden(&self, name: &str) -> Result<()> {
        self.delta.discard_hidden(name).await
    }

    async fn write_note(&self, table: &str, note: Bytes) -> Result<()> {
        self.delta.write_note(table, note).await
    }

    async fn read_note(&self, table: &str) -> Result<Option<Bytes>> {
        self.delta.read_note(table).await
    }

    async fn notes(&self) -> Result<Vec<String>> {
        self.delta.notes().await
    }
}
