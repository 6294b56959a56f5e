//! Puts whole rows together from incoming and stored columns, and hands them to the table.

use downpour_destination::RowRef;
use downpour_destination::SYNCED_AT_COLUMN;
use downpour_model::Result;
use downpour_model::values::{Picks, ValueError, Values, instants};

use super::Writer;
use crate::table::{Fetches, fit_values};

impl Writer<'_> {
    /// Added columns are computed, others that are not given are null, and `_synced_at` is now.
    pub(super) async fn stage_new(&mut self, mut values: Values) -> Result<()> {
        let rows = values.rows();
        if rows == 0 {
            return Ok(());
        }
        let synced_at = self.synced_at();
        values
            .0
            .entry(SYNCED_AT_COLUMN.into())
            .or_insert_with(|| instants(synced_at, rows));
        let mut failures = self.assembler.add_columns(&mut values, synced_at);
        failures.extend(fit_values(
            &mut values,
            self.table(),
            &self.assembler.columns,
        ));
        self.tracked
            .table
            .insert(values.batch(&self.assembler.columns))
            .await?;
        self.report_errors(failures).await
    }

    /// Replaces stored rows, one for each row of `values`. Columns that are not given keep what
    /// is stored: so a refresh leaves the others alone, and a hidden field keeps its last values.
    pub(super) async fn stage_over(&mut self, replaced: &[RowRef], values: Values) -> Result<()> {
        self.tracked.table.remove(replaced);
        let names = self
            .assembler
            .schema
            .fields
            .iter()
            .map(|field| field.column.name.clone());
        let kept: Vec<String> = names.filter(|name| !values.0.contains_key(name)).collect();
        if kept.is_empty() {
            return self.stage_new(values).await;
        }
        let kept: Vec<&str> = kept.iter().map(String::as_str).collect();
        let mut fetches = Fetches::new(replaced);
        while let Some((positions, stored)) =
            fetches.next(self.tracked.table.as_mut(), &kept).await?
        {
            let picks = Picks::new(positions.into_iter(), replaced.len());
            let mut whole = values.map(|column| picks.from(column));
            whole.0.extend(Values::of(&stored).0);
            self.stage_new(whole).await?;
        }
        Ok(())
    }

    pub async fn report_errors(&mut self, value_errors: Vec<ValueError>) -> Result<()> {
        self.context.errors.extend(value_errors);
        if self.context.errors.is_full() {
            self.flush_errors().await?;
        }
        Ok(())
    }
}
