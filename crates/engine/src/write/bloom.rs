//! The Ids that a first load has had, in four bytes each. It spares the search for nearly all rows.

use std::hash::BuildHasher;

use downpour_salesforce::RecordId;
use foldhash::quality::FixedState;

/// With this many to a block, about one new Id in 50,000 passes for a known one.
const IDS_A_BLOCK: u64 = 16;
/// Past this many Ids it grows no more, and needless searches slowly grow likelier.
const MOST_IDS: u64 = 1 << 24;

/// A Bloom filter that keeps the bits of an Id in one line of the processor's cache.
pub(super) struct IdBloomFilter(Vec<Block>);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([u64; 8]);

impl IdBloomFilter {
    pub fn new(expected: Option<u64>) -> Self {
        let ids = expected.unwrap_or(MOST_IDS / 2).clamp(1 << 10, MOST_IDS);
        Self(vec![Block([0; 8]); (ids / IDS_A_BLOCK) as usize])
    }

    /// Gives those that may have been there already.
    pub fn insert(&mut self, ids: &[RecordId]) -> Vec<RecordId> {
        let hashes = |id| [0, 1].map(|seed| FixedState::with_seed(seed).hash_one(id));
        let blocks = self.0.len() as u64;
        let place = |[place, bits]: [u64; 2]| ((((place >> 32) * blocks) >> 32) as usize, bits);
        let places = Vec::from_iter(ids.iter().map(hashes).map(place));
        // In so short a loop, the processor waits for many blocks at once.
        std::hint::black_box(places.iter().fold(0, |sum, (at, _)| sum ^ self.0[*at].0[0]));
        let known = ids
            .iter()
            .zip(places)
            .filter(|(_, (at, bits))| self.0[*at].insert(*bits));
        known.map(|(id, _)| *id).collect()
    }
}

impl Block {
    /// Says whether all the bits were set.
    fn insert(&mut self, bits: u64) -> bool {
        let mut missing = 0;
        for (word, bit) in self.0.iter_mut().zip(bits.to_le_bytes()) {
            missing |= !*word & 1 << (bit % 64);
            *word |= 1 << (bit % 64);
        }
        missing == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_knows_every_id_that_it_has_had_and_hardly_any_other() {
        let ids = (0..100_000).map(|n| RecordId::parse(&format!("001{n:012}")).unwrap());
        let (mut seen, ids) = (IdBloomFilter::new(Some(100_000)), Vec::from_iter(ids));

        assert!(seen.insert(&ids).len() < 5);
        assert_eq!(seen.insert(&ids), ids);
    }
}
