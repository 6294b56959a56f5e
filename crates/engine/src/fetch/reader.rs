//! Takes a read to its end, slice by slice, each by the API that costs least.

use std::sync::Arc;

use downpour_salesforce::{ErrorKind, QUERIES_A_CALL};
use futures::future::BoxFuture;
use tokio::sync::mpsc;

use super::groups::MOST_ROWS_IN_GROUPS;
use super::read::{Progress, Slice};
use super::recovery::Setbacks;
use super::{CALLS_A_JOB, Fetcher, Read, Route, Volume, rest_page_rows};
use crate::error::is_outage;
use crate::{Api, Error, Projection, Result, Rows};

/// A part of a job that was too large goes by REST only up to this many pages. Otherwise halving
/// would lead a whole table there, with its cost never weighed.
const MOST_PAGES_OF_A_PART: u64 = 2;

pub(crate) enum Piece {
    Rows(Rows),
    /// Once the rows so far are stored, the read can be resumed from this.
    Mark(Read),
    Notice(String),
}

pub(super) struct Reader<'a> {
    pub(super) fetcher: &'a Fetcher,
    pub(super) projection: Arc<Projection>,
    pub(super) read: Read,
    pub(super) sink: mpsc::Sender<Piece>,
    pub(super) api: Api,
    /// Of one job's results.
    pub(super) pages_at_once: usize,
    /// That of the latest attempt.
    pub(super) route: Route,
    /// Bulk API 1.0 has not refused to cut the object into chunks.
    pub(super) may_chunk: bool,
    pub(super) waits_for_jobs: bool,
    pub(super) setbacks: Setbacks,
}

impl<'a> Reader<'a> {
    pub fn new(
        fetcher: &'a Fetcher,
        projection: Arc<Projection>,
        read: Read,
        sink: mpsc::Sender<Piece>,
    ) -> Self {
        // Files take far longer than their rows, and need the requests that waiting pages would hold.
        let source = &fetcher.source;
        let has_files = !source.bodies.is_empty() && Arc::ptr_eq(&projection, &source.whole);
        Self {
            api: fetcher.api,
            pages_at_once: match has_files {
                true => 1,
                false => fetcher.client.concurrency(),
            },
            waits_for_jobs: fetcher.waits_for_jobs,
            fetcher,
            projection,
            read,
            sink,
            route: Route::None,
            may_chunk: true,
            setbacks: Setbacks::default(),
        }
    }

