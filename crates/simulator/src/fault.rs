//! What can go wrong with one request.

use std::time::Duration;

use crate::Endpoint;

/// The body of an injected error.
#[derive(Clone, Debug, PartialEq)]
pub enum ErrorBody {
    /// `[{"message":...,"errorCode":...}]`, or the form of the API that was called: OAuth,
    /// SOAP, or Bulk API 1.0 with its own name for the code.
    Json {
        code: String,
        message: String,
    },
    Html,
    Empty,
}

/// What the counts say when rows go missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counts {
    /// They still include the missing rows, and so give the loss away.
    Honest,
    /// They agree with what was sent.
    Lying,
}

/// Set off with [`Org::inject`](crate::Org::inject). A fault waits for a request that it suits.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// This answer in place of the real one.
    Status(u16, ErrorBody),
    /// Every access token ends now, and this request gets 401 with this code, or in Bulk API 1.0
    /// 400 with `InvalidSessionId`.
    ExpireToken(&'static str),
    /// The connection is lost before the org sees the request.
    ConnectionLost,
    /// The org acts on the request, and the connection is lost before any answer.
    ReplyLost,
    /// No answer ever comes.
    Hang,
    /// The answer comes late.
    Delay(Duration),
    /// The connection is reset halfway through the body, in mid-row.
    ResetBody,
    /// The body ends cleanly halfway, in mid-row.
    EndBodyEarly,
    /// Half of the body arrives, and then nothing.
    StallBody,
    /// The body arrives in `pieces`, with a wait before each.
    DripBody { pieces: usize, every: Duration },
    /// The page has at most `keep` rows. Nothing is lost: the rest follow on the next page. A
    /// result file of Bulk API 1.0 stays whole.
    ShortPage { keep: usize },
    /// The page has at most `keep` rows, and the next page skips the rest. `counts` is about
    /// `Sforce-NumberOfRecords`; the total of the query or job stays whole.
    LosePageRows { keep: usize, counts: Counts },
    /// The whole query or job ends after `keep` rows. `counts` is about `totalSize` or
    /// `numberRecordsProcessed`; when they lie, only `COUNT()` shows the loss.
    ShortResult { keep: usize, counts: Counts },
    /// The first row of the query or job is edited, and comes again at the end with its new values.
    RepeatRow,
    /// The job being created ends as `Failed`, with this message. In Bulk API 1.0 one batch does.
    FailJob(String),
    /// The query's cursor is gone: `INVALID_QUERY_LOCATOR`, now and on every retry.
    DeadLocator,
}

impl Fault {
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::Status(
            status,
            ErrorBody::Json {
                code: code.to_owned(),
                message: message.to_owned(),
            },
        )
    }

    pub fn html(status: u16) -> Self {
        Self::Status(status, ErrorBody::Html)
    }

    pub fn empty(status: u16) -> Self {
        Self::Status(status, ErrorBody::Empty)
    }

    pub fn expired_session() -> Self {
        Self::ExpireToken("INVALID_SESSION_ID")
    }

    pub fn invalid_auth_header() -> Self {
        Self::ExpireToken("INVALID_AUTH_HEADER")
    }

    pub fn unavailable() -> Self {
        Self::error(
            503,
            "SERVER_UNAVAILABLE",
            "Server is temporarily unavailable",
        )
    }

    pub fn concurrent_limit() -> Self {
        Self::error(
            403,
            "REQUEST_LIMIT_EXCEEDED",
            "ConcurrentPerOrgLongTxn Limit exceeded",
        )
    }

    pub fn query_timeout() -> Self {
        Self::error(
            400,
            "QUERY_TIMEOUT",
            "Your query request was running for too long.",
        )
    }

    pub fn failed_job() -> Self {
        Self::FailJob("InternalServerError : An unexpected error occurred.".to_owned())
    }

    /// One of each kind of fault that a reader can notice and get past by trying again.
    pub fn passing() -> Vec<Self> {
        vec![
            Self::unavailable(),
            Self::error(500, "UNKNOWN_EXCEPTION", "An unexpected error occurred."),
            Self::html(502),
            Self::empty(420),
            Self::empty(429),
            Self::concurrent_limit(),
            Self::expired_session(),
            Self::invalid_auth_header(),
            Self::ConnectionLost,
            Self::ReplyLost,
            Self::Hang,
            Self::Delay(Duration::from_secs(5)),
            Self::ResetBody,
            Self::EndBodyEarly,
            Self::StallBody,
            Self::DripBody {
                pieces: 5,
                every: Duration::from_secs(2),
            },
            Self::ShortPage { keep: 1 },
            Self::LosePageRows {
                keep: 1,
                counts: Counts::Honest,
            },
            Self::ShortResult {
                keep: 1,
                counts: Counts::Honest,
            },
            Self::failed_job(),
            Self::DeadLocator,
        ]
    }

    /// The only requests that it suits, if it is about rows rather than about HTTP.
    pub(crate) fn endpoints(&self) -> Option<&'static [Endpoint]> {
        use Endpoint::{BulkCreate, BulkResults, NextPage, Query};
        match self {
            Self::ShortPage { .. } | Self::LosePageRows { .. } => {
                Some(&[Query, NextPage, BulkResults])
            }
            Self::ShortResult { .. } | Self::RepeatRow => Some(&[Query, BulkCreate]),
            Self::FailJob(_) => Some(&[BulkCreate]),
            Self::DeadLocator => Some(&[NextPage]),
            _ => None,
        }
    }

    pub(crate) fn suits(&self, endpoint: Endpoint) -> bool {
        match self {
            Self::ExpireToken(_) => endpoint.needs_token(),
            _ => self.endpoints().is_none_or(|only| only.contains(&endpoint)),
        }
    }
}
