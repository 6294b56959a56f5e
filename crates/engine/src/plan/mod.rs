//! What a pass must do for one object. Planning does no I/O: `plan` prints it and `sync` runs it.

mod delete_log;
mod forecast;
mod sweep;

use chrono::{DateTime, TimeDelta};
use downpour_salesforce::{DeleteWindow, Describe, Query, RecordId};

pub(crate) use delete_log::LogAnswer;
pub(crate) use sweep::Sweep;

use crate::checkpoint::{Checkpoint, Owed};
use crate::fetch::{self, Prefetch, Purpose, Read, Route, Span, Volume};
use crate::ledger::{Ledger, Place};
use crate::schema::{Evolution, IS_ARCHIVED, Shape, Source, evolve};
use crate::watermark::{Covered, OrgTime, Watermark, delete_window};
use crate::{Deletes, Depth, FindChanges, Mode, ObjectSettings, Result, Split};

/// What the org says at the start of a pass.
pub(crate) struct Facts {
    pub began: OrgTime,
    pub covered: Covered,
    /// `None` for an object that has no delete log.
    pub log: Option<LogAnswer>,
    pub news: News,
    /// What `verify --repair` asks for.
    pub repair: Option<Depth>,
}

pub(crate) enum News {
    /// By [`Draft::count_query`].
    Counted(Volume),
    /// By getUpdated, in [`Draft::update_window`].
    Listed(Vec<RecordId>),
}

/// getUpdated reaches back 30 days; this leaves a margin.
const UPDATES_REACH: TimeDelta = TimeDelta::days(29);

/// The half of a plan that follows from the fields alone. It says what to count.
pub(crate) struct Draft {
    org_id: String,
    describe: Describe,
    settings: ObjectSettings,
    source: Source,
    evolution: Evolution,
    saved: Option<Checkpoint>,
    abandoned: Option<Read>,
    stored_rows: u64,
    is_disturbed: bool,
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
    volume: Volume,
    stored_rows: u64,
    is_first_pass: bool,
    /// Changes cannot be asked for, so every row is read.
    reads_all: bool,
}

#[derive(Debug)]
pub(crate) enum Step {
    /// The read in the checkpoint: a first load, or whatever an earlier pass left unfinished.
    Finish,
    Changes(Read),
    /// Changed rows that the org has listed.
    Listed(Vec<RecordId>),
    /// Lists the rows that changed, to find those that no longer match `where`.
    Departures(Read),
    /// Ids that the delete log lists. Each is only a hint, as the row may have been restored.
    Deletes(Vec<RecordId>),
}

impl Draft {
    pub fn new(
        org_id: &str,
        ledger: &Ledger,
        describe: Describe,
        settings: ObjectSettings,
    ) -> Result<Self> {
        let (saved, stored) = (ledger.checkpoint(), ledger.table.stored());
        let own = saved.filter(|saved| saved.org_id == org_id);
        let (saved, mut evolution) = match (saved, stored) {
            (Some(saved), Some(stored)) => (
                Some(saved),
                evolve(&saved.shape, &stored.schema, &describe, &settings)?,
            ),
            // With no row stored, saved progress is worth keeping only if nothing has changed.
            _ => {
                let shape = Shape::of(&describe, &settings)?;
                let is_current =
                    |saved: &&Checkpoint| saved.object == describe.name && saved.shape == shape;
                (own.filter(is_current), Evolution::none(shape))
            }
        };
        if let Some(stored) = stored {
            let is_repartitioned = ledger.place == Place::Visible
                && stored.partition_by != evolution.shape.partition_by(&settings)?;
            // The org cannot put an added column right, but computing it again does.
            evolution.rewrite |=
                is_repartitioned || (stored.disturbed && !evolution.shape.added.is_empty());
        }
        Ok(Self {
            org_id: org_id.into(),
            source: Source::new(&describe, &evolution.shape, &settings)?,
            saved: saved.cloned(),
            abandoned: own
                .filter(|_| saved.is_none())
                .and_then(|own| own.read.clone()),
            stored_rows: stored.map_or(0, |stored| stored.rows),
            is_disturbed: stored.is_some_and(|stored| stored.disturbed),
            describe,
            settings,
            evolution,
        })
    }

