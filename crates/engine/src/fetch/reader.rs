//! Takes a read to its end, slice by slice, changing tactics whenever the org refuses one.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta};
use downpour_salesforce::{ErrorKind, QUERIES_A_CALL};
use tokio::sync::mpsc;

use super::read::{Progress, Slice};
use super::{Fetcher, REST_PAGE_ROWS, Read, Route, Span, Volume};
use crate::{Api, Error, Projection, Result, Rows};

/// How often a slice may start over without getting any further.
const MOST_RESTARTS: u32 = 4;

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
    pub(super) is_ordered: bool,
    /// Rows a query, for an object that gives one page only.
    pub(super) limit: Option<u32>,
    /// Bulk API 1.0 has not refused to cut the object into chunks.
    pub(super) may_chunk: bool,
    /// Pages in a row that lacked rows.
    pub(super) short_pages: u32,
    failed_jobs: u32,
    restarts: u32,
    /// The most rows that the slice had at a restart.
    furthest: u64,
    has_split: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        fetcher: &'a Fetcher,
        projection: Arc<Projection>,
        read: Read,
        sink: mpsc::Sender<Piece>,
    ) -> Self {
        Self {
            api: fetcher.api,
            pages_at_once: fetcher.client.concurrency(),
            is_ordered: fetcher.source.pages_by_id,
            fetcher,
            projection,
            read,
            sink,
            limit: None,
            may_chunk: true,
            short_pages: 0,
            failed_jobs: 0,
            restarts: 0,
            furthest: 0,
            has_split: false,
        }
    }

    pub async fn run(mut self) -> Result<Read> {
        while !self.read.slices.is_empty() {
            match self.read_first_slice().await {
                Ok(()) => {
                    self.read.finish_first_slice();
                    (self.restarts, self.furthest) = (0, 0);
                }
                Err(error) => self.recover(error).await?,
            }
            self.mark().await?;
        }
        Ok(self.read)
    }

    pub(super) fn slice(&mut self) -> &mut Slice {
        &mut self.read.slices[0]
    }

    pub(super) async fn mark(&self) -> Result<()> {
        send(&self.sink, Piece::Mark(self.read.clone())).await
    }

    async fn read_first_slice(&mut self) -> Result<()> {
        let route = match self.slice().progress {
            Some(Progress::Rest { .. }) => Route::Rest,
            Some(Progress::Bulk { .. }) => Route::Bulk,
            Some(Progress::Parents { .. }) => Route::Parents,
            None => {
                let volume = self.volume().await?;
                // A job has all the fields in one query, which the org may be known to refuse.
                let fits = self.fetcher.fits_one_query(&self.projection);
                let api = if fits { self.api } else { Api::Rest };
                Route::choose(api, volume, &self.fetcher.source, &self.projection)
            }
        };
        match route {
            Route::None => Ok(()),
            Route::Rest => self.read_by_rest().await,
            Route::Bulk => self.read_by_bulk().await,
            Route::Parents => self.read_by_parents().await,
        }
    }

    /// Five months to a call, so that an empty one costs next to nothing. The last is counted in its
    /// turn, since a row that is edited meanwhile moves there.
    async fn count_months_ahead(&mut self) -> Result<()> {
        let (source, slices) = (&self.fetcher.source, &mut self.read.slices);
        let ahead = QUERIES_A_CALL.min(slices.len() - 1);
        let is_month = |slice: &Slice| slice.volume.is_none() && slice.label.is_some();
        if ahead < 2 || self.has_split || !slices[..ahead].iter().all(is_month) {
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
            slice.volume = Some(Volume::of(count)?);
        }
        Ok(())
    }

    async fn volume(&mut self) -> Result<Volume> {
        self.count_months_ahead().await?;
        let slice = &self.read.slices[0];
        if let Some(volume) = slice.volume {
            return Ok(volume);
        }
        let is_part = slice.span != self.read.span;
        let volume = match self.fetcher.count(&slice.span, None).await {
            // A part that is still too large to count is not worth a job: split it again.
            Err(error) if is_part && error.kind() == ErrorKind::Timeout => return Err(error.into()),
            count => Volume::of(count)?,
        };
        self.slice().volume = Some(volume);
        if !is_part {
            self.read.volume = Some(volume);
        }
        Ok(volume)
    }

    /// Changes the first slice or our tactics so that another attempt may work, or gives up.
    async fn recover(&mut self, error: Error) -> Result<()> {
        use ErrorKind::*;
        let is_job = matches!(self.slice().progress, Some(Progress::Bulk { .. }));
        let is_by_parents = matches!(self.slice().progress, Some(Progress::Parents { .. }));
        match (&error, error.org_kind()) {
            (_, Some(Timeout)) => return self.split(error).await,
            (_, Some(TooComplicated | TooLong)) if self.fetcher.select_fewer(&self.projection) => {
                self.api = Api::Rest;
            }
            (_, Some(NeedsFilter)) if !is_by_parents => {
                self.slice().progress = Some(Progress::Parents { after: None });
                return Ok(());
            }
            (_, Some(BulkRefused)) if self.api != Api::Rest || is_job => {
                self.leave_bulk(&error).await?
            }
            (_, Some(CannotChunk)) if self.may_chunk => self.may_chunk = false,
            (Error::BulkBudget, _) | (_, Some(BulkAllowance)) => {
                let rows = self.slice().volume.and_then(Volume::rows);
                if self.api != Api::Auto
                    || !self
                        .fetcher
                        .shared
                        .bulk
                        .affords_rest(rows, &self.projection)
                {
                    return Err(error);
                }
                self.leave_bulk(&error).await?;
            }
            (Error::Short { .. } | Error::Unintelligible(_), _)
            | (_, Some(JobFailed | NotFound | CannotPage | BadFilter | MalformedQuery | Other))
                if is_job =>
            {
                self.failed_jobs += 1;
                if self.failed_jobs >= 2 {
                    self.leave_bulk(&error).await?;
                }
            }
            (_, Some(CannotPage)) if self.is_ordered && !is_by_parents && self.limit != Some(1) => {
                self.limit = Some(
                    self.limit
                        .map_or(REST_PAGE_ROWS as u32, |limit| (limit / 10).max(1)),
                );
            }
            (_, Some(BadFilter | MalformedQuery)) if self.is_ordered && !is_by_parents => {
                (self.is_ordered, self.limit, self.api) = (false, None, Api::Rest);
            }
            (_, Some(LocatorGone)) => {
                let received = self.slice().received;
                self.restarts = if received > self.furthest {
                    0
                } else {
                    self.restarts + 1
                };
                self.furthest = self.furthest.max(received);
                if self.restarts > MOST_RESTARTS {
                    return Err(error);
                }
            }
            (_, Some(UnknownField)) if is_job => {
                // The failed job must not be picked up again once the fields are mended.
                self.slice().restart();
                self.mark().await?;
                return Err(error);
            }
            _ => return Err(error),
        }
        tracing::debug!(
            "{}: trying another way after: {error}",
            self.fetcher.source.object
        );
        if is_job {
            // A job that failed needs no abort, but one that is stuck does.
            self.fetcher.abandon(&self.read).await;
        }
        if is_job || !self.is_ordered {
            self.slice().restart();
        }
        Ok(())
    }

    async fn leave_bulk(&mut self, why: &Error) -> Result<()> {
        self.api = Api::Rest;
        send(
            &self.sink,
            Piece::Notice(format!("read by REST instead of Bulk, because {why}")),
        )
        .await
    }

    async fn split(&mut self, timeout: Error) -> Result<()> {
        let (fetcher, source) = (self.fetcher, &self.fetcher.source);
        if !std::mem::replace(&mut self.has_split, true) && source.has_cursor() {
            // If even a second with no rows times out, narrowing would only waste calls.
            let nothing = Span {
                from: Some(DateTime::UNIX_EPOCH),
                until: Some(DateTime::UNIX_EPOCH + TimeDelta::seconds(1)),
                ..self.read.span.clone()
            };
            let canary = nothing.query(source, &source.whole.keys());
            match fetcher.client.query(&canary).await {
                Err(error) if error.kind() != ErrorKind::NeedsFilter => return Err(error.into()),
                _ => {}
            }
        }
        if self.read.split_first_slice(source, fetcher.began) {
            Ok(())
        } else {
            Err(timeout)
        }
    }
}

pub(super) async fn send(sink: &mpsc::Sender<Piece>, piece: Piece) -> Result<()> {
    sink.send(piece).await.map_err(|_| Error::Interrupted)
}
