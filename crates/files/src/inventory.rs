//! Tells from one listing whether a table's files are all there.

use std::collections::HashMap;

use downpour_destination::Result;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::Folder;

pub struct Inventory<'a> {
    table: &'a Folder,
    sizes: HashMap<Path, u64>,
}

impl<'a> Inventory<'a> {
    pub fn new(table: &'a Folder, listing: Vec<ObjectMeta>) -> Self {
        let sizes = listing.into_iter().map(|file| (file.location, file.size));
        Self {
            table,
            sizes: sizes.collect(),
        }
    }

    /// Fails as damaged unless the file has this many bytes or more.
    pub async fn check(&self, path: &Path, bytes: u64) -> Result<()> {
        let size = match self.sizes.get(path) {
            Some(size) => *size,
            // Another writer may keep files where the listing did not look.
            None => {
                let file = self.table.store.head(path).await;
                file.map_err(|error| self.table.unreadable(path, error))?
                    .size
            }
        };
        match size < bytes {
            true => Err(self.table.damaged_file(path, "is cut short")),
            false => Ok(()),
        }
    }
}
