//! The web console's pages, and the guards in front of them and the API.
//!
//! The API itself is handed in by the `service` crate.

mod credentials;
mod guard;
mod hosts;
mod pages;
mod refusal;
mod throttle;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;

pub use credentials::random_token;
pub use guard::Guard;
pub use hosts::Hosts;
pub use refusal::Refusal;
pub use throttle::Throttle;

/// Whatever `api` does not route is a page. Every request passes the guard first.
pub fn guarded(api: Router, guard: Guard) -> Router {
    let routes = api.fallback(pages::asset);
    routes.layer(from_fn_with_state(Arc::new(guard), guard::check))
}
