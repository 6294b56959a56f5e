//! Which of an object's rows are copied.

use chrono::{DateTime, Utc};
use downpour_salesforce::{Filter, RecordId};
use serde::{Deserialize, Serialize};

/// Loads, changes, upkeep and `verify` all keep to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// `where`. A row that stops matching counts as deleted.
    pub filter: Option<Filter>,
    /// Versions whose cursor is before this are not copied.
    pub start: Option<DateTime<Utc>>,
    /// Nor those at or after this: a row that is edited later keeps the version it had.
    pub end: Option<DateTime<Utc>>,
    /// When false and without `start`, the first pass is the start.
    pub initial_load: bool,
    /// Rows that are in the recycle bin or archived when first seen are copied too.
    pub include_deleted: bool,
    /// The least Id to copy; with `chunk_parent`, the least Id of a parent.
    pub chunk_start: Option<RecordId>,
    /// The greatest Id to copy, for extracts of a few rows.
    pub last_id: Option<RecordId>,
}

impl Default for Scope {
    fn default() -> Self {
        Self {
            filter: None,
            start: None,
            end: None,
            initial_load: true,
            include_deleted: true,
            chunk_start: None,
            last_id: None,
        }
    }
}

impl Scope {
    /// With `start` as it applies: `initial_load = false` speaks of the first pass only, so a table
    /// keeps the start that it had then.
    pub fn fixed(&self, saved: Option<&Self>, began: DateTime<Utc>) -> Self {
        let from_first_pass = || saved.map_or(Some(began), |saved| saved.start);
        Self {
            start: self
                .start
                .or_else(|| (!self.initial_load).then(from_first_pass)?),
            initial_load: true,
            ..self.clone()
        }
    }

    /// Stamps are in microseconds.
    pub fn is_past_end(&self, stamp: Option<i64>) -> bool {
        self.end
            .is_some_and(|end| stamp >= Some(end.timestamp_micros()))
    }

    pub fn is_before_start(&self, stamp: Option<i64>) -> bool {
        self.start
            .is_some_and(|start| stamp < Some(start.timestamp_micros()))
    }
}
