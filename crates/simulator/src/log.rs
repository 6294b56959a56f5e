//! What the org was asked.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{Endpoint, Fault, Id};

/// Bounds the memory of a simulator that is left running.
const REQUESTS_KEPT: usize = 100_000;

/// One request, or one subrequest of a composite call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    pub at: DateTime<Utc>,
    pub method: http::Method,
    /// With its query string, as sent.
    pub path: String,
    pub endpoint: Endpoint,
    pub object: Option<String>,
    /// Also set for the later pages of a query, and for every call about a job.
    pub soql: Option<String>,
    /// The Bulk job that the path names.
    pub job: Option<Id>,
    /// For a page, how many rows of the result come before it.
    pub offset: usize,
    /// The `batchSize` that `Sforce-Query-Options` asked for.
    pub batch_size: Option<usize>,
    /// Part of a composite call.
    pub nested: bool,
    /// Whether it used up an API call. This and what follows are unset when a rule looks at it.
    pub counted: bool,
    /// None if it never reached the org.
    pub status: Option<u16>,
    pub rows: usize,
    pub fault: Option<Fault>,
}

impl Request {
    pub fn is_for(&self, object: &str) -> bool {
        self.object
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case(object))
    }
}

/// Totals since the org was built, or since its log was cleared.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// HTTP requests, without subrequests.
    pub requests: u64,
    pub api_calls: u64,
    pub logins: u64,
    /// Bulk queries started, by either API.
    pub bulk_jobs: u64,
    pub rows_served: u64,
    /// Bytes of bodies, as sent: after compression, and only as far as they were read.
    pub bytes_served: u64,
    /// Attempts to write through the API. All are refused.
    pub writes_refused: u64,
    /// Requests and subrequests.
    pub by_endpoint: BTreeMap<Endpoint, u64>,
    /// The most HTTP requests that were in flight at once. One lasts until its body has been read
    /// to the end or dropped. Counts are under [`Endpoint::Query`] here.
    pub most_in_flight: BTreeMap<Endpoint, u64>,
}

/// Each request in flight holds a clone of its endpoint's token.
#[derive(Default)]
pub(crate) struct InFlight(BTreeMap<Endpoint, Arc<()>>);

impl InFlight {
    pub fn begin(&mut self, endpoint: Endpoint, stats: &mut Stats) -> Option<Arc<()>> {
        if endpoint == Endpoint::Control {
            return None;
        }
        let token = self.0.entry(endpoint).or_default();
        let most = stats.most_in_flight.entry(endpoint).or_default();
        *most = (*most).max(Arc::strong_count(token) as u64);
        Some(token.clone())
    }
}

#[derive(Default)]
pub(crate) struct Log {
    pub requests: VecDeque<Request>,
    pub stats: Stats,
}

impl Log {
    pub fn add(&mut self, request: Request) {
        let succeeded = |endpoint| {
            u64::from(request.endpoint == endpoint && matches!(request.status, Some(200 | 201)))
        };
        let stats = &mut self.stats;
        stats.requests += u64::from(!request.nested);
        stats.api_calls += u64::from(request.counted);
        stats.logins += succeeded(Endpoint::Token) + succeeded(Endpoint::SoapLogin);
        stats.bulk_jobs += succeeded(Endpoint::BulkCreate);
        stats.rows_served += request.rows as u64;
        stats.writes_refused += u64::from(request.endpoint == Endpoint::Write);
        *stats.by_endpoint.entry(request.endpoint).or_default() += 1;
        if self.requests.len() == REQUESTS_KEPT {
            self.requests.pop_front();
        }
        self.requests.push_back(request);
    }
}
