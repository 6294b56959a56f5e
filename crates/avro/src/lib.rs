//! Avro container files as a destination for downpour. `docs/avro.md` describes what it writes.
//!
//! [`Lake`] is a folder that holds tables of both formats.

mod commit;
mod container;
mod damage;
mod data;
mod lake;
mod log;
mod manifest;
mod place;
mod schema;
mod shown;
mod table;
mod upkeep;

pub use container::Writer;
pub use lake::Lake;
