//! The distinct values of a column chunk, so that its pages need only their positions.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

#[derive(Default)]
pub struct Dictionary {
    /// In the plain encoding.
    pub values: Vec<u8>,
    entries: HashTable<Entry>,
    seed: RandomState,
}

#[derive(Clone, Copy)]
struct Entry {
    position: u32,
    start: u32,
    end: u32,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Adds the value if it is new.
    #[inline]
    pub fn position_of(&mut self, value: &[u8]) -> u32 {
        let hash = |value: &[u8]| {
            let mut hasher = self.seed.build_hasher();
            hasher.write(value);
            hasher.finish()
        };
        let held = |entry: &Entry| &self.values[entry.start as usize..entry.end as usize];
        if let Some(entry) = self.entries.find(hash(value), |entry| held(entry) == value) {
            return entry.position;
        }
        let entry = Entry {
            position: self.entries.len() as u32,
            start: self.values.len() as u32,
            end: (self.values.len() + value.len()) as u32,
        };
        self.entries
            .insert_unique(hash(value), entry, |entry| hash(held(entry)));
        self.values.extend_from_slice(value);
        entry.position
    }
}
