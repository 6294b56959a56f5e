//! What `run` is made of around the scheduler: the login and config in force, and the HTTP side.

mod api;
mod door;
mod metrics;
mod pulse;
mod supervisor;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use downpour_destination::Destination;
use downpour_engine::Engine;
use downpour_model::error::Problem;
use downpour_model::settings::Settings;
use downpour_model::shard::Shard;
use downpour_scheduler::Scheduler;
use tokio::sync::Notify;

pub use self::door::Door;

pub struct Service {
    config: PathBuf,
    shard: Option<Shard>,
    pub scheduler: Scheduler,
    condition: Mutex<Condition>,
    reload: Notify,
    /// Someone has asked how things stand.
    looked_at: Notify,
}

#[derive(Clone, Default)]
struct Condition {
    /// The one at work.
    engine: Option<Engine>,
    store: Option<Store>,
    /// Why there is no engine, or why its org does not answer.
    connection_problem: Option<Problem>,
    /// What is wrong with the config file, so that it is not the one in force.
    config_problem: Option<Problem>,
    /// Why a changed config file, which may well be right, could not be checked yet.
    config_delay: Option<Problem>,
}

/// The tables, which can be read with no login.
#[derive(Clone)]
struct Store {
    /// It never holds a secret.
    location: String,
    destination: Arc<dyn Destination>,
    settings: Arc<Settings>,
}

impl Service {
    pub fn new(config: &Path, shard: Option<Shard>) -> Arc<Self> {
        Arc::new(Self {
            config: config.into(),
            shard,
            scheduler: Scheduler::new(Arc::new(SystemTime::now)),
            condition: Mutex::default(),
            reload: Notify::new(),
            looked_at: Notify::new(),
        })
    }

    /// Reads the config and its secrets again, whether or not the file has changed.
    pub fn reload(&self) {
        self.reload.notify_one();
    }

    /// The condition, for the console or the metrics. Asking keeps it fresh.
    fn look(&self) -> Condition {
        self.looked_at.notify_one();
        self.condition().clone()
    }

    fn condition(&self) -> MutexGuard<'_, Condition> {
        self.condition.lock().expect("no holder panics")
    }
}
