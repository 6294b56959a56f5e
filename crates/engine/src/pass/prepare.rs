//! From the selected objects to their plans.

use std::sync::Arc;

use downpour_salesforce::{Client, Describe, Query};
use futures::{StreamExt, stream};

use super::vet::Vetted;
use super::{Pass, Tables};
use crate::Result;
use crate::checkpoint::Reload;
use crate::forget::{Forgotten, catch_up};
use crate::panics::{catch_panic, catch_panic_in};
use crate::plan::Plan;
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
    /// With `writes`, it also moves tables and begins reloads. `asked` is the user's reload.
    pub(super) async fn prepare(
        &self,
        client: &Client,
        targets: Vec<Target>,
        asked: Option<Reload>,
        writes: bool,
    ) -> Result<Vec<Prepared>> {
        let vetted = self.vet_all(client, targets, asked).await?;
        // After the tables are open: a `forget` that this misses makes their next commit fail.
        let forgotten = &Arc::new(Forgotten::load(self.engine.destination.as_ref()).await?);
        let claiming: Vec<_> = vetted
            .into_iter()
            .map(|object| self.claim(object, forgotten, asked, writes))
            .collect();
        let claimed: Vec<_> = stream::iter(claiming)
            .buffered(TABLES_OPENED_AT_ONCE)
            .collect()
            .await;
        let ready = claimed.iter().filter_map(|object| {
            Some((
                &object.target,
                object.tables.as_ref()?,
                object.plan.as_ref().ok()?,
            ))
        });
        let ready: Vec<_> = ready.collect();
        let mut plans = self
            .engine
            .unless_cancelled(self.survey(client, &ready, forgotten, asked.is_some()))
            .await?
            .into_iter();
        let planned = claimed
            .into_iter()
            .map(|object| object.and_then(|_, _, _| plans.next().expect("one each")));
        Ok(planned.collect())
    }

    async fn claim(
        &self,
        object: Prepared<Vetted>,
        forgotten: &Forgotten,
        asked: Option<Reload>,
        writes: bool,
    ) -> Prepared<Describe> {
        let Prepared {
            target,
            mut tables,
            plan,
        } = object;
        let claimed = async {
            let (mut vetted, tables) = (plan?, tables.as_mut().expect("opened without error"));
            if writes && asked.is_some() {
                self.salvage(&target, tables).await?;
            }
            if writes {
                let engine = &self.engine;
                let main = &mut tables.main;
                catch_up(
                    &engine.destination,
                    &target.table,
                    &target.settings,
                    main,
                    forgotten,
                    &engine.clock,
                )
                .await?;
                let place = tables.main.place;
                tables.relocate(&self.engine, &target).await?;
                // The copy that an earlier pass moved there may have gone further than the table.
                if tables.main.place != place {
                    (vetted.evolution, vetted.reload) =
                        tables.way_ahead(&vetted.describe, &target.settings, asked)?;
                }
            }
            match vetted.reload {
                Some(reload) if writes => {
                    tables
                        .open_twin(
                            &self.engine,
                            &target,
                            &vetted.describe,
                            reload,
                            &vetted.evolution,
                        )
                        .await?
                }
                Some(_) => tables.peek_twin(&target).await?,
                None => {}
            }
            Ok(vetted.describe)
        };
        Prepared {
            plan: catch_panic(claimed).await,
            target,
            tables,
        }
    }
}
