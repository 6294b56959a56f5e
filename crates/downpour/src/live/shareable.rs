//! The findings in a form that a user can send to anyone.
//!
//! No type here can hold a string that was made at run time, so none can hold the org's data.

use std::collections::BTreeMap;

use downpour_salesforce::{ApiVersion, Error, ErrorKind};
use serde::{Serialize, Serializer};

use super::{Finding, Report, Verdict};

/// A code is the org's text too, so only those that Salesforce is known to use are passed on.
const KNOWN_CODES: &str = "API_CURRENTLY_DISABLED API_DISABLED_FOR_ORG API_ERROR \
    BIG_OBJECT_UNSUPPORTED_OPERATION DATACLOUD_API_DISABLED_EXCEPTION EXCEEDED_ID_LIMIT \
    EXTERNAL_OBJECT_EXCEPTION EXTERNAL_OBJECT_UNSUPPORTED_EXCEPTION FEATURE_NOT_ENABLED \
    FUNCTIONALITY_NOT_ENABLED INSUFFICIENT_ACCESS INSUFFICIENT_ACCESS_OR_READONLY INVALIDENTITY \
    INVALIDJOB INVALIDJOBSTATE INVALID_API_INPUT INVALID_FIELD INVALID_OPERATION \
    INVALID_QUERY_FILTER_OPERATOR INVALID_QUERY_LOCATOR INVALID_REPLICATION_DATE \
    INVALID_SESSION_ID INVALID_TYPE INVALID_TYPE_FOR_OPERATION LIMIT_EXCEEDED MALFORMED_ID \
    MALFORMED_QUERY NOT_FOUND NUMBER_OUTSIDE_VALID_RANGE OPERATION_TOO_LARGE PROCESSING_HALTED \
    QUERY_TIMEOUT QUERY_TOO_COMPLICATED REQUEST_LIMIT_EXCEEDED SERVER_UNAVAILABLE \
    TXN_SECURITY_METERING_ERROR UNKNOWN_EXCEPTION";

#[derive(Serialize)]
struct Shareable<'a> {
    version: &'static str,
    api_version: ApiVersion,
    api_calls: u64,
    assumptions: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    name: &'static str,
    result: Verdict,
    api_calls: u64,
    milliseconds: u128,
    measures: &'a BTreeMap<&'static str, i64>,
    error: Option<Cause>,
}

#[derive(Serialize)]
struct Cause {
    #[serde(serialize_with = "by_name")]
    kind: ErrorKind,
    code: Option<&'static str>,
}

fn by_name<S: Serializer>(kind: &ErrorKind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{kind:?}"))
}

pub fn json(report: &Report) -> String {
    let shareable = Shareable {
        version: env!("CARGO_PKG_VERSION"),
        api_version: report.api_version,
        api_calls: report.api_calls,
        assumptions: report.assumptions.iter().map(line).collect(),
    };
    serde_json::to_string_pretty(&shareable).expect("findings are plain data") + "\n"
}

fn line(finding: &Finding) -> Line<'_> {
    Line {
        name: finding.assumption.name,
        result: finding.result,
        api_calls: finding.api_calls,
        milliseconds: finding.took.as_millis(),
        measures: &finding.evidence.measures,
        error: finding.evidence.error.as_deref().map(cause),
    }
}

fn cause(error: &Error) -> Cause {
    let known = |code| KNOWN_CODES.split_whitespace().find(|it| *it == code);
    Cause {
        kind: error.kind(),
        code: error.code().map(|code| known(code).unwrap_or("OTHER")),
    }
}
