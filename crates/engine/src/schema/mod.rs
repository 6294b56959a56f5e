//! From an object's describe to a table's columns, and from one pass's columns to the next's.

mod absence;
mod choice;
mod compound;
mod copies;
mod drift;
mod field_history;
mod names;
mod shape;
mod shaper;
mod source;
mod unstamped;

pub(crate) use absence::logs_every_delete;
pub(crate) use choice::{Choice, choose};
pub(crate) use compound::compound_of;
pub(crate) use copies::give_aways;
pub(crate) use drift::{Evolution, evolve};
pub use field_history::Parent;
pub(crate) use field_history::{ByField, FIELD, is_field_history, parent_name};
pub(crate) use names::{Unmatched, unmatched};
pub(crate) use shape::{Shape, StoredField};
pub(crate) use shaper::{Shaper, Values, instants};
pub(crate) use source::{Known, Source};
pub(crate) use unstamped::is_computed;

pub use downpour_destination::SYNCED_AT_COLUMN;

pub(crate) const IS_DELETED: &str = "IsDeleted";
pub(crate) const IS_ARCHIVED: &str = "IsArchived";

/// The org no longer has this row.
pub const DELETED_COLUMN: &str = "_deleted";
