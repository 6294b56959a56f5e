//! Runs the comparisons that are due. In a service they make way for changes: a pass starts a job
//! and leaves it to a later one, and only a few tables are compared at once.

use std::sync::Arc;
use std::time::Duration;

use downpour_salesforce::RecordId;

use super::met::Met;
use super::steps::Steps;
use crate::audit::Due;
use crate::compare::{count_live_rows, stored_ids};
use crate::fetch::{BULK_PAGE_ROWS, IDS_A_QUERY, REST_PAGE_ROWS, Route, Volume};
use crate::lanes::{Lane, SHORT_ROWS, Turn};
use crate::ledger::Place;
use crate::plan::Sweep;
use crate::{Deletes, Result};

/// The changes of other objects may be waiting for this one's place.
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(1);

/// How upkeep went, in one object's pass.
pub(super) struct Upkeep {
    /// The one that the pass runs in.
    lane: Lane,
    pub is_pending: bool,
    /// The audit has reached the end of the table.
    pub has_ended_audit: bool,
}

impl Upkeep {
    pub fn new(lane: Lane) -> Self {
        Self {
            lane,
            is_pending: false,
            has_ended_audit: false,
        }
    }
}

impl Steps<'_> {
    pub(super) async fn keep_up(&mut self) -> Result<()> {
        self.upkeep.is_pending = false;
        self.ensure_not_guarded().await?;
        self.resume_sweep().await?;
        if !self.upkeep.is_pending
            && let Some(sweep) = self.plan.sweep(&self.writer.checkpoint)
        {
            self.begin_sweep(sweep).await?;
        }
        while !self.upkeep.is_pending
            && let Some(Due { mut span, rows }) = self.plan.audit_range(&self.writer.checkpoint)
        {
            if let Some(rows) = rows {
                span.through_id = self.end_of_range(span.after_id, rows).await?;
            }
            self.begin_sweep(self.plan.audit_of(span)).await?;
        }
        Ok(())
    }

    /// The Id of the stored row that is this many after `after`, unless few follow it.
    async fn end_of_range(&self, after: Option<RecordId>, rows: u64) -> Result<Option<RecordId>> {
        let stored = stored_ids(self.writer.table(), |_| true, None).await?;
        let (mut ids, mut passed, mut end) = (stored.ids.into_sorted()?, 0, None);
        while let Some(id) = ids.pop()? {
            passed += u64::from(Some(id) > after);
            end = end.or((passed == rows).then_some(id));
            if passed > rows + rows / 2 {
                return Ok(end);
            }
        }
        Ok(None)
    }

    fn may_wait(&mut self, sweep: &Sweep) -> bool {
        sweep.is_periodic
            && self.pass.engine.lanes.is_some()
            && self.writer.ledger().place != Place::Twin
    }

    /// Goes on with the sweep that an earlier pass had to stop, if there is one.
    async fn resume_sweep(&mut self) -> Result<()> {
        let (destination, table) = (self.pass.engine.destination.as_ref(), &self.target.table);
        let Some((sweep, revision)) = self.writer.checkpoint.sweep.clone() else {
            return Ok(());
        };
        if self.may_wait(&sweep) && self.fetcher.is_job_running(&sweep.read).await {
            self.upkeep.is_pending = true;
            return Ok(());
        }
        let Some(_turn) = self.turn_for(&sweep).await else {
            return Ok(());
        };
        let listing = match revision {
            Some(revision) => Met::load(destination, table, revision).await?,
            None => Some(Met::default()),
        };
        self.writer.checkpoint.sweep = None;
        if let Some(listing) = listing {
            let is_job = sweep.read.is_by_bulk();
            self.run_sweep(sweep, Some(listing), is_job, true).await?;
        }
        match revision.filter(|_| !self.upkeep.is_pending) {
            Some(_) => Met::discard(destination, table).await,
            None => Ok(()),
        }
    }

    async fn begin_sweep(&mut self, mut sweep: Sweep) -> Result<()> {
        self.writer.settle().await?;
        let (fetcher, source) = (self.fetcher, &self.fetcher.source);
        let (span, selected) = (&sweep.read.span, sweep.projection(source));
        let restrictions = source.learned.get();
        let stored_rows = self.writer.table().stored().map_or(0, |stored| stored.rows);
        let is_uncounted = self
            .plan
            .is_counted_by_first_page(&sweep, &self.writer.checkpoint);
        let counting = async {
            match is_uncounted {
                true => Ok(fetcher.peek(span, &selected).await),
                false if restrictions.is_slow => Ok(Volume::About(stored_rows)),
                false => fetcher.size_up(span).await,
            }
        };
        let volume = self.pass.engine.unless_cancelled(counting).await??;
        sweep.read.set_volume(volume);
        let is_widened =
            selected.fields.len() < source.whole.fields.len() && self.lacks_many(&sweep).await?;
        if is_widened {
            sweep.select(&source.whole);
        }
        // What an old job would add must be read again, so such a job is waited for.
        let leaves_job = self.may_wait(&sweep) && !is_widened;
        let is_job = !restrictions.no_bulk
            && source.fits_one_query(&selected)
            && Route::choose(self.plan.settings.api, volume, source, &selected) == Route::Bulk;
        let _turn = match leaves_job && is_job {
            true => None,
            false => match self.turn_for(&sweep).await {
                Some(turn) => turn,
                None => return Ok(()),
            },
        };
        self.run_sweep(sweep, None, is_job, leaves_job).await
    }

    async fn run_sweep(
        &mut self,
        sweep: Sweep,
        so_far: Option<Met>,
        is_job: bool,
        leaves_job: bool,
    ) -> Result<()> {
        let fetcher = match self.may_wait(&sweep) && (is_job || !is_short(&sweep)) {
            true => Arc::new(self.fetcher.in_background(!leaves_job)),
            false => self.fetcher.clone(),
        };
        self.sweep(&fetcher, sweep, so_far).await
    }

    /// A place among the few long comparisons, where one is needed. `None` puts the sweep off.
    async fn turn_for(&mut self, sweep: &Sweep) -> Option<Option<Turn>> {
        let is_needed = self.may_wait(sweep) && self.upkeep.lane == Lane::Short && !is_short(sweep);
        let Some(lanes) = self.pass.engine.lanes.as_ref().filter(|_| is_needed) else {
            return Some(None);
        };
        let turn = lanes.enter(Lane::Heavy, self.plan.settings.priority);
        let turn = tokio::time::timeout(WAIT_FOR_A_TURN, turn).await.ok();
        self.upkeep.is_pending |= turn.is_none();
        turn.map(Some)
    }

    /// The org has so many more rows than the table that reading them by Id would cost more than
    /// reading all rows whole.
    async fn lacks_many(&self, sweep: &Sweep) -> Result<bool> {
        let Some(total) = sweep.read.expected() else {
            return Ok(false);
        };
        let many = REST_PAGE_ROWS.max(total * IDS_A_QUERY as u64 / BULK_PAGE_ROWS);
        if total <= many {
            return Ok(false);
        }
        let (table, shape) = (self.writer.table(), &self.writer.checkpoint.shape);
        let stores_deleted = shape.deletes == Deletes::Mark && shape.scope.include_deleted;
        if stores_deleted && total > table.stored().map_or(0, |stored| stored.rows) + many {
            return Ok(true);
        }
        let live = count_live_rows(table).await?;
        if total <= live + many {
            return Ok(false);
        }
        // The rest may be in the recycle bin.
        let counting = self.fetcher.count_live(&sweep.read.span);
        let in_org = self.pass.engine.unless_cancelled(counting).await??;
        Ok(in_org.rows().is_none_or(|rows| rows > live + many))
    }
}

fn is_short(sweep: &Sweep) -> bool {
    match sweep.read.volume {
        Some(Volume::Huge) => false,
        volume => volume.and_then(Volume::estimate) <= Some(SHORT_ROWS),
    }
}
