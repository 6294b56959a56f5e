//! Reads some columns for all rows and writes only the rows that differ.

use super::met::Met;
use super::steps::Steps;
use crate::checkpoint::Owed;
use crate::compare::IDS_A_SEARCH;
use crate::compare::stored_ids;
use crate::fetch::{IDS_A_QUERY, Piece, Reading};
use crate::id_set::IdSet;
use crate::plan::Sweep;
use crate::write::Trust;
use crate::{Activity, Error, Outcome, Result};

/// More absences than this, and than this share of the table, look like a lost permission.
const MASS_DELETE_ROWS: u64 = 1_000;
const MASS_DELETE_PERCENT: u64 = 20;

impl Steps<'_> {
    /// Goes on with the sweep that an earlier pass had to stop, if there is one.
    pub(super) async fn resume_sweep(&mut self) -> Result<()> {
        let destination = self.pass.engine.destination.as_ref();
        let Some((sweep, revision)) = self.writer.checkpoint.sweep.clone() else {
            return Ok(());
        };
        let listing = Met::load(destination, &self.target.table, revision).await?;
        self.writer.checkpoint.sweep = None;
        if let Some(listing) = listing {
            self.sweep(sweep, Some(listing)).await?;
        }
        Met::discard(destination, &self.target.table).await
    }

    /// `so_far` is what an earlier pass met.
    pub(super) async fn sweep(&mut self, mut sweep: Sweep, so_far: Option<Met>) -> Result<()> {
        self.writer.settle().await?;
        let stored_rows = self.writer.table().stored().map(|stored| stored.rows);
        self.begin(Activity::Compare, sweep.read.rows_left().or(stored_rows));
        let trust = Trust {
            is_latest: false,
            // A job's results date from the job, and the table has moved on since.
            settled_before: (so_far.is_some() && sweep.read.is_by_bulk())
                .then_some(sweep.settled_before),
            refreshes: sweep.writes_formulas,
        };
        let synced_at = self.writer.checkpoint.synced_at;
        let mut listing = so_far.unwrap_or_default();
        match self.compare_all(&mut sweep, &mut listing, trust).await {
            Ok(()) => {}
            Err(error) if matches!(error.outcome(), Outcome::Stopped | Outcome::Interrupted) => {
                let revision = listing
                    .save(self.pass.engine.destination.as_ref(), &self.target.table)
                    .await?;
                sweep.synced_at.get_or_insert(synced_at);
                self.writer.checkpoint.sweep = Some((sweep, revision));
                return Err(error);
            }
            Err(error) => {
                self.fetcher.abandon(&sweep.read).await;
                return Err(error);
            }
        }
        // Only now: a row that was not listed may be back by the next pass, without its values.
        let checkpoint = &mut self.writer.checkpoint;
        checkpoint.owed = Owed::default();
        if sweep.refreshes {
            checkpoint.refreshed_at = sweep.began;
        }
        if sweep.reconciles {
            checkpoint.reconciled_at = sweep.began;
        }
        Ok(())
    }

    /// Leaves in `sweep` and `listing` how far it got.
    async fn compare_all(
        &mut self,
        sweep: &mut Sweep,
        listing: &mut Met,
        trust: Trust,
    ) -> Result<()> {
        let projection = sweep.projection(&self.fetcher.source);
        let mut reading = Reading::start(
            self.fetcher,
            &projection,
            sweep.read.clone(),
            &self.pass.engine.cancel,
        );
        while let Some(piece) = reading.next().await? {
            match piece {
                Piece::Notice(notice) => self.notices.push(notice),
                Piece::Mark(read) => sweep.read = read,
                Piece::Rows(rows) => {
                    let count = rows.len();
                    listing.listed.extend(rows.ids.iter().copied())?;
                    listing.unsettled.extend(self.store(rows, trust).await?)?;
                    self.progress(count);
                }
            }
        }
        // It has been held against the org's count, which later changes must not reopen.
        sweep.read.close();
        self.settle_all(listing, sweep.writes_formulas).await?;
        if sweep.reconciles {
            self.delete_absent(&mut listing.listed, sweep).await?;
        }
        Ok(())
    }

    /// Those that are not reached stay in the listing.
    async fn settle_all(&mut self, listing: &mut Met, refreshes: bool) -> Result<()> {
        let mut unsettled = std::mem::take(&mut listing.unsettled).into_sorted()?;
        let mut outcome = Ok(());
        while let Some(ids) = unsettled.next_chunk(IDS_A_QUERY)? {
            if outcome.is_ok() {
                outcome = self.read_some_again(ids.clone(), refreshes).await;
            }
            if outcome.is_err() {
                listing.unsettled.extend(ids)?;
            }
        }
        outcome
    }

    /// What the sweep has staged is of listed rows only, so the committed rows will do. One that was
    /// written after the sweep began may be newer than its listing.
    async fn delete_absent(&mut self, listed: &mut IdSet, sweep: &Sweep) -> Result<()> {
        let accepts = |deleted: bool| sweep.drops_flagged || !deleted;
        let stored = stored_ids(self.writer.table(), accepts, sweep.synced_at).await?;
        let (mut absent, mut count) = stored.ids.without(listed.duplicate()?)?;
        if sweep.drops_flagged {
            (absent, count) = self.drop_flagged(absent).await?;
        }
        let is_mass = count > MASS_DELETE_ROWS && count * 100 > stored.count * MASS_DELETE_PERCENT;
        if is_mass
            && !self.pass.request.allow_mass_delete
            && !self.writer.checkpoint.owed.mass_delete
        {
            return Err(Error::needs_operator(
                format!(
                    "{count} of the table's {} rows are no longer in the org, and its delete log does not list them; they have not been deleted from the table",
                    stored.count
                ),
                format!(
                    "if the user has lost access to them, restore it; if they are really gone, run `downpour sync --allow-mass-delete {}`",
                    self.target.object
                ),
            ));
        }
        self.writer.remove_alien(stored.alien).await?;
        self.read_again(absent).await
    }

    /// Removes those that were deleted already, and gives the others.
    async fn drop_flagged(&mut self, absent: IdSet) -> Result<(IdSet, u64)> {
        let (mut absent, mut others, mut count) = (absent.into_sorted()?, IdSet::default(), 0);
        while let Some(mut ids) = absent.next_chunk(IDS_A_SEARCH)? {
            let live = self.writer.live_among(&ids).await?;
            ids.retain(|id| live.binary_search(id).is_err());
            self.writer.delete(&ids).await?;
            count += live.len() as u64;
            others.extend(live)?;
        }
        Ok((others, count))
    }
}
