//! What any format needs that keeps tables as files, on a disk or in a bucket.

mod arrange;
mod folder;
mod inventory;
mod local;
pub mod names;
pub mod partition;
mod rows;
pub mod space;

use std::sync::Arc;
use std::time::SystemTime;

pub use arrange::{Arranger, weight};
pub use folder::{Folder, check_neighbours, foreign, name_of};
pub use inventory::Inventory;
pub use local::{LocalStore, on_disk};
pub use rows::{BatchCollector, IdRange, batch_of, locate, row_ref};

/// An entry for a data file's metadata. Without it Spark 3 fears that the file follows the calendar
/// of Spark 2, and refuses timestamps before 1900 and dates before 1582.
pub const CALENDAR_MARK: (&str, &str) = ("org.apache.spark.version", "3.5.0");

/// What became of an attempt to add a version to a table's log.
pub enum Appended<T> {
    Committed(T),
    /// Someone else has that version.
    Conflict,
    Unknown(Box<dyn std::error::Error + Send + Sync>),
}

/// Tells the time that commits carry and that retention is counted on.
pub type Clock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// The clock's time as logs spell it: milliseconds since 1970.
pub fn now_millis(clock: &Clock) -> i64 {
    chrono::DateTime::<chrono::Utc>::from(clock()).timestamp_millis()
}
