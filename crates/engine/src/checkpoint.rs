//! Where a table stands. It commits with the rows, so the two cannot disagree.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use downpour_salesforce::{ObjectName, RecordId};
use serde::{Deserialize, Serialize};

use crate::audit::Audit;
use crate::derived::DerivedCheckpoint;
use crate::fetch::{Read, Restrictions};
use crate::overlap::Overlap;
use crate::plan::Sweep;
use crate::schema::Shape;
use crate::watermark::{Covered, OrgTime, Watermark};
use crate::{Activity, Api, Counts, Error, Result};

/// Raise it when an older reader would misread the new form. Every earlier form must still be read:
/// format 1 lacks the fields that have a default.
pub(crate) const FORMAT: u32 = 2;

/// How many batches of the first load, and how many later ones, `status` can list.
const BATCHES_KEPT: usize = 100;
const SCHEMA_CHANGES_KEPT: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub org_id: String,
    pub object: ObjectName,
    pub shape: Shape,
    /// Every change committed before this is in the table. `None` during the first load.
    pub complete_to: Option<OrgTime>,
    /// A read that has begun and not ended. It comes before anything that `changes` calls for.
    pub read: Option<Read>,
    pub changes: Watermark,
    #[serde(default)]
    pub overlap: Overlap,
    pub deletes: Watermark,
    pub refreshed_at: OrgTime,
    pub reconciled_at: OrgTime,
    #[serde(default)]
    pub audit: Audit,
    pub owed: Owed,
    /// A comparison that had to stop, and the revision of the Ids that it had met, if any.
    pub sweep: Option<(Sweep, Option<u64>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    #[serde(default, skip_serializing_if = "Restrictions::is_empty")]
    pub restrictions: Restrictions,
    /// The setting that those were found under, and that any saved job was made under.
    #[serde(default)]
    pub api: Option<Api>,
    /// What the latest read cost, of an object that is read by parent.
    #[serde(default)]
    pub calls_by_parent: u64,
    /// The number of the latest `forget` whose rows it is known not to hold.
    #[serde(default)]
    pub forgotten: u64,
    /// The same for its history and its errors. Only a pass sets it: one that ran beside the `forget`
    /// may have made such a table afterwards.
    #[serde(default)]
    pub forgotten_beside: u64,
    /// While set, passes fill the table's twin instead of the table.
    pub reload: Option<Reload>,
    /// When the pass that made the latest commit began.
    pub committed_at: OrgTime,
    /// The latest `_synced_at`, on this machine's clock.
    pub synced_at: DateTime<Utc>,
    /// The `synced_at` of the latest commit that removed rows for good.
    pub removed_at: DateTime<Utc>,
    /// The `synced_at` of the latest commit that wrote all rows anew. That can change a value
    /// and leave its `_synced_at`.
    #[serde(default)]
    pub rewritten_at: DateTime<Utc>,
    /// The `synced_at` of the latest commit that discarded all that came before it.
    pub fresh_at: DateTime<Utc>,
    /// The `synced_at` of the latest commit that discarded the history.
    #[serde(default)]
    pub history_from: DateTime<Utc>,
    /// A history is kept, or once was.
    pub has_history: bool,
    pub batches: Vec<Batch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schema_changes: Vec<SchemaChange>,
}

/// Comparisons that must be done before the table can be called complete, whatever their schedule.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Owed {
    pub backfill: BTreeSet<String>,
    pub reconcile: bool,
    /// Every value of every row.
    pub repair: bool,
    /// The delete log was too long to read, so very many deletes are to be expected.
    pub mass_delete: bool,
    /// Some deletes may be in no log that was read.
    #[serde(default)]
    pub log_gap: bool,
}

/// So many rows were absent from the org that they have not been deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Guard {
    /// When the pass began that compared the Ids.
    pub at: OrgTime,
    pub absent: u64,
    pub rows: u64,
    /// A few of the absent rows, by which later passes can tell that nothing has changed.
    pub sample: Vec<RecordId>,
}

impl Owed {
    pub fn add(&mut self, other: Self) {
        self.backfill.extend(other.backfill);
        self.reconcile |= other.reconcile;
        self.repair |= other.repair;
        self.mass_delete |= other.mass_delete;
        self.log_gap |= other.log_gap;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reload {
    /// No row of the old table is kept.
    pub fresh: bool,
    #[serde(default)]
    pub discards_history: bool,
    /// By `resync`, rather than by a change of settings.
    pub is_asked: bool,
}

impl Reload {
    pub fn asked(fresh: bool) -> Self {
        Self {
            fresh,
            discards_history: false,
            is_asked: true,
        }
    }
}

/// A field that came, went or changed its type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaChange {
    /// When the pass that found it began.
    pub at: DateTime<Utc>,
    /// What happened and what became of the column, as a sentence.
    pub change: String,
}

/// One commit of rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// Counts from 1 over the table's life.
    pub number: u64,
    pub activity: Activity,
    /// The month or range of Ids, in a first load that is cut so.
    pub slice: Option<String>,
    /// The `_synced_at` of its rows.
    pub saved_at: DateTime<Utc>,
    #[serde(flatten)]
    pub counts: Counts,
}

