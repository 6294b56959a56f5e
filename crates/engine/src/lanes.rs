//! Keeps short work from queueing behind long work, across passes that overlap.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::oneshot;

use crate::{Activity, StepForecast};

/// More than this takes long enough to be felt by whoever waits behind it.
const SHORT_ROWS: u64 = 10_000;
const SHORT_CALLS: u64 = 10;
/// Each long task may hold a row group in memory.
const LOADS_AT_ONCE: usize = 4;
const HEAVY_AT_ONCE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Short,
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
        if steps.iter().all(is_short) {
            Self::Short
        } else if is_reloading || steps.iter().any(|step| step.activity == Activity::Load) {
            Self::Load
        } else {
            Self::Heavy
        }
    }
}

#[derive(Clone)]
pub(crate) struct Lanes([Gate; 3]);

impl Lanes {
    pub fn new(concurrency: usize) -> Self {
        Self(
            [concurrency, HEAVY_AT_ONCE, LOADS_AT_ONCE]
                .map(|room| Gate::new(room.min(concurrency))),
        )
    }

    pub fn gate(&self, lane: Lane) -> &Gate {
        &self.0[lane as usize]
    }
}

/// Lets a fixed number in at once: the highest priority first, and among equals the earliest.
#[derive(Clone)]
pub(crate) struct Gate(Arc<Mutex<Queue>>);

struct Queue {
    room: usize,
    tickets: u64,
    waiting: BTreeMap<(Reverse<i32>, u64), oneshot::Sender<Turn>>,
}

/// Dropping it lets the next one in.
pub(crate) struct Turn(Option<Gate>);

impl Gate {
    pub fn new(room: usize) -> Self {
        Self(Arc::new(Mutex::new(Queue {
            room,
            tickets: 0,
            waiting: BTreeMap::new(),
        })))
    }

    /// Joins the queue at once, not when the future is first polled.
    pub fn enter(&self, priority: i32) -> impl Future<Output = Turn> + use<> {
        let (sender, receiver) = oneshot::channel();
        {
            let mut queue = self.queue();
            queue.tickets += 1;
            let place = (Reverse(priority), queue.tickets);
            queue.waiting.insert(place, sender);
        }
        self.admit();
        async { receiver.await.expect("a turn that is held keeps the queue") }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("no holder panics")
    }

    fn admit(&self) {
        while let Some(waiter) = self.next_waiter() {
            // Dropping it as it is would recurse once for each waiter who has left.
            if let Err(mut unwanted) = waiter.send(Turn(Some(self.clone()))) {
                unwanted.0 = None;
                self.queue().room += 1;
            }
        }
    }

    fn next_waiter(&self) -> Option<oneshot::Sender<Turn>> {
        let mut queue = self.queue();
        let room = queue.room.checked_sub(1)?;
        let (_, waiter) = queue.waiting.pop_first()?;
        queue.room = room;
        Some(waiter)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(gate) = self.0.take() {
            gate.queue().room += 1;
            gate.admit();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_later_higher_priority_overtakes_and_one_who_left_is_passed_over() {
        let gate = Gate::new(1);
        let first = gate.enter(0).now_or_never().unwrap();
        let [mut early, mut late, gone] = [0, 1, 2].map(|priority| Box::pin(gate.enter(priority)));
        drop((gone, first));
        assert!(early.as_mut().now_or_never().is_none());
        drop(late.as_mut().now_or_never().unwrap());
        assert!(early.now_or_never().is_some());
    }
}
