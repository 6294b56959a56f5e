//! What `run` is made of around the scheduler: the login and config in force, and the HTTP side.

mod api;
mod door;
mod metrics;
mod supervisor;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use downpour_engine::{Engine, Problem, Shard};
use downpour_scheduler::Scheduler;
use tokio::sync::Notify;

pub use self::door::Door;

pub struct Service {
    config: PathBuf,
    shard: Option<Shard>,
    pub scheduler: Scheduler,
    condition: Mutex<Condition>,
    reload: Notify,
}

#[derive(Clone, Default)]
struct Condition {
    /// The one at work.
    engine: Option<Engine>,
    /// Where the tables are. It never holds a secret.
    destination: Option<String>,
    /// Why there is no engine.
    connection_problem: Option<Problem>,
    /// Why the config file is not the one in force.
    config_problem: Option<Problem>,
}

impl Service {
    pub fn new(config: &Path, shard: Option<Shard>) -> Arc<Self> {
        Arc::new(Self {
            config: config.into(),
            shard,
            scheduler: Scheduler::new(Arc::new(SystemTime::now)),
            condition: Mutex::default(),
            reload: Notify::new(),
        })
    }

    /// Reads the config and its secrets again, whether or not the file has changed.
    pub fn reload(&self) {
        self.reload.notify_one();
    }

    fn condition(&self) -> MutexGuard<'_, Condition> {
        self.condition.lock().expect("no holder panics")
    }
}
