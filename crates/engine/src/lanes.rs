//! Keeps short work from queueing behind long work, across passes that overlap.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use downpour_model::checkpoint::Activity;
use tokio::sync::oneshot;

use crate::report::StepForecast;

/// More than this takes long enough to be felt by whoever waits behind it.
pub(crate) const SHORT_ROWS: u64 = 10_000;
const SHORT_CALLS: u64 = 10;
/// Each long task may hold a row group in memory.
const LOADS_AT_ONCE: usize = 4;
const HEAVY_AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Short,
    /// There may be a thousand at once.
    SmallLoad,
    /// Large changes and comparisons of tables that are in use, which must not wait for loads.
    Heavy,
    Load,
}

impl Lane {
    pub fn of(steps: &[StepForecast], is_reloading: bool) -> Self {
        let is_short = |step: &StepForecast| {
            step.bulk_jobs == 0
                && step.api_calls <= SHORT_CALLS
                && step.rows.is_none_or(|rows| rows <= SHORT_ROWS)
        };
        let is_load = is_reloading || steps.iter().any(|step| step.activity == Activity::Load);
        match (steps.iter().all(is_short), is_load) {
            (true, false) => Self::Short,
            (true, true) => Self::SmallLoad,
            (false, false) => Self::Heavy,
            (false, true) => Self::Load,
        }
    }
}

/// Lets a fixed number into each lane: the highest priority first, and among equals the earliest.
#[derive(Clone)]
pub(crate) struct Lanes(Arc<Mutex<Queue>>);

struct Queue {
    /// By lane.
    room: [usize; 4],
    tickets: u64,
    waiting: BTreeMap<(Reverse<i32>, u64), Waiter>,
}

type Waiter = (Lane, oneshot::Sender<Turn>);

/// Dropping it lets the next one in.
pub(crate) struct Turn(Option<(Lanes, Lane)>);

impl Lanes {
    pub fn new(concurrency: usize) -> Self {
        let room = [concurrency, concurrency, HEAVY_AT_ONCE, LOADS_AT_ONCE];
        Self(Arc::new(Mutex::new(Queue {
            room: room.map(|room| room.min(concurrency)),
            tickets: 0,
            waiting: BTreeMap::new(),
        })))
    }

    /// Joins the queue at once, not when the future is first polled.
    pub fn enter(&self, lane: Lane, priority: i32) -> impl Future<Output = Turn> + use<> {
        let (sender, receiver) = oneshot::channel();
        {
            let mut queue = self.queue();
            queue.tickets += 1;
            let place = (Reverse(priority), queue.tickets);
            queue.waiting.insert(place, (lane, sender));
        }
        self.admit();
        async { receiver.await.expect("a turn that is held keeps the queue") }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("no holder panics")
    }

    fn admit(&self) {
        while let Some((lane, waiter)) = self.next_waiter() {
            // Dropping it as it is would recurse once for each waiter who has left.
            if let Err(mut unwanted) = waiter.send(Turn(Some((self.clone(), lane)))) {
                unwanted.0 = None;
                self.queue().room[lane as usize] += 1;
            }
        }
    }

    /// A negative priority stays out while another waits, even for another lane.
    fn next_waiter(&self) -> Option<Waiter> {
        let queue = &mut *self.queue();
        let (Reverse(highest), _) = *queue.waiting.keys().next()?;
        let waiting = queue.waiting.iter();
        let (&place, _) = waiting
            .take_while(|((Reverse(priority), _), _)| *priority >= 0 || highest < 0)
            .find(|(_, (lane, _))| queue.room[*lane as usize] > 0)?;
        let waiter = queue.waiting.remove(&place)?;
        queue.room[waiter.0 as usize] -= 1;
        Some(waiter)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((lanes, lane)) = self.0.take() {
            lanes.queue().room[lane as usize] += 1;
            lanes.admit();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_later_higher_priority_overtakes_and_one_who_left_is_passed_over() {
        let lanes = Lanes::new(1);
        let first = lanes.enter(Lane::Short, 0).now_or_never().unwrap();
        let [mut early, mut late, gone] =
            [0, 1, 2].map(|priority| Box::pin(lanes.enter(Lane::Short, priority)));
        drop((gone, first));
        assert!(early.as_mut().now_or_never().is_none());
        drop(late.as_mut().now_or_never().unwrap());
        assert!(early.now_or_never().is_some());
    }

    #[test]
    fn a_negative_priority_stays_out_of_a_free_lane_while_another_waits() {
        let lanes = Lanes::new(1);
        let first = lanes.enter(Lane::Load, 0).now_or_never().unwrap();
        let _second = lanes.enter(Lane::Load, 0);
        let mut humble = Box::pin(lanes.enter(Lane::Short, -1));
        assert!(humble.as_mut().now_or_never().is_none());
        assert!(lanes.enter(Lane::Heavy, 0).now_or_never().is_some());
        drop(first);
        assert!(humble.now_or_never().is_some());
    }
}
