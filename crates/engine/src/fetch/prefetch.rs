//! Small reads of several objects in one API call.

use std::sync::Arc;

use downpour_salesforce::{Client, QUERIES_A_CALL, Query, QueryPage, Result};
use tokio::sync::Mutex;

/// One object's claim on a shared call. The call is made when the first claim is taken up, so that
/// pages wait in memory only while their objects are about to run.
pub(crate) struct Prefetch {
    group: Arc<Group>,
    at: usize,
}

struct Group {
    client: Client,
    queries: Vec<Query>,
    pages: Mutex<Option<Vec<Option<Result<QueryPage>>>>>,
}

impl Prefetch {
    /// The most rows that an object may add to a shared answer.
    pub const MOST_ROWS: u64 = 500;

    pub fn calls_for(queries: usize) -> u64 {
        queries.div_ceil(QUERIES_A_CALL) as u64
    }

    /// One claim for each query, in order.
    pub fn share(client: &Client, queries: Vec<Query>) -> Vec<Self> {
        let claims = queries.chunks(QUERIES_A_CALL).flat_map(|queries| {
            let group = Arc::new(Group {
                client: client.clone(),
                queries: queries.to_vec(),
                pages: Mutex::new(None),
            });
            (0..queries.len()).map(move |at| Self {
                group: group.clone(),
                at,
            })
        });
        claims.collect()
    }

    /// The first page of `query`, if it is the one claimed and has not been taken.
    pub(super) async fn take(&self, query: &Query) -> Option<Result<QueryPage>> {
        let group = &self.group;
        if group.queries[self.at] != *query || group.queries.len() == 1 {
            return None;
        }
        let mut pages = group.pages.lock().await;
        if pages.is_none() {
            let answers = group.client.query_each(&group.queries).await;
            *pages = Some(answers.into_iter().map(Some).collect());
        }
        pages.as_mut()?[self.at].take()
    }
}
