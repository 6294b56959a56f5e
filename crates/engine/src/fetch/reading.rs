//! A read under way: it runs beside its consumer, and is checked against the org's own count.

use std::hash::BuildHasher;
use std::sync::Arc;

use chrono::TimeDelta;
use downpour_salesforce::ErrorKind;
use foldhash::quality::FixedState;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::diagnosis::ensure_ids;
use super::parallel::read_side_by_side;
use super::read::Shortfall;
use super::reader::send;
use super::{Fetcher, Piece, Purpose, Read, Reader, Span, Volume};
use crate::forget::Forgotten;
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
    forgotten: Arc<Forgotten>,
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
            forgotten: fetcher.source.forgotten.clone(),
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
        Ok(Some(match piece {
            Piece::Rows(rows) => {
                ensure_ids(&rows)?;
                Piece::Rows(self.forgotten.sift(rows))
            }
            Piece::Mark(read) => {
                self.read.clone_from(&read);
                Piece::Mark(read)
            }
            notice => notice,
        }))
    }
}

async fn read_all(
    fetcher: Arc<Fetcher>,
    projection: Arc<Projection>,
    mut read: Read,
    sink: mpsc::Sender<Piece>,
) -> Result<()> {
    let (mut attempt, mut api, mut earlier) = (1, fetcher.api, None);
    if read.span.purpose == Purpose::Load {
        // After a shortfall, comparing Ids is cheaper than loading again.
        return read_once(&fetcher, &projection, api, true, read, sink)
            .await
            .map(drop);
    }
    let learned = &fetcher.source.learned;
    loop {
        let (own, pieces) = mpsc::channel(1);
        let (done, digest) = futures::join!(
            read_once(&fetcher, &projection, api, attempt == 1, read, own),
            pass_on(pieces, &sink)
        );
        let done = done?;
        let is_whole_table = done.span == Span::everything();
        let Some(shortfall) = done.shortfall() else {
            if is_whole_table {
                learned.learn(|it| it.shortfall = None);
            }
            return Ok(());
        };
        // Some objects count rows that they give to nobody.
        let never_given = learned.get().shortfall.map_or(0, Shortfall::missing);
        let is_slight =
            (1..=never_given.max(shortfall.expected / 100)).contains(&shortfall.missing());
        let this = Some((digest?, shortfall));
        if is_slight && std::mem::replace(&mut earlier, this) == this {
            if is_whole_table || never_given == 0 {
                learned.learn(|it| it.shortfall = Some(shortfall));
            }
            return Ok(());
        }
        // Nothing else would find a missed edit that kept its stamp, so changes are read again. In a
        // comparison of a large table, some rows often vanish during the read.
        let may_be_explained = attempt > 1 || done.span.purpose == Purpose::Compare;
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

async fn read_once(
    fetcher: &Fetcher,
    projection: &Arc<Projection>,
    api: Api,
    is_first_attempt: bool,
    read: Read,
    sink: mpsc::Sender<Piece>,
) -> Result<Read> {
    if read.is_parallel {
        return read_side_by_side(fetcher, projection, api, read, &sink).await;
    }
    let is_change = read.span.purpose == Purpose::Changes;
    let mut reader = Reader::new(fetcher, projection.clone(), read, sink);
    reader.api = api;
    // Attempts are not counted across passes.
    reader.waits_for_jobs |= !is_first_attempt;
    if is_change {
        reader.pages_at_once = reader.pages_at_once.min(CHANGE_PAGES_AT_ONCE);
    }
    reader.run().await
}

/// Gives a digest of the Ids that went by, in whatever order.
async fn pass_on(mut pieces: mpsc::Receiver<Piece>, sink: &mpsc::Sender<Piece>) -> Result<u64> {
    let mut digest = 0_u64;
    while let Some(piece) = pieces.recv().await {
        if let Piece::Rows(rows) = &piece {
            let hashes = rows.ids.iter().map(|id| FixedState::default().hash_one(id));
            digest = hashes.fold(digest, u64::wrapping_add);
        }
        send(sink, piece).await?;
    }
    Ok(digest)
}

/// Rows that predate the pass and still exist were there throughout, so a whole read has at least
/// as many.
async fn is_explained(fetcher: &Fetcher, span: &Span, shortfall: Shortfall) -> Result<bool> {
    let settled = fetcher
        .source
        .stamped_before(fetcher.began + TimeDelta::seconds(1));
    match fetcher.count(span, settled).await {
        Err(error) if error.kind() == ErrorKind::Timeout => Ok(false),
        count => Ok(matches!(count?, Volume::Rows(rows) if rows <= shortfall.received)),
    }
}
