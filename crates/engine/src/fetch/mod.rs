//! Getting rows out of the org. An API is only a way to fetch a slice: all give the same batches.

mod allowance;
mod bodies;
mod bulk;
mod by_id;
mod cut;
mod parallel;
mod parents;
mod prefetch;
mod read;
mod reader;
mod reading;
mod rest;
mod route;
mod span;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use downpour_salesforce::{Client, Condition};
use tokio::sync::Semaphore;

pub(crate) use allowance::BulkGate;
pub(crate) use bulk::ROWS_A_CHUNK;
pub(crate) use by_id::IDS_A_QUERY;
pub(crate) use cut::{ROWS_AN_ID_SLICE, month_of};
pub(crate) use parents::{is_known_unreadable, parent_link, parent_of};
pub(crate) use prefetch::Prefetch;
pub(crate) use read::{Read, Volume};
pub(crate) use reader::Piece;
use reader::Reader;
pub(crate) use reading::Reading;
pub(crate) use route::{BULK_PAGE_ROWS, REST_PAGE_ROWS, Route, rest_page_rows};
pub(crate) use span::{Purpose, Span};

use crate::Api;
use crate::schema::Source;
use crate::watermark::OrgTime;

/// How many objects may download bulk results at once. Each holds a row group in memory.
const DOWNLOADS_AT_ONCE: usize = 4;

/// What the objects of one pass share.
pub(crate) struct Shared {
    pub bulk: BulkGate,
    pub downloads: Semaphore,
}

impl Shared {
    pub fn new(client: &Client) -> Self {
        Self {
            bulk: BulkGate::new(client.clone()),
            downloads: Semaphore::new(DOWNLOADS_AT_ONCE),
        }
    }
}

/// Reads one object during one pass, and remembers what the org turned out to refuse.
pub(crate) struct Fetcher {
    client: Client,
    shared: Arc<Shared>,
    pub source: Source,
    api: Api,
    began: OrgTime,
    prefetch: Option<Prefetch>,
    /// How many fields one query may select.
    most_fields: AtomicUsize,
    jobs: AtomicU64,
}

impl Fetcher {
    pub fn new(
        client: Client,
        shared: Arc<Shared>,
        source: Source,
        api: Api,
        began: OrgTime,
    ) -> Self {
        Self {
            client,
            shared,
            source,
            api,
            began,
            prefetch: None,
            most_fields: AtomicUsize::new(usize::MAX),
            jobs: AtomicU64::new(0),
        }
    }

    pub fn with_prefetch(self, prefetch: Option<Prefetch>) -> Self {
        Self { prefetch, ..self }
    }

    pub fn jobs_created(&self) -> u64 {
        self.jobs.load(Ordering::Relaxed)
    }

    /// Of the rows in `span` that also meet `condition`.
    pub async fn count(
        &self,
        span: &Span,
        condition: Option<Condition>,
    ) -> downpour_salesforce::Result<u64> {
        let mut query = span.query(&self.source, &self.source.whole.id_only());
        query.filter.extend(condition);
        let mut counts = self.client.count_each(&[query]).await;
        counts.pop().expect("each query has an outcome")
    }

    /// Aborts the jobs of a read that will not be resumed. The org ends them by itself if this fails.
    pub async fn abandon(&self, read: &Read) {
        for job in read.running_jobs() {
            if let Err(error) = self.client.abort_job(job).await {
                tracing::debug!("cannot abort bulk job {}: {error}", job.id);
            }
        }
    }
}
