//! A slice with more fields than one job may have: a job for each group of columns, joined by Id.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::by_id::join;
use super::reader::send;
use super::spool::Spool;
use super::{IDS_A_QUERY, Piece, Read, Reader};
use crate::compare::BATCH_BYTES;
use crate::id_set::IdSet;
use crate::{Projection, Result, Rows};

/// All groups but the last wait on disk, and a slice that is stopped begins again.
pub(super) const MOST_ROWS_IN_GROUPS: u64 = 500_000;

/// What becomes of a group's rows.
enum Use<'a> {
    Keep(&'a mut Spool),
    /// The Ids are of rows that changed between the groups' jobs.
    Join(&'a mut [Spool], &'a mut IdSet),
}

impl Reader<'_> {
    pub(super) async fn read_in_groups(&mut self) -> Result<()> {
        let mut groups = self.fetcher.groups(&self.projection);
        let last = groups.pop().expect("there are fields");
        let (mut spools, mut torn) = (Vec::new(), IdSet::default());
        for group in groups {
            let mut spool = Spool::new(group.clone())?;
            self.read_group(group, Use::Keep(&mut spool)).await?;
            spools.push(spool);
        }
        // A row that only the last group has is torn, so only this read must be whole.
        let done = self
            .read_group(last, Use::Join(&mut spools, &mut torn))
            .await?;
        let mut torn = torn.into_sorted()?;
        while let Some(ids) = torn.next_chunk(IDS_A_QUERY)? {
            self.hand_on_by_id(&ids).await?;
        }
        self.slice().received = done.received();
        self.read.has_gap |= done.has_gap;
        Ok(())
    }

    async fn read_group(&self, group: Arc<Projection>, mut usage: Use<'_>) -> Result<Read> {
        let slice = &self.read.slices[0];
        let mut latest = Read::new(slice.span.clone(), slice.volume);
        let (sink, mut pieces) = mpsc::channel(1);
        let mut reader = Reader::new(self.fetcher, group, latest.clone(), sink);
        (reader.api, reader.waits_for_jobs) = (self.api, true);
        (reader.pages_at_once, reader.may_chunk) = (self.pages_at_once, false);
        let marked = &mut latest;
        let take = async move {
            while let Some(piece) = pieces.recv().await {
                match piece {
                    Piece::Rows(rows) => self.take(rows, &mut usage).await?,
                    Piece::Mark(read) => *marked = read,
                    notice @ Piece::Notice(_) => send(&self.sink, notice).await?,
                }
            }
            Ok(())
        };
        let (read, taken): (_, Result<()>) = futures::join!(reader.run(), take);
        self.fetcher.abandon(&latest).await;
        taken.and(read)
    }

    async fn take(&self, mut rows: Rows, usage: &mut Use<'_>) -> Result<()> {
        let mut rejected = Rows::empty(self.projection.clone());
        rejected.rejects = std::mem::take(&mut rows.rejects);
        if !rejected.rejects.is_empty() {
            send(&self.sink, Piece::Rows(rejected)).await?;
        }
        let (spools, torn) = match usage {
            Use::Keep(spool) => return spool.add(&rows),
            Use::Join(spools, torn) => (spools, torn),
        };
        let mut left = (0..rows.len()).peekable();
        while left.peek().is_some() {
            // A joined batch has all the fields, so it has fewer rows than a group's.
            let (mut some, mut bytes) = (Vec::new(), 0);
            while let Some(row) = left.next_if(|_| bytes < BATCH_BYTES) {
                let sizes = spools.iter_mut().map(|it| it.bytes_of(rows.ids[row]));
                bytes += sizes.sum::<usize>();
                some.push(row);
            }
            let mut groups = vec![rows.pick(&some)];
            for spool in spools.iter_mut() {
                groups.push(spool.find(&groups[0].ids)?);
            }
            let (whole, others) = join(&self.projection, &groups);
            torn.extend(others)?;
            send(&self.sink, Piece::Rows(whole)).await?;
        }
        Ok(())
    }
}
