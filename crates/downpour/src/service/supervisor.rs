//! Keeps the scheduler supplied with a working login, under the newest config that works.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use downpour_engine::{Engine, Standing, State, status};
use downpour_model::Error;
use downpour_salesforce::ErrorKind;
use downpour_scheduler::Ending;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Service, Store};
use crate::config::{Config, Flow};
use crate::failure::{Exit, Failure, Result};
use crate::job::Job;
use crate::signals::unless_cancelled;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// A try that reaches no server costs nothing, and locks nobody out.
const LONGEST_WAIT_IN_AN_OUTAGE: Duration = Duration::from_secs(30);

/// The scheduler at work with one engine.
struct Shift {
    stop: CancellationToken,
    work: JoinHandle<Ending>,
}

struct Supervisor<'a> {
    service: &'a Arc<Service>,
    limit: Option<Duration>,
    stop: &'a CancellationToken,
    /// The text of the config in force. At first it is the one that is yet to be tried.
    in_force: String,
    /// A newer one, until it has been taken or refused.
    offered: Option<String>,
    shift: Option<Shift>,
    has_worked: bool,
    /// When to try to connect, and the wait that would follow a failure.
    retry: Option<(Instant, Duration)>,
    last_failure: Option<Failure>,
    /// Reads the stored tables while the first login is awaited.
    recalling: Option<JoinHandle<()>>,
}

impl Service {
    /// Returns once it is stopped or the time is up. It fails at once if the first config is wrong.
    pub async fn supervise(
        self: &Arc<Self>,
        limit: Option<Duration>,
        stop: &CancellationToken,
    ) -> Result<()> {
        let text = Config::text(&self.config)?;
        let mut file = Watch {
            seen: Some(text.clone()),
            latest: Some(text.clone()),
        };
        let mut this = Supervisor {
            service: self,
            in_force: text,
            offered: None,
            shift: None,
            has_worked: false,
            retry: Some((Instant::now(), FIRST_WAIT)),
            last_failure: None,
            recalling: None,
            limit,
            stop,
        };
        loop {
            let is_cut_off = this.last_failure.is_some() && this.shift.is_none();
            let deadline = limit
                .filter(|_| is_cut_off)
                .map(|limit| self.scheduler.deadline(limit));
            tokio::select! {
                biased;
                () = stop.cancelled() => {
                    this.end_shift().await;
                    return Ok(());
                }
                ending = ending_of(&mut this.shift) => match ending {
                    Ending::LoggedOut(error) => this.lose_login(error.into()),
                    Ending::Stopped | Ending::Finished => return Ok(()),
                },
                () = until(deadline) => return Err(this.last_failure.expect("it is cut off")),
                () = until(this.retry.map(|(at, _)| at)) => this.connect().await?,
                () = self.reload.notified() => this.offer(file.now(self)),
                () = sleep(LOOK_EVERY) => {
                    if let Some(text) = file.changed(self) {
                        this.offer(text);
                    }
                }
            }
        }
    }

    /// So that a start in an outage shows the tables, and their lag.
    async fn recall(self: Arc<Self>, store: Store) {
        let settings = &store.settings;
        let Ok(mut tables) = status(&store.destination, settings, &[], false).await else {
            return;
        };
        tables.retain(|it| {
            it.state != State::Deselected
                && settings.selects(&it.object)
                && settings.is_in_shard(&it.object)
        });
        self.scheduler.recall(settings, tables);
    }
}

