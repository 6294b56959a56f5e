//! Answers and errors, before they are put on the wire.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, IntoHeaderName};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::json;

use super::{Call, Endpoint, bulk1, soap};
use crate::Quirks;

const HTML: &str = "text/html;charset=iso-8859-1";

/// A body that is rendered as it is read.
pub(crate) type Pieces = Box<dyn Iterator<Item = Bytes> + Send>;

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Pieces,
    /// How many records it carries.
    pub rows: usize,
    /// How long the org works on it.
    pub takes: Duration,
}

impl Reply {
    pub fn empty(status: StatusCode) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            body: Box::new(std::iter::empty()),
            rows: 0,
            takes: Duration::ZERO,
        }
    }

    pub fn streamed(media_type: &str, body: impl Iterator<Item = Bytes> + Send + 'static) -> Self {
        Self {
            body: Box::new(body),
            ..Self::empty(StatusCode::OK)
        }
        .header(CONTENT_TYPE, media_type)
    }

    pub fn text(media_type: &str, text: impl Into<Bytes>) -> Self {
        Self::streamed(media_type, std::iter::once(text.into()))
    }

    pub fn json_text(text: impl Into<Bytes>) -> Self {
        Self::text("application/json;charset=UTF-8", text)
    }

    pub fn json(value: &serde_json::Value) -> Self {
        Self::json_text(value.to_string())
    }

    /// A page from the network's edge.
    pub fn html(status: StatusCode) -> Self {
        let reason = status.canonical_reason().unwrap_or("Error");
        let page = format!(
            "<html><body><h1>Bad Message {}</h1><pre>reason: {reason}</pre></body></html>",
            status.as_u16()
        );
        Self {
            status,
            ..Self::streamed(HTML, std::iter::once(page.into()))
        }
    }

    pub fn header(mut self, name: impl IntoHeaderName, value: impl AsRef<str>) -> Self {
        if let Ok(value) = HeaderValue::from_str(value.as_ref()) {
            self.headers.insert(name, value);
        }
        self
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn with_rows(self, rows: usize) -> Self {
        Self { rows, ..self }
    }

    pub fn taking(self, takes: Duration) -> Self {
        Self { takes, ..self }
    }

    /// False for an error from the network's edge, which knows nothing of the org.
    pub fn is_from_the_api(&self) -> bool {
        self.status.as_u16() < 400 && self.status != StatusCode::FOUND
            || self
                .headers
                .get(CONTENT_TYPE)
                .is_some_and(|given| given != HTML)
    }
}

#[derive(Debug)]
pub(crate) struct ApiError {
    pub status: StatusCode,
    /// Empty for a job's failure that is told by its message alone.
    pub code: String,
    pub message: String,
    pub takes: Duration,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.to_owned(),
            message: message.into(),
            takes: Duration::ZERO,
        }
    }

    pub fn bad_request(code: &str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn forbidden(code: &str, message: &str) -> Self {
        Self::new(StatusCode::FORBIDDEN, code, message)
    }

    pub fn malformed(message: impl Into<String>) -> Self {
        Self::bad_request("MALFORMED_QUERY", message)
    }

    pub fn timeout() -> Self {
        Self::bad_request(
            "QUERY_TIMEOUT",
            "Your query request was running for too long.",
        )
    }

    /// As the message of a job or batch that failed on it.
    pub fn job_failure(&self) -> String {
        match &*self.code {
            "" => self.message.clone(),
            code => format!(
                "InvalidBatch : Failed to process query: {code}: {}",
                self.message
            ),
        }
    }

    pub fn too_complicated() -> Self {
        Self::bad_request(
            "QUERY_TOO_COMPLICATED",
            "Query is either selecting too many fields or the filter conditions are too complicated.",
        )
    }

    pub fn read_only() -> Self {
        Self::forbidden(
            "INSUFFICIENT_ACCESS_OR_READONLY",
            "The simulated org is read-only",
        )
    }

    pub fn not_for_bulk(object: &str) -> Self {
        Self::bad_request(
            "INVALIDENTITY",
            format!("Entity '{object}' is not supported by the Bulk API."),
        )
    }

    pub fn not_found() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "NOT_FOUND",
            "The requested resource does not exist",
        )
    }

    pub fn invalid_session() -> Self {
        Self::new(
            StatusCode::UNAUTHORIZED,
            "INVALID_SESSION_ID",
            "Session expired or invalid",
        )
    }

    pub fn wrong_method(method: &Method) -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "METHOD_NOT_ALLOWED",
            format!("HTTP Method '{method}' not allowed"),
        )
    }

    /// Puts an excerpt of the query before the message, with a caret under byte `at`.
    pub fn at(self, soql: &str, at: usize) -> Self {
        let (before, after) = soql.split_at(at);
        let row = before.matches('\n').count() + 1;
        let line: Vec<_> = before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .chars()
            .collect();
        let shown = &line[line.len().saturating_sub(30)..];
        let following = after.chars().take_while(|&c| c != '\n').take(40);
        let excerpt: String = shown.iter().copied().chain(following).collect();
        let (indent, column) = (" ".repeat(shown.len()), line.len() + 1);
        let message = format!(
            "\n{}\n{indent}^\nERROR at Row:{row}:Column:{column}\n{}",
            excerpt.trim_end(),
            self.message
        );
        Self { message, ..self }
    }

    /// In the form of the API that was called.
    pub fn reply(self, call: &Call, quirks: Quirks) -> Reply {
        let takes = self.takes;
        let reply = match call.endpoint {
            _ if call.is_bulk1 => bulk1::error_reply(self, call, quirks),
            Endpoint::SoapLogin => soap::fault_reply(&self),
            Endpoint::Authorize | Endpoint::Token => {
                Reply::json(&json!({"error": self.code, "error_description": self.message}))
                    .with_status(self.status)
            }
            _ => self.rest(),
        };
        reply.taking(takes)
    }

    pub fn rest(self) -> Reply {
        Reply::json(&json!([{"message": self.message, "errorCode": self.code}]))
            .with_status(self.status)
    }
}