    /// The checkpoint, if changes can be asked for by their stamps.
    fn followed(&self) -> Option<&Checkpoint> {
        self.saved
            .as_ref()
            .filter(|_| self.source.has_cursor() && self.settings.mode != Mode::Replace)
    }

    /// The rows whose number decides what this pass does.
    fn span(&self) -> Span {
        let lookback = self.settings.lookback;
        match self.followed() {
            None if self.saved.is_none() => Span::load(&self.source),
            None => Span::everything(),
            // Departures are owed for as long as deletes are.
            Some(saved) if self.source.scope.filter.is_some() => Span::departures(
                &self.source,
                saved
                    .changes
                    .start(lookback)
                    .min(saved.deletes.start(lookback)),
            ),
            Some(saved) => Span::changes(&self.source, saved.changes.start(lookback)),
        }
    }

    pub fn count_query(&self) -> Query {
        self.span()
            .query(&self.source, &self.source.whole.id_only())
    }

    /// It ends a minute ahead, so that the org's dropping of seconds leaves nothing for later.
    pub fn update_window(&self, began: OrgTime) -> Option<DeleteWindow> {
        // getUpdated leaves out archived rows, and with them any edit made before the archiving.
        let is_wanted = self.settings.reading.changes == FindChanges::Updated
            && self.describe.replicateable
            && self.describe.field(IS_ARCHIVED).is_none();
        let saved = self.followed().filter(|_| is_wanted)?;
        let start = saved
            .changes
            .start(self.settings.lookback)
            .min(saved.deletes.start(self.settings.lookback));
        (began - start < UPDATES_REACH).then(|| {
            delete_window(
                &self.source.object,
                Some(start),
                began + TimeDelta::minutes(1),
            )
        })
    }

    pub fn plan(self, facts: Facts) -> Result<Plan> {
        let volume = match &facts.news {
            News::Counted(volume) => *volume,
            News::Listed(ids) => Volume::Rows(ids.len() as u64),
        };
        if volume == Volume::NeedsFilter {
            fetch::parent_of(&self.source)?;
        }
        let changes_start = self
            .followed()
            .map(|saved| saved.changes.start(self.settings.lookback));
        let previous = self.saved.as_ref().map(|saved| saved.changes);
        let watermark =
            Watermark::new(facts.began, facts.covered, self.settings.lookback, previous);
        let read = Read::new(self.span(), Some(volume));
        let is_first_pass = self.saved.is_none();
        let checkpoint = self.saved.unwrap_or_else(|| Checkpoint {
            org_id: self.org_id,
            object: self.source.object.clone(),
            shape: self.evolution.shape.clone(),
            complete_to: None,
            read: Some(read.clone()),
            changes: watermark,
            deletes: watermark,
            refreshed_at: facts.began,
            reconciled_at: facts.began,
            owed: Owed::default(),
            sweep: None,
            reload: None,
            committed_at: facts.began,
            synced_at: DateTime::UNIX_EPOCH,
            removed_at: DateTime::UNIX_EPOCH,
            rewritten_at: DateTime::UNIX_EPOCH,
            fresh_at: DateTime::UNIX_EPOCH,
            has_history: false,
            batches: Vec::new(),
            schema_changes: Vec::new(),
        });
        let cannot_follow = changes_start.is_none() || volume == Volume::Refused;
        let mut plan = Plan {
            describe: self.describe,
            settings: self.settings,
            source: self.source,
            rewrite: None,
            concealed: Vec::new(),
            abandoned: Vec::from_iter(self.abandoned),
            steps: Vec::new(),
            notices: Vec::new(),
            volume,
            stored_rows: self.stored_rows,
            reads_all: cannot_follow && !is_first_pass,
            checkpoint,
            watermark,
            is_first_pass,
        };
        if is_first_pass {
            plan.notices
                .extend(plan.checkpoint.shape.caveats(&plan.settings));
        }
        plan.checkpoint.has_history |= plan.settings.history;
        let was_owed = std::mem::take(&mut plan.checkpoint.owed);
        let fields_before = plan.checkpoint.shape.fields.clone();
        plan.checkpoint.owed.reconcile = facts.repair.is_some();
        plan.checkpoint.owed.repair = facts.repair == Some(Depth::Values);
        plan.follow(self.evolution);
        if volume == Volume::Refused {
            plan.give_up_filtered_read();
        }
        if self.is_disturbed {
            plan.checkpoint.owed.repair = true;
            plan.notices.push(
                "someone else changed the table; all values are compared with the org".into(),
            );
        }
        if plan.checkpoint.read.is_some() {
            plan.steps.push(Step::Finish);
        }
        if let Some(start) = changes_start.filter(|_| !plan.reads_all) {
            match facts.news {
                News::Listed(ids) => plan.take_listed(ids, facts.log.as_ref()),
                News::Counted(Volume::Rows(0)) => {}
                News::Counted(_) if read.span.purpose == Purpose::Changes => {
                    plan.steps.push(Step::Changes(read))
                }
                News::Counted(_) => {
                    let matching = Read::new(Span::changes(&plan.source, start), None);
                    plan.steps
                        .extend([Step::Changes(matching), Step::Departures(read)]);
                }
            }
        }
        if !is_first_pass {
            plan.take_log(facts.log)?;
        }
        // A sweep that began before a new debt, or under other fields, cannot pay it.
        let checkpoint = &mut plan.checkpoint;
        let is_outdated =
            checkpoint.owed != Owed::default() || checkpoint.shape.fields != fields_before;
        let outdated = checkpoint.sweep.take_if(|_| is_outdated);
        plan.abandoned.extend(outdated.map(|(sweep, _)| sweep.read));
        checkpoint.owed.add(was_owed);
        Ok(plan)
    }
}

