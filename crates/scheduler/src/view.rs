//! How things stand, for the console, the metrics and the closing summary.

use std::time::Duration;

use chrono::{DateTime, Utc};
use downpour_engine::DaySummary;
use downpour_model::error::{Outcome, Problem};
use downpour_model::settings::Schedule;
use serde::Serialize;

use crate::agenda::Moment;
use crate::journal::{Page, Totals};
use crate::slot::Slot;
use crate::{Ask, PassEntry, Point, Progress, Scheduler, State, Verification};

#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub now: DateTime<Utc>,
    pub uptime_seconds: f64,
    /// `None` before the first login.
    pub org_id: Option<String>,
    /// Since the start.
    pub api_calls: u64,
    pub allowance: Option<Allowance>,
    /// While the allowance is short, the time that passes are slowed to keep between them.
    pub slowed_to_seconds: Option<u64>,
    /// What a day will cost at the present pace.
    pub day: DaySummary,
    pub tables: Vec<TableView>,
}

/// The calls of all the org's applications in the last 24 hours.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Allowance {
    pub used: u64,
    pub allowed: u64,
    /// The usage at which downpour stops.
    pub budget: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableView {
    pub object: String,
    pub table: String,
    pub phase: Phase,
    /// Of the latest pass that ran to its end.
    pub outcome: Option<Outcome>,
    pub problem: Option<Problem>,
    pub rows: u64,
    /// As the latest verification found, until a repair or a reload.
    pub differing_rows: u64,
    /// Entries in `<table>_error`.
    pub value_errors: u64,
    pub frozen_columns: Vec<String>,
    pub complete_to: Option<DateTime<Utc>>,
    pub lag_seconds: Option<f64>,
    /// The one that is set, or else the interval that the object is given.
    pub schedule: String,
    /// The time between its passes, which a short allowance may lengthen. `None` for a cron schedule.
    pub interval_seconds: Option<u64>,
    /// It has changed lately.
    pub is_busy: bool,
    pub priority: i32,
    /// `None` while it is at work.
    pub next_at: Option<DateTime<Utc>>,
    /// Its next pass would be sooner, but for a short allowance.
    pub is_held_back: bool,
    pub asked: Vec<Ask>,
    pub progress: Option<Progress>,
    /// Since the start.
    pub totals: Totals,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Idle,
    Loading,
    Syncing,
    Resyncing,
    Verifying,
}

#[derive(Clone, Debug, Serialize)]
pub struct History {
    #[serde(flatten)]
    pub view: TableView,
    /// Newest first.
    pub passes: Vec<PassEntry>,
    pub verification: Option<Verification>,
}

impl Scheduler {
    pub fn overview(&self) -> Overview {
        let (now, state) = (self.now(), self.state());
        let client = state.client.as_ref();
        let allowance = client.and_then(|client| {
            let usage = client.usage()?;
            Some(Allowance {
                used: usage.used,
                allowed: usage.allowed,
                budget: client.budget().ceiling(usage),
            })
        });
        let tables = state.agenda.slots();
        Overview {
            now: now.wall,
            uptime_seconds: now.uptime.as_secs_f64(),
            org_id: client.map(|client| client.org_id().into()),
            api_calls: state.api_calls(),
            allowance,
            slowed_to_seconds: state.slowed_to.map(|gap| gap.as_secs()),
            day: state.agenda.day().summary(),
            tables: tables
                .map(|(object, slot)| state.view(object, slot, now))
                .collect(),
        }
    }

    pub fn history(&self, object: &str) -> Option<History> {
        let (now, state) = (self.now(), self.state());
        let page = state.journal.0.get(object);
        Some(History {
            view: state.view(object, state.agenda.slot(object)?, now),
            passes: page.iter().flat_map(|page| &page.passes).cloned().collect(),
            verification: page.and_then(|page| page.verdicts.latest.clone()),
        })
    }

    pub fn activity(&self, range: Duration) -> Vec<Point> {
        let now = self.now().wall;
        self.state().timeline.chart(range, now)
    }
}

impl State {
    fn view(&self, object: &str, slot: &Slot, now: Moment) -> TableView {
        let blank = Page::default();
        let page = self.journal.0.get(object).unwrap_or(&blank);
        let (last, settings) = (page.last_sync(), &slot.settings);
        let (start, interval) = (self.agenda.start_of(object), slot.interval());
        let brake = slot.brake.map(|step| step.length()).unwrap_or_default();
        TableView {
            object: object.into(),
            table: settings.table.as_deref().unwrap_or(object).into(),
            phase: match slot.doing {
                None => Phase::Idle,
                Some(Ask::Sync) if slot.is_loaded => Phase::Syncing,
                Some(Ask::Sync) => Phase::Loading,
                Some(Ask::Resync) => Phase::Resyncing,
                Some(Ask::Verify | Ask::Repair) => Phase::Verifying,
            },
            outcome: last.map(|pass| pass.outcome),
            problem: last.and_then(|pass| pass.problem.clone()),
            rows: page.rows,
            differing_rows: page.verdicts.differing_rows,
            value_errors: page.value_errors,
            frozen_columns: page.frozen_columns.clone(),
            complete_to: page.complete_to,
            // The two clocks need not agree.
            lag_seconds: page
                .complete_to
                .map(|to| (now.wall - to).as_seconds_f64().max(0.0)),
            schedule: match (&settings.schedule, interval) {
                (Schedule::Unset, Some(interval)) => Schedule::Every(interval).to_string(),
                (set, _) => set.to_string(),
            },
            interval_seconds: interval.map(|interval| interval.max(brake).as_secs()),
            is_busy: slot.is_busy(now),
            priority: settings.priority,
            next_at: start.map(|start| now.wall + start.saturating_sub(now.uptime)),
            is_held_back: start == Some(slot.braked_until)
                && slot.braked_until > now.uptime
                && (!slot.asked.is_empty() || slot.due < slot.braked_until),
            asked: slot.asked.iter().copied().collect(),
            progress: page.progress.clone(),
            totals: page.totals,
        }
    }
}
