//! The names of tables, and of the files that downpour writes.
//!
//! Every such file carries the table version that it was written for. As a commit is never moved to
//! another version, the name alone tells a file that is in flight from one that can never be committed.

use uuid::{Builder, Uuid, Version};

/// Holds downpour's own files, in the root and in each table. VACUUM skips names with a leading `_`.
pub const PRIVATE: &str = "_downpour";

const DATA_PREFIX: &str = "part-";
const VECTOR_PREFIX: &str = "deletion_vector_";

pub fn differ_only_in_case(a: &str, b: &str) -> bool {
    a != b && a.eq_ignore_ascii_case(b)
}

/// A custom (version 8) UUID that starts with the table version.
pub fn file_id(version: u64, rng: &mut fastrand::Rng) -> Uuid {
    let bits = u128::from(version) << 96 | rng.u128(..) >> 32;
    Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid()
}

pub fn data_file(id: Uuid) -> String {
    format!("{DATA_PREFIX}{id}.snappy.parquet")
}

pub fn vector_file(id: Uuid) -> String {
    format!("{VECTOR_PREFIX}{id}.bin")
}

/// The rest of a name that starts as any Delta writer's data or vector files do, finished or not.
pub fn after_data_prefix(name: &str) -> Option<&str> {
    let name = name.trim_start_matches('.');
    name.strip_prefix(DATA_PREFIX)
        .or_else(|| name.strip_prefix(VECTOR_PREFIX))
}

/// The version that downpour wrote this data or vector file for; `None` for anyone else's.
pub fn written_for(name: &str) -> Option<u64> {
    let id = Uuid::try_parse(after_data_prefix(name)?.get(..36)?).ok()?;
    (id.get_version() == Some(Version::Custom)).then(|| u64::from(id.as_fields().0))
}

/// Whether a local write, ours or object_store's (`name#1`), has not yet got its final name.
pub fn is_temporary(name: &str) -> bool {
    let numbered = |(_, n): (&str, &str)| n.parse::<u32>().is_ok();
    name.ends_with(".tmp") || name.rsplit_once('#').is_some_and(numbered)
}

/// The version of the log entry or checkpoint that a temporary file of ours was to become.
pub fn attempted_version(name: &str) -> Option<u64> {
    name.strip_prefix('.')?
        .split(['.', '-'])
        .next()?
        .parse()
        .ok()
}