impl Supervisor<'_> {
    fn offer(&mut self, text: Result<String>) {
        match text {
            Ok(text) => {
                (self.offered, self.retry) = (Some(text), Some((Instant::now(), FIRST_WAIT)))
            }
            Err(failure) => {
                self.offered = None;
                self.refuse_config(&failure)
            }
        }
    }

    async fn connect(&mut self) -> Result<()> {
        let (_, wait) = self.retry.take().expect("it was due");
        let again = |failure: &Failure| {
            let longest = match org_error(failure) {
                Some(ErrorKind::Unavailable) => LONGEST_WAIT_IN_AN_OUTAGE,
                _ => LONGEST_WAIT,
            };
            Some((Instant::now() + wait, (wait * 2).min(longest)))
        };
        if let Some(text) = self.offered.take() {
            match self.begin_shift(&text).await {
                Ok(()) => {
                    tracing::info!("the config is reloaded");
                    let mut condition = self.service.condition();
                    (condition.config_problem, condition.config_delay) = (None, None);
                    return Ok(());
                }
                Err(failure) if failure.exit == Exit::Interrupted => return Ok(()),
                Err(failure) => {
                    let is_passing = failure.exit != Exit::Usage;
                    // The login in force is refused too, and its tries set the pace.
                    let is_locked_out = self.shift.is_none() && is_refused_login(&failure);
                    let has_same_ends = ["salesforce", "destination"]
                        .iter()
                        .all(|name| table(&text, name) == table(&self.in_force, name));
                    let is_blameless = has_same_ends && (is_passing || is_locked_out);
                    match is_blameless {
                        true => self.put_off_config(&text, &failure),
                        false => self.refuse_config(&failure),
                    }
                    self.offered = (is_passing || is_blameless).then_some(text);
                    self.retry = again(&failure).filter(|_| is_passing);
                }
            }
        }
        if self.shift.is_some() {
            return Ok(());
        }
        match self.begin_shift(&self.in_force.clone()).await {
            Ok(()) if self.offered.is_some() => self.retry = Some((Instant::now(), FIRST_WAIT)),
            Ok(()) => {}
            Err(failure) if failure.exit == Exit::Interrupted => {}
            Err(failure) if failure.exit == Exit::Usage && !self.has_worked => return Err(failure),
            Err(mut failure) => {
                if is_refused_login(&failure) && self.logs_in_by_password() {
                    failure.problem.hint +=
                        "; then send SIGHUP, as more tries could lock the user out";
                } else {
                    self.retry = again(&failure);
                }
                self.note_cut_off(failure);
            }
        }
        Ok(())
    }

    /// Touches no table.
    async fn log_in(&mut self, text: &str) -> Result<(Store, Engine, Vec<Standing>)> {
        let service = self.service;
        let config = Config::parse(&service.config, text)?
            .with_both_ends()?
            .sharded(service.shard)?;
        let job = Job::new(config, self.stop.clone()).await?;
        unless_cancelled(self.stop, job.probe()).await?;
        let store = Store {
            location: job.location.clone(),
            destination: job.destination.clone(),
            settings: Arc::new(job.config.settings.clone()),
        };
        if self.recalling.is_none() && !self.has_worked {
            service.condition().store = Some(store.clone());
            self.recalling = Some(tokio::spawn(service.clone().recall(store.clone())));
        }
        let engine = job.log_in().await?.engine;
        let standings = match self.has_worked && text == self.in_force {
            true => engine.revalidate().await?,
            false => engine.validate().await?,
        };
        Ok((store, engine, standings))
    }

    async fn begin_shift(&mut self, text: &str) -> Result<()> {
        let (store, engine, standings) = self.log_in(text).await?;
        if let Some(recalling) = self.recalling.take() {
            recalling.abort();
        }
        self.end_shift().await;
        if engine.settings().is_blank() {
            tracing::warn!("no object is selected; choose some in the console, or under [select]");
        }
        if table(text, "service") != table(&self.in_force, "service") {
            tracing::warn!("a change to [service] takes effect at the next start");
        }
        tracing::info!(
            objects = standings.len() as u64,
            "syncing org {} into {}",
            engine.client().org_id(),
            store.location
        );
        let mut condition = self.service.condition();
        (condition.engine, condition.store) = (Some(engine.clone()), Some(store));
        condition.connection_problem = None;
        let (service, stop) = (self.service.clone(), self.stop.child_token());
        let (client, scheduler) = (engine.client().clone(), service.scheduler.clone());
        let work = scheduler.work(engine, standings, self.limit, stop.clone());
        let work = tokio::spawn(async move {
            tokio::select! {
                ending = work => ending,
                never = service.take_pulse(client) => match never {},
            }
        });
        self.shift = Some(Shift { stop, work });
        (self.in_force, self.has_worked, self.last_failure) = (text.into(), true, None);
        Ok(())
    }

    async fn end_shift(&mut self) {
        if let Some(shift) = &self.shift {
            shift.stop.cancel();
            ending_of(&mut self.shift).await;
        }
    }

    /// The secret may have been replaced at its source, so it is fetched again.
    fn lose_login(&mut self, failure: Failure) {
        self.note_cut_off(failure);
        self.retry = Some((Instant::now() + FIRST_WAIT * 5, FIRST_WAIT * 10));
    }

    fn note_cut_off(&mut self, failure: Failure) {
        let problem = &failure.problem;
        tracing::error!(
            hint = problem.hint,
            "nothing can be synced: {}",
            problem.message
        );
        let mut condition = self.service.condition();
        (condition.engine, condition.connection_problem) = (None, Some(problem.clone()));
        // Status 2 would say that nothing was touched.
        let exit = if failure.exit == Exit::Usage {
            Exit::Failed
        } else {
            failure.exit
        };
        self.last_failure = Some(failure.with_exit(exit));
    }

    fn refuse_config(&self, failure: &Failure) {
        let problem = &failure.problem;
        tracing::error!(
            hint = problem.hint,
            "keeping the old config: {}",
            problem.message
        );
        let mut condition = self.service.condition();
        (condition.config_problem, condition.config_delay) = (Some(problem.clone()), None);
    }

    fn put_off_config(&self, text: &str, failure: &Failure) {
        let mut condition = self.service.condition();
        let delay = (text != self.in_force).then(|| failure.problem.clone());
        if let (None, Some(problem)) = (&condition.config_delay, &delay) {
            tracing::warn!("the new config waits to be checked: {}", problem.message);
        }
        (condition.config_problem, condition.config_delay) = (None, delay);
    }

    fn logs_in_by_password(&self) -> bool {
        let config = Config::parse(&self.service.config, &self.in_force);
        config
            .and_then(|config| config.org()?.flow())
            .is_ok_and(|flow| flow == Flow::Password)
    }
}

