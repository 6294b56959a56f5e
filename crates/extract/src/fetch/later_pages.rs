//! The org may choose a query's rows at its start and fill in each later page as it is asked for, so
//! a row that has been edited since may no longer meet `where`.

use downpour_model::Result;
use downpour_model::read::Span;
use downpour_model::watermark::{CLOCK_SLACK, OrgTime};
use downpour_salesforce::{Condition, Literal, Op, RecordId};
use foldhash::HashSet;
use futures::future::BoxFuture;

use super::Extractor;
use crate::rows::Rows;

impl Extractor {
    /// Without the rows that were edited during the pass and no longer meet `where`.
    ///
    /// Boxed, because the query that tells has pages of its own.
    pub(super) fn still_matching(&self, rows: Rows) -> BoxFuture<'_, Result<Rows>> {
        Box::pin(async move {
            let since = self.began - CLOCK_SLACK;
            let is_recent = |row: usize| rows.stamp(row) >= Some(since.timestamp_micros());
            let doubted = (0..rows.len()).filter(|&row| is_recent(row));
            let doubted: Vec<RecordId> = doubted.map(|row| rows.ids[row]).collect();
            if self.source.scope.filter.is_none() || doubted.is_empty() {
                return Ok(rows);
            }
            let matching = match self.matching_among(&doubted, since).await {
                Err(error) if error.is_about_query() => return Ok(rows),
                matching => matching?,
            };
            let is_kept = |&row: &usize| !is_recent(row) || matching.contains(&rows.ids[row]);
            let kept: Vec<usize> = (0..rows.len()).filter(is_kept).collect();
            Ok(rows.keep(&kept))
        })
    }

    /// Of rows that were edited `since` then. An object that takes no list of Ids gives others too.
    async fn matching_among(&self, ids: &[RecordId], since: OrgTime) -> Result<HashSet<RecordId>> {
        let (source, id_only) = (&self.source, self.source.whole.id_only());
        if source.looks_up_ids() {
            let found = self.read_ids(&id_only, ids).await?;
            return Ok(found.into_iter().flat_map(|rows| rows.ids).collect());
        }
        let span = Span {
            from: source
                .filters_by_cursor()
                .then(|| source.first_stamp_since(since)),
            ..Span::everything()
        };
        let mut query = source.query(&span, &id_only);
        if source.pages_by_id() {
            let bound = |op, id: Option<&RecordId>| {
                Some(Condition::Compare(
                    source.id().clone(),
                    op,
                    Literal::Id(*id?),
                ))
            };
            query.filter.extend(bound(Op::Ge, ids.iter().min()));
            query.filter.extend(bound(Op::Le, ids.iter().max()));
        }
        let found = self.read_whole(&id_only, &query).await?;
        Ok(found.ids.into_iter().collect())
    }
}
