//! Finds the data and vector files that are lost, and what can be read without them.

use std::sync::Arc;

use downpour_destination::{Error, Result};
use downpour_files::Inventory;
use futures::TryStreamExt;
use roaring::RoaringTreemap;

use crate::data::{DataFile, vector};
use crate::log::Add;
use crate::table::DeltaTable;

impl DeltaTable {
    async fn inventory(&self) -> Result<Inventory<'_>> {
        let folder = &self.reader.folder;
        let listing = match self.files() {
            [] => Vec::new(),
            _ => folder.partitioned_files().await?,
        };
        Ok(Inventory::new(folder, listing))
    }

    pub async fn look_for_files(&self) -> Result<()> {
        let inventory = self.inventory().await?;
        for file in self.files() {
            inventory.check(&file.path, file.add.size).await?;
            self.look_for_vector(file, &inventory).await?;
        }
        Ok(())
    }

    async fn look_for_vector(&self, file: &DataFile, inventory: &Inventory<'_>) -> Result<()> {
        if let Some(vector) = &file.add.deletion_vector
            && let Some(path) = vector::path(vector, &self.reader.folder)?
        {
            inventory.check(&path, vector::span(vector).end).await?;
        }
        Ok(())
    }

    /// The files that can be read, each with its vector if that can. `None` if nothing is lost.
    pub async fn readable_files(&self) -> Result<Option<Vec<Arc<DataFile>>>> {
        let inventory = self.inventory().await?;
        let (mut readable, mut is_whole) = (Vec::new(), true);
        for file in self.files() {
            let vector = async {
                self.look_for_vector(file, &inventory).await?;
                file.deleted(&self.reader.folder).await
            };
            if Error::unless_damaged(self.read_through(file, &inventory).await)?.is_none() {
                is_whole = false;
            } else if Error::unless_damaged(vector.await)?.is_none() {
                let bare = Add {
                    deletion_vector: None,
                    ..Add::clone(&file.add)
                };
                readable.push(DataFile::describe(bare.into(), &self.reader).await?.into());
                is_whole = false;
            } else {
                readable.push(file.clone());
            }
        }
        Ok((!is_whole).then_some(readable))
    }

    async fn read_through(&self, file: &DataFile, inventory: &Inventory<'_>) -> Result<()> {
        inventory.check(&file.path, file.add.size).await?;
        let (schema, none) = (self.next_schema()?, RoaringTreemap::new());
        let mut batches = self.reader.read_except(file, &schema, &none).await?;
        while batches.try_next().await?.is_some() {}
        Ok(())
    }
}
