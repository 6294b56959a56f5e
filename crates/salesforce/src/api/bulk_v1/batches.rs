//! What a job's batches say about the job.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::transport::{Purpose, Request};
use crate::{Client, JobApi, JobRef, JobState, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Batch {
    pub id: String,
    state: String,
    state_message: Option<String>,
    created_date: DateTime<Utc>,
    #[serde(rename = "numberRecordsProcessed")]
    pub rows: Option<u64>,
}

#[derive(Deserialize)]
struct Listing {
    #[serde(default, rename = "batchInfo")]
    batches: Vec<Batch>,
}

pub(super) struct Batches {
    /// The batch that we added.
    original: Option<Batch>,
    chunks: Vec<Batch>,
    chunked: bool,
}

impl Client {
    pub(super) async fn batches(&self, job: &JobRef) -> Result<Batches> {
        let request = Request::get(Purpose::Plain, format!("{}/batch", job.path()));
        let mut chunks = self.fetch_xml::<Listing>(&request).await?.batches;
        let (original, chunked) = match &job.api {
            JobApi::V1 { batch, chunked } => (chunks.iter().position(|b| b.id == *batch), *chunked),
            JobApi::V2 => (None, false),
        };
        Ok(Batches {
            original: original.map(|index| chunks.remove(index)),
            chunks,
            chunked,
        })
    }
}

impl Batches {
    fn all(&self) -> impl Iterator<Item = &Batch> {
        self.original.iter().chain(&self.chunks)
    }

    /// All but an original that has handed its work to chunks.
    fn working(&self) -> impl Iterator<Item = &Batch> {
        let works = |original: &&Batch| !(self.chunked && original.state == "NotProcessed");
        self.original.iter().filter(works).chain(&self.chunks)
    }

    /// `Complete` holds only if the job itself was not aborted.
    pub fn state(&self) -> JobState {
        let any = |state| self.working().any(|batch| batch.state == state);
        let all = |state| self.working().all(|batch| batch.state == state);
        if any("Failed") {
            JobState::Failed
        } else if any("NotProcessed") {
            JobState::Aborted
        } else if self.original.is_some() && all("Completed") {
            JobState::Complete
        } else if self.chunks.is_empty() && all("Queued") {
            JobState::Queued
        } else {
            JobState::InProgress
        }
    }

    pub fn rows(&self) -> Option<u64> {
        if self.state() == JobState::Queued {
            return None;
        }
        let add = |sum: u64, batch: &Batch| sum.checked_add(batch.rows?);
        self.working().try_fold(0, add)
    }

    pub fn created(&self) -> Option<DateTime<Utc>> {
        Some(self.original.as_ref()?.created_date)
    }

    pub fn failure(&self) -> Option<&str> {
        let mut failed = self.all().filter(|batch| batch.state == "Failed");
        failed.find_map(|batch| batch.state_message.as_deref())
    }

    /// The batches whose files are worth listing. A filter can empty thousands of chunks, so a zero
    /// count is trusted. An original is always read: one was seen to count no rows and have some.
    pub fn with_results(&self) -> impl Iterator<Item = &Batch> {
        let worth_reading = |batch: &&Batch| self.chunks.is_empty() || batch.rows != Some(0);
        self.working().filter(worth_reading)
    }
}
