//! What a comparison of tables with the org found.

mod tally;

use chrono::{DateTime, Utc};
use downpour_model::checkpoint::Counts;
use downpour_model::error::{Outcome, Problem};
use serde::Serialize;

pub(crate) use tally::Tally;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Depth {
    /// Live rows are counted. Where the counts differ, Ids are compared to tell why.
    Counts,
    /// Ids, stamps and deleted flags.
    Ids,
    #[default]
    Values,
}

#[derive(Clone, Debug, Serialize)]
pub struct VerifyReport {
    pub org_id: String,
    pub depth: Depth,
    pub objects: Vec<Verdict>,
    pub api_calls: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub object: String,
    pub table: String,
    /// `Complete` when the table equals the org, after the repair if there was one.
    pub outcome: Outcome,
    pub problem: Option<Problem>,
    pub complete_to: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub findings: Findings,
    /// What the org leaves out of its answers, so that the comparison cannot see it. A sentence each.
    pub blind_spots: Vec<String>,
    /// What the repair wrote.
    pub repaired: Option<Counts>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Findings {
    /// Rows that are not deleted.
    pub org_rows: u64,
    pub table_rows: u64,
    /// Faults: rows that the table lacks, has in excess, or holds with other values.
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    /// Not faults: rows that changed in the org since the last sync, which the next one fetches.
    pub pending: u64,
    /// Not faults: rows that differ only in values that change with no stamp, and wait for `refresh`.
    pub stale: u64,
    /// Not faults: rows that the org has aged out, and that `absent` keeps.
    pub kept: u64,
    /// Fields that changed since the last sync and so were not compared.
    pub pending_fields: Vec<String>,
    /// The first faults and the first stale rows, up to 100 of each.
    pub examples: Vec<Difference>,
}

impl Findings {
    pub fn faults(&self) -> u64 {
        self.missing + self.extra + self.different
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub id: String,
    pub kind: DifferenceKind,
    /// Empty for a row that is missing or extra.
    pub fields: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Missing,
    Extra,
    Different,
    Stale,
}
