//! The org's objects, fields and rows, as a draft of the config would have them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use downpour_config::Failure;
use downpour_destination::{Destination, TableOptions};
use downpour_engine::Engine;
use downpour_lake::Lake;
use downpour_model::Error;
use downpour_model::listing::Listing;
use downpour_salesforce::ObjectName;
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::Draft;
use super::sample::Sample;
use super::{ApiResult, ApiState};
use crate::listing::{column_json, csv};
use crate::scratch;

const SAMPLE_ROWS: u64 = 20;

#[derive(Deserialize)]
pub struct Depth {
    #[serde(default)]
    fields: bool,
}

pub async fn refresh(State(api): ApiState) -> ApiResult<StatusCode> {
    api.org_requests.admit()?;
    api.catalogs.forget().await;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn objects(State(api): ApiState, draft: Draft) -> ApiResult<Json<Listing>> {
    let catalog = api.catalogs.objects(&api.engine()?).await?;
    Ok(Json(draft.config.settings.list_objects(&catalog)))
}

pub async fn fields(
    State(api): ApiState,
    Path(name): Path<String>,
    draft: Draft,
) -> ApiResult<Json<Listing>> {
    let (engine, object) = (api.engine()?, ObjectName::new(&name)?);
    let describe = api.catalogs.fields(&engine, object).await?;
    Ok(Json(draft.config.settings.list_fields(&describe)?))
}

pub async fn list(
    State(api): ApiState,
    Query(depth): Query<Depth>,
    draft: Draft,
) -> ApiResult<impl IntoResponse> {
    api.org_requests.admit()?;
    let engine = draft.engine(&api).await?;
    let listing = engine.objects(None, depth.fields).await?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"objects.csv\"",
        ),
    ];
    Ok((headers, csv(&listing.entries, false)))
}

pub async fn preview(
    State(api): ApiState,
    Path(name): Path<String>,
    draft: Draft,
) -> ApiResult<Json<Value>> {
    api.org_requests.admit()?;
    ObjectName::new(&name)?;
    let drafted = draft.engine(&api).await?;
    let folder = scratch::folder().map_err(Error::Scratch)?;
    let lake = Arc::new(Lake::local(folder.path())?);
    let engine = Engine::new(
        drafted.client().clone(),
        lake.clone(),
        drafted.settings().clone(),
    );
    let report = engine.extract(&name, Some(SAMPLE_ROWS)).await?;
    if let Some(problem) = report.problem {
        return Err(Failure::failed(problem.message, problem.hint).into());
    }
    let table = lake.open(&report.table, &TableOptions::default()).await?;
    Ok(Json(json!({
        "table": report.table,
        "schema": Value::from_iter(report.columns.iter().map(column_json)),
        "sample": Sample::of(table.as_ref(), SAMPLE_ROWS).await?,
    })))
}
