//! Bulk API 1.0 query jobs: opening them, adding queries, polling, closing and aborting.

mod batch;
mod chunking;
mod results;
mod wire;

use chrono::TimeDelta;
use http::StatusCode;
use serde::Serialize;
use serde_json::json;

pub use chunking::Chunking;
pub(crate) use wire::fault_for_batch;
pub(super) use wire::{endpoint_by_body, error_reply};

use self::batch::{Batch, BatchState, Outcome};
use self::wire::{Format, job_request};
use super::bulk::JOB_LIFE;
use super::{Answer, ApiError, BulkApi, Call, Endpoint, Job, JobState, Reply, State};
use crate::clock::Time;
use crate::{Fault, Id, Request};

const LONGEST_OPEN: TimeDelta = TimeDelta::hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum Phase {
    Open,
    Closed,
    Aborted,
}

pub(super) struct StoredJob {
    /// Its place among the jobs of both APIs.
    pub number: usize,
    id: Id,
    object: String,
    all: bool,
    /// The format of the job's answers: XML if its results are CSV.
    content: Format,
    chunking: Option<Chunking>,
    concurrency: &'static str,
    version: u32,
    created: Time,
    phase: Phase,
    batches: Vec<Batch>,
}

fn invalid_job(message: String) -> ApiError {
    ApiError::bad_request("InvalidJob", message)
}

impl StoredJob {
    fn phase(&self, now: Time) -> Phase {
        match self.phase {
            Phase::Open if now >= self.created + LONGEST_OPEN => Phase::Closed,
            phase => phase,
        }
    }

    fn is_gone(&self, now: Time) -> bool {
        now >= self.created + JOB_LIFE
    }

    fn format(&self, call: &Call) -> Format {
        match self.content {
            Format::Json => Format::Json,
            Format::Xml => Format::of(call),
        }
    }

    fn listed(&self, now: Time) -> impl Iterator<Item = &Batch> {
        self.batches
            .iter()
            .filter(move |batch| batch.created <= now)
    }

    fn batch(&self, call: &Call, now: Time) -> Result<&Batch, ApiError> {
        let id = call.segments.get(3).and_then(|id| id.parse().ok());
        let batch = self.listed(now).find(|batch| Some(batch.id) == id);
        batch.ok_or_else(|| ApiError::bad_request("InvalidBatch", "Unable to find batch"))
    }

    fn count(&self, state: BatchState, now: Time) -> usize {
        self.listed(now)
            .filter(|batch| batch.state(now) == state)
            .count()
    }

    pub fn summary(&self, now: Time) -> Job {
        let queued = self.count(BatchState::Queued, now);
        let state = match self.phase(now) {
            Phase::Aborted => JobState::Aborted,
            Phase::Open if self.batches.is_empty() => JobState::Open,
            _ if queued > 0 && queued == self.listed(now).count() => JobState::UploadComplete,
            _ if self.batches.iter().any(|batch| now < batch.ends) => JobState::InProgress,
            _ if self.count(BatchState::Failed, now) > 0 => JobState::Failed,
            _ => JobState::JobComplete,
        };
        let chunks = self.batches.iter().filter(|batch| batch.is_chunk);
        Job {
            id: self.id,
            api: BulkApi::V1,
            object: self.object.clone(),
            soql: self
                .batches
                .first()
                .map(|batch| batch.soql.to_string())
                .unwrap_or_default(),
            state,
            rows: self.batches.iter().map(|batch| batch.total).sum(),
            deleted: self.phase != Phase::Open || self.is_gone(now),
            chunking: self.chunking.clone(),
            chunks: chunks.map(|chunk| chunk.total).collect(),
        }
    }
}

impl State {
    pub(super) fn serve_bulk1(&mut self, call: &Call, fault: Option<&Fault>) -> Answer {
        match call.endpoint {
            Endpoint::BulkOpen => self.open_job(call),
            Endpoint::BulkCreate => self.add_batch(call, fault),
            Endpoint::BulkStatus => self.poll(call),
            Endpoint::BulkResultPages => self.result_list(call),
            Endpoint::BulkResults => self.result_file(call, fault),
            Endpoint::BulkDelete | Endpoint::BulkAbort => self.end_job(call),
            Endpoint::Write => Err(ApiError::read_only()),
            _ => Err(ApiError::not_found()),
        }
    }

