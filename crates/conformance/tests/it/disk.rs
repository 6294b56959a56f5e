//! The space that a table takes while it is edited.

use std::time::Duration;

use downpour_conformance::Rig;
use downpour_conformance::disk::{PASSES_AN_HOUR, measure};
use downpour_conformance::rows::*;
use futures::TryStreamExt;
use object_store::ObjectStore;

use crate::{avro, delta_with_vectors, delta_without_vectors};

const MB: u64 = 1_000_000;
const MINUTE: Duration = Duration::from_secs(60);

async fn sizes(rig: &Rig, text: &str) -> Vec<u64> {
    let files: Vec<_> = rig.store.list(None).try_collect().await.unwrap();
    let matching = files
        .iter()
        .filter(|it| it.location.as_ref().contains(text));
    matching.map(|it| it.size).collect()
}

#[tokio::test]
async fn edits_leave_at_most_ten_times_the_table_and_100_mb() {
    let rig = Rig::new(delta_without_vectors::VARIANT);
    let usage = measure(&rig, 6 * MB as usize, 4 * PASSES_AN_HOUR).await;
    assert!(usage.peak <= usage.target(), "{usage:?}");
}

#[tokio::test]
async fn an_edit_rewrites_a_part_of_the_table_and_all_bytes_are_counted() {
    for variant in [delta_without_vectors::VARIANT, avro::VARIANT] {
        let rig = Rig::new(variant);
        let usage = measure(&rig, 9 * MB as usize, 1).await;
        let largest = sizes(&rig, "part-").await.into_iter().max().unwrap();
        assert!(largest < usage.table / 2, "{largest}");
        let reported = rig.open().await.bytes_on_disk().await.unwrap();
        let stored: u64 = sizes(&rig, "").await.iter().sum();
        assert!(stored.abs_diff(reported) < 100, "{reported} of {stored}");
    }
}

#[tokio::test]
async fn an_unset_retention_lasts_an_hour_at_least_and_a_set_one_is_kept() {
    for variant in [delta_without_vectors::VARIANT, avro::VARIANT] {
        for is_set in [false, true] {
            let mut rig = Rig::new(variant);
            rig.options.may_shorten_retention = !is_set;
            let (mut table, progress) = (rig.open().await, ".".repeat(MB as usize));
            for value in 0..80 {
                upsert(&mut *table, &rows([1], value), &progress).await;
            }
            let all = sizes(&rig, "part-").await.len();
            rig.wait(59 * MINUTE);
            table.maintain().await.unwrap();
            assert_eq!(sizes(&rig, "part-").await.len(), all);
            rig.wait(7 * MINUTE);
            table.maintain().await.unwrap();
            assert_eq!(sizes(&rig, "part-").await.len() == all, is_set);
            assert_eq!(contents(&*table).await, rows([1], 79));
        }
    }
}

#[tokio::test]
async fn the_log_keeps_every_commit_but_few_checkpoints() {
    let rig = Rig::new(delta_with_vectors::VARIANT).retaining(365 * 24 * 60 * MINUTE);
    let mut table = rig.open().await;
    for value in 0..400 {
        upsert(&mut *table, &rows([1], value), "edit").await;
    }
    rig.wait(24 * 60 * MINUTE);
    table.maintain().await.unwrap();
    assert!(sizes(&rig, "checkpoint.parquet").await.len() <= 18);
    assert_eq!(
        sizes(&rig, "_delta_log/0").await.len() - sizes(&rig, "checkpoint.parquet").await.len(),
        400
    );
    assert_eq!(contents(&*rig.open().await).await, rows([1], 399));
}
