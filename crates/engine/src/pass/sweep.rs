//! Reads some columns for many rows and writes only the rows that differ.

use std::sync::Arc;

use itertools::Itertools;

use super::met::Met;
use super::reread::Doubt;
use super::steps::Steps;
use crate::checkpoint::Owed;
use crate::fetch::{Fetcher, Piece, Reading};
use crate::plan::Sweep;
use crate::write::{Mended, Trust};
use crate::{Activity, Error, Outcome, Result};

impl Steps<'_> {
    /// `so_far` is what an earlier pass met.
    pub(super) async fn sweep(
        &mut self,
        fetcher: &Arc<Fetcher>,
        mut sweep: Sweep,
        so_far: Option<Met>,
    ) -> Result<()> {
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
        // A table that is read whole in every pass has nothing to mend: that is how it gets its changes.
        self.writer.mended = (sweep.audits && !sweep.is_full_read).then(Mended::default);
        let compared = self
            .compare_all(fetcher, &mut sweep, &mut listing, trust)
            .await;
        self.report_mended(&sweep);
        let error = match compared {
            Ok(()) => return self.record(&sweep).await,
            Err(error) => error,
        };
        self.upkeep.is_pending = matches!(error, Error::JobPending);
        if !self.upkeep.is_pending
            && !matches!(error.outcome(), Outcome::Stopped | Outcome::Interrupted)
        {
            self.fetcher.abandon(&sweep.read).await;
            return Err(error);
        }
        let revision = match listing.listed.is_empty() {
            true => None,
            false => Some(
                listing
                    .save(self.pass.engine.destination.as_ref(), &self.target.table)
                    .await?,
            ),
        };
        sweep.synced_at.get_or_insert(synced_at);
        self.writer.checkpoint.sweep = Some((sweep, revision));
        self.upkeep.is_pending.then_some(()).ok_or(error)
    }

    /// Leaves in `sweep` and `listing` how far it got.
    async fn compare_all(
        &mut self,
        fetcher: &Arc<Fetcher>,
        sweep: &mut Sweep,
        listing: &mut Met,
        trust: Trust,
    ) -> Result<()> {
        let (projection, cancel) = (sweep.projection(&fetcher.source), &self.pass.engine.cancel);
        let mut reading = Reading::start(fetcher, &projection, sweep.read.clone(), cancel);
        let calls_before = fetcher.calls();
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
        if sweep.is_full_read && fetcher.source.learned.get().by_parent.is_some() {
            self.writer.checkpoint.calls_by_parent = fetcher.calls() - calls_before;
        }
        // It has been held against the org's count, which later changes must not reopen.
        sweep.read.close();
        let doubt = if sweep.writes_formulas {
            Doubt::Stale
        } else {
            Doubt::Changed
        };
        self.read_again(&mut listing.unsettled, doubt).await?;
        if sweep.reconciles {
            self.delete_absent(&mut listing.listed, sweep).await?;
        }
        Ok(())
    }

    /// Only once it has ended: a row that was not listed may be back by the next pass, without its
    /// values.
    async fn record(&mut self, sweep: &Sweep) -> Result<()> {
        let owed = &self.writer.checkpoint.owed;
        if owed.reconcile || owed.repair {
            self.writer.remove_repeats().await?;
        }
        if sweep.refreshes {
            let recomputing = self
                .writer
                .recompute_clock_columns(&self.pass.engine.cancel);
            recomputing.await?;
        }
        let checkpoint = &mut self.writer.checkpoint;
        if !sweep.is_periodic {
            checkpoint.owed = Owed::default();
        }
        if sweep.is_full_read {
            checkpoint.complete_to = checkpoint.complete_to.max(Some(sweep.began));
        }
        if sweep.refreshes {
            checkpoint.refreshed_at = sweep.began;
        }
        if sweep.reconciles && sweep.is_of_whole_table() {
            checkpoint.reconciled_at = sweep.began;
        }
        if sweep.audits {
            checkpoint.audit.record(&sweep.read.span, sweep.began);
            self.upkeep.has_ended_audit |=
                !sweep.drops_flagged && sweep.read.span.through_id.is_none();
        }
        Ok(())
    }

    fn report_mended(&mut self, sweep: &Sweep) {
        let Some(Mended { rows, mut columns }) = self.writer.mended.take().filter(|it| it.rows > 0)
        else {
            return;
        };
        let audit = &mut self.writer.checkpoint.audit;
        (audit.mended, audit.mended_at) = (audit.mended + rows, Some(self.plan.began()));
        columns.retain(|_| sweep.learns);
        let rows = if rows == 1 {
            "1 row".into()
        } else {
            format!("{rows} rows")
        };
        let mut notice = format!("the audit mended {rows} that differed from the org");
        if !columns.is_empty() {
            let names = columns.iter().join("`, `");
            notice +=
                &format!("; `{names}` changed with no stamp, so `refresh` reads that from now on");
        }
        audit.caught.extend(columns);
        self.notices.push(notice);
    }
}
