//! Plays a range of seeds on all cores, or replays the one in `DOWNPOUR_SEED`.

use std::ops::Range;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use downpour_scenarios::simulation::{Totals, seed_to_replay, simulate};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let has_passed = match (seed_to_replay(), seeds()) {
        (Some(seed), _) => replay(seed),
        (None, Some(seeds)) => play(seeds),
        (None, None) => {
            eprintln!("usage: simulate-seeds FROM..TO, or DOWNPOUR_SEED=N simulate-seeds");
            return ExitCode::from(2);
        }
    };
    ExitCode::from(u8::from(!has_passed))
}

fn seeds() -> Option<Range<u64>> {
    let argument = std::env::args().nth(1)?;
    let (from, to) = argument.split_once("..")?;
    Some(from.parse().ok()?..to.parse().ok()?).filter(|seeds| !seeds.is_empty())
}

fn replay(seed: u64) -> bool {
    let story = simulate(seed);
    println!("{}\n\n{story}", story.trace());
    story.failure().is_none()
}

fn play(seeds: Range<u64>) -> bool {
    let (started, count) = (Instant::now(), seeds.end - seeds.start);
    let (seeds, results) = (Mutex::new(seeds), Mutex::new((Totals::new(), 0)));
    let next = || seeds.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            let story = simulate(seed);
            let (totals, failed) = &mut *results.lock().unwrap();
            for (kind, count) in story.totals() {
                *totals.entry(kind).or_default() += count;
            }
            if let Some(why) = story.failure() {
                println!("seed {seed} fails: {why}");
                *failed += 1;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let (totals, failed) = results.into_inner().unwrap();
    for (kind, count) in totals {
        println!("{count:>10}  {kind}");
    }
    println!(
        "{failed} of {count} seeds failed, in {:.0?}",
        started.elapsed()
    );
    failed == 0
}
