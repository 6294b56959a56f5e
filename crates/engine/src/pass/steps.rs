//! Runs a plan's steps against one table.

use std::sync::Arc;

use chrono::{SecondsFormat, TimeDelta};
use downpour_salesforce::RecordId;
use foldhash::HashSet;
use futures::TryStreamExt;

use super::Pass;
use super::derive::Moment;
use super::reread::Doubt;
use super::saves::Saves;
use super::upkeep::Upkeep;
use crate::compare::IDS_A_SEARCH;
use crate::fetch::{Fetcher, Piece, Purpose, Read, Reading, Span, Volume};
use crate::id_set::IdSet;
use crate::ledger::Place;
use crate::overlap::{MASS_UPDATE_ROWS, Stamps};
use crate::plan::{Plan, Step};
use crate::schema::{Shape, Values};
use crate::selection::Target;
use crate::watermark::CLOCK_SLACK;
use crate::write::{Trust, Writer, all_rows};
use crate::{Activity, Error, Event, Outcome, Result, Rows};

/// A table that does not change gets a commit this often, so that its own checkpoint is never far
/// behind the one in its note.
const IDLE_COMMIT: TimeDelta = TimeDelta::hours(1);

pub(super) struct Steps<'a> {
    pub pass: &'a Pass,
    pub target: &'a Target,
    pub plan: &'a Plan,
    pub fetcher: &'a Arc<Fetcher>,
    pub writer: Writer<'a>,
    pub notices: &'a mut Vec<String>,
    pub upkeep: &'a mut Upkeep,
}

