//! What a pass must do for one object. Planning does no I/O: `plan` prints it and `sync` runs it.

mod changes;
mod cost;
mod delete_log;
mod draft;
mod forecast;
mod sweep;

use std::sync::Arc;

use downpour_salesforce::{Describe, Query, RecordId};

pub(crate) use delete_log::LogAnswer;
pub(crate) use draft::{COUNT_LIMIT, Draft, Probe};
pub(crate) use sweep::Sweep;

use crate::checkpoint::{Checkpoint, Owed};
use crate::fetch::{Prefetch, Purpose, Read, Route, Span, Volume};
use crate::schema::{Evolution, Shape, Source};
use crate::watermark::{Covered, OrgTime, Watermark};
use crate::{Api, Deletes, Depth, Mode, ObjectSettings, Period, Projection, Result, Split};

/// An object that must be read whole is read so only once in each `refresh` if it has more rows than
/// this, or if reading it by parent takes more calls.
const MOST_ROWS_IN_EVERY_PASS: u64 = 10_000;
const MOST_CALLS_IN_EVERY_PASS: u64 = 50;

/// What the org says at the start of a pass.
pub(crate) struct Facts {
    pub began: OrgTime,
    pub covered: Covered,
    /// `None` for an object that has no delete log.
    pub log: Option<Arc<LogAnswer>>,
    pub news: News,
    /// What `verify --repair` asks for.
    pub repair: Option<Depth>,
    pub blind_spots: Vec<String>,
}

/// The answer to a [`Probe`].
pub(crate) enum News {
    Counted(Volume),
    /// By getUpdated, from this time on.
    Listed(OrgTime, Vec<RecordId>),
    /// The object's own read will find out.
    Unknown,
}

pub(crate) struct Plan {
    pub describe: Describe,
    pub settings: ObjectSettings,
    pub source: Source,
    /// What the steps start from.
    pub checkpoint: Checkpoint,
    /// The shape of the stored rows, if they must first be written again to fit the checkpoint's.
    pub rewrite: Option<Shape>,
    /// Fields whose plain values that removes.
    pub concealed: Vec<String>,
    /// Saved reads whose jobs are of no more use.
    pub abandoned: Vec<Read>,
    /// A [`Sweep`] may follow them.
    pub steps: Vec<Step>,
    /// Where the next pass starts, if this one succeeds.
    pub watermark: Watermark,
    pub notices: Vec<String>,
    pub blind_spots: Vec<String>,
    pub is_first_pass: bool,
    /// It fills a twin, for a table that has been loaded before.
    is_reload: bool,
    /// Reading its changes costs too much for every pass, and this pass does not.
    pub is_put_off: bool,
    /// The steps go back all the way to the last pass's watermark.
    pub lists_all: bool,
    /// The delete log has answered, and lists every delete of such an object.
    pub trusts_log: bool,
    stored_rows: u64,
    /// Changes cannot be asked for, so every row is read.
    pub reads_all: bool,
    /// getUpdated can tell whether it has changed.
    has_updates: bool,
    /// It has an added column that does.
    reads_clock: bool,
    /// A value that differs from the org's under the same stamp has changed in the org.
    is_trusted: bool,
}

#[derive(Debug)]
pub(crate) enum Step {
    /// The read in the checkpoint: a first load, or whatever an earlier pass left unfinished.
    Finish,
    /// Lists rows that have been read before by Id and stamp, to find late commits among them.
    Overlap(Read),
    Changes(Read),
    /// Changed rows that the org has listed.
    Listed(Vec<RecordId>),
    /// Lists the rows that changed, to find those that no longer match `where`.
    Departures(Read),
    /// The Ids that the delete log lists. Each is only a hint, as the row may have been restored.
    Deletes(Arc<LogAnswer>),
}

