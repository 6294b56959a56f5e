//! A read under way: it runs beside its consumer, and is checked against the org's own count.

use std::sync::Arc;

use chrono::TimeDelta;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::parallel::read_side_by_side;
use super::read::Shortfall;
use super::reader::send;
use super::{Fetcher, Piece, Purpose, Read, Reader, Span, Volume};
use crate::{Api, Error, Projection, Result};

const ATTEMPTS: u32 = 3;

/// Each page in flight holds a batch, and memory must not follow the size of a change.
const CHANGE_PAGES_AT_ONCE: usize = 2;

/// Dropping it stops the read.
pub(crate) struct Reading {
    /// As of the latest mark.
    pub read: Read,
    pieces: mpsc::Receiver<Piece>,
    task: JoinSet<Result<()>>,
    cancel: CancellationToken,
}

impl Reading {
    pub fn start(
        fetcher: &Arc<Fetcher>,
        projection: &Arc<Projection>,
        read: Read,
        cancel: &CancellationToken,
    ) -> Self {
        let (sink, pieces) = mpsc::channel(1);
        let mut task = JoinSet::new();
        task.spawn(read_all(
            fetcher.clone(),
            projection.clone(),
            read.clone(),
            sink,
        ));
        Self {
            read,
            pieces,
            task,
            cancel: cancel.clone(),
        }
    }

    /// `None` once all rows have come. A row may come more than once.
    pub async fn next(&mut self) -> Result<Option<Piece>> {
        let piece = self.cancel.run_until_cancelled(self.pieces.recv()).await;
        let Some(piece) = piece.ok_or(Error::Interrupted)? else {
            if let Some(ended) = self.task.join_next().await {
                ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))?;
            }
            return Ok(None);
        };
        if let Piece::Mark(read) = &piece {
            self.read.clone_from(read);
        }
        Ok(Some(piece))
    }
}

async fn read_all(
    fetcher: Arc<Fetcher>,
    projection: Arc<Projection>,
    mut read: Read,
    sink: mpsc::Sender<Piece>,
) -> Result<()> {
    let (mut attempt, mut api) = (1, fetcher.api);
    loop {
        let done = match read.is_parallel {
            true => read_side_by_side(&fetcher, &projection, api, read, &sink).await?,
            false => {
                let is_change = read.span.purpose == Purpose::Changes;
                let mut reader = Reader::new(&fetcher, projection.clone(), read, sink.clone());
                reader.api = api;
                if is_change {
                    reader.pages_at_once = reader.pages_at_once.min(CHANGE_PAGES_AT_ONCE);
                }
                reader.run().await?
            }
        };
        let may_be_explained = match done.span.purpose {
            // Comparing Ids afterwards is cheaper than loading again.
            Purpose::Load => return Ok(()),
            // Nothing else would find a missed edit that kept its stamp, so these are read again.
            Purpose::Changes | Purpose::Departures => attempt > 1,
            // In a large table some rows often vanish during the read.
            Purpose::Compare => true,
        };
        let Some(shortfall) = done.shortfall() else {
            return Ok(());
        };
        if may_be_explained
            && !done.has_gap
            && is_explained(&fetcher, &done.span, shortfall).await?
        {
            return Ok(());
        }
        tracing::info!("{}: {}", fetcher.source.object, Error::from(shortfall));
        read = Read::new(done.span, None);
        send(&sink, Piece::Mark(read.clone())).await?;
        if attempt == ATTEMPTS {
            return Err(shortfall.into());
        }
        attempt += 1;
        if attempt == ATTEMPTS
            && fetcher
                .shared
                .bulk
                .affords_rest(Some(shortfall.expected), &projection)
        {
            api = Api::Rest;
        }
    }
}

/// Rows that predate the pass and still exist were there throughout, so a whole read has at least
/// as many.
async fn is_explained(fetcher: &Fetcher, span: &Span, shortfall: Shortfall) -> Result<bool> {
    let settled = fetcher
        .source
        .stamped_before(fetcher.began + TimeDelta::seconds(1));
    let count = fetcher.count(span, settled).await;
    Ok(matches!(Volume::of(count)?, Volume::Rows(rows) if rows <= shortfall.received))
}
