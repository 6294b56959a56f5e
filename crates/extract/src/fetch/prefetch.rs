//! Small reads of several objects in one API call.

use std::ops::Range;
use std::sync::Arc;

use downpour_salesforce::{Client, QUERIES_A_CALL, Query, QueryPage, Result};
use tokio::sync::Mutex;

/// One object's claim on a shared call. The call is made when the first claim is taken up, so that
/// pages wait in memory only while their objects are about to run.
pub struct Prefetch {
    group: Arc<Group>,
    own: Range<usize>,
}

struct Group {
    client: Client,
    queries: Vec<Query>,
    pages: Mutex<Option<Vec<Option<Result<QueryPage>>>>>,
}

impl Prefetch {
    /// The most rows that a query is expected to add to a shared answer.
    pub const MOST_ROWS: u64 = 500;

    pub fn calls_for(queries: Vec<Vec<Query>>) -> u64 {
        let groups = pack(queries).into_iter();
        groups.filter(|(queries, _)| !queries.is_empty()).count() as u64
    }

    /// One claim for each object's queries, in order.
    pub fn share(client: &Client, queries: Vec<Vec<Query>>) -> Vec<Self> {
        let claims = pack(queries).into_iter().flat_map(|(queries, owners)| {
            let group = Arc::new(Group {
                client: client.clone(),
                pages: Mutex::new(None),
                queries,
            });
            owners.into_iter().map(move |own| Self {
                group: group.clone(),
                own,
            })
        });
        claims.collect()
    }

    /// The first page of `query`, if it is one of those claimed and has not been taken.
    pub(super) async fn take(&self, query: &Query) -> Option<Result<QueryPage>> {
        let group = &self.group;
        let at = self.own.clone().find(|&at| group.queries[at] == *query)?;
        if group.queries.len() == 1 {
            return None;
        }
        let mut pages = group.pages.lock().await;
        if pages.is_none() {
            let answers = group.client.query_each(&group.queries).await;
            *pages = Some(answers.into_iter().map(Some).collect());
        }
        pages.as_mut()?[at].take()
    }
}

/// The queries of each call, and which of them are each object's. An object's go in one call, which
/// the org answers in order, so that no answer is older than the one before it.
fn pack(queries: Vec<Vec<Query>>) -> Vec<(Vec<Query>, Vec<Range<usize>>)> {
    let mut groups: Vec<(Vec<Query>, Vec<Range<usize>>)> = Vec::new();
    for own in queries {
        if groups
            .last()
            .is_none_or(|(queries, _)| queries.len() + own.len() > QUERIES_A_CALL)
        {
            groups.push(Default::default());
        }
        let (queries, owners) = groups.last_mut().expect("pushed above");
        owners.push(queries.len()..queries.len() + own.len());
        queries.extend(own);
    }
    groups
}
