//! The token, and what a browser holds in its place.
//!
//! A cookie goes to every port of its host, so it opens only the pages. The API takes a key that
//! those pages keep to themselves. Neither gives the token away.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::{hmac, rand};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

const COOKIE_PREFIX: &str = "downpour-";

pub fn random_token() -> String {
    let mut bytes = [0; 24];
    rand::fill(&mut bytes).expect("the system has randomness");
    bytes.map(|byte| format!("{byte:02x}")).concat()
}

pub(crate) struct Credentials {
    token: String,
    pub api_key: String,
    /// As `name=value`. The name tells apart services on one host.
    pub cookie: String,
}

impl Credentials {
    pub fn of(token: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
        let derive =
            |purpose: &str| BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, purpose.as_bytes()));
        Self {
            token: token.into(),
            api_key: derive("api"),
            cookie: format!(
                "{COOKIE_PREFIX}{}={}",
                &derive("name")[..8],
                derive("pages")
            ),
        }
    }

    /// Whether a browser has signed in to any service on this host, with whichever token.
    pub fn has_any_cookie(cookies: &str) -> bool {
        let mut cookies = cookies.split(';');
        cookies.any(|cookie| cookie.trim().starts_with(COOKIE_PREFIX))
    }

    pub fn is_token(&self, given: &str) -> bool {
        is_same(given.trim(), &self.token)
    }

    pub fn authorizes_api(&self, authorization: &str) -> bool {
        authorization
            .split_once(' ')
            .is_some_and(|(scheme, given)| {
                scheme.eq_ignore_ascii_case("bearer")
                    && (self.is_token(given) || is_same(given, &self.api_key))
            })
    }

    pub fn authorizes_pages(&self, cookies: &str) -> bool {
        cookies
            .split(';')
            .any(|cookie| is_same(cookie.trim(), &self.cookie))
    }
}

/// Takes the same time wherever the two texts differ, and whatever their lengths.
fn is_same(given: &str, secret: &str) -> bool {
    let [given, secret] = [given, secret].map(|text| digest(&SHA256, text.as_bytes()));
    verify_slices_are_equal(given.as_ref(), secret.as_ref()).is_ok()
}
