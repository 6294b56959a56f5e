//! The rows of a query or job, fixed when it starts, and the pages cut from them.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::render::Csv;
use super::{ApiError, State};
use crate::soql::{Plan, Projection, Selected};
use crate::{Counts, Fault};

const ROWS_PER_PIECE: usize = 256;

pub(super) struct ResultSet {
    pub projection: Arc<Projection>,
    pub rows: Vec<Selected>,
    /// The number of rows that the org claims.
    pub total: usize,
}

impl State {
    pub(super) fn result_set(
        &mut self,
        plan: &Plan,
        projection: &Arc<Projection>,
        all: bool,
        fault: Option<&Fault>,
    ) -> Result<ResultSet, ApiError> {
        let rows = plan.rows(&self.db, all, &mut self.rng)?;
        let mut total = rows.len();
        let mut rows: Vec<_> = rows
            .into_iter()
            .filter(|row| !row.phantom)
            .map(|row| projection.select(&self.db, row))
            .collect();
        match fault {
            Some(&Fault::ShortResult { keep, counts }) => {
                rows.truncate(keep);
                if counts == Counts::Lying {
                    total = rows.len();
                }
            }
            Some(Fault::RepeatRow)
                if let Some(id) = rows.iter().find(|s| !s.row.is_deleted()).map(|s| s.row.id) =>
            {
                self.db.edit_at_random(plan.table, id, false);
                rows.push(projection.select(&self.db, &self.db.tables[plan.table].rows[&id]));
                total += 1;
            }
            _ => {}
        }
        Ok(ResultSet {
            projection: projection.clone(),
            rows,
            total,
        })
    }
}

pub(super) struct Page {
    pub sent: Range<usize>,
    /// The number of rows that the org claims.
    pub claimed: usize,
    /// Where the next page starts, if there is one.
    pub next: Option<usize>,
}

impl ResultSet {
    /// These rows with no header, rendered as they are read.
    pub fn csv(self: Arc<Self>, csv: Csv, rows: Range<usize>) -> impl Iterator<Item = Bytes> {
        let end = rows.end;
        rows.step_by(ROWS_PER_PIECE).map(move |start| {
            let mut text = String::new();
            for row in &self.rows[start..end.min(start + ROWS_PER_PIECE)] {
                csv.record(&mut text, &self.projection.columns, row);
            }
            text.into()
        })
    }

    pub fn page(&self, start: usize, size: usize, fault: Option<&Fault>) -> Page {
        let end_after = |rows: usize| start.saturating_add(rows.min(size)).min(self.rows.len());
        let full = end_after(size);
        let (sent, claimed, next) = match fault {
            Some(&Fault::ShortPage { keep }) => (end_after(keep), end_after(keep), end_after(keep)),
            Some(&Fault::LosePageRows {
                keep,
                counts: Counts::Honest,
            }) => (end_after(keep), full, full),
            Some(&Fault::LosePageRows {
                keep,
                counts: Counts::Lying,
            }) => (end_after(keep), end_after(keep), full),
            _ => (full, full, full),
        };
        Page {
            sent: start..sent,
            claimed: claimed - start,
            next: (next < self.rows.len()).then_some(next),
        }
    }
}
