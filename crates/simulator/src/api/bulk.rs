//! Bulk API 2.0 query jobs: creating, polling, aborting and deleting them.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::render::Csv;
use super::result_set::ResultSet;
use super::{Answer, ApiError, Call, Chunking, Reply, State};
use crate::clock::{Time, rest};
use crate::soql::{Api, Output, Plan};
use crate::{Fault, Id};

pub(super) const JOB_LIFE: TimeDelta = TimeDelta::days(7);
const DELIMITERS: [(&str, char); 6] = [
    ("COMMA", ','),
    ("TAB", '\t'),
    ("PIPE", '|'),
    ("SEMICOLON", ';'),
    ("CARET", '^'),
    ("BACKQUOTE", '`'),
];
const LINE_ENDINGS: [(&str, &str); 2] = [("LF", "\n"), ("CRLF", "\r\n")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BulkApi {
    V1,
    V2,
}

/// A job of Bulk API 1.0 is in the state that its batches add up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum JobState {
    /// A job of Bulk API 1.0 that has no query yet.
    Open,
    UploadComplete,
    InProgress,
    JobComplete,
    Failed,
    Aborted,
}

impl JobState {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Open | Self::UploadComplete | Self::InProgress)
    }
}

/// A Bulk job, as the org sees it now.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Job {
    pub id: Id,
    pub api: BulkApi,
    pub object: String,
    pub soql: String,
    pub state: JobState,
    pub rows: usize,
    /// Deleted by its owner, or expired. Bulk API 1.0 has no delete: there, closed or aborted.
    pub deleted: bool,
    /// The PK chunking that was asked for.
    pub chunking: Option<Chunking>,
    /// The rows in each chunk that came of it.
    pub chunks: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct NewJob {
    pub query: String,
    operation: String,
    content_type: Option<String>,
    column_delimiter: Option<String>,
    line_ending: Option<String>,
}

pub(super) struct StoredJob {
    pub id: Id,
    pub soql: String,
    pub version: u32,
    pub csv: Csv,
    pub chunk_rows: usize,
    /// None once the job is deleted.
    pub result: Option<Arc<ResultSet>>,
    object: String,
    rows: usize,
    /// The answer to its creation, which later answers add to.
    created_as: Json,
    created: Time,
    takes: Duration,
    chunked: bool,
    failure: Option<String>,
    aborted: bool,
}

impl StoredJob {
    pub fn state(&self, now: Time) -> JobState {
        match &self.failure {
            _ if self.aborted => JobState::Aborted,
            _ if now < self.created + self.takes / 3 => JobState::UploadComplete,
            _ if now < self.created + self.takes => JobState::InProgress,
            Some(_) => JobState::Failed,
            None => JobState::JobComplete,
        }
    }

    fn is_gone(&self, now: Time) -> bool {
        self.result.is_none() || now >= self.created + JOB_LIFE
    }

    fn status(&self, now: Time) -> Json {
        let state = self.state(now);
        let mut json = self.created_as.clone();
        json["state"] = json!(state);
        json["systemModstamp"] = json!(rest(now.min(self.created + self.takes)));
        json["jobType"] = json!("V2Query");
        json["retries"] = json!(0);
        json["totalProcessingTime"] = json!(if state.is_finished() {
            self.takes.as_millis() as u64 / 3
        } else {
            0
        });
        json["isPkChunkingSupported"] = json!(self.chunked && state != JobState::UploadComplete);
        // The count reaches its final value before the job is complete.
        let early = now < self.created + self.takes / 3 * 2;
        if state != JobState::UploadComplete {
            json["numberRecordsProcessed"] = json!(if early { self.rows / 2 } else { self.rows });
        }
        if state == JobState::Failed {
            json["errorMessage"] = json!(self.failure);
        }
        json
    }

    /// Estimated from the first rows.
    fn result_bytes(&self, result: &ResultSet) -> u64 {
        let (mut text, sample) = (String::new(), &result.rows[..result.rows.len().min(100)]);
        sample
            .iter()
            .for_each(|row| self.csv.record(&mut text, &result.projection.columns, row));
        text.len() as u64 * result.rows.len() as u64 / sample.len().max(1) as u64
    }
}

