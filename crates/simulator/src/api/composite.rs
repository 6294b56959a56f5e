//! `composite` and `composite/batch`: unpacks subrequests and packs their answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{ApiError, Call, Endpoint, Reply, joined};

const MOST_SUBREQUESTS: usize = 25;
const MOST_QUERIES: usize = 5;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    composite_request: Option<Vec<Subrequest>>,
    batch_requests: Option<Vec<Subrequest>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subrequest {
    method: String,
    url: String,
    #[serde(default)]
    reference_id: String,
    #[serde(default)]
    http_headers: BTreeMap<String, String>,
    #[serde(alias = "richInput")]
    body: Option<Json>,
}

pub(crate) struct Composite {
    pub parts: Vec<Call>,
    /// None in a batch.
    references: Option<Vec<String>>,
}

fn invalid(message: String) -> ApiError {
    ApiError::bad_request("INVALID_API_INPUT", message)
}

impl Composite {
    pub fn read(call: &Call) -> Result<Self, ApiError> {
        let batch = call.endpoint == Endpoint::Batch;
        let envelope: Envelope = call.json()?;
        let requests = if batch {
            envelope.batch_requests
        } else {
            envelope.composite_request
        };
        let requests = requests.filter(|requests| !requests.is_empty());
        let requests =
            requests.ok_or_else(|| invalid("The request has no subrequests".to_owned()))?;
        let too_many = |most, what| {
            Err(ApiError::bad_request(
                "LIMIT_EXCEEDED",
                format!("Limit of {most} {what} in one call exceeded"),
            ))
        };
        if requests.len() > MOST_SUBREQUESTS {
            return too_many(MOST_SUBREQUESTS, "subrequests");
        }
        let parts = requests
            .iter()
            .map(|request| request.call(call, batch))
            .collect::<Result<Vec<_>, _>>()?;
        if batch {
            return Ok(Self {
                parts,
                references: None,
            });
        }
        let queries = parts.iter().filter(|part| {
            matches!(
                part.endpoint,
                Endpoint::Query | Endpoint::NextPage | Endpoint::Retrieve
            )
        });
        if queries.count() > MOST_QUERIES {
            return too_many(MOST_QUERIES, "query or sObject collections operations");
        }
        let mut seen = BTreeSet::new();
        for reference in requests.iter().map(|request| &request.reference_id) {
            let well_formed = reference.starts_with(|c: char| c.is_ascii_alphanumeric())
                && reference
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !well_formed || !seen.insert(reference) {
                return Err(invalid(format!(
                    "Provided referenceId ('{reference}') must be unique, start with a letter or a number, \
                     and contain only letters, numbers and underscores"
                )));
            }
        }
        Ok(Self {
            parts,
            references: Some(
                requests
                    .into_iter()
                    .map(|request| request.reference_id)
                    .collect(),
            ),
        })
    }

    /// Bodies are spliced in as text, since parsing them would respell their numbers.
    pub fn reply(self, replies: Vec<Reply>) -> Reply {
        let failed = replies.iter().any(|reply| reply.status.as_u16() >= 400);
        let takes = replies.iter().map(|reply| reply.takes).sum();
        let mut out = match self.references {
            Some(_) => r#"{"compositeResponse":["#.to_owned(),
            None => format!(r#"{{"hasErrors":{failed},"results":["#),
        };
        for (index, reply) in replies.into_iter().enumerate() {
            let (status, bytes) = (reply.status.as_u16(), joined(reply.body));
            let body = if bytes.is_empty() {
                "null".into()
            } else {
                String::from_utf8_lossy(&bytes)
            };
            let comma = if index > 0 { "," } else { "" };
            let _ = match &self.references {
                Some(references) => {
                    let header = |name| Some((name, reply.headers.get(name)?.to_str().ok()?));
                    let headers: Json = ["ETag", "Last-Modified"]
                        .into_iter()
                        .filter_map(header)
                        .collect();
                    let reference = &references[index];
                    write!(
                        out,
                        r#"{comma}{{"body":{body},"httpHeaders":{headers},"httpStatusCode":{status},"referenceId":"{reference}"}}"#
                    )
                }
                None => write!(out, r#"{comma}{{"statusCode":{status},"result":{body}}}"#),
            };
        }
        Reply::json_text(out + "]}").taking(takes)
    }
}

impl Subrequest {
    fn call(&self, outer: &Call, batch: bool) -> Result<Call, ApiError> {
        let method = self
            .method
            .parse()
            .map_err(|_| invalid(format!("Invalid method: {}", self.method)))?;
        let target = match batch && !self.url.starts_with("/services/") {
            true => format!("/services/data/{}", self.url.trim_start_matches('/')),
            false => self.url.clone(),
        };
        let mut headers = HeaderMap::new();
        for name in ["authorization", "content-type"] {
            headers.extend(
                outer
                    .headers
                    .get(name)
                    .map(|value| (HeaderName::from_static(name), value.clone())),
            );
        }
        for (name, value) in &self.http_headers {
            let header = name
                .parse::<HeaderName>()
                .ok()
                .zip(HeaderValue::from_str(value).ok());
            let header = header.filter(|(name, _)| {
                !matches!(name.as_str(), "accept" | "authorization" | "content-type")
            });
            headers.extend([header.ok_or_else(|| {
                invalid(format!("Header {name} is not allowed in a subrequest"))
            })?]);
        }
        let body = self.body.as_ref().map(Json::to_string).unwrap_or_default();
        let mut call =
            Call::from_parts(method, &target, outer.origin.clone(), headers, body.into());
        let is_job = call
            .segments
            .first()
            .is_some_and(|segment| segment == "jobs");
        if call.version == 0
            || call.is_bulk1
            || matches!(
                call.endpoint,
                Endpoint::Composite | Endpoint::Batch | Endpoint::SoapLogin
            )
            || is_job && call.endpoint != Endpoint::Write
        {
            return Err(invalid(format!(
                "'{}' is not a valid url for a subrequest",
                self.url
            )));
        }
        (call.nested, call.counts) = (true, batch);
        Ok(call)
    }
}
