//! The HTTP API. Triggers, metrics and health are for users; the rest serves the console alone.

mod browse;
mod catalog;
mod draft;
mod grid;
mod review;
mod tables;

use std::hash::RandomState;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use downpour_console::{Refusal, Throttle};
use downpour_engine::Engine;
use tokio::sync::Mutex;

use self::catalog::Catalogs;
use super::{Service, Store, metrics};
use crate::failure::{Exit, Failure};

struct Api {
    service: Arc<Service>,
    triggers: Throttle,
    /// For requests that each cost API calls.
    errands: Throttle,
    catalogs: Catalogs,
    /// Keyed, so that a revision says nothing about the secrets in the file.
    revisions: RandomState,
    saving: Mutex<()>,
}

type Shared = State<Arc<Api>>;
type Answer<T> = Result<T, Denial>;

/// Lets `?` turn any failure into an answer.
struct Denial(Refusal);

pub fn routes(service: Arc<Service>) -> Router {
    let api = Api {
        service,
        triggers: Throttle::new(20, 100),
        errands: Throttle::new(1, 20),
        catalogs: Catalogs::default(),
        revisions: RandomState::new(),
        saving: Mutex::default(),
    };
    Router::new()
        .route("/healthz", get(health))
        .route("/metrics", get(scrape))
        .route("/api/overview", get(tables::overview))
        .route("/api/activity", get(tables::activity))
        .route("/api/deselected", get(tables::deselected))
        .route("/api/objects/{name}", get(tables::history))
        .route("/api/objects/{name}/stored", get(tables::stored))
        .route("/api/objects/{name}/{ask}", post(tables::ask))
        .route("/api/config", get(draft::current))
        .route("/api/catalog/refresh", post(browse::refresh))
        .route("/api/draft/objects", post(browse::objects))
        .route("/api/draft/objects/{name}/fields", post(browse::fields))
        .route("/api/draft/objects/{name}/preview", post(browse::preview))
        .route("/api/draft/list", post(browse::list))
        .route("/api/draft/review", post(review::review))
        .route("/api/draft/save", post(draft::save))
        .with_state(Arc::new(api))
}

/// A restart mends no outage, so this tells only whether the process still answers.
async fn health(State(api): Shared) -> &'static str {
    api.service.scheduler.overview();
    "ok\n"
}

async fn scrape(State(api): Shared) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)],
        metrics::render(&api.service),
    )
}

impl Api {
    /// In an outage it refuses at once, where a call would spend a minute on retries.
    fn engine(&self) -> Answer<Engine> {
        let condition = self.service.condition().clone();
        let is_connected = condition.connection_problem.is_none();
        let engine = condition.engine.filter(|_| is_connected);
        engine.ok_or_else(|| self.unavailable())
    }

    fn store(&self) -> Answer<Store> {
        let store = self.service.condition().store.clone();
        store.ok_or_else(|| self.unavailable())
    }

    fn unavailable(&self) -> Denial {
        let status = StatusCode::SERVICE_UNAVAILABLE;
        Denial(match self.service.condition().connection_problem.clone() {
            Some(problem) => Refusal::new(status, problem.message, problem.hint),
            None => Refusal::new(
                status,
                "the service is still logging in",
                "try again in a moment",
            ),
        })
    }
}

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl<E: Into<Failure>> From<E> for Denial {
    fn from(error: E) -> Self {
        let Failure { exit, problem, .. } = error.into();
        let status = match exit {
            Exit::Usage => StatusCode::UNPROCESSABLE_ENTITY,
            Exit::Later | Exit::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
            Exit::Failed | Exit::Success => StatusCode::BAD_GATEWAY,
        };
        Self(Refusal::new(status, problem.message, problem.hint))
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}