impl Checkpoint {
    /// Of a table whose first pass begins with `watermark`.
    pub fn new(org_id: String, object: ObjectName, shape: Shape, watermark: Watermark) -> Self {
        let (began, never) = (watermark.began, DateTime::UNIX_EPOCH);
        Self {
            org_id,
            object,
            shape,
            complete_to: None,
            read: None,
            changes: watermark,
            overlap: Overlap::default(),
            deletes: watermark,
            refreshed_at: began,
            reconciled_at: began,
            audit: Audit::of_load(began),
            owed: Owed::default(),
            sweep: None,
            guard: None,
            restrictions: Restrictions::default(),
            api: None,
            calls_by_parent: 0,
            forgotten: 0,
            forgotten_beside: 0,
            reload: None,
            committed_at: began,
            synced_at: never,
            removed_at: never,
            rewritten_at: never,
            fresh_at: never,
            history_from: never,
            has_history: false,
            batches: Vec::new(),
            schema_changes: Vec::new(),
        }
    }

    /// The latest of the times that decide what is read, and when.
    pub fn latest_time(&self) -> OrgTime {
        let sweep = self.sweep.as_ref().map(|(sweep, _)| sweep.began);
        let times = [self.deletes.began, self.refreshed_at, self.reconciled_at];
        let times = times.into_iter().chain(sweep).chain(self.audit.latest());
        times.fold(self.changes.began, Ord::max)
    }

    /// For times that a wrong clock has set. Only a comparison of all values makes up for it.
    pub fn forget_times(&mut self, now: OrgTime, lookback: Duration) {
        let watermark = Watermark::new(now, Covered::Unknown, lookback, None);
        (self.changes, self.deletes) = (watermark, watermark);
        (self.refreshed_at, self.reconciled_at) = Default::default();
        (self.overlap, self.committed_at) = Default::default();
        self.complete_to = self.complete_to.and(Some(DateTime::UNIX_EPOCH));
        self.audit.forget_times();
    }

    pub fn log_schema_changes(&mut self, at: OrgTime, changes: &[String]) {
        let log = &mut self.schema_changes;
        log.extend(
            changes
                .iter()
                .cloned()
                .map(|change| SchemaChange { at, change }),
        );
        log.drain(..log.len().saturating_sub(SCHEMA_CHANGES_KEPT));
    }

    pub fn log_batch(&mut self, activity: Activity, slice: Option<String>, counts: Counts) {
        self.batches.push(Batch {
            number: self.batches.last().map_or(1, |last| last.number + 1),
            activity,
            slice,
            saved_at: self.synced_at,
            counts,
        });
        let is_alike =
            |batch: &Batch| (batch.activity == Activity::Load) == (activity == Activity::Load);
        if self.batches.iter().filter(|batch| is_alike(batch)).count() > BATCHES_KEPT {
            let oldest = self.batches.iter().position(is_alike);
            self.batches.remove(oldest.expect("counted above"));
        }
    }
}

/// What a table's commits carry.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "table", rename_all = "snake_case")]
pub(crate) enum Saved {
    Rows(Box<Checkpoint>),
    Derived(Box<DerivedCheckpoint>),
    Errors {
        org_id: String,
        object: ObjectName,
    },
    /// The versions of an org that another has replaced, as they were then.
    SetAside(Box<DerivedCheckpoint>),
    /// The list of forgotten Ids, after this many additions.
    Forgotten {
        latest: u64,
    },
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl Saved {
    pub fn to_bytes(&self) -> Bytes {
        let versioned = Versioned {
            format: FORMAT,
            content: self,
        };
        serde_json::to_vec(&versioned).expect("plain data").into()
    }

    pub fn parse(bytes: &[u8], location: &str) -> Result<Self> {
        let damaged = |why| {
            Error::needs_operator(
                format!("the checkpoint of `{location}` is damaged: {why}"),
                "restore the table from a backup, or move it away and sync again",
            )
        };
        let Versioned::<()> { format, .. } = serde_json::from_slice(bytes).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::needs_operator(
                format!(
                    "`{location}` was written by a newer downpour (checkpoint format {format})"
                ),
                "upgrade downpour",
            ));
        }
        serde_json::from_slice(bytes).map_err(damaged)
    }
}