/// Sees a change once the file has stayed the same for one look, as an editor may be mid-save.
struct Watch {
    /// `None` for a file that cannot be read.
    seen: Option<String>,
    latest: Option<String>,
}

impl Watch {
    fn now(&mut self, service: &Service) -> Result<String> {
        let text = Config::text(&service.config);
        self.seen = text.as_ref().ok().cloned();
        text
    }

    fn changed(&mut self, service: &Service) -> Option<Result<String>> {
        let text = Config::text(&service.config);
        let before = std::mem::replace(&mut self.latest, text.as_ref().ok().cloned());
        (before == self.latest && before != self.seen).then(|| {
            self.seen = before;
            text
        })
    }
}

fn is_refused_login(failure: &Failure) -> bool {
    org_error(failure) == Some(ErrorKind::Login)
}

fn org_error(failure: &Failure) -> Option<ErrorKind> {
    match failure.source.as_deref()? {
        Error::Org(error) => Some(error.kind()),
        _ => None,
    }
}

fn table(config: &str, name: &str) -> Option<toml::Value> {
    let mut table: toml::Table = config.trim_start_matches('\u{feff}').parse().ok()?;
    table.remove(name)
}

async fn ending_of(shift: &mut Option<Shift>) -> Ending {
    let Some(Shift { work, .. }) = shift else {
        return pending().await;
    };
    let ending = work.await.expect("the scheduler does not panic");
    *shift = None;
    ending
}

async fn until(instant: Option<Instant>) {
    match instant {
        Some(instant) => sleep_until(instant).await,
        None => pending().await,
    }
}
