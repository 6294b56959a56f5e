//! The console's files, which are part of the binary.

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rust_embed::{Embed, EmbeddedFile};

use crate::Refusal;
use crate::credentials::Credentials;

/// Where `index.html` takes the API key.
const NO_KEY: &str = r#"<meta name="downpour-key" content="">"#;
const SIGN_IN: &str = include_str!("sign-in.html");

#[derive(Embed)]
#[folder = "assets"]
struct Assets;

fn file(path: &str) -> Option<EmbeddedFile> {
    let name = if path == "/" {
        "index.html"
    } else {
        path.strip_prefix('/')?
    };
    Assets::iter()
        .find(|known| known == name)
        .and_then(|name| Assets::get(&name))
}

pub(crate) fn is_asset(path: &str) -> bool {
    file(path).is_some()
}

pub(crate) async fn asset(method: Method, uri: Uri) -> Result<Response, Refusal> {
    let file = file(uri.path())
        .filter(|_| method.is_safe())
        .ok_or_else(|| {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "there is nothing at this address",
                "the console is at /",
            )
        })?;
    let kind = [(header::CONTENT_TYPE, file.metadata.mimetype().to_owned())];
    Ok((kind, file.data).into_response())
}

/// The console's page, with the API key and the cookie that keep this browser signed in.
pub(crate) fn signed_in(credentials: &Credentials) -> Response {
    let index = file("/").expect("it is embedded").data;
    let with_key = NO_KEY.replace(r#""""#, &format!(r#""{}""#, credentials.api_key));
    let page = String::from_utf8_lossy(&index).replace(NO_KEY, &with_key);
    let cookie = format!("{}; Path=/; HttpOnly; SameSite=Lax", credentials.cookie);
    ([(header::SET_COOKIE, cookie)], Html(page)).into_response()
}

/// Why the form is shown, to someone who may not expect it.
pub(crate) enum Reason {
    WrongToken,
    SignedOut,
}

/// The sign-in form. Its style is inline, since nothing else is served without the token.
pub(crate) fn sign_in(reason: Option<Reason>) -> Response {
    let style = SIGN_IN
        .split_once("<style>")
        .and_then(|(_, rest)| rest.split_once("</style>"));
    let style = style.expect("the page has one").0.replace("\r\n", "\n");
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        BASE64_STANDARD.encode(digest(&SHA256, style.as_bytes()))
    );
    let showing = |id| SIGN_IN.replace(&format!(r#"id="{id}" hidden"#), "");
    let page = match reason {
        Some(Reason::WrongToken) => showing("wrong-token"),
        Some(Reason::SignedOut) => showing("signed-out"),
        None => SIGN_IN.into(),
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::WWW_AUTHENTICATE, "Bearer".into()),
    ];
    (StatusCode::UNAUTHORIZED, headers, Html(page)).into_response()
}
