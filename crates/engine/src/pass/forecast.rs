//! What a pass would do, and what that would cost. It writes nothing.

use futures::future::join_all;

use super::{Pass, Prepared, Tables};
use crate::derived::Form;
use crate::fetch::{Prefetch, Volume, try_each};
use crate::plan::Plan;
use crate::schema::give_aways;
use crate::selection::Target;
use crate::{Activity, Error, Forecast, ObjectForecast, Outcome, Result, Settings, StepForecast};

impl Pass {
    pub async fn forecast(&self, targets: Vec<Target>) -> Result<Forecast> {
        let (engine, client) = (&self.engine, &self.engine.client);
        let mut prepared = self.prepare(client, targets, None, false).await?;
        engine
            .unless_cancelled(self.count_all(&mut prepared))
            .await?;
        // `sync` makes the calls so far, and not the trials.
        let survey_calls = client.calls();
        engine
            .unless_cancelled(self.try_loads(&mut prepared))
            .await?;
        let checks = prepared.iter_mut().map(|object| self.check_change(object));
        engine.unless_cancelled(join_all(checks)).await?;
        let small_calls =
            Prefetch::calls_for(prepared.iter().map(Prepared::small_queries).collect());
        let objects: Vec<_> = prepared
            .into_iter()
            .map(|object| object.forecast(&engine.settings))
            .collect();
        let steps = || objects.iter().flat_map(|object| &object.steps);
        let bulk_jobs = steps().map(|step| step.bulk_jobs).sum();
        // The first job of a pass asks for the org's limits.
        let shared_api_calls = survey_calls + small_calls + u64::from(bulk_jobs > 0);
        Ok(Forecast {
            org_id: client.org_id().into(),
            api_calls: shared_api_calls + steps().map(|step| step.api_calls).sum::<u64>(),
            rows: steps().filter_map(|step| step.rows).sum(),
            shared_api_calls,
            bulk_jobs,
            objects,
        })
    }

    /// What others have built on a table may keep its columns from changing.
    async fn check_change(&self, object: &mut Prepared) {
        let (Ok(plan), Some(tables)) = (&object.plan, &object.tables) else {
            return;
        };
        let Some(saved) = tables.main.committed() else {
            return;
        };
        let (table, settings) = (&object.target.table, &object.target.settings);
        let checked = async {
            let shape = tables
                .evolution(&plan.describe, settings, saved.reload)?
                .shape;
            let destination = &self.engine.destination;
            if !settings.is_derived() {
                destination.check_change(table, &shape.columns()).await?;
            }
            let mut forms = Form::wanted(&shape, settings)?;
            if saved.has_history && !settings.history {
                forms.push(Form::history(&shape, settings)?);
            }
            for form in forms {
                destination
                    .check_change(&form.table_name(table), &form.columns(&shape))
                    .await?;
            }
            Ok(())
        };
        if let Err(error) = checked.await {
            object.plan = Err(error);
        }
    }

    async fn count_all(&self, prepared: &mut [Prepared]) {
        let mut counting = Vec::new();
        for object in prepared {
            counting.push(async move {
                let Ok(plan) = &mut object.plan else { return };
                let fetcher =
                    self.fetcher(&self.engine.client, plan.source.clone(), plan.settings.api);
                if let Err(error) = plan.count(&fetcher).await {
                    object.plan = Err(error);
                }
            });
        }
        join_all(counting).await;
    }

    /// An object may let its rows be counted and not be read, which `sync` finds out by reading.
    async fn try_loads(&self, prepared: &mut [Prepared]) {
        let has_rows = |plan: &Plan| {
            let volume = plan.checkpoint.read.as_ref().and_then(|read| read.volume);
            !matches!(volume, None | Some(Volume::Rows(0) | Volume::NeedsFilter))
        };
        let is_new = |object: &&mut Prepared| {
            object.plan.as_ref().is_ok_and(has_rows) && !object.is_stored()
        };
        let new: Vec<&mut Prepared> = prepared.iter_mut().filter(is_new).collect();
        let sources = new
            .iter()
            .flat_map(|object| &object.plan)
            .map(|plan| &plan.source);
        let sources: Vec<_> = sources.collect();
        let verdicts = try_each(&self.engine.client, &sources, self.catalog.server_time).await;
        for (object, verdict) in new.into_iter().zip(verdicts) {
            if let Err(error) = verdict {
                object.plan = Err(error);
            }
        }
    }
}

impl Prepared {
    fn is_stored(&self) -> bool {
        self.tables.as_ref().is_some_and(Tables::is_stored)
    }

    fn forecast(self, settings: &Settings) -> ObjectForecast {
        let plan = self.plan.as_ref().ok();
        let mut steps = plan.map(Plan::forecast).unwrap_or_default();
        if plan.is_some()
            && self
                .tables
                .as_ref()
                .is_some_and(|tables| tables.twin.is_some())
        {
            steps.push(StepForecast {
                activity: Activity::Swap,
                description: "swap the reloaded rows in".into(),
                rows: Some(0),
                api_calls: 0,
                bulk_jobs: 0,
            });
        }
        let error = self.plan.as_ref().err();
        ObjectForecast {
            object: self.target.object.to_string(),
            table: self.target.table.clone(),
            outcome: error.map_or(Outcome::Complete, |error| {
                self.target.outcome_of(error, self.is_stored())
            }),
            problem: error.map(Error::problem),
            cost: plan.map(|plan| plan.cost(None)),
            blind_spots: plan
                .map(|plan| plan.blind_spots.clone())
                .unwrap_or_default(),
            becomes_plain: plan
                .zip(self.tables.as_ref())
                .map(|(plan, tables)| tables.revealed_by(&plan.checkpoint.shape))
                .unwrap_or_default(),
            give_aways: plan
                .map(|plan| give_aways(&plan.describe, &plan.checkpoint.shape, settings))
                .unwrap_or_default(),
            steps,
        }
    }
}
