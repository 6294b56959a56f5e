//! What the org turned out to refuse of an object, beyond what describe says. Checkpoints hold it.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::Shortfall;
use crate::watermark::OrgTime;

/// Permissions and releases change what is allowed, so everything is tried again after this long.
const KEPT_FOR: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Restrictions {
    /// When the first of them was found.
    pub since: Option<OrgTime>,
    /// `COUNT()` is refused or times out.
    pub no_count: bool,
    /// Its queries would hold up the other objects in a shared call.
    pub is_slow: bool,
    /// getUpdated is refused.
    pub no_updated: bool,
    /// Time fields that cannot be filtered by.
    pub unfilterable: BTreeSet<String>,
    /// A query cannot go on from an Id, in the order of Ids.
    pub no_paging: bool,
    /// Rows cannot be asked for by a list of Ids.
    pub no_lookup: bool,
    /// Every query needs this `LIMIT`.
    pub limit: Option<u32>,
    pub by_parent: Option<ByParent>,
    pub no_bulk: bool,
    /// The most that one query or job may select.
    pub most_fields: Option<usize>,
    /// The most that one job may have.
    pub job_rows: Option<u64>,
    /// Larger result pages break off.
    pub page_rows: Option<u32>,
    /// The org counts more rows than it gives, however often it is asked.
    pub shortfall: Option<Shortfall>,
}

/// How an object that answers only for named parents wants them named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ByParent {
    List,
    One,
}

impl Restrictions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_outdated(&self, now: OrgTime) -> bool {
        self.since
            .is_some_and(|since| (now - since).abs() >= KEPT_FOR)
    }

    /// A shortfall stays, since only a read of all rows can show that it is over.
    pub fn forget(&mut self) {
        *self = Self {
            shortfall: self.shortfall,
            ..Self::default()
        };
    }
}
