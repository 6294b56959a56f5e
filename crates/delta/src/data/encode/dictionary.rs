//! The distinct values of a column chunk, so that its pages need only their positions.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Every read of a few rows decodes the whole dictionary.
const MOST_BYTES: usize = 128 << 10;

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

    /// Adds the values that are new. Gives up, with `false`, if they do not fit.
    pub fn look_up(
        &mut self,
        values: impl Iterator<Item = impl AsRef<[u8]>>,
        positions: &mut Vec<u32>,
    ) -> bool {
        for value in values {
            let is_it = |entry: &Entry| entry.within(&self.values) == value.as_ref();
            let value = value.as_ref();
            match self.entries.find(hash(&self.seed, value), is_it) {
                Some(entry) => positions.push(entry.position),
                None if self.values.len() + value.len() > MOST_BYTES => return false,
                None => positions.push(self.add(value)),
            }
        }
        true
    }

    fn add(&mut self, value: &[u8]) -> u32 {
        let entry = Entry {
            position: self.entries.len() as u32,
            start: self.values.len() as u32,
            end: (self.values.len() + value.len()) as u32,
        };
        self.values.extend_from_slice(value);
        let hash_of = |entry: &Entry| hash(&self.seed, entry.within(&self.values));
        self.entries.insert_unique(hash_of(&entry), entry, hash_of);
        entry.position
    }
}

impl Entry {
    #[inline]
    fn within<'a>(&self, values: &'a [u8]) -> &'a [u8] {
        &values[self.start as usize..self.end as usize]
    }
}

#[inline]
fn hash(seed: &RandomState, value: &[u8]) -> u64 {
    let mut hasher = seed.build_hasher();
    hasher.write(value);
    hasher.finish()
}
