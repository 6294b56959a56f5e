//! Prints what tables take on disk over simulated days, as a line of JSON for each.
//!
//! `cargo run --release -p downpour-conformance --example disk -- DAYS MEGABYTES...`

use downpour_conformance::disk::{PASSES_AN_HOUR, Usage, measure};
use downpour_conformance::{Rig, Variant};
use downpour_destination::DeletionVectors::{Off, On};
use downpour_destination::Format::{Avro, Delta};

#[tokio::main(flavor = "current_thread")]
#[expect(clippy::print_stdout, reason = "the figures are its output")]
async fn main() {
    let numbers = std::env::args().skip(1).map(|it| it.parse::<u32>());
    let numbers: Vec<_> = numbers.collect::<Result<_, _>>().expect("whole numbers");
    let (days, sizes) = numbers.split_first().expect("DAYS MEGABYTES...");
    for &megabytes in sizes {
        for (name, format, deletion_vectors) in [
            ("delta", Delta, Off),
            ("delta_with_vectors", Delta, On),
            ("avro", Avro, Off),
        ] {
            let rig = Rig::new(Variant {
                format,
                deletion_vectors,
                is_partitioned: false,
            });
            let (bytes, passes) = (megabytes as usize * 1_000_000, days * 24 * PASSES_AN_HOUR);
            let Usage { table, peak, log } = measure(&rig, bytes, passes).await;
            println!(
                r#"{{"format":"{name}","days":{days},"table_bytes":{table},"peak_bytes":{peak},"log_bytes":{log}}}"#
            );
        }
    }
}
