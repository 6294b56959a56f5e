//! A table's latest verification, kept until a reload makes it obsolete.

use chrono::{DateTime, Utc};
use downpour_engine::Verdict;
use downpour_model::checkpoint::{Activity, Batch};
use downpour_model::error::Outcome;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Default)]
pub(crate) struct Verifications {
    pub latest: Option<Verification>,
    /// From the latest verification that reached a result. One that breaks off leaves it as it is.
    pub differing_rows: u64,
}

impl Verifications {
    pub fn add(&mut self, verdict: Verdict, at: DateTime<Utc>) {
        self.differing_rows = match (verdict.outcome, verdict.findings.faults()) {
            (Outcome::Complete, _) => 0,
            (_, 0) => self.differing_rows,
            (_, faults) => faults,
        };
        self.latest = Some(Verification { at, verdict });
    }

    /// Drops the verdict on rows that a reload has replaced. Says whether comparisons have since
    /// written enough rows to have mended the table, which only another verification can tell.
    pub fn note_batches(&mut self, batches: &[Batch]) -> bool {
        let Some(at) = self.latest.as_ref().map(|latest| latest.at) else {
            return false;
        };
        let since = || batches.iter().filter(|batch| batch.saved_at > at);
        if since().any(|batch| matches!(batch.activity, Activity::Load | Activity::Swap)) {
            *self = Self::default();
        }
        let mending = since().filter(|batch| batch.activity == Activity::Compare);
        let mended: u64 = mending.map(|batch| batch.counts.rows()).sum();
        (1..=mended).contains(&self.differing_rows)
    }
}
