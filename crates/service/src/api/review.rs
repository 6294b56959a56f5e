//! What saving a draft would do: to the file, to the objects and to their redacted fields.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::State;
use downpour_config::edit::Change;
use downpour_engine::{Engine, Forecast};
use downpour_model::error::Outcome;
use downpour_model::listing::Selected;
use downpour_model::settings::Settings;
use downpour_salesforce::ObjectName;
use serde::Serialize;

use super::draft::Draft;
use super::{Api, ApiResult, ApiState};

#[derive(Serialize)]
pub struct Review {
    changes: Vec<Change>,
    /// Objects that are newly selected, no longer selected, and selected with other options.
    added: Vec<String>,
    removed: Vec<String>,
    changed: Vec<String>,
    /// The forecast of the next pass over the added and changed objects.
    forecast: Option<Forecast>,
    /// The objects that would fail, and do not now.
    broken: Vec<String>,
    /// As `Object.Field`: the fields that the file or a table redacts, and the draft does not.
    becomes_plain: BTreeSet<String>,
}

pub async fn review(State(api): ApiState, draft: Draft) -> ApiResult<Json<Review>> {
    api.ensure_unchanged(&draft)?;
    let engine = draft.validated(&api).await?;
    let catalog = api.catalogs.objects(&engine).await?;
    let (old, new) = (&draft.saved.settings, &draft.config.settings);
    let (mut added, mut removed, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    let [before, after] = [old, new].map(|settings| settings.list_objects(&catalog).entries);
    for (was, is) in before.into_iter().zip(after) {
        match [was.status, is.status].map(|status| status == Selected::Included) {
            [false, true] => added.push(is.object),
            [true, false] => removed.push(is.object),
            [true, true] if old.differ_for(new, &is.object) => changed.push(is.object),
            _ => {}
        }
    }
    let affected = [&added[..], &changed[..]].concat();
    let forecast = match affected.is_empty() {
        true => None,
        false => Some(engine.plan(&affected).await?),
    };
    let mut becomes_plain = revealed(&engine, old, new, &affected).await?;
    let mut broken = Vec::new();
    for it in forecast.iter().flat_map(|forecast| &forecast.objects) {
        let fields = it.becomes_plain.iter();
        becomes_plain.extend(fields.map(|field| format!("{}.{field}", it.object)));
        if it.outcome == Outcome::Failed && !api.is_failing(&it.object) {
            broken.push(it.object.clone());
        }
    }
    Ok(Json(Review {
        changes: draft.changes,
        added,
        removed,
        changed,
        forecast,
        broken,
        becomes_plain,
    }))
}

/// The fields that `old` redacts and `new` does not. A forecast sees only those already stored.
async fn revealed(
    engine: &Engine,
    old: &Settings,
    new: &Settings,
    objects: &[String],
) -> ApiResult<BTreeSet<String>> {
    let may_reveal = |object: &&String| {
        let [was, is] = [old, new].map(|settings| &settings.of(object).transforms);
        was.may_redact() && was != is
    };
    let names = objects.iter().filter(may_reveal);
    let names = names.map(|name| ObjectName::new(name));
    let names: Vec<_> = names.collect::<Result<_, _>>()?;
    let mut revealed = BTreeSet::new();
    // The forecast tells of an object that cannot be described, or that its settings do not suit.
    for describe in engine.client().describe_each(&names).await.iter().flatten() {
        let fields = new.revealed_since(old, describe).unwrap_or_default();
        revealed.extend(fields.iter().map(|it| format!("{}.{it}", describe.name)));
    }
    Ok(revealed)
}

impl Api {
    fn is_failing(&self, object: &str) -> bool {
        let history = self.service.scheduler.history(object);
        history.is_some_and(|history| history.view.outcome == Some(Outcome::Failed))
    }
}
