//! The files that hold rows: Parquet, and the deletion vectors over it.

mod encode;
mod file;
mod find;
mod read;
mod stats;
mod upload;
pub mod vector;
mod write;

pub use file::DataFile;
pub use find::{fetch, find};
pub use read::FileReader;
pub use stats::widen;
pub use write::FileWriter;
