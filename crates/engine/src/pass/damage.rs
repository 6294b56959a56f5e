//! Stops at an object whose files are missing, unless the user has asked to mend it.

use chrono::{DateTime, Utc};
use downpour_model::Result;
use downpour_model::error::Outcome;

use super::Pass;
use super::tables::Tables;
use crate::selection::Target;
use crate::table::{Part, check_files, parts_of};

/// A service's passes may be seconds apart, and a listing grows with the table's past.
const SECONDS_BETWEEN_CHECKS: i64 = 60 * 60;

impl Pass {
    pub(super) async fn ensure_undamaged(&self, target: &Target, tables: &Tables) -> Result<()> {
        let period = |at: DateTime<Utc>| at.timestamp() / SECONDS_BETWEEN_CHECKS;
        let is_checked = tables.main.last_run().is_some_and(|run| {
            run.outcome == Outcome::Complete
                && period(run.at) == period((self.engine.clock)().into())
        });
        if is_checked && self.engine.lanes.is_some() {
            return Ok(());
        }
        check_files(&tables.main, &self.parts(target, tables).await?).await
    }

    pub(super) async fn parts(&self, target: &Target, tables: &Tables) -> Result<Vec<Part>> {
        let (destination, options) = (self.engine.destination.as_ref(), &target.settings.storage);
        let likely = self.likely_tables().await?;
        let may_exist = |name: &String| likely.contains(name);
        parts_of(destination, &tables.main, &target.table, options, may_exist).await
    }
}
