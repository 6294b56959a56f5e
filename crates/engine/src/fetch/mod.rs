//! Getting rows out of the org. An API is only a way to fetch a slice: all give the same batches.

mod allowance;
mod answer_size;
mod bodies;
mod bulk;
mod by_id;
mod chain;
mod count;
mod cut;
mod diagnosis;
mod groups;
mod parallel;
mod parents;
mod prefetch;
mod read;
mod reader;
mod reading;
mod recovery;
mod rest;
mod restrictions;
mod route;
mod span;
mod spool;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use downpour_salesforce::{self as salesforce, Client, Query, QueryPage};
use tokio::sync::Semaphore;

pub(crate) use allowance::BulkGate;
use answer_size::AnswerSizes;
pub(crate) use bulk::ROWS_A_CHUNK;
pub(crate) use by_id::IDS_A_QUERY;
pub(crate) use cut::{ROWS_AN_ID_SLICE, month_of};
pub(crate) use diagnosis::{diagnose, try_each};
pub(crate) use parents::parent_link;
pub(crate) use prefetch::Prefetch;
pub use read::Shortfall;
pub(crate) use read::{Read, Volume};
pub(crate) use reader::Piece;
use reader::Reader;
pub(crate) use reading::Reading;
pub(crate) use restrictions::{ByParent, Learned, Restrictions};
pub(crate) use route::{
    BULK_PAGE_ROWS, CALLS_A_JOB, MOST_ROWS_BY_REST, REST_PAGE_ROWS, Route, rest_page_rows,
};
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

/// Reads one object during one pass. What the org turns out to refuse goes into the source.
pub(crate) struct Fetcher {
    client: Client,
    shared: Arc<Shared>,
    pub source: Source,
    api: Api,
    began: OrgTime,
    early: Mutex<Early>,
    answer_sizes: AnswerSizes,
    /// Otherwise a read ends with [`Error::JobPending`](crate::Error), to be resumed later.
    waits_for_jobs: bool,
    jobs: Arc<AtomicU64>,
}

/// First pages that are asked for before their reads begin.
#[derive(Default)]
struct Early {
    prefetch: Option<Arc<Prefetch>>,
    peeked: Option<(Query, salesforce::Result<QueryPage>)>,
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
            early: Mutex::default(),
            answer_sizes: AnswerSizes::default(),
            waits_for_jobs: true,
            jobs: Arc::default(),
        }
    }

    pub fn with_prefetch(self, prefetch: Option<Prefetch>) -> Self {
        self.early().prefetch = prefetch.map(Arc::new);
        self
    }

    /// For long work in a service: it leaves requests to the changes of other objects.
    pub fn in_background(&self, waits_for_jobs: bool) -> Self {
        let (client, shared) = (self.client.clone().in_background(), self.shared.clone());
        Self {
            waits_for_jobs,
            jobs: self.jobs.clone(),
            early: Mutex::new(std::mem::take(&mut self.early())),
            ..Self::new(client, shared, self.source.clone(), self.api, self.began)
        }
    }

    pub fn calls(&self) -> u64 {
        self.client.calls()
    }

    pub fn has_calls_for(&self, calls: u64) -> bool {
        self.client.calls_left().is_none_or(|left| left >= calls)
    }

    pub fn jobs_created(&self) -> u64 {
        self.jobs.load(Ordering::Relaxed)
    }

    fn early(&self) -> MutexGuard<'_, Early> {
        self.early.lock().expect("no holder panics")
    }

    /// Rows that were fetched early must not be stored over any that are read from here on.
    pub fn discard_early_pages(&self) {
        *self.early() = Early::default();
    }

    async fn first_page(&self, query: &Query) -> salesforce::Result<QueryPage> {
        let (peeked, prefetch) = {
            let mut early = self.early();
            (early.peeked.take(), early.prefetch.clone())
        };
        if let Some((_, page)) = peeked.filter(|(peeked, _)| peeked == query) {
            return page;
        }
        if let Some(prefetch) = prefetch
            && let Some(page) = prefetch.take(query).await
        {
            return page;
        }
        self.discard_early_pages();
        self.client.query(query).await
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
