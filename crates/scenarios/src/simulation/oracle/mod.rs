//! Holds the tables against the org's annals. Nothing here asks the engine what it has done.

mod always;
mod cells;
mod complete;
mod derived;
mod lens;
mod seen;
mod verdicts;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use downpour_destination::{Destination, TableOptions};
use downpour_engine::{Depth, Mode, ObjectSettings, Outcome, Period, Verdict};
use downpour_simulator::Org;

use super::Story;
use super::design::Design;
use super::org::{Kind, Moment, People};
use crate::{Contents, World, days, seconds};
use complete::{Due, Promise};
use seen::{Part, Seen};

/// Ends the name of the hidden table that tracks rows by Id.
pub const TRACKED_SUFFIX: &str = ".rows";

/// The error says which promise is broken.
type Check = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        if !$holds {
            return Err(format!($($why)+));
        }
    };
}
use ensure;

/// When a process started.
#[derive(Clone, Copy)]
pub struct Start {
    pub moment: Moment,
    pub time: DateTime<Utc>,
}

pub struct Oracle {
    people: Arc<Mutex<People>>,
    org: Org,
    reader: Arc<dyn Destination>,
    /// The defaults. No design changes the upkeep.
    settings: ObjectSettings,
    began: DateTime<Utc>,
    story: Story,
    seen: Mutex<BTreeMap<Kind, Seen>>,
}

impl Oracle {
    pub fn new(world: &World, people: Arc<Mutex<People>>, story: Story) -> Self {
        Self {
            org: world.org.clone(),
            reader: world.destination(),
            settings: world.settings.defaults.clone(),
            began: world.org.now(),
            seen: Mutex::default(),
            people,
            story,
        }
    }

    fn judge(&self, kind: Kind, check: impl FnOnce(&People, &mut Seen) -> Check) {
        let (people, mut seen) = (self.people.lock().unwrap(), self.seen.lock().unwrap());
        let plain = || Seen::new(kind, Design::plain(&self.settings), self.began);
        if let Err(why) = check(&people, seen.entry(kind).or_insert_with(plain)) {
            self.story.fail(format!("{}: {why}", kind.name()));
        }
    }

    /// Every object that the org has ever had.
    fn kinds(&self) -> Vec<Kind> {
        let people = self.people.lock().unwrap();
        people.annals.objects.keys().copied().collect()
    }

    fn kind_of(&self, object: &str) -> Kind {
        let kind = self.kinds().into_iter().find(|kind| kind.name() == object);
        kind.unwrap_or_else(|| panic!("no object should have the table {object}"))
    }

    /// Runs from now on have this design for the object.
    pub fn expect_design(&self, kind: Kind, design: Design) {
        let mut seen = self.seen.lock().unwrap();
        match seen.get_mut(&kind) {
            Some(seen) => {
                seen.designs.push(design);
                seen.exact_at = None;
            }
            None => drop(seen.insert(kind, Seen::new(kind, design, self.began))),
        }
    }

    pub async fn look_at_all(&self) {
        for kind in self.kinds() {
            self.look_at(kind.name(), true).await;
            for suffix in ["", "_history", "_error"] {
                self.look_at(&format!("{}{suffix}", kind.name()), false)
                    .await;
            }
        }
    }

    /// Checks a table's newest version, unless that has been done.
    pub async fn look_at(&self, name: &str, is_hidden: bool) {
        let (object, part) = match (name.strip_suffix("_history"), name.strip_suffix("_error")) {
            (Some(object), _) => (object, Part::History),
            (_, Some(object)) => (object, Part::Errors),
            _ => (name, Part::Tracked),
        };
        let kind = self.kind_of(object);
        let (mut is_derived, mut has_history) = (false, false);
        self.judge(kind, |_, seen| {
            let design = seen.lens().design();
            (is_derived, has_history) = (design.is_derived(), design.settings.history);
            Ok(())
        });
        let part = match part {
            Part::Tracked if is_hidden && !is_derived => return,
            Part::Tracked if is_derived && !is_hidden => Part::Derived,
            Part::History if !has_history => return,
            part => part,
        };
        // Nothing else runs meanwhile, so versions are seen in their order.
        tokio::task::unconstrained(self.look(kind, part, name, is_hidden)).await;
    }

    async fn look(&self, kind: Kind, part: Part, name: &str, is_hidden: bool) {
        let table = match is_hidden {
            true => {
                self.reader
                    .open_hidden(&format!("{name}{TRACKED_SUFFIX}"))
                    .await
            }
            false => self.reader.open(name, &TableOptions::default()).await,
        };
        let table = table.unwrap_or_else(|error| panic!("{name} cannot be read: {error}"));
        let mut is_new = false;
        self.judge(kind, |_, seen| {
            let last = seen.table(part).map(|it| it.stored.layout.version);
            let newest = table.stored().map(|it| it.layout.version);
            is_new = newest > last;
            ensure!(newest >= last, "{name} went back to {newest:?}");
            Ok(())
        });
        if !is_new {
            return;
        }
        let new = Contents::read(table.as_ref()).await.expect("it is stored");
        let (version, rows, now) = (new.stored.layout.version, new.rows.len(), self.org.now());
        let detail = format_args!("{name} version {version}, {rows} rows");
        self.story
            .tell(now, format_args!("checked: commit, {part:?}"), detail);
        self.judge(kind, |people, seen| {
            if part == Part::Tracked {
                seen.first_pass[1] = seen.first_pass[1].min(now + seconds(1));
            }
            seen.take(part, new, people)
        });
    }

