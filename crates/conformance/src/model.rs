//! Random changes, faults and upkeep by two writers, against a map.

use std::time::Duration;

use downpour_delta::testing::{Fault, Request};
use downpour_destination::{Error, Result, Table};
use fastrand::Rng;
use object_store::path::Path;

use crate::rows::*;
use crate::{Breakable, Rig, Variant};

/// Stages a random change, and makes the same one to `next`.
async fn change(table: &mut dyn Table, next: &mut Rows, rng: &mut Rng, step: i64) -> Result<()> {
    table.define(&definition())?;
    let mut some = |most| Vec::from_iter((0..rng.usize(..most)).map(|_| rng.u32(..200)));
    let (written, deleted, clears) = (rows(some(12), step % 7), some(6), some(40).is_empty());
    let found = table.find(&ids(deleted.clone()), COLUMNS).await?;
    let expected = deleted.iter().filter_map(|&it| next.remove_entry(&id(it)));
    assert_eq!(to_rows(&[found.rows]), expected.collect());
    table.remove(&found.refs);
    if clears {
        table.clear();
        next.clear();
    }
    next.extend(written.clone());
    try_upsert(table, &written, &step.to_string()).await
}

const FAULTS: [Fault; 4] = [
    Fault::FailBefore,
    Fault::FailAfter,
    Fault::DiskFull,
    Fault::DieAfter,
];

/// Returns what was written and deleted.
pub async fn run(variant: Variant, seed: u64) -> Vec<(Request, Path)> {
    let rig = Rig::new(variant).retaining(Duration::from_secs(seed % 3 * 600));
    let arm = |rng: &mut Rng| {
        rig.wait(Duration::from_secs(rng.u64(..120)));
        rig.store.inject_at_random(rng.u64(..), 0.01, &FAULTS);
    };
    play(&rig, seed, arm).await;
    rig.store.take_changes()
}

/// For a destination that is no lake.
pub async fn run_on(storage: &dyn Breakable, seed: u64) {
    let arm =
        |rng: &mut Rng| storage.strike_after(rng.u64(..100), FAULTS[rng.usize(..FAULTS.len())]);
    play(storage, seed, arm).await
}

/// `arm` sets the faults of a step.
async fn play(storage: &dyn Breakable, seed: u64, arm: impl Fn(&mut Rng)) {
    let mut rng = Rng::with_seed(seed);
    let open = async || {
        storage
            .connect()
            .open("Account", &storage.options())
            .await
            .unwrap()
    };
    let mut writers = [open().await, open().await];
    // What the table holds, and what each writer believes it does.
    let mut truth = Rows::new();
    let mut beliefs = [Rows::new(), Rows::new()];

    for step in 0..80 {
        let who = usize::from(rng.u8(..5) == 0);
        let (table, mut next) = (&mut *writers[who], beliefs[who].clone());
        arm(&mut rng);
        let outcome = change(table, &mut next, &mut rng, step).await;
        let is_sound = outcome.is_ok() && table.maintain().await.is_ok();
        storage.mend();
        if !is_sound {
            table.reload().await.unwrap();
        }

        let context = format!("seed {seed}, step {step}: {outcome:?}");
        let fresh = open().await;
        let stands = checkpoint(&*fresh) == Some(&step.to_string());
        if !matches!(outcome, Err(Error::OutcomeUnknown { .. })) {
            assert_eq!(stands, outcome.is_ok(), "{context}");
        }
        if stands {
            assert_eq!(beliefs[who], truth, "a stale commit stands: {context}");
            truth = next;
        }
        assert_eq!(contents(&*fresh).await, truth, "{context}");
        assert!(fresh.stored().is_none_or(|it| !it.disturbed), "{context}");
        beliefs[who] = truth.clone();
    }
}
