//! The refresh flow, safe under rotation.
//!
//! With rotation, each exchange ends the refresh token that was sent and all earlier access
//! tokens, and sending a spent refresh token revokes the grant. So exchanges take turns across
//! processes, and what they yield is on disk before it is used.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use tokio::sync::watch;

use super::oauth::{Attempt, Grant, TokenEndpoint, encode};
use super::token::Token;
use super::token_file::TokenFile;
use crate::wire::Wire;
use crate::{Result, Secret};

/// Each exchange holds a receiver from sending until its outcome is stored.
static EXCHANGES: LazyLock<watch::Sender<()>> = LazyLock::new(|| watch::Sender::new(()));

/// Waits until no refresh token is on its way to the token file. Call it before the runtime shuts
/// down in mid-run, as on Ctrl-C: a token lost there makes the user authorise the app again.
pub async fn finish_token_exchanges() {
    EXCHANGES.closed().await;
}

pub(super) struct Refresher {
    pub endpoint: TokenEndpoint,
    pub client_id: String,
    pub client_secret: Option<Secret>,
    pub configured: Secret,
    pub file: TokenFile,
}

impl Refresher {
    pub async fn log_in(&self, wire: &Wire, stale: Option<&Token>) -> Result<Token> {
        let mut file = self.file.lock().await?;
        let stored = file.get(&self.key());
        // Refreshing again would end the other process's token, and it would then end ours.
        if stale.is_some_and(|stale| is_newer(&stored, stale))
            && let Ok(token) = self.endpoint.token_of(&stored)
        {
            token.mark_as_working();
            return Ok(token);
        }

        let current = stored.refresh_token.map(Secret::new);
        let current = current.as_ref().unwrap_or(&self.configured);
        wire.redactor.learn(current);
        let mut form = vec![
            ("grant_type", "refresh_token"),
            ("client_id", &self.client_id),
            ("refresh_token", current.expose()),
        ];
        if let Some(secret) = &self.client_secret {
            form.push(("client_secret", secret.expose()));
        }
        let attempt = Attempt {
            wire,
            first_contact: stale.is_none(),
            // Hanging up on a slow answer would lose the token in it.
            timeout: wire.answer_timeout(),
            is_refresh: true,
        };

        let room = file.make_room()?;
        let _exchanging = EXCHANGES.subscribe();
        let mut grant = self.endpoint.grant(&attempt, || Ok(encode(&form))).await?;
        let next = grant.refresh_token.take().filter(|token| !token.is_empty());
        let next = next.map_or_else(|| current.clone(), Secret::new);
        wire.redactor.learn(&next);
        // The configured token stays where the user chose to keep it.
        grant.refresh_token = (next != self.configured).then(|| next.expose().to_owned());
        file.store(room, self.key(), grant.clone())?;
        self.endpoint.token_of(&grant)
    }

    pub fn holds_newer_than(&self, token: &Token) -> bool {
        let stored = self.file.peek(&self.key());
        stored.is_some_and(|stored| is_newer(&stored, token))
    }

    /// Names a chain of tokens by its first, so that a newly configured token starts a new one.
    fn key(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, self.configured.expose().as_bytes()))
    }
}

fn is_newer(stored: &Grant, than: &Token) -> bool {
    let access = stored.access_token.as_deref();
    access.is_some_and(|access| access != than.access.expose())
}
