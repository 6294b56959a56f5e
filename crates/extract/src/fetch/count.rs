//! How many rows a read is after, by whichever way the object allows.

use std::time::Duration;

use downpour_model::Result;
use downpour_model::error::is_outage;
use downpour_model::read::{Purpose, RowCount, Span};
use downpour_salesforce::{self as salesforce, Condition, ErrorKind, Literal, Op, Query, RecordId};
use tokio::time::Instant;

use super::Extractor;
use crate::decode::decode_json;
use crate::projection::Projection;

/// The least that the org takes for a page.
const SMALLEST_PAGE: u32 = 200;

/// A count that takes this long alone is the one that held up a shared call.
const SLOW_COUNT: Duration = Duration::from_secs(5);

impl Extractor {
    /// Of the rows in `span` that also meet `condition`. A timeout is an error.
    pub async fn count(
        &self,
        span: &Span,
        condition: Option<Condition>,
    ) -> salesforce::Result<RowCount> {
        let (learned, restrictions) = (&self.source.learned, self.source.learned.get());
        if restrictions.by_parent.is_some() {
            return Ok(RowCount::NeedsFilter);
        }
        let mut query = self.source.query(span, &self.source.whole.id_only());
        query.filter.extend(condition);
        if !restrictions.no_count {
            let began = Instant::now();
            let counted = self.client.count_each(std::slice::from_ref(&query)).await;
            if self.source.may_be_slow && began.elapsed() >= SLOW_COUNT {
                learned.learn(|it| it.is_slow = true);
            }
            match counted.into_iter().next().expect("one each") {
                Ok(rows) => return Ok(RowCount::Rows(rows)),
                Err(error) if is_outage(&error) => return Err(error),
                Err(error) if error.kind() == ErrorKind::Timeout => {
                    learned.learn(|it| (it.no_count, it.is_slow) = (true, true));
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        // A query says how many rows it has on its first page.
        (query.limit, query.page_size) = (restrictions.limit, Some(SMALLEST_PAGE));
        match self.client.query(&query).await {
            Ok(page) => {
                learned.learn(|it| it.no_count = true);
                Ok(RowCount::of_page(page.total_size, &query))
            }
            Err(error) if is_outage(&error) || error.kind() == ErrorKind::Timeout => Err(error),
            Err(_) => Ok(RowCount::Uncounted),
        }
    }

    /// As [`count`](Self::count), for all of a read. A timeout says that the table is large, and
    /// nothing of how much has changed in it.
    pub async fn size_up(&self, span: &Span) -> salesforce::Result<RowCount> {
        match self.count(span, None).await {
            Err(error) if error.kind() == ErrorKind::Timeout => Ok(match span.purpose {
                Purpose::Load | Purpose::Compare => RowCount::Huge,
                Purpose::Changes | Purpose::Departures => RowCount::Uncounted,
            }),
            row_count => row_count,
        }
    }

    /// Of the rows in `span` that are not in the recycle bin.
    pub async fn count_live(&self, span: &Span) -> salesforce::Result<RowCount> {
        let whole = &self.source.whole;
        let is_live = match whole.deleted.map(|at| &whole.fields[at]) {
            Some(flag) if !flag.is_filterable => return Ok(RowCount::Uncounted),
            flag => {
                flag.map(|it| Condition::Compare(it.name.clone(), Op::Eq, Literal::Bool(false)))
            }
        };
        match self.count(span, is_live).await {
            Err(error) if error.kind() == ErrorKind::Timeout => Ok(RowCount::Uncounted),
            row_count => row_count,
        }
    }

    /// For a read that is likely to be small: its own first page counts it, and is kept for it.
    pub async fn peek(&self, span: &Span, projection: &Projection) -> RowCount {
        let query = self.source.rest_query(span, projection);
        let page = self.first_page(&query).await;
        let total = page.as_ref().ok().and_then(|page| page.total_size);
        let row_count = RowCount::of_page(total, &query);
        self.early().peeked = Some((query, page));
        row_count
    }

    /// The least and the greatest Id in `span`, if the org tells.
    pub(super) async fn id_bounds(&self, span: &Span) -> Result<Option<[RecordId; 2]>> {
        if !self.source.pages_by_id() {
            return Ok(None);
        }
        let id_only = self.source.whole.id_only();
        let ends = [false, true].map(|is_descending| Query {
            is_descending,
            limit: Some(1),
            ..self.source.rest_query(span, &id_only)
        });
        let mut bounds = Vec::new();
        for page in self.client.query_each(&ends).await {
            match page {
                Ok(page) => bounds.extend(decode_json(&id_only, [page.records_json()])?.ids),
                Err(error) if is_outage(&error) => return Err(error.into()),
                Err(_) => {}
            }
        }
        Ok(bounds.try_into().ok())
    }
}
