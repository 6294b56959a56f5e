//! The web console's pages, and the guards in front of them and the API.
//!
//! The API itself is handed in, since it is made of the program's config and commands.

mod gate;
mod hosts;
mod keys;
mod pages;
mod refusal;
mod throttle;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;

pub use gate::Gate;
pub use hosts::Hosts;
pub use keys::random_token;
pub use refusal::Refusal;
pub use throttle::Throttle;

/// Whatever `api` does not route is a page. Every request passes the gate first.
pub fn guarded(api: Router, gate: Gate) -> Router {
    let routes = api.fallback(pages::asset);
    routes.layer(from_fn_with_state(Arc::new(gate), gate::check))
}
