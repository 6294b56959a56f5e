//! From the selected objects to their plans.

use downpour_model::Result;
use downpour_model::checkpoint::Reload;
use downpour_salesforce::{Client, Query};

use super::Pass;
use super::tables::Tables;
use super::validate::Validated;
use crate::panics::catch_panic_in;
use crate::plan::{Draft, Plan};
use crate::selection::Target;

pub(super) const TABLES_OPENED_AT_ONCE: usize = 16;

/// An object as far as it got: a failure to plan still leaves tables to record that in.
pub(super) struct Prepared<T = Plan> {
    pub target: Target,
    pub tables: Option<Tables>,
    pub plan: Result<T>,
}

impl<T> Prepared<T> {
    pub fn and_then<U>(self, step: impl FnOnce(T, &Target, &Tables) -> Result<U>) -> Prepared<U> {
        let tables = self.tables.as_ref();
        Prepared {
            plan: self.plan.and_then(|so_far| {
                catch_panic_in(|| step(so_far, &self.target, tables.expect("opened without error")))
            }),
            target: self.target,
            tables: self.tables,
        }
    }
}

impl Prepared {
    pub fn small_queries(&self) -> Vec<Query> {
        self.plan
            .as_ref()
            .map(Plan::small_queries)
            .unwrap_or_default()
    }
}

impl Pass {
    /// Writes nothing. `asked` is the user's reload.
    pub(super) async fn prepare(
        &self,
        client: &Client,
        targets: Vec<Target>,
        asked: Option<Reload>,
    ) -> Result<Vec<Prepared>> {
        let (validated, forgotten) = self.validate_all(client, targets, asked).await?;
        let mut drafts = Vec::new();
        let mut draft = |validated: Validated, target: &Target, _: &Tables| {
            let Validated {
                setup, describe, ..
            } = validated;
            let (settings, now) = (&target.settings, self.org_time());
            let draft = Draft::new(
                client.org_id(),
                setup,
                forgotten.clone(),
                describe,
                settings,
                now,
                asked.is_some(),
            )?;
            drafts.push((draft, target.presence));
            Ok(())
        };
        let drafted = Vec::from_iter(validated.into_iter().map(|it| it.and_then(&mut draft)));
        let surveying = self.survey(client, drafts);
        let mut plans = self.engine.unless_cancelled(surveying).await?.into_iter();
        let planned = drafted
            .into_iter()
            .map(|object| object.and_then(|(), _, _| plans.next().expect("one each")));
        Ok(planned.collect())
    }
}