impl Plan {
    pub fn began(&self) -> OrgTime {
        self.watermark.began
    }

    /// getUpdated leaves out a row that was made and deleted since the last pass; the log has it.
    fn take_listed(&mut self, mut ids: Vec<RecordId>, log: Option<&LogAnswer>) {
        if let Some(Ok(log)) = log
            .map(|answer| &answer.log)
            .filter(|_| self.settings.deletes == Deletes::Mark)
        {
            ids.extend(log.deleted.iter().map(|deletion| deletion.id));
        }
        if !ids.is_empty() {
            self.steps.push(Step::Listed(ids));
        }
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

    /// A saved read of changes has the filter that the org refuses, so it could never end.
    fn give_up_filtered_read(&mut self) {
        let checkpoint = &mut self.checkpoint;
        if let Some(read) = checkpoint
            .read
            .take_if(|read| read.span.purpose != Purpose::Load)
        {
            self.abandoned.push(read);
            checkpoint.owed.repair = true;
        }
    }

    /// How many rows a new table will get. `None` for more than the org can count.
    pub fn expected_rows(&self) -> Option<u64> {
        match self.checkpoint.read.as_ref().and_then(|read| read.volume) {
            Some(Volume::Huge) => None,
            volume => Some(volume.and_then(Volume::rows).unwrap_or(0)),
        }
    }

    /// The plan's first query, if it is small enough to share an API call with other objects'.
    pub fn small_query(&self) -> Option<Query> {
        let read = match self.steps.first()? {
            Step::Finish
                if self.is_first_pass
                    && matches!(self.settings.reading.split, Split::Auto | Split::None) =>
            {
                self.checkpoint.read.as_ref()?
            }
            Step::Changes(read) if read.volume.is_some() => read,
            _ => return None,
        };
        let is_rest = Route::choose(
            self.settings.api,
            self.volume,
            &self.source,
            &self.source.whole,
        ) == Route::Rest;
        let is_small = self
            .volume
            .rows()
            .is_some_and(|rows| rows <= Prefetch::MOST_ROWS);
        (is_rest && is_small).then(|| read.span.rest_query(&self.source, &self.source.whole))
    }
}