impl Steps<'_> {
    pub async fn run(mut self) -> Result<()> {
        let plan = self.plan;
        for read in &plan.abandoned {
            self.fetcher.abandon(read).await;
        }
        match &plan.rewrite {
            Some(from) => self.rewrite(from).await?,
            None => self.writer.define()?,
        }
        if let Err(error) = self.read_everything().await {
            if let Some(read) = self
                .writer
                .checkpoint
                .read
                .as_ref()
                .filter(|_| self.pass.request.is_final)
            {
                self.fetcher.abandon(read).await;
            }
            // What was read is paid for. Only a table that has itself failed cannot take it.
            if !matches!(error, Error::Destination(_)) {
                self.writer.commit_or_advance().await?;
            }
            return Err(error);
        }
        let checkpoint = &mut self.writer.checkpoint;
        if !plan.is_put_off {
            checkpoint.changes = plan.watermark;
        }
        let so_far = checkpoint.complete_to.filter(|_| plan.is_put_off);
        checkpoint.complete_to = so_far.max(Some(checkpoint.changes.began));
        let is_commit_due = plan.began() - checkpoint.committed_at >= IDLE_COMMIT;
        if is_commit_due || self.writer.table().stored().is_none() {
            return self.writer.commit().await;
        }
        self.writer.commit_or_advance().await.map(drop)
    }

    async fn read_everything(&mut self) -> Result<()> {
        let (plan, lookback) = (self.plan, self.plan.settings.lookback);
        let next_start = plan.watermark.start(lookback);
        let mut stamps = Stamps::new(next_start, plan.began() - CLOCK_SLACK);
        // With `where`, the rows that came as matching it.
        let mut matching = plan.source.scope.filter.as_ref().map(|_| IdSet::default());
        for step in &plan.steps {
            match step {
                Step::Finish => {
                    let stamps = plan.is_first_pass.then_some(&mut stamps);
                    self.finish_read(None, stamps).await?
                }
                Step::Overlap(read) => {
                    let listed = self.list_overlap(read, matching.as_mut()).await;
                    if listed
                        .as_ref()
                        .is_err_and(|error| error.outcome() == Outcome::Stopped)
                    {
                        self.save_as_changes(read);
                    }
                    listed?
                }
                Step::Changes(read) => {
                    // After this wait no save shares a stamp with the rows of a mass update, so the
                    // next pass need not read them whole.
                    if read.volume.and_then(Volume::estimate) > Some(MASS_UPDATE_ROWS) {
                        stamps.final_before = self.pass.next_second().await;
                    }
                    // From here on the saved read, not the watermark, answers for these changes.
                    self.writer.checkpoint.read = Some(read.clone());
                    self.writer.checkpoint.changes = plan.watermark;
                    self.finish_read(matching.as_mut(), Some(&mut stamps))
                        .await?;
                }
                Step::Listed(listed) => {
                    self.begin(Activity::Changes, Some(listed.len() as u64));
                    let mut ids = IdSet::default();
                    ids.extend(listed.iter().copied())?;
                    self.read_again(&mut ids, Doubt::Changed).await?;
                }
                Step::Departures(read) => {
                    self.confirm_departures(read, matching.take().unwrap_or_default())
                        .await?
                }
                Step::Deletes(log) => {
                    let mut logged = IdSet::default();
                    logged.extend(log.deleted().iter().map(|deletion| deletion.id))?;
                    self.confirm_deletes(logged).await?
                }
            }
        }
        let checkpoint = &mut self.writer.checkpoint;
        checkpoint.deletes = plan.watermark;
        if !plan.is_put_off {
            // A comparison that follows may fail, and these changes are in all the same.
            checkpoint.changes = match plan.reads_all {
                true => checkpoint.changes,
                false => plan.watermark,
            };
            checkpoint.overlap =
                checkpoint
                    .overlap
                    .after(&stamps, plan.watermark, lookback, plan.lists_all);
            if let Some(mark) = plan.watermark.held_at(lookback) {
                self.notices.push(format!(
                    "a long transaction holds the org's `latestDateCovered` back at {}; where many \
                     rows have changed since, late commits are looked for hourly and when it moves on",
                    mark.to_rfc3339_opts(SecondsFormat::Secs, true)
                ));
            }
        }
        self.keep_up().await
    }

    /// A listing cannot be resumed, so one that outlasts a run's calls would block every run. A read
    /// of the same rows and all later ones can be.
    fn save_as_changes(&mut self, listing: &Read) {
        let span = Span {
            until: self.plan.source.scope.end,
            ..listing.span.clone()
        };
        let checkpoint = &mut self.writer.checkpoint;
        (checkpoint.read, checkpoint.changes) = (Some(Read::new(span, None)), self.plan.watermark);
        if self.plan.lists_all {
            checkpoint.overlap.listed_at = self.plan.began();
        }
    }

    /// `matching` gets the Id of every row that is listed.
    async fn list_overlap(&mut self, read: &Read, mut matching: Option<&mut IdSet>) -> Result<()> {
        let (keys, cancel) = (self.fetcher.source.whole.keys(), &self.pass.engine.cancel);
        let mut listing = Reading::start(self.fetcher, &keys, read.clone(), cancel);
        let mut late = IdSet::default();
        let listed: Result<()> = async {
            while let Some(piece) = listing.next().await? {
                if let Piece::Rows(rows) = piece {
                    if let Some(matching) = &mut matching {
                        matching.extend(rows.ids.iter().copied())?;
                    }
                    late.extend(self.store(rows, Trust::USUAL).await?)?;
                }
            }
            Ok(())
        }
        .await;
        self.fetcher.abandon(&listing.read).await;
        listed?;
        self.read_again(&mut late, Doubt::Changed).await
    }

    pub(super) fn begin(&mut self, activity: Activity, expected_rows: Option<u64>) {
        // A commit of changes and their deletes is listed as changes.
        if activity != Activity::Deletes || self.writer.staged_rows() == 0 {
            self.writer.activity = activity;
        }
        self.pass.observe(
            self.target,
            Event::Began {
                activity,
                expected_rows,
            },
        );
    }

    pub(super) fn progress(&self, rows: usize) {
        self.pass.observe(self.target, Event::Rows(rows as u64));
    }

    /// `seen` gets the Id of every row that comes.
    async fn finish_read(
        &mut self,
        mut seen: Option<&mut IdSet>,
        mut stamps: Option<&mut Stamps>,
    ) -> Result<()> {
        let Some(read) = self.writer.checkpoint.read.clone() else {
            return Ok(());
        };
        let (cancel, is_load) = (&self.pass.engine.cancel, read.span.purpose == Purpose::Load);
        self.begin(
            if is_load {
                Activity::Load
            } else {
                Activity::Changes
            },
            read.rows_left(),
        );
        let read = if is_load {
            self.fetcher.cut(read, cancel).await?
        } else {
            read
        };
        self.writer.checkpoint.read = Some(read.clone());
        let mut reading = Reading::start(self.fetcher, &self.fetcher.source.whole, read, cancel);
        let calls_before = self.fetcher.calls();
        let (mut unsettled, mut saves) = (IdSet::default(), Saves::new());
        loop {
            match saves.unless_overdue(reading.next()).await.transpose()? {
                None => {}
                Some(None) => break,
                Some(Some(Piece::Notice(notice))) => self.notices.push(notice),
                Some(Some(Piece::Rows(rows))) => {
                    let count = rows.len();
                    if let Some(seen) = &mut seen {
                        seen.extend(rows.ids.iter().copied())?;
                    }
                    if let Some(stamps) = &mut stamps {
                        stamps.add(&rows);
                    }
                    unsettled.extend(self.store(rows, Trust::USUAL).await?)?;
                    self.progress(count);
                }
                Some(Some(Piece::Mark(read))) => {
                    let before = self.writer.checkpoint.read.replace(read.clone());
                    let before = before.expect("it was set above");
                    saves.mark(&before, &read, self.writer.staged_rows());
                    self.writer.slice = before.slice_that_moved(&read).or(self.writer.slice.take());
                }
            }
            if saves.is_due(self.writer.staged_rows()) {
                self.writer.save().await?;
                self.derive().await?;
                saves = Saves::new();
            }
        }
        if self.fetcher.source.learned.get().by_parent.is_some() {
            self.writer.checkpoint.calls_by_parent = self.fetcher.calls() - calls_before;
        }
        self.read_again(&mut unsettled, Doubt::Changed).await?;
        if let Some(shortfall) = reading.read.shortfall().filter(|_| is_load) {
            self.notices
                .push(format!("{}, so Ids are compared", Error::from(shortfall)));
            self.writer.checkpoint.owed.reconcile = true;
        }
        (self.writer.checkpoint.read, self.writer.slice) = (None, None);
        Ok(())
    }

    async fn derive(&mut self) -> Result<()> {
        match self.writer.ledger() {
            twin if twin.place == Place::Twin => Ok(()),
            ledger => {
                self.pass
                    .derive(self.target, ledger, Moment::Midway, self.notices)
                    .await
            }
        }
    }

    /// Merges rows, after downloading the files of those that have changed.
    pub(super) async fn store(&mut self, mut rows: Rows, trust: Trust) -> Result<Vec<RecordId>> {
        if self.fetcher.source.bodies.is_empty() || !self.writer.is_whole(&rows) {
            return self.writer.merge(rows, trust).await;
        }
        rows.fit_to(self.writer.table());
        self.writer
            .reject(std::mem::take(&mut rows.rejects))
            .await?;
        let needing = self.writer.needing_bodies(&rows, trust).await?;
        for some in needing.chunks(self.fetcher.rows_with_bodies()) {
            let with_bodies = self.fetcher.with_bodies(rows.pick(some));
            let (whole, gone) = self.pass.engine.unless_cancelled(with_bodies).await??;
            self.writer.merge(whole, trust).await?;
            self.delete_unless_kept(gone).await?;
        }
        let done: HashSet<RecordId> = needing.iter().map(|&row| rows.ids[row]).collect();
        let others: Vec<usize> = (0..rows.len())
            .filter(|&row| !done.contains(&rows.ids[row]))
            .collect();
        self.writer.merge(rows.pick(&others), trust).await
    }

    /// A row that changed, and did not come as `matching` the filter, may have stopped matching it.
    async fn confirm_departures(&mut self, read: &Read, matching: IdSet) -> Result<()> {
        let listed = self.list_ids(read.clone()).await?;
        self.confirm_deletes(listed.without(matching)?.0).await
    }

    pub(super) async fn list_ids(&self, read: Read) -> Result<IdSet> {
        let id_only = self.fetcher.source.whole.id_only();
        let mut listing = Reading::start(self.fetcher, &id_only, read, &self.pass.engine.cancel);
        let listed = listing.ids().await;
        self.fetcher.abandon(&listing.read).await;
        Ok(listed?.0)
    }

    async fn confirm_deletes(&mut self, hinted: IdSet) -> Result<()> {
        let (mut hinted, mut doubted) = (hinted.into_sorted()?, IdSet::default());
        let mut count = 0;
        while let Some(ids) = hinted.next_chunk(IDS_A_SEARCH)? {
            let live = self.writer.live_among(&ids).await?;
            count += live.len() as u64;
            doubted.extend(live)?;
        }
        if count > 0 {
            self.begin(Activity::Deletes, Some(count));
        }
        self.read_again(&mut doubted, Doubt::Gone).await
    }

    /// Commits the stored rows anew under the checkpoint's shape.
    async fn rewrite(&mut self, from: &Shape) -> Result<()> {
        self.begin(
            Activity::Rewrite,
            self.writer.table().stored().map(|stored| stored.rows),
        );
        let mut stored = all_rows(self.writer.table());
        self.writer.replace_all()?;
        while let Some(batch) = self
            .pass
            .engine
            .unless_cancelled(stored.try_next())
            .await??
        {
            self.writer.refill(&Values::of(&batch), from).await?;
            self.progress(batch.num_rows());
        }
        self.writer.commit().await?;
        self.derive().await
    }
}
