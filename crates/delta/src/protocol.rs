//! Which Delta features downpour turns on, and which tables it can write without breaking a rule.

use downpour_destination::{Error, Result};
use downpour_files::partition;

use crate::log::{Metadata, Protocol};
use crate::schema::Columns;

/// Above this many rows, rewriting files for each change costs more than losing a few readers.
pub const ROWS_WORTH_VECTORS: u64 = 100_000;

const VECTORS: &str = "deletionVectors";
const ENABLE_VECTORS: &str = "delta.enableDeletionVectors";

/// The features that each writer version from 2 to 6 brings.
const LEGACY_FEATURES: [(i32, &str); 7] = [
    (2, "appendOnly"),
    (2, "invariants"),
    (3, "checkConstraints"),
    (4, "changeDataFeed"),
    (4, "generatedColumns"),
    (5, "columnMapping"),
    (6, "identityColumns"),
];

/// Like the legacy features, these ask nothing of us until a property or a column uses them.
const DORMANT_FEATURES: [&str; 4] = [
    "timestampNtz",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
];

/// Our commits, checkpoints and clean-up follow the rules of these, once others have added them.
const FOLLOWED_FEATURES: [&str; 4] = [
    VECTORS,
    "checkpointProtection",
    "domainMetadata",
    "inCommitTimestamp",
];

pub fn plainest() -> Protocol {
    Protocol {
        min_reader_version: 1,
        min_writer_version: 2,
        reader_features: None,
        writer_features: None,
    }
}

/// Whether readers must understand deletion vectors.
pub fn has_vectors(protocol: &Protocol) -> bool {
    let mut features = protocol.reader_features.iter().flatten();
    features.any(|feature| feature == VECTORS)
}

pub fn may_write_vectors(protocol: &Protocol, metadata: &Metadata) -> bool {
    has_vectors(protocol) && metadata.property_is(ENABLE_VECTORS, "true")
}

/// Whether each commit must carry a time that is later than that of the one before.
pub fn dates_commits(metadata: &Metadata) -> bool {
    metadata.property_is("delta.enableInCommitTimestamps", "true")
}

/// Checkpoints hide a dropped feature from readers. So the log before this version gets no new
/// checkpoint, and goes as a whole or not at all.
pub fn protected_before(metadata: &Metadata) -> u64 {
    let version = metadata.property("delta.requireCheckpointProtectionBeforeVersion");
    version.and_then(|it| it.parse().ok()).unwrap_or(0)
}

pub fn enable_vectors(protocol: &mut Protocol, metadata: &mut Metadata) {
    let properties = &mut metadata.configuration;
    properties.insert(ENABLE_VECTORS.into(), Some("true".into()));
    if has_vectors(protocol) {
        return;
    }
    // What the old version numbers implied must now be listed. Spark does not read a table with a
    // NOT NULL column unless `invariants` is.
    let (reader, writer) = (protocol.min_reader_version, protocol.min_writer_version);
    let implied = LEGACY_FEATURES.iter().filter(|(since, _)| *since <= writer);
    let implied = || implied.map(|(_, name)| name.to_string()).collect();
    let writers = protocol.writer_features.get_or_insert_with(implied);
    writers.push(VECTORS.into());
    let readers = protocol.reader_features.get_or_insert_default();
    readers.extend((reader == 2).then(|| "columnMapping".into()));
    readers.push(VECTORS.into());
    protocol.min_reader_version = 3;
    protocol.min_writer_version = 7;
}

/// Refuses a table on which others have turned on something that our commits would break.
pub fn check(
    protocol: &Protocol,
    metadata: &Metadata,
    columns: &Columns,
    location: &str,
) -> Result<()> {
    let obstacle = unknown_feature(protocol)
        .or_else(|| active_property(metadata))
        .or_else(|| columns.obstacle())
        .or_else(|| match &metadata.partition_columns[..] {
            [] => None,
            by => partition::obstacle(&columns.arrow(), by),
        });
    obstacle.map_or(Ok(()), |obstacle| {
        Err(Error::Unusable {
            problem: format!("`{location}` has {obstacle}, which downpour cannot honour"),
            remedy: "undo that change with the tool that made it, or delete the table to load \
                     it again"
                .into(),
        })
    })
}

fn unknown_feature(protocol: &Protocol) -> Option<String> {
    let (reader, writer) = (protocol.min_reader_version, protocol.min_writer_version);
    if reader > 3 || writer > 7 {
        return Some(format!(
            "reader version {reader} and writer version {writer}"
        ));
    }
    let is_known = |feature: &str| {
        FOLLOWED_FEATURES.contains(&feature)
            || DORMANT_FEATURES.contains(&feature)
            || LEGACY_FEATURES.iter().any(|(_, name)| *name == feature)
    };
    let lists = [&protocol.reader_features, &protocol.writer_features];
    let unknown = lists
        .into_iter()
        .flatten()
        .flatten()
        .find(|it| !is_known(it))?;
    Some(format!("the table feature `{unknown}`"))
}

fn active_property(metadata: &Metadata) -> Option<String> {
    let is_active = |key: &&String| match key.as_str() {
        "delta.appendOnly" | "delta.enableChangeDataFeed" => metadata.property_is(key, "true"),
        "delta.columnMapping.mode" => !metadata.property_is(key, "none"),
        // It lets others expire the `txn` action that names our checkpoint.
        "delta.setTransactionRetentionDuration" => true,
        other => other.starts_with("delta.constraints."),
    };
    let key = metadata.configuration.keys().find(is_active)?;
    Some(format!("the property `{key}`"))
}
