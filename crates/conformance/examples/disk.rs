//! Prints what tables take on disk over simulated days, as Markdown. `scripts/bench disk` runs it.

use std::process::ExitCode;

use downpour_conformance::disk::{PASSES_AN_HOUR, Usage, measure};
use downpour_conformance::{Rig, Variant};
use downpour_destination::DeletionVectors::{Off, On};
use downpour_destination::Format::{Avro, Delta};

const USAGE: &str = "each argument is delta|vectors|avro:MEGABYTES:DAYS";
const CASES: &str = "delta:9:7 delta:32:7 vectors:32:7";

fn parse(case: &str) -> Option<(Variant, usize, u32)> {
    let [format, megabytes, days] = Vec::from_iter(case.split(':'))[..] else {
        return None;
    };
    let (format, deletion_vectors) = match format {
        "delta" => (Delta, Off),
        "vectors" => (Delta, On),
        "avro" => (Avro, Off),
        _ => return None,
    };
    let variant = Variant {
        format,
        deletion_vectors,
        is_partitioned: false,
    };
    Some((variant, megabytes.parse().ok()?, days.parse().ok()?))
}

#[tokio::main(flavor = "current_thread")]
#[expect(clippy::print_stdout, reason = "the figures are its output")]
async fn main() -> ExitCode {
    let mut cases = Vec::from_iter(std::env::args().skip(1));
    if cases.is_empty() {
        cases.extend(CASES.split(' ').map(String::from));
    }
    println!(
        "| Case | Table (MB) | Peak on disk (MB) | Target (MB) | Delta log (MB) | Past kept (hours) |"
    );
    println!("|---|---|---|---|---|---|");
    let mut exit = ExitCode::SUCCESS;
    for case in cases {
        let (variant, megabytes, days) = parse(&case).expect(USAGE);
        let passes = days * 24 * PASSES_AN_HOUR;
        let usage = measure(&Rig::new(variant), megabytes * 1_000_000, passes).await;
        let Usage {
            table,
            peak,
            log,
            kept,
        } = usage;
        let [table, peak, target, log] =
            [table, peak, usage.target(), log].map(|it| it as f64 / 1e6);
        let hours = kept.as_secs_f64() / 3600.0;
        println!("| `{case}` | {table:.1} | {peak:.0} | {target:.0} | {log:.1} | {hours:.1} |");
        if peak > target {
            exit = ExitCode::FAILURE;
        }
    }
    exit
}
