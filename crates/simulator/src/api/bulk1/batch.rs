//! A batch: its rows and the times of its states, all settled when its query arrives.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::wire::{Format, Info, failed_query};
use super::{Chunking, StoredJob};
use crate::api::result_set::ResultSet;
use crate::api::{ApiError, State};
use crate::clock::Time;
use crate::soql::{Api, Output, Plan, Splitting};
use crate::{Counts, Fault, Id};

const MOST_FILES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) enum BatchState {
    Queued,
    InProgress,
    Completed,
    Failed,
    NotProcessed,
}

pub(super) enum Outcome {
    Rows(Arc<ResultSet>),
    Failed(String),
    NotProcessed,
}

pub(super) struct File {
    pub id: Id,
    pub rows: Range<usize>,
}

pub(super) struct Batch {
    pub id: Id,
    pub soql: Arc<str>,
    pub is_chunk: bool,
    /// Whether it only makes chunks.
    pub splits: bool,
    pub created: Time,
    pub starts: Time,
    pub ends: Time,
    pub outcome: Outcome,
    /// How many rows of its query are in the chunks before it.
    pub offset: usize,
    /// The number of rows that the org claims.
    pub total: usize,
    pub files: Vec<File>,
}

impl Batch {
    pub fn state(&self, now: Time) -> BatchState {
        match self.outcome {
            _ if now < self.starts => BatchState::Queued,
            _ if now < self.ends => BatchState::InProgress,
            Outcome::Rows(_) => BatchState::Completed,
            Outcome::Failed(_) => BatchState::Failed,
            Outcome::NotProcessed => BatchState::NotProcessed,
        }
    }

    pub fn rows_processed(&self, now: Time) -> usize {
        if now < self.ends { 0 } else { self.total }
    }

    pub fn end_now(&mut self, now: Time, outcome: Outcome) {
        (self.starts, self.ends) = (self.starts.min(now), now);
        (self.outcome, self.total) = (outcome, 0);
    }

    pub fn info(&self, job: Id, now: Time, format: Format) -> Info {
        let message = match &self.outcome {
            Outcome::Failed(message) if now >= self.ends => Some(message),
            _ => None,
        };
        vec![
            ("id", json!(self.id.as_str())),
            ("jobId", json!(job.as_str())),
            ("state", json!(self.state(now))),
            ("stateMessage", json!(message)),
            ("createdDate", format.time(self.created)),
            (
                "systemModstamp",
                format.time(now.clamp(self.created, self.ends)),
            ),
            ("numberRecordsProcessed", json!(self.rows_processed(now))),
            ("numberRecordsFailed", json!(0)),
            ("totalProcessingTime", json!(0)),
            ("apiActiveProcessingTime", json!(0)),
            ("apexProcessingTime", json!(0)),
        ]
    }
}

/// What becomes of a query's own batch, and of each of its chunks if it is split.
type Outcomes = (Outcome, Option<Vec<Outcome>>);

impl State {
    /// The query's own batch, followed by its chunks.
    pub(super) fn run_query(
        &mut self,
        job: usize,
        soql: &str,
        fault: Option<&Fault>,
    ) -> Vec<Batch> {
        let (mut own, mut chunks) = self
            .outcomes(job, soql, fault)
            .unwrap_or_else(|error| (Outcome::Failed(failed_query(&error)), None));
        if let Some(Fault::FailJob(message)) = fault {
            let failed = Outcome::Failed(message.clone());
            match &mut chunks {
                Some(chunks) if self.db.quirks.failure_strikes_a_chunk && !chunks.is_empty() => {
                    chunks.pop();
                    chunks.push(failed);
                }
                Some(chunks) => {
                    chunks.truncate(chunks.len() / 2);
                    own = failed;
                }
                None => own = failed,
            }
        }
        let splits = chunks.is_some();
        let mut chunks = chunks.unwrap_or_default();
        let allowed = self.batches_left().saturating_sub(1) as usize;
        if chunks.len() > allowed {
            chunks.truncate(allowed);
            own = Outcome::Failed("ExceededQuota : ApiBatchItems Limit exceeded.".to_owned());
        }
        self.spend_batches(1 + chunks.len() as u64);

        let (now, takes) = (self.db.now, self.job_time(&self.bulk1_jobs[job].object));
        let at = |share: f64| now + takes.mul_f64(share);
        let (soql, count, mut offset) = (Arc::from(soql), chunks.len(), 0);
        let own_end = if splits && count > 0 {
            at(2.0 / 3.0)
        } else {
            now + takes
        };
        let mut own = self.batch(&soql, own, [now, now + takes / 3, own_end]);
        own.splits = splits;
        let mut batches = vec![own];
        // Chunks appear one by one and end in any order, the middle one last.
        for (index, outcome) in chunks.into_iter().enumerate() {
            let created = (1.0 + index as f64 / count as f64) / 3.0;
            let ends = if index == count / 2 {
                1.0
            } else {
                created + (1.0 - created) * self.rng.f64()
            };
            let times = [created, created.midpoint(ends), ends].map(at);
            let mut chunk = self.batch(&soql, outcome, times);
            (chunk.is_chunk, chunk.offset) = (true, offset);
            offset += chunk.total;
            batches.push(chunk);
        }
        batches
    }

