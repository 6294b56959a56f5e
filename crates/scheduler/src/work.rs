//! Starts what is due, and takes note of how it ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use downpour_engine::{Day, Depth, Engine, ObjectReport, Standing, catch_panic, record_failure};
use downpour_model::Error;
use downpour_model::error::Outcome;
use downpour_model::shard::Shard;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::agenda::{Agenda, Batch};
use crate::journal::News;
use crate::pace::Step;
use crate::slot::{End, Slot};
use crate::{Ask, Scheduler, log};

/// How often the API usage is charted, and a time limit looked at.
const TICK: Duration = Duration::from_secs(1);
/// The day is planned again when a pass ends. One long load in that pass delays it only this long.
const PLAN_WITHIN: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub enum Ending {
    Stopped,
    /// The time is up, and the last passes have ended.
    Finished,
    /// Nothing more can be done with this engine's login.
    LoggedOut(Error),
}

impl Scheduler {
    /// `standings` come from [`Engine::vet`]. It returns only when all passes have saved their work.
    pub async fn work(
        self,
        engine: Engine,
        standings: Vec<Standing>,
        limit: Option<Duration>,
        stop: CancellationToken,
    ) -> Ending {
        let halt = stop.child_token();
        let engine = engine
            .for_service()
            .with_cancel(halt.clone())
            .with_observer(Arc::new(self.clone()));
        self.take_on(&engine, &standings);
        let (mut running, mut next_look) = (JoinSet::new(), Duration::ZERO);
        let ending = loop {
            self.watch_allowance(&engine);
            if let Some(refusal) = engine.client().ending() {
                break Ending::LoggedOut(refusal.into());
            }
            let now = self.now();
            let unplanned_since = self.state().unplanned_since;
            if unplanned_since.is_some_and(|since| now.uptime >= since + PLAN_WITHIN) {
                self.plan_day(&engine);
            }
            let (mut batches, next_start) = {
                let agenda = &mut self.state().agenda;
                if limit.is_some_and(|limit| agenda.close_after(limit, now)) {
                    break Ending::Finished;
                }
                (agenda.take_due(now.uptime), agenda.next_start())
            };
            // Any pass finds new objects. A share that has none yet must look for them.
            if next_start.is_none()
                && batches.is_empty()
                && running.is_empty()
                && now.uptime >= next_look
            {
                batches.push(Batch {
                    ask: Ask::Sync,
                    objects: Vec::new(),
                });
                next_look = Step::FIVE_MINUTES.next_multiple(now.uptime);
            }
            for batch in batches {
                running.spawn(self.clone().run(engine.clone(), batch));
            }
            let wait = next_start.map_or(TICK, |start| start.saturating_sub(now.uptime).min(TICK));
            tokio::select! {
                biased;
                () = stop.cancelled() => break Ending::Stopped,
                Some(ended) = running.join_next() => {
                    ended.expect("a pass catches its panics");
                    self.plan_day(&engine);
                }
                () = self.0.wake.notified() => {}
                () = tokio::time::sleep(wait) => {}
            }
        };
        halt.cancel();
        running.join_all().await;
        ending
    }

    fn take_on(&self, engine: &Engine, standings: &[Standing]) {
        let state = &mut *self.state();
        state.calls_of_earlier_logins = state.api_calls();
        state.unplanned_since = Some(self.now().uptime);
        state.client = Some(engine.client().clone());
        let names: BTreeSet<&str> = standings.iter().map(|it| it.object.as_str()).collect();
        state.agenda.keep_only(|name| names.contains(name));
        state
            .journal
            .0
            .retain(|name, _| names.contains(name.as_str()));
        for Standing {
            object,
            rows,
            complete_to,
        } in standings
        {
            state
                .agenda
                .renew(object, engine.settings().of(object), complete_to.is_some());
            let page = state.journal.page(object);
            (page.rows, page.complete_to) = (*rows, *complete_to);
        }
    }

    async fn run(self, engine: Engine, Batch { ask, objects }: Batch) {
        let outcome = match ask {
            Ask::Sync | Ask::Resync => catch_panic(self.sync(&engine, ask, &objects)).await,
            Ask::Verify | Ask::Repair => catch_panic(self.verify(&engine, ask, &objects)).await,
        };
        let Err(error) = outcome else {
            return;
        };
        if error.outcome() != Outcome::Interrupted {
            let problem = error.problem();
            tracing::warn!(
                hint = problem.hint,
                "a pass could not begin: {}",
                problem.message
            );
            if matches!(ask, Ask::Sync | Ask::Resync) && !objects.is_empty() {
                record_failure(
                    engine.destination().as_ref(),
                    engine.settings(),
                    &objects,
                    &error,
                )
                .await;
            }
        }
        for object in objects {
            let report = ObjectReport {
                problem: Some(error.problem()),
                may_pass: error.may_pass(),
                ..ObjectReport::blank(object, error.outcome())
            };
            self.ended(&engine, ask, &report);
        }
    }

