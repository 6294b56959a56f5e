//! The commands that need both the org and the destination.

use std::sync::Arc;
use std::time::SystemTime;

use downpour_destination::Destination;
use downpour_salesforce::{Client, Clock};
use tokio_util::sync::CancellationToken;

use crate::checkpoint::Reload;
use crate::lanes::Lanes;
use crate::pass::{Pass, Request};
use crate::{Error, Forecast, Observer, Result, Settings, SyncReport};

/// Each command takes the names or masks of the objects to narrow it to; none means all selected.
/// It fails as a whole only before any object is begun. After that, each object has its own outcome.
#[derive(Clone)]
pub struct Engine {
    pub(crate) client: Client,
    pub(crate) destination: Arc<dyn Destination>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    /// Shared by the passes of a service, which overlap.
    pub(crate) lanes: Option<Lanes>,
    pub(crate) cancel: CancellationToken,
    pub(crate) clock: Clock,
}

impl Engine {
    pub fn new(client: Client, destination: Arc<dyn Destination>, settings: Settings) -> Self {
        Self {
            client,
            destination,
            settings: Arc::new(settings),
            observers: Vec::new(),
            lanes: None,
            cancel: CancellationToken::new(),
            clock: Arc::new(SystemTime::now),
        }
    }

    pub fn with_observer(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observers.push(observer);
        self
    }

    /// Once the token is cancelled, objects save what they have read and end as interrupted.
    pub fn with_cancel(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// The clock of `_synced_at` and of the last run. It never decides what is read.
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub fn destination(&self) -> &Arc<dyn Destination> {
        &self.destination
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// One pass: a first load or changes, whichever each object needs, and any upkeep that is due.
    pub async fn sync(&self, objects: &[String], allow_mass_delete: bool) -> Result<SyncReport> {
        let request = Request {
            allow_mass_delete,
            ..Request::default()
        };
        self.pass(objects, request).await
    }

    /// Loads again out of readers' sight, then swaps. If it is stopped, any later pass finishes it.
    pub async fn resync(&self, objects: &[String], fresh: bool) -> Result<SyncReport> {
        let request = Request {
            reload: Some(Reload::asked(fresh)),
            ..Request::default()
        };
        self.pass(objects, request).await
    }

    /// As [`resync`](Self::resync), and each object's history starts over.
    pub async fn resync_without_history(
        &self,
        objects: &[String],
        fresh: bool,
    ) -> Result<SyncReport> {
        let request = Request {
            reload: Some(Reload {
                discards_history: true,
                ..Reload::asked(fresh)
            }),
            ..Request::default()
        };
        self.pass(objects, request).await
    }

    /// What [`sync`](Self::sync) would do. Writes nothing.
    pub async fn plan(&self, objects: &[String]) -> Result<Forecast> {
        let (pass, targets) = Pass::begin(self, objects, Request::default()).await?;
        pass.forecast(targets).await
    }

    pub(crate) async fn pass(&self, objects: &[String], request: Request) -> Result<SyncReport> {
        let (pass, targets) = Pass::begin(self, objects, request).await?;
        pass.sync(targets, |_| {}).await
    }

    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.cancel
            .run_until_cancelled(work)
            .await
            .ok_or(Error::Interrupted)
    }
}
