//! The promises of every destination, but for those of partitions, which are refused.

use downpour_conformance::{Subject, failures, model, names, tables, values};

use crate::network::Network;
use crate::*;

macro_rules! promises {
    ($($module:ident::$promise:ident,)*) => {$(
        #[tokio::test]
        async fn $promise() {
            let (destination, options) = (&Scratch::default().connect(), TableOptions::default());
            $module::$promise(&Subject { destination, options }).await;
        }
    )*};
}

macro_rules! promises_under_faults {
    ($($promise:ident,)*) => {$(
        #[tokio::test]
        async fn $promise() {
            failures::$promise(&|| Box::new(Network::new())).await;
        }
    )*};
}

downpour_conformance::common_promises!();

#[tokio::test]
async fn a_table_equals_its_model_through_dropped_connections() {
    for seed in 0..2 {
        model::run_on(&Network::new(), seed).await;
    }
}
