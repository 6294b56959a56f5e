//! Decides whether a failed attempt is followed by another, and when.

use std::time::Duration;

use super::Wire;
use crate::{Error, ErrorKind, Result};

/// Past this, stopping and running again later serves the user better than waiting.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Why one attempt failed.
pub(crate) enum AttemptError {
    Final(Error),
    /// The org refused the access token, or has moved: a new login mends both.
    Expired(Error),
    Passing(Fault),
}

pub(crate) struct Fault {
    pub error: Error,
    pub cause: Cause,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The connection failed, or the answer was cut short or garbled.
    Broken,
    /// Nothing came back before a timeout.
    Silent,
    /// The server said that it cannot answer now.
    Busy,
    /// A server error, which may be an outage or may be this request's alone.
    Failing,
    /// A refresh token was refused, perhaps only because another exchange of it is under way.
    Contended,
    /// The org's API is switched off, perhaps only for a moment.
    Disabled,
}

impl AttemptError {
    pub fn passing(cause: Cause, error: Error) -> Self {
        Self::Passing(Fault {
            error,
            cause,
            retry_after: None,
        })
    }

    pub fn is_silence(&self) -> bool {
        matches!(self, Self::Passing(fault) if fault.cause == Cause::Silent)
    }

    pub fn retry_after(mut self, wait: Option<Duration>) -> Self {
        if let Self::Passing(fault) = &mut self {
            fault.retry_after = wait;
        }
        self
    }
}

impl From<Error> for AttemptError {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Interrupted => {
                Self::passing(Cause::Broken, error.with_kind(ErrorKind::Unavailable))
            }
            _ => Self::Final(error),
        }
    }
}

/// The retries of one request.
pub(crate) struct Retries<'a> {
    wire: &'a Wire,
    first_contact: bool,
    causes: Vec<Cause>,
}

impl<'a> Retries<'a> {
    /// At `first_contact` a dead address is more likely a typo than an outage, so give up soon.
    pub fn new(wire: &'a Wire, first_contact: bool) -> Self {
        Self {
            wire,
            first_contact,
            causes: Vec::new(),
        }
    }

    pub fn made(&self) -> usize {
        self.causes.len()
    }

    /// Waits until the next attempt is due, or gives the error that ends the request.
    pub async fn wait(&mut self, fault: Fault) -> Result<()> {
        let error = fault.error.redacted(&self.wire.redactor);
        let allowed_for_cause = match (fault.cause, self.first_contact) {
            (Cause::Silent, true) => 0,
            (Cause::Broken, true) | (Cause::Silent | Cause::Disabled, _) => 2,
            (Cause::Contended, _) => 3,
            (Cause::Broken | Cause::Busy | Cause::Failing, _) => usize::MAX,
        };
        let made = self.causes.len() as u32;
        let made_for_cause = self.causes.iter().filter(|c| **c == fault.cause).count();
        if made >= self.wire.retries || made_for_cause >= allowed_for_cause {
            return Err(match made {
                0 => error,
                _ => error.with_suffix(&format!(" (tried {} times)", made + 1)),
            });
        }
        let asked = fault.retry_after.unwrap_or_default();
        if asked > LONGEST_WAIT {
            return Err(error.with_suffix(&format!(" (asked to come back in {asked:?})")));
        }
        self.causes.push(fault.cause);
        // The other exchange takes seconds, and every try counts as a login.
        let head_start = if fault.cause == Cause::Contended {
            2
        } else {
            0
        };
        let pause = asked + self.wire.backoff(made + head_start);
        tracing::warn!("{error}; trying again in {pause:.1?}");
        tokio::time::sleep(pause).await;
        Ok(())
    }
}
