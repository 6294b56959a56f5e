//! Bulk API 1.0, where a job holds batches: one with the query and, if asked, its chunks.

mod batches;
pub(super) mod files;

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use self::batches::Batch;
use super::bulk::refusal_to_create;
use super::escape;
use crate::transport::{Purpose, Request};
use crate::wire::retry::{AttemptError, Retries};
use crate::{
    Client, Condition, Error, ErrorKind, Job, JobApi, JobRef, JobState, ObjectName, Query,
    RecordId, Result,
};

/// The Bulk API guide's limit for `chunkSize`.
const LARGEST_CHUNK: u32 = 250_000;
/// Batches that stand still for this long may belong to a job that has ended under them.
const DOUBT_AFTER: Duration = Duration::from_secs(5 * 60);

/// PK chunking: the org cuts the query into ranges of Ids, and runs each as a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunking {
    /// Rows of the object to a chunk, before any filter; at most 250,000.
    pub size: u32,
    /// The lowest Id, included.
    pub start: Option<RecordId>,
    /// For a Share or History object, whose chunks follow this object's Ids.
    pub parent: Option<ObjectName>,
}

impl Chunking {
    fn header_for(&self, query: &Query) -> Result<String> {
        if !(1..=LARGEST_CHUNK).contains(&self.size) {
            return Err(Error::config(
                format!("`chunk_size` cannot be {}", self.size),
                "choose at most 250,000 rows",
            ));
        }
        // Each chunk would apply a limit or an order for itself.
        let has_subquery = query.filter.iter().any(Condition::has_subquery);
        if has_subquery || query.limit.is_some() || query.order_by.is_some() {
            let message = "PK chunking takes no query with a subquery, an order or a limit";
            return Err(Error::new(ErrorKind::CannotChunk, message));
        }
        let mut header = format!("chunkSize={}", self.size);
        header.extend(self.start.map(|id| format!("; startRow={id}")));
        header.extend(self.parent.as_ref().map(|name| format!("; parent={name}")));
        Ok(header)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobInfo {
    id: String,
    state: String,
    created_date: DateTime<Utc>,
}

impl Client {
    /// Creates a Bulk API 1.0 job and adds the query to it, at two API calls. `CannotChunk`, here
    /// or from [`wait_for_job`](Self::wait_for_job), calls for a new job with no `chunking`.
    pub async fn create_job_v1(&self, query: &Query, chunking: Option<&Chunking>) -> Result<Job> {
        let job = self.start_v1(query, chunking).await;
        job.map_err(refusal_to_create)
    }

    async fn start_v1(&self, query: &Query, chunking: Option<&Chunking>) -> Result<Job> {
        let api_version = self.api_version();
        let jobs = format!("{}/job", api_version.bulk_v1_root());
        let (operation, object) = (query.scope.operation(), &query.object);
        let fields = format!(
            "<operation>{operation}</operation><object>{object}</object>\
             <contentType>CSV</contentType>"
        );
        let header = chunking.map(|chunking| chunking.header_for(query));
        let create = post_job_info(Purpose::Plain, jobs.clone(), &fields)
            .with_header("Sforce-Enable-PKChunking", header.transpose()?);

        let mut retries = Retries::new(&self.transport.wire, false);
        let (info, batch) = loop {
            let info: JobInfo = self.fetch_xml(&create).await?;
            let path = format!("{jobs}/{}", escape(&info.id));
            let batches = format!("{path}/batch");
            let add = Request::post(Purpose::Plain, batches, "text/csv", query.soql());
            let failed = match self.fetch_xml_once::<Batch>(&add).await {
                Ok(batch) => break (info, batch),
                Err(failed) => failed,
            };
            // Perhaps only the answer was lost, and a second batch would double every row.
            note_failure("abort", self.abort_v1(path).await);
            match failed {
                AttemptError::Passing(fault) => retries.wait(fault).await?,
                AttemptError::Final(error) | AttemptError::Expired(error) => return Err(error),
            }
        };
        Ok(Job {
            reference: JobRef {
                id: info.id,
                api_version,
                api: JobApi::V1 {
                    batch: batch.id,
                    chunked: chunking.is_some(),
                },
            },
            state: JobState::Queued,
            rows: None,
            created: info.created_date,
            error: None,
        })
    }

    pub(super) async fn job_v1(&self, job: &JobRef) -> Result<Job> {
        let batches = self.batches(job).await?;
        let info = self.job_info(job).await?;
        Ok(self.judge(job, &batches, &info))
    }

    /// One poll, at one API call until the batches end. Then the job is ended too.
    pub(super) async fn poll_v1(&self, job: &JobRef, unchanged_for: Duration) -> Result<Job> {
        let batches = self.batches(job).await?;
        let state = batches.state();
        if matches!(state, JobState::Queued | JobState::InProgress)
            && unchanged_for < DOUBT_AFTER
            && let Some(created) = batches.created()
        {
            return Ok(Job {
                reference: job.clone(),
                state,
                rows: batches.rows(),
                created,
                error: None,
            });
        }
        // Only the job tells a query that was cut into chunks from one that was aborted.
        let info = self.job_info(job).await?;
        let seen = self.judge(job, &batches, &info);
        match (seen.state, info.state.as_str()) {
            (JobState::Complete, "Open") => {
                let close = post_job_info(Purpose::Plain, job.path(), "<state>Closed</state>");
                note_failure("close", self.fetch_xml::<JobInfo>(&close).await);
            }
            // The other chunks would run on for nothing.
            (JobState::Failed | JobState::Aborted, "Open") => {
                note_failure("abort", self.abort_v1(job.path()).await);
            }
            _ => {}
        }
        Ok(seen)
    }

    async fn job_info(&self, job: &JobRef) -> Result<JobInfo> {
        let request = Request::get(Purpose::Plain, job.path());
        self.fetch_xml(&request).await
    }

    fn judge(&self, job: &JobRef, batches: &batches::Batches, info: &JobInfo) -> Job {
        let redactor = &self.transport.wire.redactor;
        Job {
            reference: job.clone(),
            state: match (batches.state(), info.state.as_str()) {
                (JobState::Failed, _) | (_, "Failed") => JobState::Failed,
                (_, "Aborted") => JobState::Aborted,
                (state, _) => state,
            },
            rows: batches.rows(),
            created: info.created_date,
            error: batches.failure().map(|text| redactor.redact(text)),
        }
    }

    pub(super) async fn abort_v1(&self, path: String) -> Result<()> {
        let request = post_job_info(Purpose::Abort, path, "<state>Aborted</state>");
        self.fetch_xml::<JobInfo>(&request).await.map(drop)
    }
}

fn post_job_info(purpose: Purpose, path: String, fields: &str) -> Request {
    let body = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <jobInfo xmlns=\"http://www.force.com/2009/06/asyncapi/dataload\">{fields}</jobInfo>"
    );
    Request::post(purpose, path, "application/xml", body)
}

/// A failure is only logged: no row depends on it, and the org ends an open job after a day.
fn note_failure<T>(verb: &str, outcome: Result<T>) {
    if let Err(error) = outcome {
        tracing::info!("could not {verb} a bulk job: {error}");
    }
}
