//! Keeps the scheduler supplied with a working login, under the newest config that works.

use std::future::pending;
use std::time::Duration;

use downpour_engine::{Engine, Error, Standing};
use downpour_salesforce::ErrorKind;
use downpour_scheduler::Ending;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Service;
use crate::config::{Config, Flow};
use crate::failure::{Exit, Failure, Result};
use crate::job::Job;
use crate::signals::unless_cancelled;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// The scheduler at work with one engine.
struct Shift {
    stop: CancellationToken,
    work: JoinHandle<Ending>,
}

struct Supervisor<'a> {
    service: &'a Service,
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
}

impl Service {
    /// Returns once it is stopped or the time is up. It fails at once if the first config is wrong.
    pub async fn supervise(&self, limit: Option<Duration>, stop: &CancellationToken) -> Result<()> {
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

    /// Touches no table.
    async fn log_in(
        &self,
        text: &str,
        has_worked: bool,
        stop: &CancellationToken,
    ) -> Result<(Job, Engine, Vec<Standing>)> {
        let config = Config::parse(&self.config, text)?
            .with_both_ends()?
            .sharded(self.shard)?;
        let job = Job::new(config, stop.clone()).await?;
        unless_cancelled(stop, job.probe()).await?;
        let engine = job.log_in().await?.engine;
        let standings = match has_worked {
            true => engine.vet_again().await?,
            false => engine.vet().await?,
        };
        Ok((job, engine, standings))
    }
}

impl Supervisor<'_> {
    fn offer(&mut self, text: Result<String>) {
        match text {
            Ok(text) => {
                (self.offered, self.retry) = (Some(text), Some((Instant::now(), FIRST_WAIT)))
            }
            Err(failure) => self.keep_old_config(&failure),
        }
    }

    async fn connect(&mut self) -> Result<()> {
        let (_, wait) = self.retry.take().expect("it was due");
        let again = || Some((Instant::now() + wait, (wait * 2).min(LONGEST_WAIT)));
        if let Some(text) = self.offered.take() {
            match self.begin_shift(&text).await {
                Ok(()) => {
                    tracing::info!("the config is reloaded");
                    self.service.condition().config_problem = None;
                    return Ok(());
                }
                Err(failure) if failure.exit == Exit::Interrupted => return Ok(()),
                Err(failure) => {
                    self.keep_old_config(&failure);
                    // An outage says nothing about the config.
                    if failure.exit != Exit::Usage {
                        (self.offered, self.retry) = (Some(text), again());
                    }
                }
            }
        }
        if self.shift.is_some() {
            return Ok(());
        }
        match self.begin_shift(&self.in_force.clone()).await {
            Ok(()) => {}
            Err(failure) if failure.exit == Exit::Interrupted => {}
            Err(failure) if failure.exit == Exit::Usage && !self.has_worked => return Err(failure),
            Err(mut failure) => {
                if is_refused_login(&failure) && self.logs_in_by_password() {
                    failure.problem.hint +=
                        "; then send SIGHUP, as more tries could lock the user out";
                } else {
                    self.retry = again();
                }
                self.note_cut_off(failure);
            }
        }
        Ok(())
    }

    async fn begin_shift(&mut self, text: &str) -> Result<()> {
        let has_worked = self.has_worked && text == self.in_force;
        let (job, engine, standings) = self.service.log_in(text, has_worked, self.stop).await?;
        self.end_shift().await;
        if engine.settings().is_blank() {
            tracing::warn!("no object is selected; choose some in the console, or under [select]");
        }
        if service_table(text) != service_table(&self.in_force) {
            tracing::warn!("a change to [service] takes effect at the next start");
        }
        tracing::info!(
            objects = standings.len() as u64,
            "syncing org {} into {}",
            engine.client().org_id(),
            job.location
        );
        let mut condition = self.service.condition();
        (condition.engine, condition.destination) = (Some(engine.clone()), Some(job.location));
        condition.connection_problem = None;
        let (scheduler, stop) = (self.service.scheduler.clone(), self.stop.child_token());
        let work = tokio::spawn(scheduler.work(engine, standings, self.limit, stop.clone()));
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

    fn keep_old_config(&self, failure: &Failure) {
        let problem = &failure.problem;
        tracing::error!(
            hint = problem.hint,
            "keeping the old config: {}",
            problem.message
        );
        self.service.condition().config_problem = Some(problem.clone());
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
    matches!(failure.source.as_deref(), Some(Error::Org(error)) if error.kind() == ErrorKind::Login)
}

fn service_table(config: &str) -> Option<toml::Value> {
    let mut table: toml::Table = config.trim_start_matches('\u{feff}').parse().ok()?;
    table.remove("service")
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
