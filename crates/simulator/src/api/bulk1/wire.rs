//! The documents and errors of Bulk API 1.0, in XML and in JSON.

use std::collections::BTreeMap;

use http::StatusCode;
use quick_xml::escape::escape;
use serde_json::{Value as Json, json};

use crate::api::xml::Element;
use crate::api::{ApiError, Call, Reply};
use crate::clock::{Time, rest, stored};
use crate::{Endpoint, ErrorBody, Fault, Quirks};

const NAMESPACE: &str = "http://www.force.com/2009/06/asyncapi/dataload";
/// What a request's `jobInfo` may hold, in the order that the XML schema demands.
const JOB_ELEMENTS: [&str; 7] = [
    "id",
    "operation",
    "object",
    "state",
    "externalIdFieldName",
    "concurrencyMode",
    "contentType",
];

/// Elements in their order. XML leaves out those that are null.
pub(super) type Info = Vec<(&'static str, Json)>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Xml,
    Json,
}

impl Format {
    pub fn of(call: &Call) -> Self {
        if call.has_type("application/json") {
            Self::Json
        } else {
            Self::Xml
        }
    }

    pub fn time(self, time: Time) -> Json {
        json!(match self {
            Self::Xml => stored(time) + "Z",
            Self::Json => rest(time),
        })
    }

    pub fn one(self, root: &str, info: Info) -> Reply {
        match self {
            Self::Xml => document(root, &elements(&info, " ")),
            Self::Json => json_reply(&Json::from_iter(info)),
        }
    }

    pub fn batches(self, batches: impl Iterator<Item = Info>) -> Reply {
        let element = |info| format!(" <batchInfo>\n{} </batchInfo>\n", elements(&info, "  "));
        match self {
            Self::Xml => document("batchInfoList", &batches.map(element).collect::<String>()),
            Self::Json => {
                json_reply(&json!({"batchInfo": batches.map(Json::from_iter).collect::<Json>()}))
            }
        }
    }

    pub fn results<'a>(self, ids: impl Iterator<Item = &'a str>) -> Reply {
        if self == Self::Json {
            return json_reply(&ids.collect());
        }
        let results: String = ids.map(|id| format!("<result>{id}</result>")).collect();
        let list = format!(r#"<result-list xmlns="{NAMESPACE}">{results}</result-list>"#);
        Reply::text("application/xml", list)
    }
}

fn json_reply(value: &Json) -> Reply {
    Reply::text("application/json", value.to_string())
}

fn document(root: &str, content: &str) -> Reply {
    let text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?><{root}\n   xmlns=\"{NAMESPACE}\">\n{content}</{root}>"
    );
    Reply::text("application/xml", text)
}

fn elements(info: &Info, indent: &str) -> String {
    let element = |(name, value): &(&str, Json)| match value {
        Json::Null => String::new(),
        Json::String(text) => format!("{indent}<{name}>{}</{name}>\n", escape(text)),
        other => format!("{indent}<{name}>{other}</{name}>\n"),
    };
    info.iter().map(element).collect()
}

/// The `jobInfo` that a request carries.
pub(super) fn job_request(call: &Call) -> Result<BTreeMap<String, String>, ApiError> {
    let unreadable = || ApiError::bad_request("InvalidJob", "Unable to parse Job");
    let position = |name: &str| JOB_ELEMENTS.iter().position(|known| *known == name);
    if Format::of(call) == Format::Json {
        let given: BTreeMap<String, Json> =
            serde_json::from_slice(&call.body).map_err(|_| unreadable())?;
        let entry = |(name, value): (String, Json)| {
            position(&name).ok_or_else(unreadable)?;
            Ok((
                name,
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            ))
        };
        return given.into_iter().map(entry).collect();
    }
    if !call.has_type("application/xml") {
        let given = call.header("content-type").unwrap_or_default();
        let message = format!("Unsupported content type: {given}");
        return Err(ApiError::bad_request("ClientInputError", message));
    }
    let root = Element::parse(&call.body)
        .ok_or_else(|| ApiError::bad_request("InvalidXML", "The request is not well-formed XML"))?;
    let positions: Option<Vec<_>> = root
        .children
        .iter()
        .map(|child| position(&child.name).filter(|_| child.is(NAMESPACE, &child.name)))
        .collect();
    let in_order = positions.is_some_and(|positions| positions.is_sorted_by(|a, b| a < b));
    if !root.is(NAMESPACE, "jobInfo") || !in_order {
        return Err(unreadable());
    }
    Ok(root
        .children
        .into_iter()
        .map(|child| (child.name, child.text))
        .collect())
}

