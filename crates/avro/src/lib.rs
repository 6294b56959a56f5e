//! Avro container files as a destination for downpour. `docs/avro.md` describes what it writes.

mod commit;
mod container;
mod damage;
mod data;
mod location;
mod log;
mod manifest;
mod open;
mod schema;
mod shown;
mod table;
mod upkeep;

pub use container::Writer;
pub use location::{Snapshot, TableLocation, tables_folder};