    fn batch(
        &mut self,
        soql: &Arc<str>,
        outcome: Outcome,
        [created, starts, ends]: [Time; 3],
    ) -> Batch {
        let (rows, total) = match &outcome {
            Outcome::Rows(result) => (result.rows.len(), result.total),
            _ => (0, 0),
        };
        let per_file = self
            .settings
            .bulk_page_rows
            .max(rows.div_ceil(MOST_FILES))
            .max(1);
        let least = usize::from(!self.db.quirks.no_rows_is_no_file);
        let files = (0..rows.max(least)).step_by(per_file).map(|start| File {
            id: Id::random(*b"752", &mut self.rng),
            rows: start..rows.min(start.saturating_add(per_file)),
        });
        Batch {
            files: files.collect(),
            id: Id::random(*b"751", &mut self.rng),
            soql: soql.clone(),
            is_chunk: false,
            splits: false,
            created,
            starts,
            ends,
            outcome,
            offset: 0,
            total,
        }
    }

    fn outcomes(
        &mut self,
        job: usize,
        soql: &str,
        fault: Option<&Fault>,
    ) -> Result<Outcomes, ApiError> {
        let StoredJob {
            object,
            all,
            chunking,
            ..
        } = &self.bulk1_jobs[job];
        let (all, mut plan) = (*all, Plan::new(&self.db, soql, Api::Bulk)?);
        let Output::Rows(projection) = &plan.output else {
            unreachable!("Bulk plans refuse aggregates")
        };
        let projection = projection.clone();
        if projection.object != *object {
            return Err(ApiError::malformed(format!(
                "The job is for {object}, not {}",
                projection.object
            )));
        }
        let chunking = match (chunking, plan.splitting) {
            (None, _) => None,
            (Some(chunking), Splitting::Possible) => Some(chunking.clone()),
            (_, Splitting::Defeated) if !self.db.quirks.defeated_chunking_fails => None,
            _ => {
                return Err(ApiError::malformed(
                    "PK chunking allows no subquery, no clause but WHERE, and no filter on an ID field",
                ));
            }
        };
        let Some(chunking) = chunking else {
            let result = self.result_set(&plan, &projection, all, fault)?;
            return Ok((Outcome::Rows(Arc::new(result)), None));
        };
        plan.runs_in_chunks = true;
        let repeat = fault.filter(|fault| **fault == Fault::RepeatRow);
        let whole = self.result_set(&plan, &projection, all, repeat)?;
        Ok((
            Outcome::NotProcessed,
            Some(self.chunks(&chunking, &plan, whole, fault)),
        ))
    }

    fn chunks(
        &self,
        chunking: &Chunking,
        plan: &Plan,
        whole: ResultSet,
        fault: Option<&Fault>,
    ) -> Vec<Outcome> {
        let bounds = chunking.bounds(&self.db, plan.table);
        let mut chunks = vec![Vec::new(); bounds.chunks()];
        for selected in whole.rows {
            if let Some(chunk) = bounds.chunk_of(&selected.row) {
                chunks[chunk].push(selected);
            }
        }
        let (mut left, counts) = match fault {
            Some(&Fault::ShortResult { keep, counts }) => (keep, counts),
            _ => (usize::MAX, Counts::Honest),
        };
        let outcome = |mut rows: Vec<_>| {
            let matched = rows.len();
            if let Err(error) = plan.check_size(&self.db, |most| matched > most) {
                return Outcome::Failed(failed_query(&error));
            }
            rows.truncate(left);
            left -= rows.len();
            Outcome::Rows(Arc::new(ResultSet {
                projection: whole.projection.clone(),
                total: if counts == Counts::Lying {
                    rows.len()
                } else {
                    matched
                },
                rows,
            }))
        };
        chunks.into_iter().map(outcome).collect()
    }
}
