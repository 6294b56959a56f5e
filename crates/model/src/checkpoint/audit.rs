//! The audit compares every value of every row with the org once in its period, a range of Ids at a
//! time. This is its record, which says what is due.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use downpour_salesforce::RecordId;
use serde::{Deserialize, Serialize};

use crate::read::{BULK_PAGE_ROWS, Span};
use crate::watermark::{OrgTime, has_elapsed};

/// Each range costs a bulk job, so there is one for each day of the usual period at most.
const MOST_RANGES: u64 = 7;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    /// In the order of Ids, with no gaps. The last has no end.
    ranges: Vec<Range>,
    /// Columns that it has seen change with no stamp, and that `refresh` reads since.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub caught: BTreeSet<String>,
    pub mended: u64,
    pub mended_at: Option<OrgTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Range {
    through_id: Option<RecordId>,
    /// Its period counts from here.
    at: OrgTime,
    /// Its rows were compared, or loaded, at that time.
    is_read: bool,
}

/// A range that is due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due {
    pub span: Span,
    /// It is early, and ends after this many of the stored rows.
    pub rows: Option<u64>,
}

/// How far a table has been audited, and what that found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct AuditStatus {
    /// Every value has been loaded or compared since this time. `None` until each has been once.
    pub audited_to: Option<DateTime<Utc>>,
    /// When the latest range was.
    pub last_at: Option<DateTime<Utc>>,
    /// Where that range ended, if before the end of the table.
    pub through_id: Option<String>,
    /// Rows that it has put right in the table's life.
    pub mended: u64,
    pub mended_at: Option<DateTime<Utc>>,
    /// Fields that it has seen change with no stamp, and added to `refresh`.
    pub caught: Vec<String>,
}

/// In how many ranges a table of this size is audited.
pub fn ranges_for(rows: u64) -> u64 {
    rows.div_ceil(BULK_PAGE_ROWS).clamp(1, MOST_RANGES)
}

impl Audit {
    pub fn of_load(began: OrgTime) -> Self {
        let mut audit = Self::default();
        audit.record(&Span::everything(), began);
        audit
    }

    /// A table that has no record yet gets a whole period from `at`.
    pub fn start_if_new(&mut self, at: OrgTime) {
        if self.ranges.is_empty() {
            self.ranges.push(Range {
                through_id: None,
                at,
                is_read: false,
            });
        }
    }

    pub fn forget_times(&mut self) {
        self.ranges.clear();
        self.start_if_new(DateTime::UNIX_EPOCH);
    }

    /// For the table that a reload has put in the place of `old`'s.
    pub fn inherit(&mut self, old: &Self) {
        self.caught.extend(old.caught.iter().cloned());
        self.mended += old.mended;
        self.mended_at = self.mended_at.max(old.mended_at);
    }

    pub fn oldest(&self) -> Option<OrgTime> {
        self.ranges.iter().map(|range| range.at).min()
    }

    pub fn latest(&self) -> Option<OrgTime> {
        self.ranges.iter().map(|range| range.at).max()
    }

    /// The rows of `span` were compared by a read that began `at`.
    pub fn record(&mut self, span: &Span, at: OrgTime) {
        let old = std::mem::take(&mut self.ranges);
        let mut start = None;
        for range in &old {
            if let Some(after) = span.after_id.filter(|after| start < Some(*after)) {
                let through_id = Some(range.through_id.map_or(after, |end| end.min(after)));
                self.ranges.push(Range {
                    through_id,
                    ..*range
                });
            }
            start = range.through_id;
        }
        self.ranges.push(Range {
            through_id: span.through_id,
            at,
            is_read: true,
        });
        if let Some(through) = span.through_id {
            let is_later = |range: &Range| range.through_id.is_none_or(|end| end > through);
            self.ranges.extend(old.into_iter().filter(is_later));
        }
    }

    /// The range that has waited longest, if its period is up or it is its turn. Turns spread the
    /// table's `rows` over the period, so that no day bears all of them.
    pub fn due(&self, now: OrgTime, period: Duration, rows: u64) -> Option<Due> {
        let oldest = self.oldest()?;
        let first = self.ranges.iter().position(|range| range.at == oldest)?;
        let is_up = |range: &&Range| has_elapsed(period, range.at, now);
        let overdue = self.ranges[first..].iter().take_while(is_up).last();
        let parts = ranges_for(rows);
        let is_turn = parts > 1 && has_elapsed(period / parts as u32, self.latest()?, now);
        (overdue.is_some() || is_turn).then(|| Due {
            span: Span {
                after_id: self.ranges[..first].last().and_then(|it| it.through_id),
                through_id: overdue.and_then(|range| range.through_id),
                ..Span::everything()
            },
            rows: overdue.is_none().then(|| rows.div_ceil(parts)),
        })
    }

    pub fn status(&self) -> AuditStatus {
        let read = self.ranges.iter().filter(|range| range.is_read);
        let last = read.max_by_key(|range| range.at);
        AuditStatus {
            audited_to: self
                .oldest()
                .filter(|_| self.ranges.iter().all(|it| it.is_read)),
            last_at: last.map(|range| range.at),
            through_id: last.and_then(|it| it.through_id).map(|id| id.to_string()),
            mended: self.mended,
            mended_at: self.mended_at,
            caught: self.caught.iter().cloned().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    const WEEK: Duration = Duration::from_secs(7 * 86_400);
    /// Each stands for 10,000 rows.
    const IDS: u64 = 100;

    fn id(number: u64) -> RecordId {
        RecordId::parse(&format!("001{number:012}")).unwrap()
    }

    #[test]
    fn however_passes_fall_no_row_waits_longer_than_the_period_and_the_ranges_stay_few() {
        let mut random = fastrand::Rng::with_seed(5);
        for longest_gap in [1, 30, 400] {
            let mut now = DateTime::UNIX_EPOCH;
            let (mut audit, mut compared) = (Audit::of_load(now), [now; IDS as usize]);
            let mut most_at_once = 0;
            for _ in 0..2_000 {
                now += TimeDelta::hours(random.i64(1..=longest_gap));
                while let Some(Due { mut span, rows }) = audit.due(now, WEEK, IDS * 10_000) {
                    let mut later = (0..IDS).filter(|number| span.has_id(id(*number)));
                    if let Some(rows) = rows {
                        span.through_id = later.nth(rows as usize / 10_000).map(id);
                    }
                    let within = Vec::from_iter((0..IDS).filter(|it| span.has_id(id(*it))));
                    most_at_once = most_at_once.max(within.len());
                    within.iter().for_each(|it| compared[*it as usize] = now);
                    audit.record(&span, now);
                }
                let oldest = *compared.iter().min().unwrap();
                assert!(now - oldest < TimeDelta::days(7));
                assert!(audit.status().audited_to <= Some(oldest));
                assert!(audit.ranges.len() <= 3 * MOST_RANGES as usize);
            }
            assert!(longest_gap > 1 || most_at_once <= 16, "{most_at_once}");
        }
    }
}
