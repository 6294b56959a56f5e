//! A request, taken apart.

use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use serde::de::DeserializeOwned;

use super::bulk1::endpoint_by_body;
use super::{ApiError, Endpoint};
use crate::Id;
use crate::endpoint::route;

/// The org's address when a request does not give one.
pub(super) const MY_DOMAIN: &str = "https://example.my.salesforce.com";

pub(crate) struct Call {
    pub method: Method,
    /// The path and query string, as sent.
    pub target: String,
    /// The scheme and host that it was sent to.
    pub origin: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub endpoint: Endpoint,
    pub version: u32,
    /// The path after the version.
    pub segments: Vec<String>,
    pub nested: bool,
    pub is_bulk1: bool,
    /// Whether it costs an API call.
    pub counts: bool,
    params: Vec<(String, String)>,
}

impl Call {
    pub fn new(request: http::Request<Bytes>) -> Self {
        let (head, body) = request.into_parts();
        let host = head.headers.get("host").and_then(|host| host.to_str().ok());
        let origin = match (head.uri.scheme(), head.uri.authority(), host) {
            (Some(scheme), Some(authority), _) => format!("{scheme}://{authority}"),
            (_, _, Some(host)) => format!("http://{host}"),
            _ => MY_DOMAIN.to_owned(),
        };
        let target = head
            .uri
            .path_and_query()
            .map_or("/", |target| target.as_str());
        Self::from_parts(head.method, target, origin, head.headers, body)
    }

    pub fn from_parts(
        method: Method,
        target: &str,
        origin: String,
        headers: HeaderMap,
        body: Bytes,
    ) -> Self {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (endpoint, version, segments) = route(&method, path);
        let form: &[u8] = if endpoint == Endpoint::Token
            && has_type(&headers, "application/x-www-form-urlencoded")
        {
            &body
        } else {
            &[]
        };
        let params = [query.as_bytes(), form]
            .into_iter()
            .flat_map(url::form_urlencoded::parse);
        let params = params
            .map(|(name, value)| (name.into_owned(), value.into_owned()))
            .collect();
        // Each subrequest of a batch costs a call, and the batch itself none.
        let counts = version > 0 && !matches!(endpoint, Endpoint::Batch | Endpoint::SoapLogin);
        let target = target.to_owned();
        let mut call = Self {
            method,
            target,
            origin,
            headers,
            body,
            endpoint,
            version,
            segments,
            nested: false,
            is_bulk1: path
                .split('/')
                .filter(|segment| !segment.is_empty())
                .take(2)
                .eq(["services", "async"]),
            counts,
            params,
        };
        if call.is_bulk1 {
            call.endpoint = endpoint_by_body(&call);
        }
        call
    }

    /// From the query string or, at the token endpoint, the form. Empty counts as absent.
    pub fn param(&self, name: &str) -> Option<&str> {
        let (_, value) = self.params.iter().find(|(other, _)| other == name)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn has_type(&self, media_type: &str) -> bool {
        has_type(&self.headers, media_type)
    }

    pub fn access_token(&self) -> Option<&str> {
        if self.is_bulk1 {
            return self.header("x-sfdc-session");
        }
        let Some(authorization) = self.header("authorization") else {
            return self
                .param("oauth_token")
                .filter(|_| self.endpoint == Endpoint::Identity);
        };
        let (scheme, token) = authorization.split_once(' ')?;
        ["Bearer", "OAuth"]
            .iter()
            .any(|known| known.eq_ignore_ascii_case(scheme))
            .then_some(token)
    }

    pub fn object(&self) -> Option<&str> {
        let position = self
            .segments
            .iter()
            .take(2)
            .position(|segment| segment == "sobjects")?;
        self.segments.get(position + 1).map(String::as_str)
    }

    /// The Bulk job that the path names.
    pub fn job(&self) -> Option<Id> {
        let position = match self.segments.first()?.as_str() {
            "job" => 1,
            "jobs" => 2,
            _ => return None,
        };
        self.segments.get(position)?.parse().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        if !self.has_type("application/json") {
            let given = self
                .header("content-type")
                .unwrap_or("application/octet-stream");
            let message = format!("MediaType of '{given}' is not supported by this resource");
            return Err(ApiError::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "UNSUPPORTED_MEDIA_TYPE",
                message,
            ));
        }
        serde_json::from_slice(&self.body)
            .map_err(|error| ApiError::bad_request("JSON_PARSER_ERROR", error.to_string()))
    }

    /// `/services/data/v68.0`.
    pub fn root(&self) -> String {
        format!("/services/data/v{}.0", self.version)
    }

    /// These hosts log in and do nothing else.
    pub fn is_to_a_login_host(&self) -> bool {
        matches!(
            &*self.origin,
            "https://login.salesforce.com" | "https://test.salesforce.com"
        )
    }

    pub fn oversize(&self, limit: usize) -> Option<StatusCode> {
        let headers: usize = self
            .headers
            .iter()
            .map(|(name, value)| name.as_str().len() + value.len() + 4)
            .sum();
        if self.nested {
            None
        } else if self.target.len() > limit {
            Some(StatusCode::URI_TOO_LONG)
        } else {
            (self.target.len() + headers > limit)
                .then_some(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE)
        }
    }
}

fn has_type(headers: &HeaderMap, media_type: &str) -> bool {
    let given = headers
        .get("content-type")
        .and_then(|value| value.to_str().ok());
    given.is_some_and(|given| given.to_ascii_lowercase().starts_with(media_type))
}