    pub fn expect_fresh_reload(&self, kind: Kind) {
        self.judge(kind, |_, seen| {
            seen.may_be_fresh = true;
            Ok(())
        });
    }

    /// A pass that ran alone has completed, so it has left no reload or change unfinished.
    pub fn expect_settled(&self, object: &str) {
        self.judge(self.kind_of(object), |people, seen| {
            if !seen.is_settled() {
                self.story
                    .count("checked: tables after a change of settings");
            }
            seen.settle(people)
        });
    }

    /// A pass called the object complete. It `compared` every row to that depth, if at all.
    pub fn complete(&self, object: &str, start: Start, compared: Option<Depth>) {
        let kind = self.kind_of(object);
        self.story.count("checked: complete pass");
        self.people.lock().unwrap().awaited.remove(&kind);
        self.judge(kind, |people, seen| {
            let reads_all = kind == Kind::NoCursor || seen.lens().settings().mode == Mode::Replace;
            let due_by = |period| match period {
                Period::Every(period) if period.is_zero() => start.moment,
                Period::Every(period) => people.annals.before(start.time - period),
                Period::Never => 0,
            };
            let mut due = Due {
                signed: start.moment,
                reconciled: due_by(self.settings.reconcile),
                refreshed: due_by(self.settings.refresh),
                is_total: false,
            };
            match compared {
                _ if reads_all => due = Due::everything(start.moment),
                Some(Depth::Values) => due = Due::everything(start.moment),
                Some(_) => due.reconciled = start.moment,
                None => {}
            }
            promise(people, seen, due)?.check()?;
            seen.complete_at = seen.complete_at.max(start.moment);
            let is_exact = people.annals.now() == start.moment
                && promise(people, seen, Due::everything(start.moment))?
                    .check()
                    .is_ok();
            seen.exact_at = is_exact.then_some(start).or(seen.exact_at);
            Ok(())
        });
    }

    /// Whether a live row may be behind in a way that only `verify` can find.
    pub fn has_buried_edit(&self) -> bool {
        let people = self.people.lock().unwrap();
        let mut rows = people
            .annals
            .objects
            .values()
            .flat_map(|it| it.rows.values());
        rows.any(|versions| {
            let is_live = versions.last().is_some_and(|last| last.live().is_some());
            is_live && complete::has_buried_edit(versions)
        })
    }

    /// The table holds every change up to `moment`, with or without a sign.
    pub fn exact(&self, object: &str, moment: Moment) {
        let kind = self.kind_of(object);
        self.story.count("checked: table at the end");
        self.judge(kind, |people, seen| {
            promise(people, seen, Due::everything(moment))?.check()?;
            seen.settle(people)
        });
    }

    /// `verify` ran with no other process, and could read the delete log.
    pub fn verdict(&self, verdict: &Verdict, start: Start, depth: Depth) {
        let (kind, found) = (self.kind_of(&verdict.object), &verdict.findings);
        self.judge(kind, |people, seen| {
            if !seen.is_settled() {
                return Ok(());
            }
            let chronicle = &people.annals.objects[&kind];
            let is_merely_behind = seen.exact_at.is_some_and(|exact| {
                let logged_from = exact.time - self.settings.lookback - days(4);
                people.log_whole_since < logged_from
                    && logged_from + days(15) > self.org.now()
                    && verdicts::is_all_signed(chronicle, kind, exact.moment)
            });
            if is_merely_behind {
                self.story.count("checked: verify of a sound table");
                ensure!(found.faults() == 0, "verify cries wolf: {found:?}");
            }
            let finds_nothing = verdict.outcome == Outcome::Complete
                && found.faults() + found.pending + found.stale == 0
                && found.pending_fields.is_empty();
            if finds_nothing && depth == Depth::Values {
                self.story.count("checked: verify that finds nothing");
                let equal = Promise {
                    // It compares what the org has, and says nothing of what is left over.
                    may_keep_leftovers: true,
                    ..promise(people, seen, Due::everything(start.moment))?
                };
                let missed = |why| format!("verify finds nothing, yet {why}");
                equal.check().map_err(missed)?;
            }
            Ok(())
        });
    }
}

fn promise<'a>(people: &'a People, seen: &'a Seen, due: Due) -> Result<Promise<'a>, String> {
    Ok(Promise {
        table: seen.required(Part::Tracked)?,
        errors: seen.table(Part::Errors),
        chronicle: &people.annals.objects[&seen.kind],
        lens: seen.lens(),
        may_keep_leftovers: false,
        due,
    })
}
