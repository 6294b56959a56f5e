//! What every request must pass: host, origin, token and size.

use std::sync::Arc;
use std::time::Duration;

use axum::Form;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use crate::credentials::Credentials;
use crate::pages::Reason;
use crate::{Hosts, Refusal, pages};

const MOST_BYTES: usize = 256 << 10;
const TIME_FOR_A_BODY: Duration = Duration::from_secs(10);

/// Trusted types make the browser refuse to turn any text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
];

pub struct Guard {
    credentials: Credentials,
    hosts: Hosts,
}

#[derive(Deserialize)]
struct SignIn {
    token: String,
}

pub(crate) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = guard.pass(request, next).await.into_response();
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Guard {
    pub fn new(token: &str, hosts: Hosts) -> Self {
        Self {
            credentials: Credentials::of(token),
            hosts,
        }
    }

    async fn pass(&self, request: Request, next: Next) -> Result<Response, Refusal> {
        let path = request.uri().path();
        if path == "/healthz" {
            return Ok(next.run(request).await);
        }
        self.check_names(&request)?;
        let is_authorized = self.is_authorized(&request);
        let brings_token = request.method() == Method::POST || request.uri().query().is_some();
        match (path, is_authorized) {
            ("/", _) if brings_token => self.sign_in(request).await,
            ("/", false) => {
                let has_signed_in =
                    values(&request, header::COOKIE).any(Credentials::has_any_cookie);
                Ok(pages::sign_in(has_signed_in.then_some(Reason::SignedOut)))
            }
            (_, true) => Ok(next.run(bounded(request).await?).await),
            (_, false) => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the token is missing or wrong",
                "send the header `Authorization: Bearer TOKEN`, with `service.token` or the token that `downpour run` printed",
            )),
        }
    }

    fn is_authorized(&self, request: &Request) -> bool {
        let has_cookie =
            values(request, header::COOKIE).any(|it| self.credentials.authorizes_pages(it));
        values(request, header::AUTHORIZATION).any(|it| self.credentials.authorizes_api(it))
            || (has_cookie && pages::is_asset(request.uri().path()))
    }

    fn check_names(&self, request: &Request) -> Result<(), Refusal> {
        let host = values(request, header::HOST).next().unwrap_or_default();
        if !self.hosts.knows(host) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "the service does not answer to this host name",
                "use the address that `downpour run` printed, or add the name to `service.hosts`",
            ));
        }
        if !values(request, header::ORIGIN).all(|origin| self.hosts.owns(origin, host)) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "the request comes from another site's page",
                "if that is this console behind a proxy, add its name to `service.hosts`",
            ));
        }
        Ok(())
    }

    /// Takes the token from the link's query or from the sign-in form.
    async fn sign_in(&self, request: Request) -> Result<Response, Refusal> {
        let is_signed_out = request.uri().query() == Some("signed-out");
        let form = Form::<SignIn>::from_request(bounded(request).await?, &()).await;
        Ok(match form {
            Ok(form) if self.credentials.is_token(&form.token) => {
                pages::signed_in(&self.credentials)
            }
            Ok(_) => pages::sign_in(Some(Reason::WrongToken)),
            Err(_) => pages::sign_in(is_signed_out.then_some(Reason::SignedOut)),
        })
    }
}

/// The values of a header. One that is not text becomes empty, and so matches nothing.
fn values(request: &Request, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = request.headers().get_all(name).into_iter();
    values.map(|value| value.to_str().unwrap_or_default())
}

/// Reads the body, even for a route that ignores it, so that one limit holds for all.
async fn bounded(request: Request) -> Result<Request, Refusal> {
    let too_large = || {
        let message = format!("the body is cut short, or over {} KiB", MOST_BYTES >> 10);
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            message,
            "send less; a trigger needs no body",
        )
    };
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > MOST_BYTES as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(TIME_FOR_A_BODY, to_bytes(body, MOST_BYTES)).await {
        Ok(Ok(bytes)) => Ok(Request::from_parts(head, Body::from(bytes))),
        Ok(Err(_)) => Err(too_large()),
        Err(_) => Err(Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body did not arrive in time",
            "send it again",
        )),
    }
}
