//! A slice with more fields than one job may have: a job for each group of columns, joined by Id.

use std::sync::Arc;

use downpour_model::Result;
use downpour_model::read::ReadState;
use downpour_model::values::BATCH_BYTES;
use tokio::sync::mpsc;

use super::by_id::{IDS_A_QUERY, join};
use super::reader::{ReadEvent, SliceReader, send};
use super::spool::Spool;
use crate::id_set::IdSet;
use crate::projection::Projection;
use crate::rows::Rows;

/// All groups but the last wait on disk, and a slice that is stopped begins again.
pub(super) const MOST_ROWS_IN_GROUPS: u64 = 500_000;

/// What becomes of a group's rows.
enum Use<'a> {
    Keep(&'a mut Spool),
    /// The Ids are of rows that changed between the groups' jobs.
    Join(&'a mut [Spool], &'a mut IdSet),
}

impl SliceReader<'_> {
    pub(super) async fn read_in_groups(&mut self) -> Result<()> {
        let mut groups = self.extractor.groups(&self.projection);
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

    async fn read_group(&self, group: Arc<Projection>, mut usage: Use<'_>) -> Result<ReadState> {
        let slice = &self.read.slices[0];
        let mut latest = ReadState::new(slice.span.clone(), slice.row_count);
        let (sink, mut events) = mpsc::channel(1);
        let mut reader = SliceReader::new(self.extractor, group, latest.clone(), sink);
        (reader.api, reader.waits_for_jobs) = (self.api, true);
        (reader.pages_at_once, reader.may_chunk) = (self.pages_at_once, false);
        let marked = &mut latest;
        let take = async move {
            while let Some(event) = events.recv().await {
                match event {
                    ReadEvent::Rows(rows) => self.take(rows, &mut usage).await?,
                    ReadEvent::SavePoint(read) => *marked = read,
                    notice @ ReadEvent::Notice(_) => send(&self.sink, notice).await?,
                }
            }
            Ok(())
        };
        let (read, taken): (_, Result<()>) = futures::join!(reader.run(), take);
        self.extractor.abandon(&latest).await;
        taken.and(read)
    }

    async fn take(&self, mut rows: Rows, usage: &mut Use<'_>) -> Result<()> {
        let mut rejected = Rows::empty(self.projection.clone());
        rejected.value_errors = std::mem::take(&mut rows.value_errors);
        if !rejected.value_errors.is_empty() {
            send(&self.sink, ReadEvent::Rows(rejected)).await?;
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
            send(&self.sink, ReadEvent::Rows(whole)).await?;
        }
        Ok(())
    }
}
