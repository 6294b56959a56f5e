//! How an object's rows are found and fetched. None of it changes what the table holds.

use downpour_salesforce::ObjectName;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadSettings {
    /// Fields of one type, date or date-time. Empty means the best that the object has.
    pub cursor: Vec<String>,
    pub changes: FindChanges,
    pub split: Split,
    /// Rows a slice, from 100 to 250,000.
    pub chunk_size: Option<u32>,
    /// The parent of a Share or History object, whose Ids Bulk API 1.0 cuts its chunks by.
    pub chunk_parent: Option<ObjectName>,
    /// Rows a page of a first load. `None` leaves it to the org, up to 50,000.
    pub initial_page: Option<u32>,
    /// Rows a page of changes. `None` is 2,000 by REST, and as for a load by Bulk.
    pub incremental_page: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FindChanges {
    /// By SOQL on the cursor, once getUpdated says that there are any, where it can tell.
    #[default]
    Auto,
    /// By SOQL on the cursor alone.
    Query,
    /// By getUpdated and a read by Id.
    Updated,
}

/// How a first load is cut into saved slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Split {
    /// By the pages or chunks that the org makes.
    #[default]
    Auto,
    /// One query or job, without chunking.
    None,
    /// Ranges of Ids with equal numbers of rows, read side by side.
    Id,
    /// Calendar months of the cursor, in UTC, oldest first.
    Month,
}
