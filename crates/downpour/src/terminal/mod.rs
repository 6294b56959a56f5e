//! What the user sees. Results go to stdout and talk to stderr.

pub mod grid;
pub mod log;
pub mod output;
pub mod progress;
pub mod remarks;
pub mod shortlist;
pub mod text;