impl Draft {
    pub fn plan(self, facts: Facts) -> Result<Plan> {
        let previous = self.saved.as_ref().map(|saved| saved.changes);
        let watermark =
            Watermark::new(facts.began, facts.covered, self.settings.lookback, previous);
        let is_first_pass = self.is_first_pass();
        let volume = match facts.news {
            News::Counted(volume) => Some(volume),
            _ => None,
        };
        let changes = self.changes(facts.news, facts.log.as_deref(), watermark);
        let has_updates = self.has_updates() && self.updates_are_changes();
        let checkpoint = self.saved.unwrap_or_else(|| {
            let (object, shape) = (self.source.object.clone(), self.evolution.shape.clone());
            Checkpoint {
                read: Some(Read::new(Span::load(&self.source), volume)),
                api: Some(self.settings.api),
                ..Checkpoint::new(self.org_id, object, shape, watermark)
            }
        });
        let mut plan = Plan {
            describe: self.describe,
            settings: self.settings,
            source: self.source,
            rewrite: None,
            concealed: Vec::new(),
            abandoned: self.abandoned,
            steps: Vec::new(),
            notices: Vec::new(),
            blind_spots: facts.blind_spots,
            is_put_off: false,
            lists_all: changes.as_ref().is_none_or(|changes| changes.lists_all),
            trusts_log: false,
            stored_rows: self.stored_rows,
            reads_all: changes.is_none() && !is_first_pass,
            reads_clock: self.reads_clock,
            is_reload: self.is_reload,
            is_trusted: true,
            has_updates,
            checkpoint,
            watermark,
            is_first_pass,
        };
        if is_first_pass {
            plan.notices
                .extend(plan.checkpoint.shape.caveats(&plan.settings));
        }
        // The stored rows were cleared of them before planning.
        plan.checkpoint.forgotten = plan.source.forgotten.latest;
        plan.checkpoint.forgotten_beside = plan.source.forgotten.latest;
        plan.checkpoint.has_history |= plan.settings.history;
        let was_owed = std::mem::take(&mut plan.checkpoint.owed);
        let fields_before = plan.checkpoint.shape.fields.clone();
        plan.follow(self.evolution);
        if let Some(why) = self.distrust {
            plan.checkpoint.owed.repair = true;
            plan.notices
                .push(format!("{why}; all values are compared with the org"));
        }
        plan.is_trusted = !plan.checkpoint.owed.repair && !was_owed.repair;
        plan.checkpoint.owed.reconcile |= facts.repair.is_some();
        plan.checkpoint.owed.repair |= facts.repair == Some(Depth::Values);
        plan.put_off_if_costly();
        if plan.checkpoint.read.is_some() {
            plan.steps.push(Step::Finish);
        }
        if let Some(changes) = changes.filter(|_| !plan.is_put_off) {
            plan.steps.extend(changes.steps);
        }
        if !is_first_pass {
            plan.take_log(facts.log)?;
        }
        // A saved comparison goes on only if it covers today's fields, and all that is now asked for.
        // Otherwise the rows that it has passed were never checked for that.
        let checkpoint = &mut plan.checkpoint;
        let is_outdated =
            checkpoint.owed != Owed::default() || checkpoint.shape.fields != fields_before;
        let outdated = checkpoint
            .sweep
            .take_if(|(sweep, _)| is_outdated || (sweep.is_periodic && plan.reads_all));
        plan.abandoned.extend(outdated.map(|(sweep, _)| sweep.read));
        checkpoint.owed.add(was_owed);
        Ok(plan)
    }
}

/// Whether every pass would have to read too much of the table for it to be read in every pass.
pub(crate) fn is_costly(
    source: &Source,
    settings: &ObjectSettings,
    saved: &Checkpoint,
    rows: u64,
) -> bool {
    let is_large = match source.learned.get().by_parent {
        Some(_) => saved.calls_by_parent > MOST_CALLS_IN_EVERY_PASS,
        None => !source.filters_by_time() && rows > MOST_ROWS_IN_EVERY_PASS,
    };
    is_large && settings.mode != Mode::Replace && settings.refresh != Period::Never
}

impl Plan {
    pub fn began(&self) -> OrgTime {
        self.watermark.began
    }

    fn is_costly(&self, rows: u64) -> bool {
        is_costly(&self.source, &self.settings, &self.checkpoint, rows)
    }

    fn put_off_if_costly(&mut self) {
        if !self.is_costly(self.stored_rows) {
            return;
        }
        let checkpoint = &self.checkpoint;
        // To begin another read after one that took several runs would never end.
        let is_under_way = checkpoint.read.is_some()
            || checkpoint
                .sweep
                .as_ref()
                .is_some_and(|(sweep, _)| sweep.is_full_read);
        let is_due = |last| self.is_due(self.settings.refresh, last);
        self.is_put_off = is_under_way || !checkpoint.complete_to.is_none_or(is_due);
        self.reads_all &= !self.is_put_off;
        self.notices.push(
            "it is large and its changes cannot be asked for, so it is read whole once in each `refresh`"
                .into(),
        );
    }

