//! The org's objects, fields and rows, as a draft of the config would have them.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use downpour_avro::Lake;
use downpour_destination::{Column, Destination, TableOptions};
use downpour_engine::Engine;
use downpour_expr::type_name;
use downpour_model::Error;
use downpour_model::listing::Listing;
use downpour_salesforce::ObjectName;
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::Draft;
use super::grid::Grid;
use super::{Answer, Shared};
use crate::commands::objects::csv;
use crate::failure::Failure;
use crate::scratch;

const SAMPLE_ROWS: u64 = 20;

#[derive(Deserialize)]
pub struct Depth {
    #[serde(default)]
    fields: bool,
}

pub async fn refresh(State(api): Shared) -> Answer<StatusCode> {
    api.errands.admit()?;
    api.catalogs.forget().await;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn objects(State(api): Shared, draft: Draft) -> Answer<Json<Listing>> {
    let catalog = api.catalogs.objects(&api.engine()?).await?;
    Ok(Json(draft.config.settings.list_objects(&catalog)))
}

pub async fn fields(
    State(api): Shared,
    Path(name): Path<String>,
    draft: Draft,
) -> Answer<Json<Listing>> {
    let describe = api
        .catalogs
        .fields(&api.engine()?, ObjectName::new(&name)?)
        .await?;
    Ok(Json(draft.config.settings.list_fields(&describe)?))
}

pub async fn list(
    State(api): Shared,
    Query(depth): Query<Depth>,
    draft: Draft,
) -> Answer<impl IntoResponse> {
    api.errands.admit()?;
    let listing = draft
        .engine(&api)
        .await?
        .objects(None, depth.fields)
        .await?;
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
    State(api): Shared,
    Path(name): Path<String>,
    draft: Draft,
) -> Answer<Json<Value>> {
    api.errands.admit()?;
    ObjectName::new(&name)?;
    let (drafted, folder) = (
        draft.engine(&api).await?,
        scratch::folder().map_err(Error::Scratch)?,
    );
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
    let described =
        |it: &Column| json!({ "name": it.name, "type": type_name(it.ty), "comment": it.comment });
    Ok(Json(json!({
        "table": report.table,
        "schema": Value::from_iter(report.columns.iter().map(described)),
        "sample": Grid::of(table.as_ref(), SAMPLE_ROWS).await?,
    })))
}
