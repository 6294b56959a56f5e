//! A day of `run`, as it can be foreseen without running it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use downpour_model::Result;
use downpour_model::checkpoint::{Activity, Batch};
use downpour_model::error::Outcome;

use super::{Day, DaySummary, Demand};
use crate::engine::Engine;
use crate::report::{Forecast, ObjectForecast};
use crate::status::status;

impl Engine {
    /// For the objects of a [`plan`](Self::plan), once they are loaded. Those are taken to be busy
    /// that have changes waiting, or that saved some within [`Day::BUSY_FOR`]. Makes no API call.
    pub async fn forecast_day(&self, forecast: &Forecast) -> Result<DaySummary> {
        let changed = self.unless_cancelled(self.changed_lately()).await??;
        let demand = |object: &ObjectForecast| {
            let mut steps = object.steps.iter();
            let is_behind = steps.any(|step| is_change(step.activity) && step.rows > Some(0));
            Some(Demand {
                cost: object.cost.filter(|_| object.outcome != Outcome::Skipped)?,
                is_busy: is_behind || changed.contains(&object.table),
                settings: self.settings.of(&object.object),
            })
        };
        let (usage, budget) = (self.client.usage(), self.client.budget());
        let target = usage.map(|usage| Day::target(usage, budget, self.settings.shard));
        let demands = forecast.objects.iter().filter_map(demand);
        Ok(Day::plan(demands, target, &Day::default()).summary())
    }

    /// The names of the tables.
    async fn changed_lately(&self) -> Result<BTreeSet<String>> {
        let since = DateTime::<Utc>::from((self.clock)()) - Day::BUSY_FOR;
        let is_recent = |batch: &Batch| is_change(batch.activity) && batch.saved_at > since;
        let tables = status(&self.destination, &self.settings, &[], false).await?;
        let changed = tables
            .into_iter()
            .filter(|table| table.batches.iter().any(is_recent));
        Ok(changed.map(|table| table.table).collect())
    }
}

fn is_change(activity: Activity) -> bool {
    matches!(activity, Activity::Changes | Activity::Deletes)
}
