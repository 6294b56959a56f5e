//! Runs passes on schedule for as long as it is let, and remembers how they went.
//!
//! `agenda` and `slot` decide without I/O what starts when, `work` runs it, and `journal` and `activity`
//! keep what the console and the metrics show. All of it is in memory: the tables alone say what
//! is synced.

mod activity;
mod agenda;
mod journal;
mod log;
mod pace;
mod slot;
mod verdicts;
mod view;
mod work;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use downpour_engine::{Event, Observer, TableStatus};
use downpour_model::settings::Settings;
use downpour_salesforce::{Client, Clock};
use tokio::sync::Notify;
use tokio::time::Instant;

pub use activity::Point;
use activity::Timeline;
pub use agenda::Ask;
use agenda::{Agenda, Moment};
use journal::Journal;
pub use journal::{PassEntry, Progress, Totals};
pub use verdicts::Verification;
pub use view::{Allowance, History, Overview, Phase, TableView};
pub use work::Ending;

/// Clones share everything. It outlives the engines that it is given, as logins and configs change.
#[derive(Clone)]
pub struct Scheduler(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Something may have become due.
    wake: Notify,
    started: Instant,
    clock: Clock,
}

#[derive(Default)]
struct State {
    agenda: Agenda,
    journal: Journal,
    timeline: Timeline,
    /// The latest login's.
    client: Option<Client>,
    calls_of_earlier_logins: u64,
    /// The least time between passes, while the allowance is short.
    slowed_to: Option<Duration>,
    /// When the first report came that the day's plan has yet to take in.
    unplanned_since: Option<Duration>,
}

impl State {
    fn api_calls(&self) -> u64 {
        self.calls_of_earlier_logins + self.client.as_ref().map_or(0, Client::calls)
    }
}

impl Scheduler {
    pub fn new(clock: Clock) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::default(),
            wake: Notify::new(),
            started: Instant::now(),
            clock,
        }))
    }

    /// The name of a selected object, given in any letter case.
    pub fn find(&self, typed: &str) -> Option<String> {
        let state = self.state();
        let mut names = state.agenda.slots().map(|(name, _)| name);
        names
            .find(|name| name.eq_ignore_ascii_case(typed))
            .map(String::from)
    }

    /// Has it done as soon as the object is free. Says whether that was not already so.
    pub fn ask(&self, object: &str, ask: Ask) -> bool {
        let is_new = self.state().agenda.ask(object, ask);
        self.0.wake.notify_one();
        is_new
    }

    /// Lets the stored tables show before the first login, and does nothing after it.
    pub fn recall(&self, settings: &Settings, tables: Vec<TableStatus>) {
        let state = &mut *self.state();
        if state.client.is_some() {
            return;
        }
        for table in tables {
            state.agenda.add(&table.object, settings.of(&table.object));
            let page = state.journal.page(&table.object);
            (page.rows, page.complete_to) = (table.rows, table.complete_to);
            (page.value_errors, page.frozen_columns) = (table.value_errors, table.frozen_columns);
        }
    }

    /// For when an outage has ended: the objects that it failed need not wait out their backoff.
    pub fn retry_failed(&self) {
        self.state().agenda.retry_failed();
        self.0.wake.notify_one();
    }

    /// When `limit` will have passed since the first loads ended.
    pub fn deadline(&self, limit: Duration) -> Instant {
        self.0.started + self.state().agenda.loads_ended() + limit
    }

    fn state(&self) -> MutexGuard<'_, State> {
        // A pass that panicked while it held this has failed, and the others go on.
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn now(&self) -> Moment {
        Moment {
            uptime: self.0.started.elapsed(),
            wall: (self.0.clock)().into(),
        }
    }
}

impl Observer for Scheduler {
    fn observe(&self, object: &str, event: Event) {
        let now = self.now().wall;
        self.state().journal.observe(object, event, now);
    }
}