    /// Fills in what a call is about.
    pub(super) fn identify_bulk1(&self, call: &Call, request: &mut Request) {
        let Ok(job) = self.bulk1_job(call) else {
            request.object = job_request(call)
                .ok()
                .and_then(|mut info| info.remove("object"));
            return;
        };
        let batch = job.batch(call, self.db.now).ok().or(job.batches.last());
        request.object = Some(job.object.clone());
        request.soql = match call.endpoint {
            Endpoint::BulkCreate => String::from_utf8(call.body.to_vec()).ok(),
            _ => batch.map(|batch| batch.soql.to_string()),
        };
        let offset = batch.and_then(|batch| Some(batch.offset + batch.file(call)?.rows.start));
        request.offset = offset.unwrap_or(0);
    }

    fn bulk1_index(&self, call: &Call) -> Result<usize, ApiError> {
        let given = call.segments.get(1).map_or("", String::as_str);
        let (id, now) = (given.parse().ok(), self.db.now);
        let index = self
            .bulk1_jobs
            .iter()
            .rposition(|job| Some(job.id) == id && !job.is_gone(now));
        index.ok_or_else(|| invalid_job(format!("Invalid job id: {given}")))
    }

    fn bulk1_job(&self, call: &Call) -> Result<&StoredJob, ApiError> {
        Ok(&self.bulk1_jobs[self.bulk1_index(call)?])
    }

    fn open_job(&mut self, call: &Call) -> Answer {
        let info = job_request(call)?;
        let given = |name: &str| info.get(name).map_or("", String::as_str);
        let invalid = |name: &str| Err(invalid_job(format!("Invalid {name}: '{}'", given(name))));
        let all = match given("operation") {
            "query" => false,
            "queryAll" => true,
            _ => return invalid("operation"),
        };
        let content = match given("contentType") {
            "CSV" => Format::Xml,
            "JSON" => Format::Json,
            "" | "XML" => {
                return Err(invalid_job(
                    "The simulator gives results as CSV or JSON only".to_owned(),
                ));
            }
            _ => return invalid("contentType"),
        };
        let concurrency = match given("concurrencyMode") {
            "" | "Parallel" | "0" => "Parallel",
            "Serial" | "1" => "Serial",
            _ => return invalid("concurrencyMode"),
        };
        let table = self.db.find_visible(given("object"));
        let table = table
            .ok_or_else(|| invalid_job(format!("Unable to find object: {}", given("object"))))?;
        let object = &self.db.tables[table].object;
        if !object.bulk && !self.db.quirks.bulk1_refuses_objects_late {
            return Err(ApiError::not_for_bulk(&object.name));
        }
        let chunking = Chunking::read(call.header("sforce-enable-pkchunking"))?;
        if let Some(chunking) = &chunking {
            chunking.check(&self.db, table).map_err(|mut error| {
                if self.db.quirks.unchunkable_is_invalid_job {
                    error.code = "InvalidJob".to_owned();
                }
                error
            })?;
        }
        let now = self.db.now;
        let job = StoredJob {
            number: self.jobs.len() + self.bulk1_jobs.len(),
            id: Id::random(*b"750", &mut self.rng),
            object: object.name.clone(),
            all,
            content,
            chunking,
            concurrency,
            version: call.version,
            created: now,
            phase: Phase::Open,
            batches: Vec::new(),
        };
        let reply = self.job_info(&job, call).with_status(StatusCode::CREATED);
        let expired = self.bulk1_jobs.iter_mut().filter(|job| job.is_gone(now));
        for batch in expired.flat_map(|job| &mut job.batches) {
            if matches!(batch.outcome, Outcome::Rows(_)) {
                batch.outcome = Outcome::NotProcessed;
            }
        }
        self.bulk1_jobs.push(job);
        Ok(reply)
    }

