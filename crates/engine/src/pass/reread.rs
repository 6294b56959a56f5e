//! Reads again the rows that a listing or a log has put in doubt, by whichever way costs least.

use downpour_salesforce::RecordId;
use foldhash::HashSet;

use super::steps::Steps;
use crate::compare::IDS_A_SEARCH;
use crate::fetch::{
    BULK_PAGE_ROWS, CALLS_A_JOB, IDS_A_QUERY, Piece, Read, Reading, Route, Span, rest_page_rows,
};
use crate::id_set::IdSet;
use crate::write::Trust;
use crate::{Activity, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubt {
    /// The org lists them, and not as they are stored.
    Changed,
    /// The same, and a difference in formulas alone is written too.
    Stale,
    /// The org is unlikely to have them.
    Gone,
}

impl Steps<'_> {
    /// Stores what the org says of these rows now, and deletes those that it lacks. After an error,
    /// `ids` has those that were not reached.
    pub(super) async fn read_again(&mut self, ids: &mut IdSet, doubt: Doubt) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let source = &self.fetcher.source;
        let trust = Trust {
            is_latest: true,
            settled_before: None,
            refreshes: doubt == Doubt::Stale,
        };
        if !source.looks_up_ids() {
            return self.read_all_again(ids, trust, doubt).await;
        }
        if doubt != Doubt::Gone
            && let Some(range) = self.cheaper_range(ids).await?
        {
            self.read_range(range, ids, trust).await?;
        }
        let (mut left, mut outcome) = (std::mem::take(ids).into_sorted()?, Ok(()));
        while let Some(some) = left.next_chunk(IDS_A_QUERY)? {
            if outcome.is_ok() {
                outcome = self.look_up(some.clone(), trust, doubt).await;
            }
            if outcome.is_err() {
                ids.extend(some)?;
            }
        }
        match outcome {
            Err(error) if error.is_about_query() => {
                self.read_all_again(ids, trust, doubt).await?;
                source.learned.learn(|it| it.no_lookup = true);
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn look_up(
        &mut self,
        mut asked: Vec<RecordId>,
        trust: Trust,
        doubt: Doubt,
    ) -> Result<()> {
        let count = asked.len();
        let (fetcher, engine) = (self.fetcher, &self.pass.engine);
        let mut lookup = fetcher.look_up(&fetcher.source.whole, &asked);
        while let Some(rows) = engine.unless_cancelled(lookup.next()).await?? {
            let found: HashSet<RecordId> = rows.ids.iter().copied().collect();
            asked.retain(|id| !found.contains(id));
            self.store(rows, trust).await?;
        }
        self.delete_unfound(asked, doubt).await?;
        if self.writer.activity != Activity::Compare {
            self.progress(count);
        }
        Ok(())
    }

    async fn delete_unfound(&mut self, ids: Vec<RecordId>, doubt: Doubt) -> Result<()> {
        match doubt {
            Doubt::Gone => self.writer.delete(&ids).await,
            Doubt::Changed | Doubt::Stale => self.delete_unless_kept(ids).await,
        }
    }

    /// A job for all rows between the least and the greatest of `ids`, if that takes fewer calls.
    async fn cheaper_range(&self, ids: &mut IdSet) -> Result<Option<Read>> {
        let source = &self.fetcher.source;
        let mut span = Span::everything();
        let count;
        (*ids, count) = std::mem::take(ids).filter(|id| {
            // The least is left to be looked up.
            (span.after_id, span.through_id) = (span.after_id.or(Some(id)), Some(id));
            Ok(true)
        })?;
        let by_id = count / rest_page_rows(&source.whole).min(IDS_A_QUERY as u64);
        if by_id <= CALLS_A_JOB + 2
            || !self.fetcher.has_calls_for(2 * CALLS_A_JOB)
            || !source.pages_by_id()
            || source.learned.get().no_bulk
        {
            return Ok(None);
        }
        let counting = self.fetcher.size_up(&span);
        let volume = self.pass.engine.unless_cancelled(counting).await??;
        let by_job = volume
            .rows()
            .map(|rows| CALLS_A_JOB + rows.div_ceil(BULK_PAGE_ROWS));
        let route = Route::choose(self.plan.settings.api, volume, source, &source.whole);
        let by_pages = volume
            .rows()
            .map(|rows| rows / rest_page_rows(&source.whole));
        let calls = if route == Route::Bulk {
            by_job
        } else {
            by_pages
        };
        Ok(calls
            // Unlike a lookup, it keeps nothing if the budget stops it.
            .filter(|calls| *calls < by_id && self.fetcher.has_calls_for(2 * calls))
            .map(|_| Read::new(span, Some(volume))))
    }

    /// Takes the rows that come out of `ids`.
    async fn read_range(&mut self, read: Read, ids: &mut IdSet, trust: Trust) -> Result<()> {
        let (whole, cancel) = (&self.fetcher.source.whole, &self.pass.engine.cancel);
        self.fetcher.discard_early_pages();
        let (mut reading, mut came) = (
            Reading::start(self.fetcher, whole, read, cancel),
            IdSet::default(),
        );
        let stored: Result<()> = async {
            while let Some(piece) = reading.next().await? {
                if let Piece::Rows(rows) = piece {
                    came.extend(rows.ids.iter().copied())?;
                    self.store(rows, trust).await?;
                }
            }
            Ok(())
        }
        .await;
        self.fetcher.abandon(&reading.read).await;
        *ids = std::mem::take(ids).without(came)?.0;
        stored
    }

    /// For an object that gives no row by its Id.
    async fn read_all_again(&mut self, ids: &mut IdSet, trust: Trust, doubt: Doubt) -> Result<()> {
        self.read_range(Read::new(Span::everything(), None), ids, trust)
            .await?;
        let mut gone = std::mem::take(ids).into_sorted()?;
        while let Some(ids) = gone.next_chunk(IDS_A_SEARCH)? {
            self.delete_unfound(ids, doubt).await?;
        }
        Ok(())
    }
}
