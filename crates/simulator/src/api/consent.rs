//! The browser's half of the authorization code flow. The user is signed in, and agrees at once.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use url::Url;

use super::auth::{CLI_CLIENT_ID, CLIENT_ID, invalid_grant, random_token, unknown_client};
use super::{Answer, ApiError, Call, Reply, State};
use crate::clock::Time;

const CODE_LIFE: Duration = Duration::from_secs(15 * 60);

pub(crate) struct Consent {
    given: Time,
    callback: String,
    challenge: String,
    is_for_offline_use: bool,
}

impl State {
    /// The app requires PKCE, and has every callback on `localhost`.
    pub(super) fn consent(&mut self, call: &Call) -> Answer {
        let param = |name| call.param(name).unwrap_or_default();
        if ![CLIENT_ID, CLI_CLIENT_ID].contains(&param("client_id")) {
            return Err(unknown_client());
        }
        let callback = Url::parse(param("redirect_uri")).ok();
        let mut callback = callback
            .filter(|url| url.host_str() == Some("localhost"))
            .ok_or_else(wrong_callback)?;
        if param("response_type") != "code" {
            return Err(ApiError::bad_request(
                "unsupported_response_type",
                "response type not supported",
            ));
        }
        if param("code_challenge").is_empty() {
            return Err(ApiError::bad_request(
                "invalid_request",
                "missing required code challenge",
            ));
        }
        let code = random_token("aPrx", &mut self.sessions.rng) + "==";
        let is_offline = |scope| matches!(scope, "refresh_token" | "offline_access");
        let consent = Consent {
            given: self.db.now,
            callback: param("redirect_uri").into(),
            challenge: param("code_challenge").into(),
            is_for_offline_use: call
                .param("scope")
                .is_none_or(|all| all.split(' ').any(is_offline)),
        };
        let state = call.param("state").map(|state| ("state", state));
        callback
            .query_pairs_mut()
            .append_pair("code", &code)
            .extend_pairs(state);
        self.sessions.codes.insert(code, consent);
        Ok(Reply::empty(StatusCode::FOUND).header("location", callback))
    }

    /// Says whether it earned a new refresh token. A code is good for one try.
    pub(super) fn redeem_code(&mut self, call: &Call) -> Result<bool, ApiError> {
        let param = |name| call.param(name).unwrap_or_default();
        let consent = self.sessions.codes.remove(param("code"));
        let consent = consent.filter(|it| self.db.now < it.given + CODE_LIFE);
        let consent = consent.ok_or_else(|| invalid_grant("expired authorization code"))?;
        if consent.callback != param("redirect_uri") {
            return Err(wrong_callback());
        }
        let verifier = param("code_verifier");
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()));
        if !(43..=128).contains(&verifier.len()) || challenge != consent.challenge {
            return Err(invalid_grant("invalid code verifier"));
        }
        if consent.is_for_offline_use {
            self.sessions.grant_refresh_token();
        }
        Ok(consent.is_for_offline_use)
    }
}

fn wrong_callback() -> ApiError {
    ApiError::bad_request(
        "redirect_uri_mismatch",
        "redirect_uri must match configuration",
    )
}
