//! The Ids that the open commit touches, and whether it leaves each deleted.

use downpour_salesforce::RecordId;
use foldhash::HashMap;

#[derive(Default)]
pub(super) struct StagedIds {
    indexed: HashMap<RecordId, bool>,
    /// A first load hardly ever asks, so it is spared the hashing.
    recent: Vec<(RecordId, bool)>,
}

impl StagedIds {
    pub fn insert(&mut self, id: RecordId, is_deleted: bool) {
        self.recent.push((id, is_deleted));
    }

    pub fn get(&mut self, id: &RecordId) -> Option<bool> {
        if !self.recent.is_empty() {
            self.indexed.extend(self.recent.drain(..));
        }
        self.indexed.get(id).copied()
    }

    pub fn len(&self) -> usize {
        self.indexed.len() + self.recent.len()
    }

    pub fn clear(&mut self) {
        self.indexed.clear();
        self.recent.clear();
    }
}
