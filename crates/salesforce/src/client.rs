//! The handle through which an org is read. Its calls are in `api`.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use serde::Deserialize;

use crate::auth::Session;
use crate::transport::budget::{Ledger, Meter, Purse};
use crate::transport::network::Network;
use crate::transport::permits::Permits;
use crate::transport::wire::Wire;
use crate::transport::{Purpose, Request, Transport};
use crate::{ApiUsage, ApiVersion, Budget, Http, Result, Settings};

/// This machine's clock. It dates JWTs; anything about rows goes by the org's clock.
pub type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// A session with one org. Clones share the session, the concurrency limit and the budget.
#[derive(Clone)]
pub struct Client {
    pub(crate) transport: Arc<Transport>,
    pub(crate) meter: Arc<Meter>,
    pub(crate) purse: Purse,
    pub(crate) is_background: bool,
    version: ApiVersion,
}

impl Client {
    /// Logs in and settles the API version, which costs no API call.
    pub async fn connect(settings: Settings) -> Result<Self> {
        let (http, clock) = (Arc::new(Network::default()), Arc::new(SystemTime::now));
        Self::connect_with(settings, http, clock, fastrand::u64(..)).await
    }

    /// As [`connect`](Self::connect), with network, clock and randomness handed in.
    pub async fn connect_with(
        settings: Settings,
        http: Arc<dyn Http>,
        clock: Clock,
        seed: u64,
    ) -> Result<Self> {
        settings.check()?;
        let wire = Arc::new(Wire::new(&settings, http, clock, seed));
        let transport = Transport {
            session: Session::open(&settings, wire.clone()).await?,
            wire,
            ledger: Ledger::new(settings.budget),
            permits: Permits::new(settings.concurrency),
        };
        let mut client = Self {
            transport: Arc::new(transport),
            meter: Arc::default(),
            purse: Purse::default(),
            is_background: false,
            version: ApiVersion::NEWEST,
        };
        let offered = client.offered_versions().await?;
        client.version = ApiVersion::choose(settings.api_version, &offered)?;
        Ok(client)
    }

    async fn offered_versions(&self) -> Result<Vec<ApiVersion>> {
        #[derive(Deserialize)]
        struct Offer {
            version: String,
        }
        let offers: Vec<Offer> = self
            .fetch(&Request::get(Purpose::Versions, "/services/data/"))
            .await?;
        let parse = |offer: &Offer| ApiVersion::parse(&offer.version).ok();
        Ok(offers.iter().filter_map(parse).collect())
    }

    /// In 18 characters, however we logged in.
    pub fn org_id(&self) -> &str {
        self.transport.session.identity.org_id.as_str()
    }

    /// The user's Id; after a Salesforce CLI login, which does not tell it, the username.
    pub fn user_id(&self) -> &str {
        &self.transport.session.identity.user
    }

    /// That of the newest token.
    pub fn instance_url(&self) -> String {
        self.transport.session.newest().instance.as_str().to_owned()
    }

    pub fn api_version(&self) -> ApiVersion {
        self.version
    }

    pub fn concurrency(&self) -> usize {
        self.transport.permits.count(self.is_background)
    }

    pub fn budget(&self) -> Budget {
        self.transport.ledger.budget
    }

    /// The org's daily usage, as it last reported it, plus our calls since that got no report.
    pub fn usage(&self) -> Option<ApiUsage> {
        self.transport.ledger.usage()
    }

    /// API calls made through this handle and those derived from it, retries included.
    pub fn calls(&self) -> u64 {
        self.meter.calls()
    }

    /// The same session with a fresh counter, which also feeds this handle's.
    pub fn metered(&self) -> Self {
        Self {
            meter: Meter::under(&self.meter),
            ..self.clone()
        }
    }

    /// How many more calls the budget lets this handle make. `None` if nothing is known to limit them.
    pub fn calls_left(&self) -> Option<u64> {
        let (budget, purse) = (self.budget(), &self.purse);
        let made = purse.calls_of_run.load(Ordering::Relaxed);
        let of_run = budget.max_calls.map(|most| most.saturating_sub(made));
        let of_org = self.usage().map(|usage| budget.left(usage, purse.reserve));
        of_run.into_iter().chain(of_org).min()
    }

    /// The same session, with `max_calls` counted afresh. Its first call goes out even if the
    /// allowance was spent when the org last reported it.
    pub fn for_new_run(&self) -> Self {
        self.transport.ledger.reopen();
        Self {
            purse: Purse::default(),
            ..self.clone()
        }
    }

    /// A handle that stops once only this share of the budget is left.
    pub fn leaving(mut self, reserve: f64) -> Self {
        self.purse.reserve = reserve;
        self
    }

    /// As [`metered`](Self::metered), for one object of several: after many calls, it stops short
    /// of the budget's end.
    pub fn for_one_of_several(&self) -> Self {
        let mut client = self.metered();
        client.purse.is_fair = true;
        client
    }

    /// A handle for long work. All such together leave some of `concurrency` to the others.
    pub fn in_background(self) -> Self {
        Self {
            is_background: true,
            ..self
        }
    }

    /// The org's refusal that has ended this session for good, if there was one.
    pub fn ending(&self) -> Option<crate::Error> {
        self.transport.session.ending()
    }

    /// Waits as the transport does before it repeats a request; the first `attempt` is 0.
    pub async fn back_off(&self, attempt: u32) {
        tokio::time::sleep(self.transport.wire.backoff(attempt)).await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("org_id", &self.org_id())
            .field("api_version", &self.version)
            .finish_non_exhaustive()
    }
}