    fn follow(&mut self, evolution: Evolution) {
        let checkpoint = &mut self.checkpoint;
        let (old, new) = (&checkpoint.shape, evolution.shape);
        let has_new_cursor = old.cursor != new.cursor;
        let has_new_fields = !old.live_columns().eq(new.live_columns());
        if let Some(read) = checkpoint
            .read
            .as_mut()
            .filter(|_| has_new_cursor || has_new_fields)
        {
            self.abandoned.push(read.clone());
            read.forget_jobs();
            if has_new_cursor {
                *read = Read::new(Span::load(&self.source), None);
            }
        }
        checkpoint.owed.repair |= has_new_cursor;
        // The recycle bin's rows were left out.
        checkpoint.owed.reconcile |= old.deletes == Deletes::Remove && new.deletes == Deletes::Mark;
        checkpoint.owed.backfill.extend(evolution.backfill);
        checkpoint.log_schema_changes(self.watermark.began, &evolution.notices);
        let old = std::mem::replace(&mut checkpoint.shape, new);
        (self.rewrite, self.concealed) = (evolution.rewrite.then_some(old), evolution.concealed);
        self.notices.extend(evolution.notices);
    }

    /// The reads that the survey has left to be counted, since that may take long.
    pub fn uncounted(&mut self) -> impl Iterator<Item = &mut Read> {
        let of_steps = self.steps.iter_mut().filter_map(|step| match step {
            Step::Changes(read) | Step::Departures(read) => Some(read),
            _ => None,
        });
        let reads = self.checkpoint.read.iter_mut().chain(of_steps);
        reads.filter(|read| {
            let is_unknown = match read.volume {
                Some(volume) => volume == Volume::About(COUNT_LIMIT),
                None => read.span.purpose == Purpose::Load,
            };
            is_unknown && read.is_untouched()
        })
    }

    /// How many rows a new table will get. `None` for more than the org can count.
    pub fn expected_rows(&self) -> Option<u64> {
        match self.checkpoint.read.as_ref().and_then(|read| read.volume) {
            Some(Volume::Huge) => None,
            volume => Some(volume.and_then(Volume::rows).unwrap_or(0)),
        }
    }

    /// The first query of a read that is small enough to share an API call with other objects'.
    fn small_query(
        &self,
        span: &Span,
        volume: Option<Volume>,
        selected: &Projection,
    ) -> Option<Query> {
        let (source, volume) = (&self.source, volume?);
        let is_small = volume == Volume::Uncounted || volume.estimate()? <= Prefetch::MOST_ROWS;
        let is_shared = is_small
            && Route::choose(self.settings.api, volume, source, selected) == Route::Rest
            && source.fits_one_query(selected)
            && !source.learned.get().is_slow;
        is_shared.then(|| span.rest_query(source, selected))
    }

    fn small_query_of(&self, step: &Step) -> Option<Query> {
        let whole = &self.source.whole;
        let is_one_slice = matches!(self.settings.reading.split, Split::Auto | Split::None);
        let (read, selected) = match step {
            Step::Finish if self.is_first_pass && is_one_slice => {
                (self.checkpoint.read.as_ref()?, whole.clone())
            }
            Step::Overlap(read) => (read, whole.keys()),
            Step::Changes(read) => (read, whole.clone()),
            _ => return None,
        };
        self.small_query(&read.span, read.volume, &selected)
    }

    fn small_query_of_sweep(&self, sweep: &Sweep) -> Option<Query> {
        let is_uncounted = self.is_counted_by_first_page(sweep, &self.checkpoint);
        let volume = is_uncounted.then_some(Volume::About(self.stored_rows));
        self.small_query(&sweep.read.span, volume, &sweep.projection(&self.source))
    }

    /// A routine comparison that goes by REST does without a count of its own. One that is owed has
    /// it, since a result can lack rows and its `totalSize` with it.
    pub fn is_counted_by_first_page(&self, sweep: &Sweep, checkpoint: &Checkpoint) -> bool {
        let is_tiny = self.stored_rows <= Prefetch::MOST_ROWS;
        let is_routine = sweep.is_periodic || (is_tiny && checkpoint.owed == Owed::default());
        is_routine && sweep.is_of_whole_table() && self.is_compared_by_rest()
    }

    fn is_compared_by_rest(&self) -> bool {
        let (source, volume) = (&self.source, Volume::About(self.stored_rows));
        matches!(self.settings.api, Api::Auto | Api::Rest)
            && Route::choose(Api::Auto, volume, source, &source.whole.keys()) == Route::Rest
            && source.fits_one_query(&source.whole)
    }

    /// The queries that can be sent early with other objects'. Any other read makes the rest of them
    /// too old to use.
    pub fn small_queries(&self) -> Vec<Query> {
        let steps = self.steps.iter();
        let mut queries = Vec::from_iter(steps.map_while(|step| self.small_query_of(step)));
        let checkpoint = &self.checkpoint;
        if queries.len() == self.steps.len()
            && checkpoint.sweep.is_none()
            && checkpoint.guard.is_none()
        {
            let sweep = self.sweep(checkpoint);
            queries.extend(sweep.and_then(|sweep| self.small_query_of_sweep(&sweep)));
        }
        queries
    }
}