    async fn sync(&self, engine: &Engine, ask: Ask, objects: &[String]) -> Result<(), Error> {
        let round = engine.begin_round(ask == Ask::Resync).await?;
        let selected: BTreeSet<String> = round.objects().map(String::from).collect();
        {
            let state = &mut *self.state();
            state.agenda.keep_only(|name| selected.contains(name));
            for object in &selected {
                state.agenda.add(object, engine.settings().of(object));
                state.journal.page(object);
            }
        }
        self.0.wake.notify_one();
        let is_wanted = |object: &str| objects.iter().any(|name| name == object);
        let ended = |report: &ObjectReport| log::pass(report, &self.ended(engine, ask, report));
        round.sync(is_wanted, ended).await?;
        for gone in objects.iter().filter(|name| !selected.contains(*name)) {
            self.state().agenda.release(gone);
        }
        Ok(())
    }

    async fn verify(&self, engine: &Engine, ask: Ask, objects: &[String]) -> Result<(), Error> {
        let checker = engine.for_side_job();
        let report = checker
            .verify(objects, Depth::Values, ask == Ask::Repair)
            .await?;
        for verdict in report.objects {
            let as_pass = ObjectReport {
                problem: verdict.problem.clone(),
                counts: verdict.repaired.unwrap_or_default(),
                api_calls: report.api_calls,
                seconds: report.seconds,
                ..ObjectReport::blank(verdict.object.clone(), verdict.outcome)
            };
            if verdict.outcome == Outcome::Complete {
                tracing::info!(object = verdict.object, "the table equals the org");
            }
            if verdict.outcome != Outcome::Interrupted {
                let at = self.now().wall;
                let journal = &mut self.state().journal;
                journal.page(&as_pass.object).verdicts.add(verdict, at);
            }
            log::pass(&as_pass, &self.ended(engine, ask, &as_pass));
        }
        Ok(())
    }

    fn ended(&self, engine: &Engine, ask: Ask, report: &ObjectReport) -> News {
        let (now, object) = (self.now(), &report.object);
        let settings = engine.settings();
        let pace = self.pace(engine, settings.reserve_above(settings.of(object).priority));
        let state = &mut *self.state();
        let end = End {
            outcome: report.outcome,
            may_pass: report.may_pass,
            is_ask_saved: report.is_ask_saved,
            is_upkeep_pending: report.is_upkeep_pending,
            has_changes: state.journal.page(object).has_changes(report),
            cost: report.cost,
            pace,
        };
        state.unplanned_since.get_or_insert(now.uptime);
        let is_failing = |agenda: &Agenda| agenda.slot(object).is_some_and(Slot::is_failing);
        let was_failing = is_failing(&state.agenda);
        state.agenda.ended(object, end, now);
        if was_failing && report.outcome == Outcome::Complete && !is_failing(&state.agenda) {
            tracing::info!(object, "recovered");
        }
        state.timeline.add_rows(report.counts, now.wall);
        let page = state.journal.page(object);
        let news = page.add(report, ask, now.wall);
        if let Some(contents) = &report.contents
            && page.verdicts.weigh(&contents.batches)
        {
            state.agenda.ask(object, Ask::Verify);
        }
        self.0.wake.notify_one();
        news
    }

    fn plan_day(&self, engine: &Engine) {
        let (now, client, shard) = (self.now(), engine.client(), engine.settings().shard);
        let usage = client.usage();
        let target = usage.map(|usage| Day::target(usage, client.budget(), shard));
        let (before, day) = {
            let state = &mut *self.state();
            let before = state.agenda.day().summary();
            state.agenda.plan_day(target, now);
            state.unplanned_since = None;
            (before, state.agenda.day().summary())
        };
        log::pace(before, day);
    }

    fn pace(&self, engine: &Engine, reserve: f64) -> Option<Step> {
        let (budget, usage) = (engine.client().budget(), engine.client().usage()?);
        let workers = engine.settings().shard.map_or(1, Shard::workers);
        Step::affordable(budget, usage, reserve, workers, self.state().agenda.day())
    }

    fn watch_allowance(&self, engine: &Engine) {
        let (now, usage) = (self.now(), engine.client().usage());
        let gap = self.pace(engine, 0.0).map(Step::length);
        let before = {
            let state = &mut *self.state();
            state
                .timeline
                .sample(state.api_calls(), usage.map(|usage| usage.used), now.wall);
            std::mem::replace(&mut state.slowed_to, gap)
        };
        match gap.zip(usage) {
            _ if gap == before => {}
            Some((gap, usage)) => tracing::warn!(
                "the API allowance is short, with {} calls left within `api_budget`; slowing down \
                 by steps to one pass in {}",
                engine.client().budget().left(usage, 0.0),
                humantime::format_duration(gap),
            ),
            None => tracing::info!("the API allowance has recovered; back on schedule"),
        }
    }
}
