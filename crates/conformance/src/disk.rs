//! What a table takes on disk while a few of its rows change every five minutes.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{BinaryArray, RecordBatch};
use downpour_destination::{ColumnType, Definition, arrow_schema};
use futures::TryStreamExt;
use object_store::ObjectStore;

use crate::Rig;
use crate::rows::*;

pub const PASSES_AN_HOUR: u32 = 12;
const EDITS_A_PASS: usize = 5;
const ROW_BYTES: usize = 4000;
/// About that of an object with a hundred fields.
const CHECKPOINT_BYTES: usize = 20_000;

/// In bytes, from listings of the store.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The live data files after the last pass.
    pub table: u64,
    /// The most that was ever stored, between a commit and its upkeep.
    pub peak: u64,
    /// The Delta log after the last pass.
    pub log: u64,
    /// The age then of the oldest file that holds a version's sync progress.
    pub kept: Duration,
}

impl Usage {
    /// The most that `peak` may be.
    pub fn target(self) -> u64 {
        10 * self.table + 100_000_000
    }
}

/// Rows that no compression shrinks.
fn noise(definition: &Definition, numbers: &[u32], rng: &mut fastrand::Rng) -> RecordBatch {
    let values = numbers.iter().map(|_| {
        let mut value = vec![0; ROW_BYTES];
        rng.fill(&mut value);
        value
    });
    let values = Arc::new(BinaryArray::from_iter_values(values));
    let ids = Arc::new(ids(numbers.iter().copied()));
    RecordBatch::try_new(arrow_schema(&definition.columns), vec![ids, values]).unwrap()
}

fn holds_progress(path: &str) -> bool {
    path.ends_with(".checkpoint") || path.contains("/_log/")
}

/// Loads a table of about `bytes`, then edits five rows at random in each pass.
pub async fn measure(rig: &Rig, bytes: usize, passes: u32) -> Usage {
    let (definition, rows) = (other(ColumnType::Binary, false), (bytes / ROW_BYTES) as u32);
    let (mut rng, mut usage) = (fastrand::Rng::with_seed(1), Usage::default());
    let all = noise(&definition, &Vec::from_iter(0..rows), &mut rng);
    append(&mut *rig.open().await, &definition, &all).await;
    let (store, interval) = (
        rig.store.new_process(),
        Duration::from_secs(3600) / PASSES_AN_HOUR,
    );
    for _ in 0..passes {
        rig.wait(interval);
        let mut table = rig.open().await;
        let edited = rng.choose_multiple(0..rows, EDITS_A_PASS);
        let found = table.find(&ids(edited.clone()), &[]).await.unwrap();
        table.remove(&found.refs);
        table
            .insert(noise(&definition, &edited, &mut rng))
            .await
            .unwrap();
        table
            .commit(vec![b'.'; CHECKPOINT_BYTES].into())
            .await
            .unwrap();

        let files = store.list(None).try_collect::<Vec<_>>().await.unwrap();
        let log = files
            .iter()
            .filter(|it| it.location.as_ref().contains("_delta_log"));
        usage.log = log.map(|it| it.size).sum();
        usage.peak = usage.peak.max(files.iter().map(|it| it.size).sum());
        let versions = files
            .iter()
            .filter(|it| holds_progress(it.location.as_ref()));
        let oldest = versions.map(|it| it.last_modified).min().unwrap();
        usage.kept = rig.store.clock()().duration_since(oldest.into()).unwrap();
        table.maintain().await.unwrap();
        usage.table = table.stored().unwrap().layout.bytes;
    }
    assert_eq!(rig.open().await.stored().unwrap().rows, u64::from(rows));
    usage
}
