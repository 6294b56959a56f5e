//! How the tables stand, and the requests to work on one now.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use downpour_console::Refusal;
use downpour_engine::{TableStatus, status_of_object};
use downpour_model::error::Problem;
use downpour_model::names::error_table_name;
use downpour_scheduler::{Ask, History, Overview, Point};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::grid::Grid;
use super::{Answer, Api, Shared};

const ERROR_ROWS_SHOWN: u64 = 100;

#[derive(Serialize)]
pub struct Whole {
    version: &'static str,
    destination: Option<String>,
    connection_problem: Option<Problem>,
    config_problem: Option<Problem>,
    config_delay: Option<Problem>,
    #[serde(flatten)]
    overview: Overview,
}

#[derive(Deserialize)]
pub struct Range {
    seconds: u64,
}

#[derive(Serialize)]
pub struct Stored {
    #[serde(flatten)]
    status: TableStatus,
    error_rows: Grid,
}

pub async fn overview(State(api): Shared) -> Json<Whole> {
    let condition = api.service.look();
    Json(Whole {
        version: env!("CARGO_PKG_VERSION"),
        destination: condition.store.map(|store| store.location),
        connection_problem: condition.connection_problem,
        config_problem: condition.config_problem,
        config_delay: condition.config_delay,
        overview: api.service.scheduler.overview(),
    })
}

pub async fn activity(State(api): Shared, Query(range): Query<Range>) -> Json<Vec<Point>> {
    Json(
        api.service
            .scheduler
            .activity(Duration::from_secs(range.seconds)),
    )
}

pub async fn history(State(api): Shared, Path(name): Path<String>) -> Answer<Json<History>> {
    let history = api.service.scheduler.history(&api.selected(&name)?);
    Ok(Json(history.ok_or_else(not_selected)?))
}

/// Reads the destination.
pub async fn deselected(State(api): Shared) -> Answer<Json<Vec<TableStatus>>> {
    let store = api.store()?;
    let tables = downpour_engine::deselected(&store.destination, &store.settings).await?;
    Ok(Json(tables))
}

/// Reads the destination.
pub async fn stored(State(api): Shared, Path(name): Path<String>) -> Answer<Json<Stored>> {
    let (object, store) = (api.selected(&name)?, api.store()?);
    let (destination, settings) = (&store.destination, &*store.settings);
    let status = status_of_object(destination, settings, &object)
        .await?
        .ok_or_else(not_selected)?;
    let mut error_rows = Grid::default();
    if status.value_errors > 0 {
        let errors = destination
            .open(
                &error_table_name(&status.table),
                &settings.of(&object).storage,
            )
            .await?;
        error_rows = Grid::of(errors.as_ref(), ERROR_ROWS_SHOWN).await?;
    }
    Ok(Json(Stored { status, error_rows }))
}

pub async fn ask(
    State(api): Shared,
    Path((name, ask)): Path<(String, Ask)>,
) -> Answer<(StatusCode, Json<Value>)> {
    api.triggers.admit()?;
    let object = api.selected(&name)?;
    let is_new = api.service.scheduler.ask(&object, ask);
    Ok((
        StatusCode::ACCEPTED,
        Json(json!({ "object": object, "coalesced": !is_new })),
    ))
}

impl Api {
    fn selected(&self, typed: &str) -> Answer<String> {
        match self.service.scheduler.find(typed) {
            Some(object) => Ok(object),
            // With no login, not every object is known.
            None if self.service.condition().engine.is_none() => Err(self.unavailable()),
            None => Err(not_selected().into()),
        }
    }
}

fn not_selected() -> Refusal {
    let hint =
        "use the API name of an object that the config selects, and that is in this worker's share";
    Refusal::new(
        StatusCode::NOT_FOUND,
        "this service does not sync that object",
        hint,
    )
}
