//! One object's place in the agenda: how its passes have gone, and when that makes it due again.

use std::collections::BTreeSet;
use std::time::Duration;

use downpour_engine::{Cost, Day, Demand};
use downpour_model::error::Outcome;
use downpour_model::settings::{ObjectSettings, Schedule};

use crate::agenda::{Ask, Moment, TOGETHER};
use crate::pace::Step;

/// How an object's work ended.
#[derive(Clone, Copy)]
pub(crate) struct End {
    pub outcome: Outcome,
    pub may_pass: bool,
    pub is_ask_saved: bool,
    pub is_upkeep_pending: bool,
    /// It brought changes, other than those that a periodic comparison finds.
    pub has_changes: bool,
    pub cost: Option<Cost>,
    /// What the allowance affords, if it is short.
    pub pace: Option<Step>,
}

pub(crate) struct Slot {
    pub settings: ObjectSettings,
    pub asked: BTreeSet<Ask>,
    pub doing: Option<Ask>,
    pub due: Duration,
    pub backoff: Option<Step>,
    /// It tightens a step at a time, so that a brief shortage is soon seen to be over.
    pub brake: Option<Step>,
    pub braked_until: Duration,
    /// When what was asked for, and could not be done, is tried again.
    pub retry_at: Duration,
    pub is_loaded: bool,
    pub last: Option<Outcome>,
    /// What the day's plan gives it, if it has no `schedule`.
    paced: Duration,
    cost: Option<Cost>,
    busy_until: Duration,
    upkeep_pending_since: Option<Duration>,
}

impl Slot {
    /// It is due at once.
    pub fn new(settings: &ObjectSettings) -> Self {
        Self {
            settings: settings.clone(),
            asked: BTreeSet::new(),
            doing: None,
            due: Duration::ZERO,
            backoff: None,
            brake: None,
            braked_until: Duration::ZERO,
            retry_at: Duration::ZERO,
            is_loaded: false,
            last: None,
            paced: Schedule::USUAL,
            cost: None,
            busy_until: Duration::ZERO,
            upkeep_pending_since: None,
        }
    }

    pub fn is_failing(&self) -> bool {
        self.last == Some(Outcome::Failed)
    }

    pub fn is_busy(&self, now: Moment) -> bool {
        now.uptime < self.busy_until
    }

    /// `None` until a pass has planned it, and while it is skipped.
    pub fn demand(&self, now: Moment) -> Option<Demand<'_>> {
        Some(Demand {
            cost: self.cost.filter(|_| self.last != Some(Outcome::Skipped))?,
            is_busy: self.is_busy(now),
            settings: &self.settings,
        })
    }

    /// The time between its passes, the brake apart. `None` for a cron schedule.
    pub fn interval(&self) -> Option<Duration> {
        let interval = match self.settings.schedule {
            Schedule::Unset => self.paced,
            Schedule::Every(period) => period,
            Schedule::Cron(_) => return None,
        };
        Some(match self.last {
            Some(Outcome::Skipped) => interval.max(Step::HOUR.length()),
            _ => interval,
        })
    }

    pub fn follow(&mut self, day: &Day, now: Moment) {
        let paced = self.demand(now).map(|demand| day.interval(demand));
        let before = std::mem::replace(&mut self.paced, paced.unwrap_or(Schedule::USUAL));
        if self.paced < before && self.last == Some(Outcome::Complete) {
            self.due = self.due.min(self.scheduled(now));
        }
    }

    /// A pass may start, and even end, a moment before the time that it is for.
    pub fn scheduled(&self, now: Moment) -> Duration {
        let (uptime, wall) = (now.uptime + TOGETHER * 2, now.wall + TOGETHER * 2);
        let schedule = match &self.settings.schedule {
            Schedule::Unset => &Schedule::Every(self.paced.min(Day::longest_interval(uptime))),
            set => set,
        };
        let wait = schedule.wait(uptime, wall);
        wait.map_or(Duration::MAX, |wait| uptime + wait)
    }

    pub fn reschedule(&mut self, end: End, day: &Day, now: Moment) {
        if end.has_changes && self.is_loaded {
            self.busy_until = now.uptime + Day::BUSY_FOR;
        }
        (self.cost, self.last) = (end.cost.or(self.cost), Some(end.outcome));
        self.follow(day, now);
        let longest = if end.may_pass {
            Step::FIVE_MINUTES
        } else {
            Step::HOUR
        };
        self.backoff = (end.outcome == Outcome::Failed).then(|| Step::after(self.backoff, longest));
        self.brake = end.pace.map(|pace| Step::after(self.brake, pace));
        let since = self.upkeep_pending_since.unwrap_or(now.uptime);
        self.upkeep_pending_since = end.is_upkeep_pending.then_some(since);
        let after = |step: Step| step.next_multiple(now.uptime + TOGETHER * 2);
        self.braked_until = self.brake.map(after).unwrap_or_default();
        let scheduled = self.scheduled(now);
        self.due = match (self.backoff, end.outcome) {
            (Some(backoff), _) => after(backoff),
            (None, Outcome::Stopped) => scheduled.min(after(Step::QUARTER_HOUR)),
            (None, Outcome::Skipped) => scheduled.max(after(Step::HOUR)),
            (None, _) if end.is_upkeep_pending => {
                scheduled.min(after(Step::for_upkeep(now.uptime - since)))
            }
            (None, _) => scheduled,
        };
    }
}
