//! A derived table against the tracked one, which `verify` holds against the org.

use arrow_array::cast::AsArray;
use downpour_destination::{ID_COLUMN, Table, arrow_schema};
use downpour_salesforce::RecordId;

use super::Derived;
use super::judge::Judged;
use super::membership::DueRows;
use crate::schema::Values;
use crate::verify::Tally;
use crate::{DifferenceKind, Error, Result};

impl Derived<'_> {
    pub async fn check(&mut self, tracked: &mut dyn Table, tally: &mut Tally) -> Result<()> {
        let is_current = self
            .saved
            .as_ref()
            .is_some_and(|saved| saved.form == self.form && !saved.is_behind(&self.tracked));
        let schema = arrow_schema(&self.packing.columns);
        if !is_current
            || self
                .table
                .stored()
                .is_none_or(|stored| stored.schema.fields() != schema.fields())
        {
            return Err(Error::needs_operator(
                format!(
                    "`{}` has not caught up with the rows that were synced",
                    self.form.table_name(&self.target.table)
                ),
                "run `downpour sync` first",
            ));
        }
        let membership = self.whole_membership(tracked).await?;
        let mut surplus = membership.surplus.into_sorted()?;
        while let Some(id) = surplus.pop()? {
            tally.note(id, DifferenceKind::Extra, Vec::new)?;
        }
        let mut due = DueRows::new(membership.due, &self.shaper.columns)?;
        while let Some(rows) = self.engine.unless_cancelled(due.next(tracked)).await?? {
            let mut judging = self.begin_judging(&rows, None).await?;
            while let Some(judged) = self.judge(&rows, &mut judging).await? {
                self.note(&rows, judged, tally)?;
            }
        }
        Ok(())
    }

    fn note(&self, rows: &Values, judged: Judged, tally: &mut Tally) -> Result<()> {
        let id = |row| rows.0[ID_COLUMN].as_string::<i32>().value(row);
        for row in judged.new {
            tally.note(RecordId::parse(id(row))?, DifferenceKind::Missing, Vec::new)?;
        }
        for mut differing in judged.differing {
            // Each table computes a column that reads the clock at a moment of its own.
            differing
                .columns
                .retain(|name| !self.shaper.is_volatile(name));
            if differing.columns.is_empty() {
                continue;
            }
            tally.note(
                RecordId::parse(id(differing.row))?,
                DifferenceKind::Different,
                || differing.columns,
            )?;
        }
        judged
            .repeats
            .iter()
            .for_each(|(row, _)| tally.surplus(id(*row)));
        Ok(())
    }
}
