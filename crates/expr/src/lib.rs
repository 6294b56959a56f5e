//! Added columns: a checked subset of Spark SQL expressions over Arrow batches.
//!
//! An [`Expression`] is parsed when the config loads, and bound to a table's columns to give a
//! [`Program`]. Results are those of Spark 4 in ANSI mode with the session time zone UTC, and
//! `tests/spark` holds them to that. What cannot be made to agree is refused.

mod calendar;
mod cast;
mod date_pattern;
mod decimal;
mod error;
mod expression;
mod functions;
mod java_regex;
mod node;
mod program;
mod spelling;
mod syntax;
mod types;
mod value;

pub use error::Error;
pub use expression::Expression;
pub use functions::{function_names, operator_names};
pub use program::{Failure, Program};
pub use spelling::nearest;
pub use types::{parse_type, type_name};
