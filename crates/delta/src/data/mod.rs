//! The files that hold rows: Parquet, and the deletion vectors over it.

mod encode;
mod file;
mod find;
mod read;
mod stats;
mod upload;
pub mod vector;
mod write;

pub use file::{DataFile, IdRange};
pub use find::{batch_of, fetch, find, in_order_of, locate, row_ref};
pub use read::Reader;
pub use stats::widen;
pub use write::Writer;
