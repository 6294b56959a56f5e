//! What starts when. Times are durations since the service started, and nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, Utc};
use downpour_engine::Day;
use downpour_model::error::Outcome;
use downpour_model::settings::{ObjectSettings, Schedule};
use serde::{Deserialize, Serialize};

use crate::slot::{End, Slot};

/// Objects that are due within this of each other start together.
pub(crate) const TOGETHER: Duration = Duration::from_millis(50);
/// However many triggers come, they start one pass in this time.
const TRIGGER_GAP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub uptime: Duration,
    pub wall: DateTime<Utc>,
}

/// Something to do for an object. Of several that wait, the first listed goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ask {
    Resync,
    Repair,
    Verify,
    Sync,
}

pub(crate) struct Batch {
    pub ask: Ask,
    pub objects: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Agenda {
    slots: BTreeMap<String, Slot>,
    next_trigger: Duration,
    loads_ended: Duration,
    /// Once the time is up: the objects that are yet to begin their last pass.
    closing: Option<BTreeSet<String>>,
    day: Day,
}

impl Agenda {
    pub fn slots(&self) -> impl ExactSizeIterator<Item = (&str, &Slot)> {
        self.slots.iter().map(|(name, slot)| (name.as_str(), slot))
    }

    pub fn slot(&self, object: &str) -> Option<&Slot> {
        self.slots.get(object)
    }

    /// Makes a new object due at once.
    pub fn add(&mut self, object: &str, settings: &ObjectSettings) -> &mut Slot {
        let slot = self.slots.entry(object.into());
        slot.or_insert_with(|| Slot::new(settings))
    }

    /// For a new login or config, which may have mended whatever was wrong.
    pub fn renew(&mut self, object: &str, settings: &ObjectSettings, is_loaded: bool) {
        let slot = self.add(object, settings);
        let is_well = is_loaded && slot.last == Some(Outcome::Complete);
        if !is_well || slot.settings != *settings {
            (slot.due, slot.retry_at, slot.backoff) = (Duration::ZERO, Duration::ZERO, None);
        }
        (slot.brake, slot.braked_until) = (None, Duration::ZERO);
        (slot.settings, slot.is_loaded) = (settings.clone(), is_loaded);
    }

    /// One that is at work stays until [`release`](Self::release).
    pub fn keep_only(&mut self, is_selected: impl Fn(&str) -> bool) {
        self.slots
            .retain(|name, slot| slot.doing.is_some() || is_selected(name));
    }

    /// For an object that turned out not to be selected any more.
    pub fn release(&mut self, object: &str) {
        self.slots.remove(object);
    }

    pub fn ask(&mut self, object: &str, ask: Ask) -> bool {
        let Some(slot) = self.slots.get_mut(object) else {
            return false;
        };
        slot.retry_at = match ask {
            Ask::Sync => slot.retry_at.min(self.next_trigger.max(slot.braked_until)),
            _ => Duration::ZERO,
        };
        // A sync that is under way may already have read past the change that this is about.
        let is_under_way = slot.doing == Some(ask) && ask != Ask::Sync;
        !is_under_way && slot.asked.insert(ask)
    }

    pub fn retry_failed(&mut self) {
        for slot in self.slots.values_mut().filter(|slot| slot.is_failing()) {
            (slot.due, slot.retry_at) = (Duration::ZERO, Duration::ZERO);
        }
    }

    /// `None` while it is at work, and if it never will be again.
    pub fn start_of(&self, object: &str) -> Option<Duration> {
        self.start(object, self.slots.get(object)?)
    }

    fn start(&self, object: &str, slot: &Slot) -> Option<Duration> {
        if slot.doing.is_some() {
            return None;
        }
        match (&self.closing, slot.asked.first()) {
            (Some(owed), _) => owed.contains(object).then_some(Duration::ZERO),
            (None, Some(Ask::Sync)) => Some(slot.due.min(self.next_trigger).max(slot.braked_until)),
            (None, Some(_)) => Some(slot.retry_at),
            (None, None) => Some(slot.due.max(slot.braked_until)).filter(|at| *at != Duration::MAX),
        }
    }

    pub fn next_start(&self) -> Option<Duration> {
        let slots = self.slots.iter();
        slots
            .filter_map(|(name, slot)| self.start(name, slot))
            .min()
    }

