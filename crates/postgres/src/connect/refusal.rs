//! Why a server gave no connection, and what the user can do about it.

use std::error::Error as _;

use downpour_destination::{Error, Remedied};
use tokio_postgres::error::SqlState;

use super::Address;
use crate::failure::{CONNECTION_LOST, Failure, unusable};

pub enum Refusal {
    Unreachable(String),
    Crowded(String),
    Tls(String),
    NoRule(String),
    Login(String),
    NoDatabase(String),
    Encoding,
}

impl Refusal {
    pub fn of(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            let reason = refusal.message().to_owned();
            return match *refusal.code() {
                SqlState::TOO_MANY_CONNECTIONS => {
                    Self::Crowded(format!("{reason}; a lower `concurrency` needs fewer"))
                }
                SqlState::INVALID_AUTHORIZATION_SPECIFICATION => Self::NoRule(reason),
                SqlState::INVALID_CATALOG_NAME => Self::NoDatabase(reason),
                SqlState::CANNOT_CONNECT_NOW => Self::Unreachable(reason),
                _ => Self::Login(reason),
            };
        }
        // The library tells its own kinds of error apart by their text alone.
        let kind = error.to_string();
        let reason = error
            .source()
            .map_or(kind.clone(), |cause| format!("{kind}: {cause}"));
        match &*kind {
            "error performing TLS handshake" => Self::Tls(reason),
            "invalid configuration" | "authentication error" => Self::Login(reason),
            _ => Self::Unreachable(reason),
        }
    }

    pub fn explain(self, address: &Address, has_connected: bool) -> Failure {
        let action = format!("connect to `{}`", address);
        let may_pass = matches!(self, Self::Unreachable(_) | Self::Crowded(_));
        let (reason, remedy) = match self {
            // It answered before, so it may be restarting.
            Self::Unreachable(reason) | Self::Tls(reason) | Self::Crowded(reason)
                if has_connected =>
            {
                return Error::storage(action, Remedied::new(reason, CONNECTION_LOST)).into();
            }
            Self::Unreachable(reason) => (
                reason,
                "check the host and the port, and that the server is running",
            ),
            Self::Crowded(reason) => (reason, "raise the limit, or run again later"),
            Self::Tls(reason) if reason.ends_with("server does not support TLS") => (
                reason,
                "turn TLS on in the server, or send the rows unencrypted with `sslmode=disable`",
            ),
            Self::Tls(reason) => (
                reason,
                "check `sslmode`, `sslrootcert` and the names in the server's certificate",
            ),
            Self::NoRule(reason) => (
                reason,
                "check the user, `sslmode` and the server's pg_hba.conf",
            ),
            Self::Login(reason) => (
                reason,
                "check the user, and the password in `url`, PGPASSWORD or ~/.pgpass",
            ),
            Self::NoDatabase(reason) => (reason, "create the database, or name another in `url`"),
            Self::Encoding => (
                "its encoding cannot hold all text".into(),
                "use a database that was created with ENCODING 'UTF8'",
            ),
        };
        let (problem, remedy) = (format!("cannot {action}: {reason}"), remedy.to_owned());
        match may_pass {
            true => Error::Unreachable { problem, remedy }.into(),
            false => unusable(problem, remedy).into(),
        }
    }
}
