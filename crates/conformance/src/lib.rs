//! What `Destination` and `Table` promise, checked through those traits alone.
//!
//! Each public function is one promise. `tests/` runs them all on each format.

pub mod disk;
pub mod erasure;
pub mod failures;
pub mod model;
pub mod names;
mod partitioned;
pub mod partitions;
mod rig;
pub mod rows;
pub mod tables;
pub mod values;

use downpour_delta::testing::Fault;
use downpour_destination::{Destination, Table, TableOptions};

pub use rig::{Rig, Variant};

/// An empty destination, and the options to open its tables with.
pub struct Subject<'a> {
    pub destination: &'a dyn Destination,
    pub options: TableOptions,
}

impl Subject<'_> {
    pub async fn open(&self) -> Box<dyn Table> {
        let table = self.destination.open("Account", &self.options).await;
        table.unwrap()
    }
}

/// An empty destination whose storage can be made to fail.
pub trait Breakable {
    fn connect(&self) -> Box<dyn Destination>;
    fn options(&self) -> TableOptions;
    /// Lets `requests` pass, then strikes.
    fn strike_after(&self, requests: u64, fault: Fault);
    /// Ends all faults, and says whether one struck since the last call.
    fn mend(&self) -> bool;
}
