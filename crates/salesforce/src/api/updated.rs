//! The Ids of rows that have changed (getUpdated).

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::{Client, DeleteWindow, RecordId, Result};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct UpdateLog {
    pub ids: Vec<RecordId>,
    /// No later than the start of the oldest transaction that is still open.
    #[serde(rename = "latestDateCovered")]
    pub latest_covered: Option<DateTime<Utc>>,
}

impl Client {
    /// One API call for every 25 windows. `ReplicationWindow` for a start over 30 days ago, and
    /// `TooManyIds` past 600,000.
    pub async fn updated_each(&self, windows: &[DeleteWindow]) -> Vec<Result<UpdateLog>> {
        let read = |window| self.log_request("updated", window);
        self.fetch_each(&Vec::from_iter(windows.iter().map(read)))
            .await
    }
}
