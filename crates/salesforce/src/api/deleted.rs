//! The org's delete log (getDeleted).

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::escape;
use crate::transport::{Purpose, Request};
use crate::{Client, Literal, ObjectName, RecordId, Result};

/// The org drops the seconds of both ends, includes both, and wants over a minute between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteWindow {
    pub object: ObjectName,
    pub start: DateTime<Utc>,
    pub end: DateTime<Utc>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct DeleteLog {
    #[serde(rename = "deletedRecords")]
    pub deleted: Vec<Deletion>,
    /// Deletes before this may be missing from the log.
    #[serde(rename = "earliestDateAvailable")]
    pub earliest_available: Option<DateTime<Utc>>,
    /// No later than the start of the oldest transaction that is still open.
    #[serde(rename = "latestDateCovered")]
    pub latest_covered: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Deletion {
    pub id: RecordId,
    #[serde(rename = "deletedDate")]
    pub at: DateTime<Utc>,
}

impl Client {
    /// One API call for every 25 windows.
    pub async fn deleted_each(&self, windows: &[DeleteWindow]) -> Vec<Result<DeleteLog>> {
        let read = |window| self.log_request("deleted", window);
        self.fetch_each(&Vec::from_iter(windows.iter().map(read)))
            .await
    }

    pub(super) fn log_request(&self, log: &str, window: &DeleteWindow) -> Request {
        let root = self.api_version().root();
        let instant = |at| escape(&Literal::Instant(at).to_string());
        let (object, start, end) = (&window.object, instant(window.start), instant(window.end));
        let path = format!("{root}/sobjects/{object}/{log}/?start={start}&end={end}");
        Request::get(Purpose::Query, path)
    }
}