fn option<T: Copy>(
    choices: &[(&'static str, T)],
    name: &str,
    given: Option<&str>,
) -> Result<(&'static str, T), ApiError> {
    let chosen = choices
        .iter()
        .find(|(choice, _)| given.is_none_or(|given| given == *choice));
    chosen.copied().ok_or_else(|| {
        ApiError::bad_request(
            "INVALIDJOB",
            format!("Invalid {name}: {}", given.unwrap_or_default()),
        )
    })
}

pub(super) fn wrong_state(action: &str, state: JobState) -> ApiError {
    ApiError::bad_request(
        "INVALIDJOBSTATE",
        format!("Cannot {action} a job in state {state:?}"),
    )
}

impl State {
    pub(super) fn create_job(&mut self, call: &Call, fault: Option<&Fault>) -> Answer {
        let new: NewJob = call.json()?;
        let (operation, all) = option(
            &[("query", false), ("queryAll", true)],
            "operation",
            Some(&new.operation),
        )?;
        let (content_type, ()) =
            option(&[("CSV", ())], "contentType", new.content_type.as_deref())?;
        let (delimiter_name, delimiter) = option(
            &DELIMITERS,
            "columnDelimiter",
            new.column_delimiter.as_deref(),
        )?;
        let (line_end_name, line_end) =
            option(&LINE_ENDINGS, "lineEnding", new.line_ending.as_deref())?;
        self.check_bulk_allowance()?;
        let plan = Plan::new(&self.db, &new.query, Api::Bulk)?;
        let Output::Rows(projection) = &plan.output else {
            unreachable!("Bulk plans refuse aggregates")
        };
        let outcome = match fault {
            Some(Fault::FailJob(message)) => Err(message.clone()),
            _ => self
                .result_set(&plan, projection, all, fault)
                .map_err(|error| error.job_failure()),
        };
        let failure = outcome.as_ref().err().cloned();
        let result = Arc::new(outcome.unwrap_or_else(|_| ResultSet {
            projection: projection.clone(),
            rows: Vec::new(),
            total: 0,
        }));
        let (id, now) = (Id::random(*b"750", &mut self.rng), self.db.now);
        let job = StoredJob {
            id,
            soql: new.query,
            version: call.version,
            csv: Csv {
                delimiter,
                line_end,
                quirks: self.db.quirks,
            },
            chunk_rows: self.settings.bulk_page_rows.max(1),
            result: Some(result.clone()),
            object: projection.object.clone(),
            rows: result.total,
            created_as: json!({
                "id": id.as_str(),
                "operation": operation,
                "object": projection.object,
                "createdById": self.sessions.user_id.as_str(),
                "createdDate": rest(now),
                "systemModstamp": rest(now),
                "state": JobState::UploadComplete,
                "concurrencyMode": "Parallel",
                "contentType": content_type,
                "apiVersion": f64::from(call.version),
                "lineEnding": line_end_name,
                "columnDelimiter": delimiter_name,
            }),
            created: now,
            takes: self.job_time(&projection.object),
            chunked: plan.can_be_chunked(),
            failure,
            aborted: false,
        };
        self.spend_job(job.result_bytes(&result));
        let reply = Reply::json(&job.created_as);
        self.jobs
            .iter_mut()
            .filter(|job| job.is_gone(now))
            .for_each(|job| job.result = None);
        self.jobs.push(job);
        Ok(reply)
    }

    pub(super) fn job_time(&self, object: &str) -> Duration {
        let table = self.db.find(object).map(|table| &self.db.tables[table]);
        let own = table.and_then(|table| table.object.habits.job_time);
        own.unwrap_or(self.settings.bulk_job_time)
    }

    pub(super) fn job_index(&self, call: &Call) -> Result<usize, ApiError> {
        let index = call.job().and_then(|id| {
            self.jobs
                .iter()
                .rposition(|job| job.id == id && !job.is_gone(self.db.now))
        });
        index.ok_or_else(ApiError::not_found)
    }

    pub(super) fn job_status(&self, call: &Call) -> Answer {
        Ok(Reply::json(
            &self.jobs[self.job_index(call)?].status(self.db.now),
        ))
    }

    pub(super) fn abort_job(&mut self, call: &Call) -> Answer {
        let index = self.job_index(call)?;
        let (job, wanted) = (&mut self.jobs[index], call.json::<Json>()?);
        option(
            &[("Aborted", ())],
            "state",
            Some(
                wanted
                    .get("state")
                    .and_then(Json::as_str)
                    .unwrap_or_default(),
            ),
        )?;
        match job.state(self.db.now) {
            state if state.is_finished() => return Err(wrong_state("abort", state)),
            _ => (job.aborted, job.rows) = (true, 0),
        }
        Ok(Reply::json(&job.status(self.db.now)))
    }

    pub(super) fn delete_job(&mut self, call: &Call) -> Answer {
        let index = self.job_index(call)?;
        match self.jobs[index].state(self.db.now) {
            state if state.is_finished() => self.jobs[index].result = None,
            state => return Err(wrong_state("delete", state)),
        }
        Ok(Reply::empty(StatusCode::NO_CONTENT))
    }

    pub fn job_summaries(&self) -> Vec<Job> {
        let summary = |job: &StoredJob| Job {
            id: job.id,
            api: BulkApi::V2,
            object: job.object.clone(),
            soql: job.soql.clone(),
            state: job.state(self.db.now),
            rows: job.rows,
            deleted: job.is_gone(self.db.now),
            chunking: None,
            chunks: Vec::new(),
        };
        let mut jobs: Vec<_> = self.jobs.iter().map(summary).collect();
        for job in &self.bulk1_jobs {
            jobs.insert(job.number, job.summary(self.db.now));
        }
        jobs
    }
}
