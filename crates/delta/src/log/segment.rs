//! Which files of a log's listing make up its newest version.

use std::collections::BTreeMap;

use downpour_files::name_of;
use object_store::ObjectMeta;
use object_store::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Commit,
    Checkpoint {
        parts: usize,
    },
    /// A checksum, a compacted range of commits, or a kind of checkpoint that we cannot read.
    Other,
}

/// The version and kind of a file in the log.
pub fn classify(file: &ObjectMeta) -> Option<(u64, Kind)> {
    let (version, rest) = name_of(&file.location).split_once('.')?;
    let version = version.parse().ok().filter(|_| version.len() == 20)?;
    let kind = match rest.split('.').collect::<Vec<_>>()[..] {
        ["json"] => Kind::Commit,
        // Spark leaves an empty file where a checkpoint failed.
        _ if file.size == 0 => Kind::Other,
        ["checkpoint", "parquet"] => Kind::Checkpoint { parts: 1 },
        ["checkpoint", _, parts, "parquet"] => Kind::Checkpoint {
            parts: parts.parse().ok()?,
        },
        _ => Kind::Other,
    };
    Some((version, kind))
}

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub version: u64,
    pub parts: Vec<Path>,
}

/// The newest checkpoint, up to a version, that has all its parts.
pub fn newest_checkpoint(listing: &[ObjectMeta], up_to: u64) -> Option<Checkpoint> {
    let mut found = BTreeMap::<_, Vec<Path>>::new();
    for file in listing {
        if let Some((version, Kind::Checkpoint { parts })) = classify(file) {
            let paths = found.entry((version, parts)).or_default();
            paths.push(file.location.clone());
        }
    }
    found
        .into_iter()
        .rfind(|((version, parts), paths)| *version <= up_to && paths.len() == *parts)
        .map(|((version, _), parts)| Checkpoint { version, parts })
}

/// A version of the table, and the files to read for it.
#[derive(Clone, Debug)]
pub struct Segment {
    pub version: u64,
    pub checkpoint: Option<Checkpoint>,
    /// The file of this version and its ETag, which a table that was made again does not share.
    pub tag: (Path, Option<String>),
}

impl Segment {
    pub fn newest(listing: &[ObjectMeta]) -> Option<Self> {
        Self::up_to(listing, u64::MAX)
    }

    pub fn up_to(listing: &[ObjectMeta], last: u64) -> Option<Self> {
        let versions = listing.iter().filter_map(|file| match classify(file)? {
            (version, _) if version > last => None,
            (_, Kind::Other) => None,
            (version, kind) => Some(((version, kind == Kind::Commit), file)),
        });
        let ((version, _), file) = versions.max_by_key(|(rank, _)| *rank)?;
        Some(Self {
            version,
            checkpoint: newest_checkpoint(listing, version),
            tag: (file.location.clone(), file.e_tag.clone()),
        })
    }

    /// The commits to apply on top of the checkpoint.
    pub fn commits(&self) -> std::ops::Range<u64> {
        let first = self.checkpoint.as_ref().map_or(0, |it| it.version + 1);
        first..self.version + 1
    }

    pub fn is_anchored_in(&self, listing: &[ObjectMeta]) -> bool {
        let (path, tag) = &self.tag;
        // Some stores quote an ETag in a reply but not in a listing.
        let bare = |tag: &Option<String>| tag.as_ref().map(|tag| tag.replace('"', ""));
        listing
            .iter()
            .any(|file| file.location == *path && (tag.is_none() || bare(&file.e_tag) == bare(tag)))
    }
}
