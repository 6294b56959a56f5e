//! The order in which the objects of a pass get to work, and their share of the API budget.

use std::cmp::Reverse;

use downpour_salesforce::Client;
use futures::future::BoxFuture;
use tokio::task::JoinSet;

use super::Pass;
use crate::lanes::{Lane, Lanes};

/// The org may shrink pages to a tenth of their size, and a forecast knows of no retry.
const CAUTION: u64 = 10;
const SPARE_CALLS: u64 = 1_000;

/// One object's part of a pass.
pub(crate) struct Task<T> {
    pub lane: Lane,
    pub priority: i32,
    /// As forecast.
    pub api_calls: u64,
    /// Called when its turn has come, so that a task which waits takes little memory.
    pub start: Box<dyn FnOnce() -> BoxFuture<'static, T> + Send>,
}

impl Pass {
    /// A single pass has the org to itself. In a service, it leaves requests and budget to others.
    pub(super) fn client_for(&self, lane: Lane, priority: i32) -> Client {
        let (client, reserve) = (
            self.engine.client.clone(),
            self.engine.settings.reserve_above(priority),
        );
        match (&self.engine.lanes, lane) {
            (None, _) => client,
            (Some(_), Lane::Short) => client.leaving(reserve),
            (Some(_), _) => client.leaving(reserve).in_background(),
        }
    }

    /// `tasks` come highest priority first. The results are in no order.
    pub async fn take_turns<T: Send + 'static>(
        &self,
        mut tasks: Vec<Task<T>>,
        ended: impl Fn(&T) + Sync,
    ) -> Vec<T> {
        let client = &self.engine.client;
        let needed: u64 = tasks.iter().map(|task| task.api_calls + 1).sum();
        let is_tight = client
            .calls_left()
            .is_some_and(|left| left < needed * CAUTION + SPARE_CALLS);
        let usage = client.usage();
        let fair_share = usage.map_or(u64::MAX, |usage| client.budget().fair_share(usage));
        let costly_above = fair_share.min(client.calls_left().map_or(u64::MAX, |left| left / 4));
        if is_tight {
            tasks.sort_by_key(|task| (Reverse(task.priority), task.api_calls > costly_above));
        }
        let lanes = self.engine.lanes.clone().unwrap_or_else(|| {
            // A single pass has nobody to make way for.
            tasks.iter_mut().for_each(|task| task.lane = Lane::Short);
            Lanes::new(client.concurrency())
        });
        in_tiers(&lanes, tasks, is_tight.then_some(costly_above), &ended).await
    }
}

/// Negative priorities begin once the others have ended. So does each priority in turn when the
/// budget may not last for all, and within it the objects that cost more than `costly_above`.
async fn in_tiers<T: Send + 'static>(
    lanes: &Lanes,
    tasks: Vec<Task<T>>,
    costly_above: Option<u64>,
    ended: &(impl Fn(&T) + Sync),
) -> Vec<T> {
    let tier_of = move |task: &Task<T>| match costly_above {
        Some(calls) => (task.priority, task.api_calls > calls),
        None => (task.priority.clamp(-1, 0), false),
    };
    let (mut waiting, mut done) = (tasks.into_iter().peekable(), Vec::new());
    while let Some(tier) = waiting.peek().map(tier_of) {
        let mut running = JoinSet::new();
        while let Some(task) = waiting.next_if(|task| tier_of(task) == tier) {
            let turn = lanes.enter(task.lane, task.priority);
            running.spawn(async move {
                let _turn = turn.await;
                (task.start)().await
            });
        }
        while let Some(result) = running.join_next().await {
            let result =
                result.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()));
            ended(&result);
            done.push(result);
        }
    }
    done
}
