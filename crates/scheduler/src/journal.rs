//! What has happened to each object since the service started.

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, Utc};
use downpour_engine::{Activity, Counts, Event, ObjectReport, Outcome, Problem, Verdict};
use serde::Serialize;

use crate::Ask;

const PASSES_KEPT: usize = 30;

#[derive(Default)]
pub(crate) struct Journal(pub BTreeMap<String, Page>);

#[derive(Default)]
pub(crate) struct Page {
    pub rows: u64,
    pub complete_to: Option<DateTime<Utc>>,
    pub progress: Option<Progress>,
    /// Newest first.
    pub passes: VecDeque<PassEntry>,
    pub verification: Option<Verification>,
    pub totals: Totals,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub counts: Counts,
    pub passes: u64,
    pub failures: u64,
    pub api_calls: u64,
    pub bulk_jobs: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Progress {
    pub activity: Activity,
    pub rows: u64,
    pub expected_rows: Option<u64>,
    pub since: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PassEntry {
    /// When it ended.
    pub at: DateTime<Utc>,
    pub kind: Ask,
    pub outcome: Outcome,
    pub problem: Option<Problem>,
    #[serde(flatten)]
    pub counts: Counts,
    pub api_calls: u64,
    pub seconds: f64,
    pub notices: Vec<String>,
    /// How many passes in a row ended like this and changed nothing. The figures are the latest's.
    pub times: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl Journal {
    pub fn page(&mut self, object: &str) -> &mut Page {
        self.0.entry(object.into()).or_default()
    }

    pub fn observe(&mut self, object: &str, event: Event, now: DateTime<Utc>) {
        let Some(page) = self.0.get_mut(object) else {
            return;
        };
        match (event, &mut page.progress) {
            (
                Event::Began {
                    activity,
                    expected_rows,
                },
                progress,
            ) => {
                *progress = Some(Progress {
                    activity,
                    rows: 0,
                    expected_rows,
                    since: now,
                });
            }
            (Event::Rows(rows), Some(progress)) => progress.rows += rows,
            (_, progress) => *progress = None,
        }
    }
}

impl Page {
    /// Says whether the entry tells anything that the one before it did not.
    pub fn add(&mut self, report: &ObjectReport, kind: Ask, now: DateTime<Utc>) -> bool {
        // A table that could not even be opened is still as it was.
        if report.complete_to.is_some() || report.rows > 0 {
            (self.rows, self.complete_to) = (report.rows, report.complete_to);
        }
        let totals = &mut self.totals;
        totals.counts += report.counts;
        totals.passes += 1;
        totals.failures += u64::from(report.outcome == Outcome::Failed);
        totals.api_calls += report.api_calls;
        totals.bulk_jobs += report.bulk_jobs;
        totals.seconds += report.seconds;
        self.progress = None;

        let mut entry = PassEntry {
            at: now,
            kind,
            outcome: report.outcome,
            problem: report.problem.clone(),
            counts: report.counts,
            api_calls: report.api_calls,
            seconds: report.seconds,
            notices: report.notices.clone(),
            times: 1,
        };
        let repeated = self.passes.pop_front_if(|last| last.is_repeated_by(&entry));
        entry.times += repeated.as_ref().map_or(0, |last| last.times);
        self.passes.push_front(entry);
        self.passes.truncate(PASSES_KEPT);
        repeated.is_none()
    }

    /// The latest pass of the rows that ran to an end of its own.
    pub fn last_sync(&self) -> Option<&PassEntry> {
        let is_sync = |pass: &&PassEntry| matches!(pass.kind, Ask::Sync | Ask::Resync);
        self.passes
            .iter()
            .filter(is_sync)
            .find(|pass| pass.outcome != Outcome::Interrupted)
    }
}

impl PassEntry {
    /// A problem's message may hold figures that move, so its remedy stands for it.
    fn is_repeated_by(&self, next: &Self) -> bool {
        fn gist(pass: &PassEntry) -> impl PartialEq {
            let hint = pass.problem.as_ref().map(|problem| &problem.hint);
            (pass.kind, pass.outcome, pass.counts, hint, &pass.notices)
        }
        self.kind == Ask::Sync && self.counts == Counts::default() && gist(self) == gist(next)
    }
}
