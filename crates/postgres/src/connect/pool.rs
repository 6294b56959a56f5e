//! Connections that are opened on demand and used again.
//!
//! Short reads take turns on a few. Writes and scans, which stay open while their caller makes
//! further calls, never wait for a turn: that could deadlock. Their number follows the objects at
//! work, not the tables that are open.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use downpour_destination::Error;
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};

use super::Address;
use crate::failure::{Failure, Outcome, unusable};

const SHORT_CALLS: usize = 4;
const MOST_IDLE: usize = 12;
/// How long to wait for a connection of our own when the server allows no further one.
const CROWDED_WAIT: Duration = Duration::from_secs(30);

/// All for one transaction, so that a pooler may hand the connection on. A write stays open while
/// the org is read, and the server must notice if its writer's machine vanishes meanwhile.
const SETTINGS: &str = "
    SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL lock_timeout = '60s'; SET LOCAL jit = off; SET LOCAL client_min_messages = error;
    SET LOCAL tcp_keepalives_idle = 30; SET LOCAL tcp_keepalives_interval = 10";

pub struct Pool {
    pub address: Address,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
    has_connected: AtomicBool,
}

/// Dropping it closes the socket, so the server rolls back whatever is open.
pub struct Connection {
    client: Client,
    driver: AbortHandle,
}

impl std::ops::Deref for Connection {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Pool {
    pub fn new(address: Address) -> Arc<Self> {
        Arc::new(Self {
            address,
            idle: Mutex::default(),
            turns: Semaphore::new(SHORT_CALLS),
            has_connected: AtomicBool::new(false),
        })
    }

    /// A transaction that sees one snapshot.
    pub async fn begin_reading(&self) -> Outcome<Connection> {
        self.begin("ISOLATION LEVEL REPEATABLE READ READ ONLY")
            .await
    }

    pub async fn begin_writing(&self) -> Outcome<Connection> {
        self.begin("ISOLATION LEVEL READ COMMITTED").await
    }

    /// Hold it for a call that waits for nothing but the server.
    pub async fn turn(&self) -> impl Send + '_ {
        self.turns.acquire().await.expect("never closed")
    }

    pub async fn commit(&self, connection: Connection) -> Result<(), tokio_postgres::Error> {
        connection.batch_execute("COMMIT").await?;
        self.keep(connection);
        Ok(())
    }

    /// Ends a transaction that has failed, or has nothing to commit.
    pub async fn release(&self, connection: Connection) {
        if connection.batch_execute("ROLLBACK").await.is_ok() {
            self.keep(connection);
        }
    }

    fn keep(&self, connection: Connection) {
        let mut idle = self.idle.lock().expect("no panic holds the pool");
        if idle.len() < MOST_IDLE {
            idle.push(connection);
        }
    }

    fn take_idle(&self) -> Option<Connection> {
        self.idle.lock().expect("no panic holds the pool").pop()
    }

    async fn begin(&self, kind: &str) -> Outcome<Connection> {
        let (begin, started) = (format!("BEGIN {kind}; {SETTINGS}"), Instant::now());
        loop {
            while let Some(connection) = self.take_idle() {
                // The server may have closed it since.
                if connection.batch_execute(&begin).await.is_ok() {
                    return Ok(connection);
                }
            }
            match self.connect().await {
                Ok(connection) => {
                    self.has_connected.store(true, Relaxed);
                    connection.batch_execute(&begin).await?;
                    return Ok(connection);
                }
                Err(Refusal::Crowded(_)) if started.elapsed() < CROWDED_WAIT => {
                    sleep(Duration::from_millis(100)).await
                }
                Err(refusal) => return Err(self.explain(refusal)),
            }
        }
    }

    async fn connect(&self) -> Result<Connection, Refusal> {
        let mut first = None;
        for server in &self.address.servers {
            let mut outcome = self.connect_to(server).await;
            if server.get_ssl_mode() == SslMode::Prefer
                && let Err(Refusal::Tls(_) | Refusal::NoRule(_)) = outcome
                && let Ok(plain) = self
                    .connect_to(server.clone().ssl_mode(SslMode::Disable))
                    .await
            {
                outcome = Ok(plain);
            }
            match outcome {
                Ok(connection) => return Ok(connection),
                Err(refusal) => first = first.or(Some(refusal)),
            }
        }
        Err(first.expect("an address has a server"))
    }

    async fn connect_to(&self, server: &Config) -> Result<Connection, Refusal> {
        let connecting = server.connect(self.address.tls.connector.clone());
        let connected = timeout(self.address.timeout, connecting).await;
        let connected = connected.map_err(|_| Refusal::Unreachable("no answer in time".into()))?;
        let (client, driver) = connected.map_err(Refusal::of)?;
        let is_unicode = matches!(
            driver.parameter("server_encoding"),
            Some("UTF8" | "SQL_ASCII")
        );
        let driver = tokio::spawn(driver).abort_handle();
        let connection = Connection { client, driver };
        is_unicode.then_some(connection).ok_or(Refusal::Encoding)
    }

    fn explain(&self, refusal: Refusal) -> Failure {
        let action = format!("connect to `{}`", self.address);
        let may_pass = matches!(refusal, Refusal::Unreachable(_) | Refusal::Crowded(_));
        let (reason, remedy) = match refusal {
            // It answered before, so it may be restarting.
            Refusal::Unreachable(reason) | Refusal::Tls(reason) | Refusal::Crowded(reason)
                if self.has_connected.load(Relaxed) =>
            {
                return Error::storage(action, reason).into();
            }
            Refusal::Unreachable(reason) => (
                reason,
                "check the host and the port, and that the server is running",
            ),
            Refusal::Crowded(reason) => (reason, "raise the limit, or run again later"),
            Refusal::Tls(reason) if reason.ends_with("server does not support TLS") => (
                reason,
                "turn TLS on in the server, or send the rows unencrypted with `sslmode=disable`",
            ),
            Refusal::Tls(reason) => (
                reason,
                "check `sslmode`, `sslrootcert` and the names in the server's certificate",
            ),
            Refusal::NoRule(reason) => (
                reason,
                "check the user, `sslmode` and the server's pg_hba.conf",
            ),
            Refusal::Login(reason) => (
                reason,
                "check the user, and the password in `url`, PGPASSWORD or ~/.pgpass",
            ),
            Refusal::NoDatabase(reason) => {
                (reason, "create the database, or name another in `url`")
            }
            Refusal::Encoding => (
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

enum Refusal {
    Unreachable(String),
    Crowded(String),
    Tls(String),
    NoRule(String),
    Login(String),
    NoDatabase(String),
    Encoding,
}

impl Refusal {
    fn of(error: tokio_postgres::Error) -> Self {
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
}
