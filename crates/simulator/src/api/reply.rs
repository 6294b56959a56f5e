//! Answers, before they are put on the wire.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, IntoHeaderName};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde_json::json;

use super::{ApiError, Call, bulk1, soap};
use crate::{Endpoint, ErrorBody, Fault, Quirks};

const HTML: &str = "text/html;charset=iso-8859-1";

/// A body that is rendered as it is read.
pub(crate) type Pieces = Box<dyn Iterator<Item = Bytes> + Send>;

pub(crate) fn joined(pieces: Pieces) -> Bytes {
    pieces.collect::<Vec<_>>().concat().into()
}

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

impl ApiError {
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

impl Fault {
    /// The answer that it gives in place of the real one.
    pub(crate) fn refusal(&self, call: &Call, quirks: Quirks) -> Option<Reply> {
        let status =
            |code: u16| StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Some(match self {
            Self::Status(code, ErrorBody::Html) => Reply::html(status(*code)),
            Self::Status(code, ErrorBody::Empty) => Reply::empty(status(*code)),
            Self::Status(number, ErrorBody::Json { code, message }) => {
                ApiError::new(status(*number), code, message).reply(call, quirks)
            }
            Self::ExpireToken("INVALID_SESSION_ID") => {
                ApiError::invalid_session().reply(call, quirks)
            }
            Self::ExpireToken(code) => {
                ApiError::new(StatusCode::UNAUTHORIZED, code, *code).reply(call, quirks)
            }
            _ => return None,
        })
    }
}