    pub fn day(&self) -> &Day {
        &self.day
    }

    /// Fits the objects that have no `schedule` into `target` calls a day. One that speeds up does so
    /// at once, and one that slows does so after its next pass.
    pub fn plan_day(&mut self, target: Option<u64>, now: Moment) {
        let demands = self.slots.values().filter_map(|slot| slot.demand(now));
        self.day = Day::plan(demands, target, &self.day);
        for slot in self.slots.values_mut() {
            slot.follow(&self.day, now);
        }
    }

    /// First loads get a pass apart, since even counting their rows can take minutes.
    pub fn take_due(&mut self, uptime: Duration) -> Vec<Batch> {
        if self.next_start().is_none_or(|start| start > uptime) {
            return Vec::new();
        }
        let is_due = |name: &&String| {
            self.start_of(name)
                .is_some_and(|start| start <= uptime + TOGETHER)
        };
        let due: Vec<String> = self.slots.keys().filter(is_due).cloned().collect();
        let mut batches = BTreeMap::<_, Vec<String>>::new();
        for name in due {
            let slot = self.slots.get_mut(&name).expect("just listed");
            let asked = match &mut self.closing {
                Some(owed) => owed.take(&name).and(None),
                None => slot.asked.pop_first(),
            };
            if asked == Some(Ask::Sync) {
                self.next_trigger = uptime + TRIGGER_GAP;
            }
            let ask = *slot.doing.insert(asked.unwrap_or(Ask::Sync));
            // Each verdict is known only when all of its pass are.
            let apart = matches!(ask, Ask::Verify | Ask::Repair).then(|| name.clone());
            batches
                .entry((ask, !slot.is_loaded, apart))
                .or_default()
                .push(name);
        }
        let batches = batches.into_iter();
        batches
            .map(|((ask, ..), objects)| Batch { ask, objects })
            .collect()
    }

    pub fn ended(&mut self, object: &str, end: End, now: Moment) {
        let Some(slot) = self.slots.get_mut(object) else {
            return;
        };
        let ask = match slot.doing.take() {
            // To ask again would load again, if the swap has been made.
            Some(Ask::Resync) if end.is_ask_saved => Ask::Sync,
            ask => ask.unwrap_or(Ask::Sync),
        };
        if end.outcome == Outcome::Interrupted {
            slot.asked.insert(ask);
            if let Some(owed) = &mut self.closing {
                owed.insert(object.into());
            }
            return;
        }
        if matches!(ask, Ask::Verify | Ask::Repair) {
            return;
        }
        let is_complete = end.outcome == Outcome::Complete;
        if !slot.is_loaded && (is_complete || slot.last.is_none()) {
            self.loads_ended = now.uptime;
        }
        slot.reschedule(end, &self.day, now);
        slot.is_loaded |= is_complete;
        let is_delayed =
            end.outcome == Outcome::Stopped || (end.outcome == Outcome::Failed && end.may_pass);
        if ask == Ask::Resync && is_delayed {
            slot.asked.insert(ask);
            slot.retry_at = slot.due.max(slot.braked_until);
        }
    }

    pub fn loads_ended(&self) -> Duration {
        self.loads_ended
    }

    /// Once `limit` has passed since the first loads, the objects that have no `schedule`, or whose
    /// schedule comes within the usual interval, get one last pass. Says whether those have ended.
    pub fn close_after(&mut self, limit: Duration, now: Moment) -> bool {
        let is_loading =
            |slot: &Slot| !slot.is_loaded && (slot.doing.is_some() || slot.last.is_none());
        if self.closing.is_none()
            && now.uptime >= self.loads_ended + limit
            && !self.slots.values().any(is_loading)
        {
            let is_owed = |slot: &Slot| {
                let is_soon = slot.settings.schedule == Schedule::Unset
                    || slot.scheduled(now) <= now.uptime + Schedule::USUAL + TOGETHER * 2;
                (is_soon || slot.asked.contains(&Ask::Sync)) && slot.last != Some(Outcome::Skipped)
            };
            let owed = self.slots.iter().filter(|(_, slot)| is_owed(slot));
            self.closing = Some(owed.map(|(name, _)| name.clone()).collect());
        }
        let is_idle = self.slots.values().all(|slot| slot.doing.is_none());
        self.closing.is_some() && is_idle && self.next_start().is_none()
    }
}
