//! Runs a plan's steps against one table.

use std::sync::Arc;

use chrono::TimeDelta;
use downpour_salesforce::RecordId;
use foldhash::HashSet;
use futures::TryStreamExt;

use super::Pass;
use super::derive::Moment;
use super::saves::Saves;
use crate::compare::IDS_A_SEARCH;
use crate::fetch::{Fetcher, IDS_A_QUERY, Piece, Purpose, Read, Reading};
use crate::id_set::IdSet;
use crate::ledger::Place;
use crate::plan::{Plan, Step};
use crate::schema::{Shape, Values};
use crate::selection::Target;
use crate::write::{Trust, Writer, all_rows};
use crate::{Activity, Error, Event, Result, Rows};

/// A table that does not change gets a commit this often, so that its own checkpoint is never far
/// behind the one in its note.
const IDLE_COMMIT: TimeDelta = TimeDelta::hours(1);

pub(super) struct Steps<'a> {
    pub pass: &'a Pass,
    pub target: &'a Target,
    pub fetcher: &'a Arc<Fetcher>,
    pub writer: Writer<'a>,
    pub notices: &'a mut Vec<String>,
}

impl Steps<'_> {
    pub async fn run(mut self, plan: &Plan) -> Result<()> {
        for read in &plan.abandoned {
            self.fetcher.abandon(read).await;
        }
        match &plan.rewrite {
            Some(from) => self.rewrite(from).await?,
            None => self.writer.define()?,
        }
        if let Err(error) = self.read_everything(plan).await {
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
        (checkpoint.changes, checkpoint.complete_to) = (plan.watermark, Some(plan.began()));
        let is_commit_due = plan.began() - checkpoint.committed_at >= IDLE_COMMIT;
        if is_commit_due || self.writer.table().stored().is_none() {
            return self.writer.commit().await;
        }
        self.writer.commit_or_advance().await.map(drop)
    }

    async fn read_everything(&mut self, plan: &Plan) -> Result<()> {
        let mut matching = IdSet::default();
        for step in &plan.steps {
            match step {
                Step::Finish => self.finish_read(None).await?,
                Step::Changes(read) => {
                    // From here on the saved read, not the watermark, answers for these changes.
                    self.writer.checkpoint.read = Some(read.clone());
                    self.writer.checkpoint.changes = plan.watermark;
                    self.finish_read(plan.source.scope.filter.as_ref().map(|_| &mut matching))
                        .await?;
                }
                Step::Listed(listed) => {
                    self.begin(Activity::Changes, Some(listed.len() as u64));
                    let mut ids = IdSet::default();
                    ids.extend(listed.iter().copied())?;
                    self.read_again(ids).await?;
                }
                Step::Departures(read) => {
                    self.confirm_departures(read, std::mem::take(&mut matching))
                        .await?
                }
                Step::Deletes(ids) => self.confirm_deletes(ids).await?,
            }
        }
        self.writer.checkpoint.deletes = plan.watermark;
        self.resume_sweep().await?;
        match plan.sweep(&self.writer.checkpoint) {
            Some(sweep) => self.sweep(sweep, None).await,
            None => Ok(()),
        }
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
    async fn finish_read(&mut self, mut seen: Option<&mut IdSet>) -> Result<()> {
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
        let trust = Trust {
            is_latest: false,
            settled_before: None,
            refreshes: false,
        };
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
                    unsettled.extend(self.store(rows, trust).await?)?;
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
        self.read_again(unsettled).await?;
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
            ledger => self.pass.derive(self.target, ledger, Moment::Midway).await,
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
            self.writer.delete(&gone).await?;
        }
        let done: HashSet<RecordId> = needing.iter().map(|&row| rows.ids[row]).collect();
        let others: Vec<usize> = (0..rows.len())
            .filter(|&row| !done.contains(&rows.ids[row]))
            .collect();
        self.writer.merge(rows.pick(&others), trust).await
    }

    /// A row that changed, and did not come as `matching` the filter, may have stopped matching it.
    async fn confirm_departures(&mut self, read: &Read, matching: IdSet) -> Result<()> {
        let id_only = self.fetcher.source.whole.id_only();
        let mut listing = Reading::start(
            self.fetcher,
            &id_only,
            read.clone(),
            &self.pass.engine.cancel,
        );
        let listed = listing.ids().await;
        self.fetcher.abandon(&listing.read).await;
        let mut others = listed?.0.without(matching)?.0.into_sorted()?;
        while let Some(ids) = others.next_chunk(IDS_A_SEARCH)? {
            self.confirm_deletes(&ids).await?;
        }
        Ok(())
    }

    async fn confirm_deletes(&mut self, logged: &[RecordId]) -> Result<()> {
        let mut doubted = IdSet::default();
        let mut count = 0;
        for ids in logged.chunks(IDS_A_SEARCH) {
            let live = self.writer.live_among(ids).await?;
            count += live.len() as u64;
            doubted.extend(live)?;
        }
        if count > 0 {
            self.begin(Activity::Deletes, Some(count));
        }
        self.read_again(doubted).await
    }

    /// Asks the org for these rows by Id and stores what it says. Those that it lacks are deleted.
    pub(super) async fn read_again(&mut self, ids: IdSet) -> Result<()> {
        let mut ids = ids.into_sorted()?;
        while let Some(asked) = ids.next_chunk(IDS_A_QUERY)? {
            self.read_some_again(asked, false).await?;
        }
        Ok(())
    }

    pub(super) async fn read_some_again(
        &mut self,
        mut asked: Vec<RecordId>,
        refreshes: bool,
    ) -> Result<()> {
        let trust = Trust {
            is_latest: true,
            settled_before: None,
            refreshes,
        };
        let count = asked.len();
        let reading = self.fetcher.read_ids(&self.fetcher.source.whole, &asked);
        for rows in self.pass.engine.unless_cancelled(reading).await?? {
            let found: HashSet<RecordId> = rows.ids.iter().copied().collect();
            asked.retain(|id| !found.contains(id));
            self.store(rows, trust).await?;
        }
        self.writer.delete(&asked).await?;
        if self.writer.activity != Activity::Compare {
            self.progress(count);
        }
        Ok(())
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
