//! The errors that the org answers with.

use std::time::Duration;

use http::{Method, StatusCode};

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
}
