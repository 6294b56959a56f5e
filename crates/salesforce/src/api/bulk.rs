//! The life of a bulk query job. Its rows are read in `results`, and what is particular to
//! Bulk API 1.0 is in `bulk_v1`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::Method;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::escape;
use crate::transport::{Purpose, Request};
use crate::wire::refusal::{kind_of_batch_failure, kind_of_job_failure};
use crate::{ApiVersion, Client, Error, ErrorKind, Query, Result};

/// How long a job may show neither a new state nor more rows.
const STUCK_AFTER: Duration = Duration::from_secs(3 * 60 * 60);

/// Enough to find a job again in a later run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobRef {
    pub id: String,
    /// The org gives results only under the version that created the job.
    pub api_version: ApiVersion,
    #[serde(default, skip_serializing_if = "JobApi::is_v2")]
    pub api: JobApi,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobApi {
    #[default]
    V2,
    V1 {
        /// The Id of the batch that holds the query; any others are its chunks.
        batch: String,
        chunked: bool,
    },
}

impl JobApi {
    fn is_v2(&self) -> bool {
        *self == Self::V2
    }
}

impl JobRef {
    /// The results of such a job are found only through [`Client::result_links`].
    pub fn is_v1(&self) -> bool {
        !self.api.is_v2()
    }

    pub(super) fn path(&self) -> String {
        let (version, id) = (self.api_version, escape(&self.id));
        match self.api {
            JobApi::V2 => format!("{}/jobs/query/{id}", version.root()),
            JobApi::V1 { .. } => format!("{}/job/{id}", version.bulk_v1_root()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum JobState {
    #[serde(rename = "UploadComplete")]
    Queued,
    #[serde(rename = "JobComplete")]
    Complete,
    Failed,
    Aborted,
    /// Also any state that we do not know.
    #[serde(other)]
    InProgress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub reference: JobRef,
    pub state: JobState,
    /// Rows so far; absent while the job is queued.
    pub rows: Option<u64>,
    /// On the org's clock.
    pub created: DateTime<Utc>,
    pub error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobInfo {
    id: String,
    state: JobState,
    number_records_processed: Option<u64>,
    created_date: DateTime<Utc>,
    error_message: Option<String>,
}

impl Client {
    /// `BulkRefused` means that REST may still serve the query.
    pub async fn create_job(&self, query: &Query) -> Result<Job> {
        let path = format!("{}/jobs/query", self.api_version().root());
        let body = json!({"operation": query.scope.operation(), "query": query.soql()});
        let request = Request::json(Purpose::Plain, Method::POST, path, &body);
        let job = self.fetch_job(&request, self.api_version()).await;
        job.map_err(refusal_to_create)
    }

    /// `NotFound` once the org has dropped the job, after about a week.
    pub async fn job(&self, job: &JobRef) -> Result<Job> {
        if job.is_v1() {
            return self.job_v1(job).await;
        }
        let request = Request::get(Purpose::Plain, job.path());
        self.fetch_job(&request, job.api_version).await
    }

    async fn fetch_job(&self, request: &Request, api_version: ApiVersion) -> Result<Job> {
        let info: JobInfo = self.fetch(request).await?;
        let redactor = &self.transport.wire.redactor;
        Ok(Job {
            reference: JobRef {
                id: info.id,
                api_version,
                api: JobApi::V2,
            },
            state: info.state,
            rows: info.number_records_processed,
            created: info.created_date,
            error: info.error_message.map(|text| redactor.redact(&text)),
        })
    }

    /// Polls until the job is complete. Any other end is an error. A Bulk API 1.0 job is then
    /// closed, or aborted if a part of it has failed.
    pub async fn wait_for_job(&self, job: &JobRef) -> Result<Job> {
        let began = Instant::now();
        let (mut progress, mut progressed) = (None, began);
        loop {
            sleep(poll_interval(began.elapsed())).await;
            let seen = self.poll_job(job, progressed.elapsed()).await?;
            if seen.state == JobState::Complete {
                return Ok(seen);
            }
            if progress != Some((seen.state, seen.rows)) {
                (progress, progressed) = (Some((seen.state, seen.rows)), Instant::now());
            } else if progressed.elapsed() >= STUCK_AFTER {
                let hours = STUCK_AFTER.as_secs() / 3600;
                let message = format!("bulk job {} made no progress in {hours} hours", job.id);
                return Err(Error::new(ErrorKind::JobFailed, message));
            }
        }
    }

    /// One poll, for a caller that waits in its own way. A job that has ended badly is an error.
    pub async fn poll_job(&self, job: &JobRef, unchanged_for: Duration) -> Result<Job> {
        let seen = match job.api {
            JobApi::V2 => self.job(job).await?,
            JobApi::V1 { .. } => self.poll_v1(job, unchanged_for).await?,
        };
        let (kind, fate) = match seen.state {
            JobState::Failed => {
                let reason = seen.error.as_deref().unwrap_or("the org gave no reason");
                let kind = match job.api {
                    JobApi::V2 => kind_of_job_failure(reason),
                    JobApi::V1 { .. } => kind_of_batch_failure(reason),
                };
                (kind, format!("failed: {reason}"))
            }
            JobState::Aborted => (ErrorKind::JobFailed, "was aborted".to_owned()),
            _ => return Ok(seen),
        };
        let error = Error::new(kind, format!("bulk job {} {fate}", job.id));
        Err(error.redacted(&self.transport.wire.redactor))
    }

    /// Sent even when our own budget is spent. The org refuses it for a job that has ended.
    pub async fn abort_job(&self, job: &JobRef) -> Result<()> {
        if job.is_v1() {
            return self.abort_v1(job.path()).await;
        }
        let body = json!({"state": "Aborted"});
        let request = Request::json(Purpose::Abort, Method::PATCH, job.path(), &body);
        self.fetch::<IgnoredAny>(&request).await.map(drop)
    }
}

pub(super) fn refusal_to_create(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::Other => error.with_kind(ErrorKind::BulkRefused),
        _ => error,
    }
}

/// Each poll is an API call. Doubling the wait finds a quick job at once; after that, a third of
/// the time so far keeps both the calls and the delay small beside the job itself.
fn poll_interval(waited: Duration) -> Duration {
    let at_first = waited.clamp(Duration::from_millis(200), Duration::from_secs(2));
    at_first.max(waited / 3).min(Duration::from_secs(120))
}
