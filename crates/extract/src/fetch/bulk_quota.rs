//! Keeps bulk jobs within the budget's share of the org's daily bulk limits.

use std::sync::atomic::{AtomicU64, Ordering};

use downpour_model::{Error, Result};
use downpour_salesforce::{Client, Limit};
use tokio::sync::OnceCell;

use super::route::rest_page_rows;
use crate::projection::Projection;

pub struct BulkQuota {
    client: Client,
    /// Asked for by the first job of a pass, so that a pass without jobs does not pay for it.
    left: OnceCell<Left>,
}

struct Left {
    /// Of Bulk API 2.0.
    jobs: AtomicU64,
    /// Of Bulk API 1.0, which counts every chunk.
    batches: AtomicU64,
}

impl BulkQuota {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            left: OnceCell::new(),
        }
    }

    pub async fn admit_job(&self) -> Result<()> {
        take(&self.left().await.jobs, 1)
    }

    pub async fn admit_batches(&self, batches: u64) -> Result<()> {
        take(&self.left().await.batches, batches)
    }

    pub async fn jobs_left(&self) -> u64 {
        self.left().await.jobs.load(Ordering::Relaxed)
    }

    async fn left(&self) -> &Left {
        self.left.get_or_init(|| self.ask()).await
    }

    /// An org that will not tell its limits still enforces them, and its refusal is handled alike.
    async fn ask(&self) -> Left {
        let limits = self.client.limits().await.ok();
        let left = |name| {
            let limit = limits.as_ref().and_then(|limits| limits.get(name));
            limit.map_or(u64::MAX, |limit| self.within_budget(limit))
        };
        Left {
            jobs: match left("DailyBulkV2QueryFileStorageMB") {
                0 => 0.into(),
                _ => left("DailyBulkV2QueryJobs").into(),
            },
            batches: left("DailyBulkApiBatches")
                .min(left("DailyBulkApiRequests"))
                .into(),
        }
    }

    fn within_budget(&self, limit: Limit) -> u64 {
        let allowed = (limit.max as f64 * self.client.budget().share).ceil() as u64;
        allowed.saturating_sub(limit.max.saturating_sub(limit.remaining))
    }

    /// What may be spent on REST in place of a job: a quarter of what the budget has left.
    pub fn calls_for_a_way_round(&self) -> u64 {
        let usage = self.client.usage();
        usage.map_or(u64::MAX, |usage| self.client.budget().left(usage, 0.0) / 4)
    }

    pub fn affords_rest(&self, rows: Option<u64>, projection: &Projection) -> bool {
        let calls = rows.map(|rows| rows.div_ceil(rest_page_rows(projection)));
        calls.is_some_and(|calls| calls <= self.calls_for_a_way_round())
    }
}

fn take(left: &AtomicU64, wanted: u64) -> Result<()> {
    let taken = left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
        left.checked_sub(wanted)
    });
    taken.map(drop).map_err(|_| Error::BulkBudget)
}
