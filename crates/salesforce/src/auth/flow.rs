//! The configured way to log in, checked before anything is sent.

use super::cli::Cli;
use super::jwt::JwtBearer;
use super::oauth::{Attempt, TokenEndpoint, encode};
use super::password::{PasswordLogin, with_token};
use super::refresh::Refresher;
use super::token::Token;
use super::token_file::TokenFile;
use crate::secret::{Redactor, tidy};
use crate::wire::Wire;
use crate::{Error, Login, LoginUrl, Result, Secret, Settings};

pub(super) enum Flow {
    ClientCredentials(TokenEndpoint, String, Secret),
    Jwt(JwtBearer),
    Refresh(Refresher),
    Password(PasswordLogin),
    Cli(Cli),
}

impl Flow {
    pub fn new(settings: &Settings, redactor: &Redactor) -> Result<Self> {
        let secret = |key: &str, value: &str| -> Result<Secret> {
            let secret = Secret::new(required(key, value)?);
            redactor.learn(&secret);
            Ok(secret)
        };
        let refresh = |url, client_id: &str, client_secret: &str, refresh_token: &str| {
            Ok(Self::Refresh(Refresher {
                endpoint: TokenEndpoint(url),
                client_id: required("client_id", client_id)?,
                client_secret: secret("client_secret", client_secret).ok(),
                configured: secret("refresh_token", refresh_token)?,
                file: TokenFile::at(settings.token_file.as_deref())?,
            }))
        };
        let configured_url = settings.login_url.clone();
        let url = configured_url.clone().unwrap_or_else(LoginUrl::production);

        match &settings.login {
            Login::ClientCredentials { .. } if url.is_shared() => Err(Error::config(
                format!(
                    "{url} does not take a client id and secret; only the org's My Domain does"
                ),
                "set `url` to the address under Setup > My Domain, such as \
                 https://acme.my.salesforce.com",
            )),
            Login::ClientCredentials {
                client_id,
                client_secret,
            } => Ok(Self::ClientCredentials(
                TokenEndpoint(url),
                required("client_id", client_id)?,
                secret("client_secret", client_secret.expose())?,
            )),
            Login::Jwt {
                client_id,
                username,
                private_key,
            } => {
                let client_id = required("client_id", client_id)?;
                let username = required("username", username)?;
                JwtBearer::new(url, client_id, username, private_key).map(Self::Jwt)
            }
            Login::Refresh {
                client_id,
                client_secret,
                refresh_token,
            } => {
                let client_secret = client_secret.as_ref().map_or("", Secret::expose);
                refresh(url, client_id, client_secret, refresh_token.expose())
            }
            Login::Password {
                username,
                password,
                security_token,
                client,
            } => {
                let client = match client {
                    Some((id, client_secret)) => Some((
                        required("client_id", id)?,
                        secret("client_secret", client_secret.expose())?,
                    )),
                    None => None,
                };
                required("password", password.expose())?;
                Ok(Self::Password(PasswordLogin {
                    url,
                    username: required("username", username)?,
                    password: with_token(password, security_token.as_ref(), redactor),
                    client,
                    api_version: settings.api_version,
                }))
            }
            Login::SfdxAuthUrl(auth_url) => {
                let [client_id, client_secret, refresh_token, host] = split_auth_url(auth_url)?;
                let url = configured_url.map_or_else(|| login_url_of(host), Ok)?;
                refresh(url, client_id, client_secret, refresh_token)
            }
            Login::SfCli { alias } => {
                Cli::new(&settings.sf_program, required("sf_cli", alias)?).map(Self::Cli)
            }
        }
    }

    /// `stale` is the token that the org refused; there is none at the first login.
    pub async fn log_in(&self, wire: &Wire, stale: Option<&Token>) -> Result<Token> {
        let attempt = Attempt {
            wire,
            first_contact: stale.is_none(),
            timeout: wire.idle_timeout,
            is_refresh: false,
        };
        let token = match self {
            Self::ClientCredentials(endpoint, client_id, client_secret) => {
                let form = [
                    ("grant_type", "client_credentials"),
                    ("client_id", client_id),
                    ("client_secret", client_secret.expose()),
                ];
                endpoint.token(&attempt, || Ok(encode(&form))).await
            }
            Self::Jwt(bearer) => bearer.log_in(&attempt).await,
            Self::Refresh(refresher) => refresher.log_in(wire, stale).await,
            Self::Password(login) => login.log_in(&attempt).await,
            Self::Cli(cli) => cli.token().await,
        }
        .map_err(|error| error.redacted(&wire.redactor))?;
        wire.redactor.learn(&token.access);
        Ok(token)
    }

    /// Whether another process has since refreshed the same grant, which ends `token`.
    pub fn was_replaced_elsewhere(&self, token: &Token) -> bool {
        matches!(self, Self::Refresh(refresher) if refresher.holds_newer_than(token))
    }
}

fn required(key: &str, value: &str) -> Result<String> {
    match tidy(value) {
        "" => Err(Error::config(
            format!("`{key}` is empty"),
            format!("give `{key}` a value; if it names a variable or file, fill that"),
        )),
        value => Ok(value.to_owned()),
    }
}

/// Client id, client secret, refresh token and host.
fn split_auth_url(auth_url: &Secret) -> Result<[&str; 4]> {
    let split = || {
        let rest = tidy(auth_url.expose()).strip_prefix("force://")?;
        let (grant, host) = rest.rsplit_once('@')?;
        let parts: Vec<&str> = grant.split(':').collect();
        let [client_id, client_secret, refresh_token] = parts.try_into().ok()?;
        let complete = ![client_id, refresh_token, host].contains(&"");
        complete.then_some([client_id, client_secret, refresh_token, host])
    };
    split().ok_or_else(|| {
        Error::config(
            "`sfdx_auth_url` is not of the form force://CLIENT_ID:CLIENT_SECRET:REFRESH_TOKEN@HOST",
            "use the value of `sfdxAuthUrl` from `sf org auth show-sfdx-auth-url --json`",
        )
    })
}

fn login_url_of(host: &str) -> Result<LoginUrl> {
    if host.contains("://") {
        return LoginUrl::parse(host);
    }
    // Plain http passes only for loopback.
    LoginUrl::parse(&format!("http://{host}"))
        .or_else(|_| LoginUrl::parse(&format!("https://{host}")))
}