    fn add_batch(&mut self, call: &Call, fault: Option<&Fault>) -> Answer {
        let (index, now) = (self.bulk1_index(call)?, self.db.now);
        let job = &self.bulk1_jobs[index];
        let (id, format) = (job.id, job.content);
        if job.phase(now) != Phase::Open {
            return Err(ApiError::bad_request(
                "InvalidJobState",
                "Failed to create batch since job is not Open",
            ));
        }
        let wanted = if format == Format::Json {
            "application/json"
        } else {
            "text/csv"
        };
        if !call.has_type(wanted) {
            let given = call.header("content-type").unwrap_or_default();
            let message =
                format!("Wrong content-type for batch ({given}), job is of type: {wanted}");
            return Err(ApiError::bad_request("InvalidBatch", message));
        }
        let soql = str::from_utf8(&call.body)
            .map_err(|_| ApiError::bad_request("InvalidBatch", "The query is not UTF-8"))?;
        if self.batches_left() == 0 {
            return Err(ApiError::bad_request(
                "ExceededQuota",
                "ApiBatchItems Limit exceeded.",
            ));
        }
        let batches = self.run_query(index, soql, fault);
        // A batch is queued when it is added, however quick the org.
        let info = batches[0].info(id, now - TimeDelta::nanoseconds(1), format);
        self.bulk1_jobs[index].batches.extend(batches);
        Ok(format
            .one("batchInfo", info)
            .with_status(StatusCode::CREATED))
    }

    fn poll(&self, call: &Call) -> Answer {
        let (job, now) = (self.bulk1_job(call)?, self.db.now);
        let format = job.format(call);
        let info = |batch: &Batch| batch.info(job.id, now, format);
        Ok(match call.segments.len() {
            2 => self.job_info(job, call),
            3 => format.batches(job.listed(now).map(info)),
            _ => format.one("batchInfo", info(job.batch(call, now)?)),
        })
    }

    fn end_job(&mut self, call: &Call) -> Answer {
        let (index, now) = (self.bulk1_index(call)?, self.db.now);
        let job = &mut self.bulk1_jobs[index];
        let wanted = job_request(call)?.remove("state").unwrap_or_default();
        job.phase = match (&*wanted, job.phase(now)) {
            ("Closed", Phase::Open) => Phase::Closed,
            ("Aborted", Phase::Open | Phase::Closed) => Phase::Aborted,
            ("Closed" | "Aborted", phase) => {
                let message = format!("A job that is {phase:?} cannot be {wanted}");
                return Err(ApiError::bad_request("InvalidJobState", message));
            }
            _ => return Err(invalid_job(format!("Invalid state: '{wanted}'"))),
        };
        // Only an open job takes batches, chunks included.
        job.batches.retain(|batch| batch.created <= now);
        for batch in job.batches.iter_mut().filter(|batch| now < batch.ends) {
            if job.phase == Phase::Aborted && (batch.splits || now < batch.starts) {
                batch.end_now(now, Outcome::NotProcessed);
            } else if batch.splits {
                let message = "InvalidJobState : Failed to create batch since job is not Open";
                batch.end_now(now, Outcome::Failed(message.to_owned()));
            }
        }
        Ok(self.job_info(&self.bulk1_jobs[index], call))
    }

    fn job_info(&self, job: &StoredJob, call: &Call) -> Reply {
        let (now, format) = (self.db.now, job.format(call));
        let count = |state| json!(job.count(state, now));
        let rows: usize = job.listed(now).map(|batch| batch.rows_processed(now)).sum();
        let info = vec![
            ("id", json!(job.id.as_str())),
            (
                "operation",
                json!(if job.all { "queryAll" } else { "query" }),
            ),
            ("object", json!(job.object)),
            ("createdById", json!(self.sessions.user_id.as_str())),
            ("createdDate", format.time(job.created)),
            ("systemModstamp", format.time(job.created)),
            ("state", json!(job.phase(now))),
            ("concurrencyMode", json!(job.concurrency)),
            (
                "contentType",
                json!(if job.content == Format::Json {
                    "JSON"
                } else {
                    "CSV"
                }),
            ),
            ("numberBatchesQueued", count(BatchState::Queued)),
            ("numberBatchesInProgress", count(BatchState::InProgress)),
            ("numberBatchesCompleted", count(BatchState::Completed)),
            ("numberBatchesFailed", count(BatchState::Failed)),
            ("numberBatchesTotal", json!(job.listed(now).count())),
            ("numberRecordsProcessed", json!(rows)),
            ("numberRetries", json!(0)),
            ("apiVersion", json!(f64::from(job.version))),
            ("numberRecordsFailed", json!(0)),
            ("totalProcessingTime", json!(0)),
            ("apiActiveProcessingTime", json!(0)),
            ("apexProcessingTime", json!(0)),
        ];
        format.one("jobInfo", info)
    }
}
