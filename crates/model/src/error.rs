//! Why a pass, or one object in it, did not get done.

use downpour_salesforce::ErrorKind;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Org(#[from] downpour_salesforce::Error),

    #[error(transparent)]
    Destination(#[from] downpour_destination::Error),

    /// Found before anything is touched.
    #[error("{message}")]
    Config { message: String, hint: String },

    /// Going on would risk the user's data, so a person must decide.
    #[error("{message}")]
    NeedsOperator { message: String, hint: String },

    /// The tables are another org's, so this run has nothing to say of them.
    #[error("{holder} rows of the org {stored}, but this login is to the org {current}")]
    OtherOrg {
        holder: &'static str,
        stored: String,
        current: String,
    },

    /// Completes "cannot be copied: ...".
    #[error("cannot be copied: {0}")]
    Unsupported(String),

    /// Even the plainest query of the object gets this.
    #[error("cannot be copied: {0}")]
    Refused(downpour_salesforce::Error),

    /// Only for a read that does not wait for its job.
    #[error("a bulk job is still running")]
    JobPending,

    #[error("the org counts {expected} rows but delivered {received}")]
    Short { received: u64, expected: u64 },

    #[error("cannot make sense of the org's answer: {0}")]
    Unintelligible(String),

    /// Unlike a garbled answer, it is not asked for again.
    #[error("the org's answer does not end: {0}")]
    Endless(String),

    #[error("the org's daily allowance of bulk jobs is spent, as far as the budget lets it be")]
    BulkBudget,

    #[error("cannot use a temporary file")]
    Scratch(#[source] std::io::Error),

    #[error("an internal error stopped the work: {0}")]
    Panicked(String),

    #[error("stopped on request")]
    Interrupted,
}

/// The org would give no answer now whatever was asked, so there is no way round it.
pub fn is_outage(error: &downpour_salesforce::Error) -> bool {
    use ErrorKind::{Allowance, Budget, Login, Unavailable};
    matches!(error.kind(), Login | Budget | Allowance | Unavailable)
}

impl Error {
    pub fn needs_operator(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::NeedsOperator {
            message: message.into(),
            hint: hint.into(),
        }
    }

    pub fn config(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Config {
            message: message.into(),
            hint: hint.into(),
        }
    }

    pub fn org_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Org(error) | Self::Refused(error) => Some(error.kind()),
            _ => None,
        }
    }

    /// The command line or the config is wrong.
    pub fn is_config(&self) -> bool {
        matches!(self, Self::Config { .. }) || self.org_kind() == Some(ErrorKind::Config)
    }

    /// It may go away with nobody acting, as an outage does.
    pub fn may_pass(&self) -> bool {
        use downpour_destination::Error::{Damaged, Foreign, Unusable};
        match self {
            Self::Org(error) => matches!(
                error.kind(),
                ErrorKind::Unavailable
                    | ErrorKind::Stuck
                    | ErrorKind::Interrupted
                    | ErrorKind::Login
            ),
            Self::Destination(error) => {
                !matches!(error, Damaged { .. } | Foreign { .. } | Unusable { .. })
            }
            Self::Config { .. } | Self::NeedsOperator { .. } | Self::OtherOrg { .. } => false,
            _ => !self.is_unsupported(),
        }
    }

    /// Salesforce does not let this user read the object plainly.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Unsupported(_) | Self::Refused(_))
    }

    /// The org refused the form of a query, so that another form may pass.
    pub fn is_about_query(&self) -> bool {
        use ErrorKind::{NotFound, UnknownField, UnknownObject};
        matches!(self, Self::Org(error) if error.kind().is_refusal()
            && !matches!(error.kind(), UnknownField | UnknownObject | NotFound))
    }

    /// For the error of a query that has no plainer form.
    pub fn for_good(self) -> Self {
        match self {
            Self::Org(error) if error.kind().is_refusal() => Self::Refused(error),
            other => other,
        }
    }

    pub fn outcome(&self) -> Outcome {
        use ErrorKind::{Allowance, Budget, BulkAllowance};
        match (self, self.org_kind()) {
            (Self::Interrupted, _) => Outcome::Interrupted,
            (Self::BulkBudget, _) | (_, Some(Budget | Allowance | BulkAllowance)) => {
                Outcome::Stopped
            }
            _ => Outcome::Failed,
        }
    }

    pub fn problem(&self) -> Problem {
        let mut message = self.to_string();
        for cause in std::iter::successors(std::error::Error::source(self), |error| error.source())
        {
            // Libraries often quote their own sources.
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Problem {
            message,
            hint: self.hint(),
        }
    }

    fn hint(&self) -> String {
        match self {
            Self::Org(error) => return error.hint(),
            Self::Destination(error) => return error.hint(),
            Self::Config { hint, .. } | Self::NeedsOperator { hint, .. } => hint,
            Self::Unsupported(_) | Self::Refused(_) => {
                "if the user lacks a permission or licence, grant it; otherwise leave the object out"
            }
            Self::OtherOrg { .. } => {
                "check `url`; if the sandbox was refreshed, replace the rows with `downpour resync \
                 --fresh OBJECT...`, which sets any history aside under the old org's Id"
            }
            Self::JobPending => "run again to read its results",
            Self::Short { .. } => "run again: the rows that did not arrive are still owed",
            Self::Unintelligible(_) | Self::Endless(_) => "run again, and check that no proxy alters the answers",
            Self::BulkBudget => "run again later, raise `api_budget`, or set `api = \"rest\"`",
            Self::Scratch(_) => {
                "free some space in the temporary folder, or point TMPDIR elsewhere"
            }
            Self::Panicked(_) => {
                "this is a bug in downpour, so please report it; what was saved is intact"
            }
            Self::Interrupted => "run again to go on from what was saved",
        }
        .into()
    }
}

/// Ordered from best to worst, so that the greatest outcome is that of the pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Complete,
    /// Never loaded and refused by the org, or gone from the org.
    Skipped,
    /// Stopped by the API budget or the org's allowance, with progress saved.
    Stopped,
    /// Stopped on request, with progress saved.
    Interrupted,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// The cause, with its chain of sources.
    pub message: String,
    /// The remedy.
    pub hint: String,
}
