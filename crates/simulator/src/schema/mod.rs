//! What objects and fields are, apart from their rows.

mod field;
mod field_type;
mod formula;
mod habits;
mod object;

pub use field::Field;
pub(crate) use field::Source;
pub use field_type::FieldType;
pub use formula::{Formula, FormulaRow};
pub(crate) use habits::{Habits, PRIVATE};
pub use object::Object;

/// A describe as a file gave it, served back in place of what the simulator would say.
pub(crate) type Described = std::sync::Arc<serde_json::Map<String, serde_json::Value>>;