    /// Boxed, because a reader of column groups runs readers of its own.
    pub fn run(mut self) -> BoxFuture<'a, Result<Read>> {
        Box::pin(async move {
            while !self.read.slices.is_empty() {
                match self.read_first_slice().await {
                    Ok(true) => {
                        self.read.finish_first_slice();
                        self.slice_ended();
                    }
                    Ok(false) => {}
                    Err(error) => self.recover(error).await?,
                }
                self.mark().await?;
            }
            Ok(self.read)
        })
    }

    pub(super) fn slice(&mut self) -> &mut Slice {
        &mut self.read.slices[0]
    }

    pub(super) async fn mark(&self) -> Result<()> {
        send(&self.sink, Piece::Mark(self.read.clone())).await
    }

    /// Says whether the slice is done. If not, others have taken its place.
    async fn read_first_slice(&mut self) -> Result<bool> {
        self.route = Route::None;
        self.route = match self.slice().progress {
            Some(Progress::Rest { .. }) => Route::Rest,
            Some(Progress::Bulk { .. }) => return self.resume_job().await,
            Some(Progress::Parents { .. }) => Route::Parents,
            None => self.choose_route().await?,
        };
        match self.route {
            Route::None => Ok(true),
            Route::Rest => Ok(self.read_by_rest().await? || self.begin_job().await?),
            Route::Bulk => self.begin_job().await,
            Route::Parents => self.read_by_parents().await.map(|()| true),
        }
    }

    async fn choose_route(&mut self) -> Result<Route> {
        let volume = self.volume().await?;
        let few_rows = self.fetcher.answer_sizes.most_rows(&self.projection);
        let page_rows = rest_page_rows(&self.projection).min(few_rows.unwrap_or(u64::MAX));
        let most_pages = match self.setbacks.has_narrowed {
            true => MOST_PAGES_OF_A_PART,
            false => CALLS_A_JOB,
        };
        let api = match self.api {
            Api::Auto if volume.estimate() > Some(most_pages * page_rows) => Api::Bulk,
            api => api,
        };
        Ok(
            match Route::choose(api, volume, &self.fetcher.source, &self.projection) {
                Route::Bulk if self.avoids_bulk(page_rows) => Route::Rest,
                route => route,
            },
        )
    }

    /// Bulk has failed on an earlier day. It is tried again only if REST would cost too much.
    pub(super) fn avoids_bulk(&self, page_rows: u64) -> bool {
        self.fetcher.source.learned.get().no_bulk && self.unaffordable_calls(page_rows).is_none()
    }

    async fn resume_job(&mut self) -> Result<bool> {
        self.route = Route::Bulk;
        self.read_by_bulk().await.map(|()| true)
    }

    async fn begin_job(&mut self) -> Result<bool> {
        self.route = Route::Bulk;
        let fits = self.fetcher.fits_one_query(&self.projection);
        // Groups keep nothing if the budget stops them, and a query does.
        let groups = self.fetcher.groups(&self.projection).len() as u64;
        if !fits && !self.fetcher.has_calls_for(groups * 2 * CALLS_A_JOB) {
            self.api = Api::Rest;
            return Ok(false);
        }
        let job_rows = self
            .setbacks
            .job_rows
            .or(self.fetcher.source.learned.get().job_rows);
        let most = job_rows
            .into_iter()
            .chain((!fits).then_some(MOST_ROWS_IN_GROUPS));
        let volume = self.slice().volume;
        let is_too_large = most.min().is_some_and(|most| {
            volume == Some(Volume::Huge) || volume.and_then(Volume::estimate) > Some(most)
        });
        if is_too_large && self.narrow().await? {
            return Ok(false);
        }
        match fits {
            true => self.read_by_bulk().await?,
            false => self.read_in_groups().await?,
        }
        Ok(true)
    }

    /// Five months to a call, so that an empty one costs next to nothing. The last is counted in its
    /// turn, since a row that is edited meanwhile moves there.
    async fn count_months_ahead(&mut self) -> Result<()> {
        let (source, slices) = (&self.fetcher.source, &mut self.read.slices);
        let ahead = QUERIES_A_CALL.min(slices.len() - 1);
        let is_month = |slice: &Slice| slice.volume.is_none() && slice.label.is_some();
        if ahead < 2
            || self.setbacks.has_split
            || source.learned.get().no_count
            || !slices[..ahead].iter().all(is_month)
        {
            return Ok(());
        }
        let id_only = source.whole.id_only();
        let queries: Vec<_> = slices[..ahead]
            .iter()
            .map(|slice| slice.span.query(source, &id_only))
            .collect();
        for (slice, count) in slices
            .iter_mut()
            .zip(self.fetcher.client.count_each(&queries).await)
        {
            slice.volume = Some(match count {
                Ok(rows) => Volume::Rows(rows),
                Err(error) if is_outage(&error) => return Err(error.into()),
                Err(error) if error.kind() == ErrorKind::Timeout => Volume::Huge,
                Err(_) => Volume::Uncounted,
            });
        }
        Ok(())
    }

    async fn volume(&mut self) -> Result<Volume> {
        self.count_months_ahead().await?;
        let slice = &self.read.slices[0];
        if let Some(volume) = slice.volume {
            return Ok(volume);
        }
        let has_no_count = self.fetcher.source.learned.get().no_count;
        let volume = match slice.span == self.read.span {
            true => *self
                .read
                .volume
                .insert(self.fetcher.size_up(&slice.span).await?),
            false if has_no_count && matches!(self.api, Api::Auto | Api::Rest) => Volume::Uncounted,
            // A part whose count times out is not worth a job: it is split again.
            false => self.fetcher.count(&slice.span, None).await?,
        };
        self.slice().volume = Some(volume);
        Ok(volume)
    }
}

pub(super) async fn send(sink: &mpsc::Sender<Piece>, piece: Piece) -> Result<()> {
    sink.send(piece).await.map_err(|_| Error::Interrupted)
}
