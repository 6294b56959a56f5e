//! What has happened to each object since the service started.

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, Utc};
use downpour_engine::{Event, ObjectReport};
use downpour_model::checkpoint::{Activity, Counts};
use downpour_model::error::{Outcome, Problem};
use serde::Serialize;

use crate::Ask;
use crate::verdicts::Verdicts;

const PASSES_KEPT: usize = 30;
const NOTICES_KEPT: usize = 100;

#[derive(Default)]
pub(crate) struct Journal(pub BTreeMap<String, Page>);

#[derive(Default)]
pub(crate) struct Page {
    pub rows: u64,
    pub complete_to: Option<DateTime<Utc>>,
    pub progress: Option<Progress>,
    /// Newest first.
    pub passes: VecDeque<PassEntry>,
    pub verdicts: Verdicts,
    /// Entries in `<table>_error`.
    pub value_errors: u64,
    pub frozen_columns: Vec<String>,
    pub totals: Totals,
    /// The pass that is under way has read changes or deletes.
    has_read_changes: bool,
    /// Those that still stand, as far as is known.
    notices: Vec<String>,
}

/// What a report tells that the ones before it did not.
#[derive(Debug, PartialEq)]
pub(crate) struct News {
    pub notices: Vec<String>,
    pub has_problem: bool,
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

impl Journal {
    pub fn page(&mut self, object: &str) -> &mut Page {
        self.0.entry(object.into()).or_default()
    }

    pub fn observe(&mut self, object: &str, event: Event, now: DateTime<Utc>) {
        let Some(page) = self.0.get_mut(object) else {
            return;
        };
        if let Event::Began { activity, .. } = event {
            page.has_read_changes |= matches!(activity, Activity::Changes | Activity::Deletes);
        }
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
    /// A daily `refresh` may change rows of a table that is otherwise still, so comparisons count only
    /// where they are the one way to find changes. Such an object costs the same when it is busy.
    pub fn has_changes(&self, report: &ObjectReport) -> bool {
        let is_read_whole = report.cost.is_some_and(|cost| cost.busy <= cost.idle);
        report.counts.rows() > 0 && (self.has_read_changes || is_read_whole)
    }

    pub fn add(&mut self, report: &ObjectReport, kind: Ask, now: DateTime<Utc>) -> News {
        let is_sync = matches!(kind, Ask::Sync | Ask::Resync);
        let last = self.last_sync().map(|last| last.outcome);
        let is_skipped_again = kind == Ask::Sync
            && report.outcome == Outcome::Skipped
            && last == Some(Outcome::Skipped);
        let mut notices = report.notices.clone();
        notices.retain(|notice| !self.notices.contains(notice));
        // A pass that ends early may not have got as far as a notice that still stands.
        match is_sync && report.outcome == Outcome::Complete {
            true => self.notices.clone_from(&report.notices),
            false => self.notices.extend(notices.iter().cloned()),
        }
        let excess = self.notices.len().saturating_sub(NOTICES_KEPT);
        self.notices.drain(..excess);
        // A table that could not even be opened is still as it was.
        if report.complete_to.is_some() || report.rows > 0 {
            (self.rows, self.complete_to) = (report.rows, report.complete_to);
        }
        self.value_errors += report.counts.value_errors;
        if let Some(contents) = &report.contents {
            self.value_errors = contents.value_errors;
            self.frozen_columns.clone_from(&contents.frozen_columns);
        }
        if kind == Ask::Resync && report.outcome == Outcome::Complete {
            self.verdicts = Verdicts::default();
        }
        let totals = &mut self.totals;
        totals.counts += report.counts;
        totals.passes += 1;
        totals.failures += u64::from(report.outcome == Outcome::Failed);
        totals.api_calls += report.api_calls;
        totals.bulk_jobs += report.bulk_jobs;
        totals.seconds += report.seconds;
        (self.progress, self.has_read_changes) = (None, false);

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
        News {
            notices,
            has_problem: report.problem.is_some() && repeated.is_none() && !is_skipped_again,
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn add(page: &mut Page, outcome: Outcome, notices: &[&str], hint: Option<&str>) -> News {
        let report = ObjectReport {
            notices: notices.iter().map(|it| it.to_string()).collect(),
            problem: hint.map(|hint| Problem {
                message: String::new(),
                hint: hint.into(),
            }),
            ..ObjectReport::blank("Account".into(), outcome)
        };
        page.add(&report, Ask::Sync, DateTime::UNIX_EPOCH)
    }

    #[test]
    fn a_notice_is_news_once_and_again_only_after_it_has_gone() {
        let mut page = Page::default();
        for (outcome, notices, news) in [
            (Outcome::Complete, vec!["a"], vec!["a"]),
            (Outcome::Complete, vec!["a", "b"], vec!["b"]),
            (Outcome::Failed, vec![], vec![]),
            (Outcome::Complete, vec!["a"], vec![]),
            (Outcome::Complete, vec!["a", "b"], vec!["b"]),
        ] {
            assert_eq!(add(&mut page, outcome, &notices, None).notices, news);
        }
    }

    #[test]
    fn a_skip_is_news_once_however_it_is_worded() {
        let mut page = Page::default();
        let passes = [
            (Outcome::Skipped, Some("as the org says")),
            (Outcome::Skipped, Some("as remembered")),
            (Outcome::Complete, None),
            (Outcome::Skipped, Some("as the org says")),
        ];
        let told = passes.map(|(outcome, hint)| add(&mut page, outcome, &[], hint).has_problem);
        assert_eq!(told, [true, false, false, true]);
    }
}