/// Only its body tells a write from a query, and an abort from a close.
pub(in crate::api) fn endpoint_by_body(call: &Call) -> Endpoint {
    let says = |name: &str, values: &[&str]| {
        job_request(call).is_ok_and(|info| info.get(name).is_some_and(|v| values.contains(&&**v)))
    };
    let writes = ["insert", "update", "upsert", "delete", "hardDelete"];
    match call.endpoint {
        Endpoint::BulkOpen if says("operation", &writes) => Endpoint::Write,
        Endpoint::BulkDelete if says("state", &["Aborted"]) => Endpoint::BulkAbort,
        endpoint => endpoint,
    }
}

/// Errors that the APIs share, and injected ones, come with REST's codes.
pub(in crate::api) fn error_reply(error: ApiError, call: &Call, quirks: Quirks) -> Reply {
    let bad = StatusCode::BAD_REQUEST;
    let (status, code) = match &*error.code {
        _ if error.status == StatusCode::UNAUTHORIZED => (bad, "InvalidSessionId"),
        "REQUEST_LIMIT_EXCEEDED" if quirks.bulk1_request_limit_as_in_rest => return error.rest(),
        "REQUEST_LIMIT_EXCEEDED" | "LIMIT_EXCEEDED" => (bad, "ExceededQuota"),
        "INVALIDENTITY" => (bad, "InvalidEntity"),
        "NOT_FOUND" if call.endpoint == Endpoint::Unknown => (bad, "InvalidUrl"),
        "NOT_FOUND" => (bad, "InvalidJob"),
        "INSUFFICIENT_ACCESS_OR_READONLY" => (bad, "InvalidOperation"),
        "UNKNOWN_EXCEPTION" | "SERVER_UNAVAILABLE" => (error.status, "Unknown"),
        code => (error.status, code),
    };
    let message = if code == "InvalidSessionId" {
        "Invalid session id"
    } else {
        &error.message
    };
    let format = if quirks.bulk1_errors_always_xml {
        Format::Xml
    } else {
        Format::of(call)
    };
    let info = vec![
        ("exceptionCode", json!(code)),
        ("exceptionMessage", json!(message)),
    ];
    format.one("error", info).with_status(status)
}

/// The `stateMessage` of a batch whose query was refused.
pub(super) fn failed_query(error: &ApiError) -> String {
    let code = match &*error.code {
        "API_ERROR" if error.message.starts_with("Implementation restriction") => "MALFORMED_QUERY",
        "API_ERROR" => "FUNCTIONALITY_NOT_ENABLED",
        code => code,
    };
    let message = error.message.replace("Bulk V2 Query", "Bulk Query");
    ApiError::bad_request(code, message).job_failure()
}

/// An injected refusal of a query's text comes late, like every other.
pub(crate) fn fault_for_batch(fault: Fault) -> Fault {
    match &fault {
        Fault::Status(400, ErrorBody::Json { code, message })
            if !code.contains(char::is_lowercase)
                && !matches!(&**code, "LIMIT_EXCEEDED" | "INVALIDENTITY") =>
        {
            Fault::FailJob(failed_query(&ApiError::bad_request(code, message)))
        }
        _ => fault,
    }
}
