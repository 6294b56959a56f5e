//! The Ids that `forget` keeps out of every read.

use arrow_array::cast::AsArray;
use downpour_salesforce::RecordId;
use foldhash::HashMap;

use crate::projection::Role;
use crate::rows::Rows;

#[derive(Debug, Default)]
pub struct Forgotten {
    /// Each with the number of the `forget` that last named it.
    pub ids: HashMap<RecordId, u64>,
    /// A table whose checkpoint has this number has been cleared of them all.
    pub latest: u64,
}

impl Forgotten {
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn has(&self, id: &RecordId) -> bool {
        self.ids.contains_key(id)
    }

    /// Those that were named after the `forget` with this number.
    pub fn since(&self, number: u64) -> impl Iterator<Item = RecordId> {
        self.ids
            .iter()
            .filter(move |(_, own)| **own > number)
            .map(|(id, _)| *id)
    }

    /// Without the forgotten rows, the entries of their field history, and the value errors of both.
    pub fn sift(&self, rows: Rows) -> Rows {
        if self.is_empty() {
            return rows;
        }
        let fields = rows.projection.fields.iter().zip(rows.values.columns());
        let subjects = fields.filter(|(field, _)| field.role == Role::Subject);
        let subjects: Vec<_> = subjects.collect();
        let is_hashed = subjects
            .iter()
            .any(|(field, _)| field.transform.hash.is_some());
        let key = rows.projection.hash_key.as_ref().filter(|_| is_hashed);
        let hashes = key
            .into_iter()
            .flat_map(|key| self.since(0).map(|id| key.hash(id.as_str())));
        let hashes = foldhash::HashSet::from_iter(hashes);
        let is_forgotten =
            |id: &str| hashes.contains(id) || RecordId::parse(id).is_ok_and(|id| self.has(&id));
        let is_kept = |row: &usize| {
            let mut subjects = subjects
                .iter()
                .filter_map(|(_, ids)| ids.as_string_opt::<i32>());
            !self.has(&rows.ids[*row]) && !subjects.any(|ids| is_forgotten(ids.value(*row)))
        };
        let kept: Vec<usize> = (0..rows.len()).filter(is_kept).collect();
        rows.keep(&kept)
    }
}
