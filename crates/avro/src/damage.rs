//! Finds the files that are lost, and restores those that can be had another way.

use downpour_destination::{Error, Result};
use downpour_files::Inventory;

use crate::container::crc;
use crate::data::FileReader;
use crate::manifest::DataFile;
use crate::table::AvroTable;

impl AvroTable {
    pub async fn look_for_files(&self) -> Result<()> {
        if self.snapshot.is_none() {
            return Ok(());
        }
        let data = &self.location.data;
        let inventory = Inventory::new(&self.location.home, data.files(None).await?);
        for file in self.files() {
            inventory.check(&data.file(&file.name), file.bytes).await?;
            inventory.check(&data.file(&file.index_name()), 1).await?;
        }
        Ok(())
    }

    /// The files that can be read once they are restored. `None` if that is all of them.
    pub async fn readable_files(&self) -> Result<Option<Vec<DataFile>>> {
        let Some(snapshot) = &self.snapshot else {
            return Ok(None);
        };
        let mut readable = Vec::new();
        for file in self.files() {
            let restored = self.restore(file, &snapshot.reader).await;
            readable.extend(Error::unless_damaged(restored)?.map(|()| file.clone()));
        }
        Ok((readable.len() < self.files().len()).then_some(readable))
    }

    async fn restore(&self, file: &DataFile, reader: &FileReader) -> Result<()> {
        let (data, shown) = (&self.location.data, &self.location.shown);
        match reader.check(file).await {
            Err(damage @ Error::Damaged { .. }) => {
                let copy = shown.read(&shown.verbatim(&file.shown_as())?).await?;
                let copy = copy.filter(|copy| crc(copy) == file.crc).ok_or(damage)?;
                data.write(&data.file(&file.name), copy).await?;
            }
            checked => checked?,
        }
        reader.restore_index(file).await
    }
}
