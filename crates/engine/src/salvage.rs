//! Makes an object's damaged tables whole with the rows that can still be read, so that a reload
//! can bring back the others.

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use downpour_destination::{ID_COLUMN, Table};
use foldhash::{HashMap, HashSet};
use futures::TryStreamExt;

use crate::checkpoint::{Checkpoint, Saved};
use crate::decode::latest_stamp;
use crate::derived::{DerivedCheckpoint, KeyIndex, Kind, VALID_TO_COLUMN};
use crate::ledger::{self, Ledger, Place};
use crate::parts::Part;
use crate::schema::{SYNCED_AT_COLUMN, Shaper, instants};
use crate::selection::Target;
use crate::write::all_rows;
use crate::{Engine, Result};

/// Adds a sentence to `losses` for each table that was damaged.
pub(crate) async fn salvage(
    engine: &Engine,
    target: &Target,
    main: &mut Ledger,
    mut parts: Vec<Part>,
    losses: &mut Vec<String>,
) -> Result<()> {
    let Some(mut tracked) = main.committed().cloned() else {
        return Ok(());
    };
    for part in &mut parts {
        losses.extend(salvage_part(part, &tracked).await?);
    }
    // These two are made again when they are needed.
    KeyIndex::discard_if_damaged(engine.destination.as_ref(), &target.table).await?;
    if tracked.reload.is_some() {
        let mut twin = main.open_at(Place::Twin, &target.settings.storage).await?;
        if twin.table.salvage().await? {
            main.discard(Place::Twin).await?;
        }
    }
    if !main.table.salvage().await? {
        return Ok(());
    }

    let before = main.rows();
    keep_readable(main.table.as_mut(), Some(Latest::default())).await?;
    if let Some(Part {
        table,
        saved: Saved::Derived(shown),
        ..
    }) = parts.iter_mut().find(|it| it.name == target.table)
    {
        let shaper = Shaper::new(&tracked.shape, &target.settings)?;
        take_back(
            (table.as_mut(), shown),
            main.table.as_mut(),
            &tracked,
            &shaper,
        )
        .await?;
    }
    // Until the org has been read again, no derived table may take a lost row for a deleted one.
    (tracked.complete_to, tracked.owed.repair) = (None, true);
    main.commit(&tracked).await?;
    losses.push(loss(&target.table, before, main.rows()));
    Ok(())
}

async fn salvage_part(part: &mut Part, tracked: &Checkpoint) -> Result<Option<String>> {
    let rows = |table: &dyn Table| table.stored().map_or(0, |stored| stored.rows);
    let (before, table) = (rows(part.table.as_ref()), part.table.as_mut());
    if !table.salvage().await? {
        return Ok(None);
    }
    let mut latest = None;
    if let Saved::Derived(saved) = &mut part.saved {
        saved.owe_all_rows(tracked);
        latest = match saved.form.kind {
            Kind::Current { .. } => Some(Latest::default()),
            Kind::History => Some(Latest::of_history()),
            // Nothing tells a version that was replaced from one that was kept.
            Kind::Appended { .. } => None,
        };
    }
    keep_readable(table, latest).await?;
    ledger::commit(table, &part.saved).await?;
    Ok(Some(loss(&part.name, before, rows(table))))
}

fn loss(table: &str, before: u64, after: u64) -> String {
    let outcome = match after.checked_sub(before) {
        Some(0) => format!("all {before} rows were saved"),
        Some(more) => format!("its rows were saved, with {more} that had been removed"),
        None => format!(
            "{after} of {before} rows were saved, and of the others only those that the org still has come back"
        ),
    };
    format!("`{table}` had missing or damaged files: {outcome}")
}

/// Stages the rows that can be read. Without its vector, a file also gives those that were replaced.
async fn keep_readable(table: &mut dyn Table, mut latest: Option<Latest>) -> Result<()> {
    let mut batches = all_rows(table);
    while let Some(mut batch) = batches.try_next().await? {
        if let Some(latest) = &mut latest {
            batch = latest.among(&batch, table).await?;
        }
        table.insert(batch).await?;
    }
    Ok(())
}

/// Stages the lost rows that the visible table has. It would drop them too if they stayed lost.
async fn take_back(
    (shown, saved): (&mut dyn Table, &DerivedCheckpoint),
    table: &mut dyn Table,
    tracked: &Checkpoint,
    shaper: &Shaper,
) -> Result<()> {
    let (mut batches, mut latest) = (all_rows(shown), Latest::default());
    while let Some(batch) = batches.try_next().await? {
        let ids = batch[ID_COLUMN].as_string::<i32>();
        let found = table.find(ids, &[ID_COLUMN]).await?.rows;
        let found = HashSet::from_iter(found[ID_COLUMN].as_string::<i32>());
        let lost = filter(&batch, ids.iter().map(|id| !found.contains(&id)));
        let lost = latest.among(&lost, shown).await?;
        if lost.num_rows() > 0 {
            let mut values = saved.values_for(&lost, shaper);
            shaper.add_columns(&mut values, tracked.synced_at);
            values.set(
                SYNCED_AT_COLUMN,
                instants(tracked.synced_at, lost.num_rows()),
            );
            table.insert(values.batch(&shaper.columns)).await?;
        }
    }
    Ok(())
}

/// Picks the row of each Id that was written last.
#[derive(Default)]
struct Latest {
    /// Versions that have ended are never replaced, so they all stay.
    is_history: bool,
    /// The Ids of which one of several rows written together has been picked.
    tied: HashSet<String>,
}

impl Latest {
    fn of_history() -> Self {
        Self {
            is_history: true,
            ..Self::default()
        }
    }

    /// `batch` has rows of `table`.
    async fn among(&mut self, batch: &RecordBatch, table: &mut dyn Table) -> Result<RecordBatch> {
        let is_history = self.is_history;
        let has_ended = |rows: &RecordBatch, row| is_history && rows[VALID_TO_COLUMN].is_valid(row);
        let written_at = |rows: &RecordBatch, row| latest_stamp([&rows[SYNCED_AT_COLUMN]], row);
        let mut columns = vec![ID_COLUMN, SYNCED_AT_COLUMN];
        columns.extend(is_history.then_some(VALID_TO_COLUMN));
        let ids = batch[ID_COLUMN].as_string::<i32>();
        let rivals = table.find(ids, &columns).await?.rows;
        let rival_ids = rivals[ID_COLUMN].as_string::<i32>();
        let mut times = HashMap::<_, Vec<_>>::default();
        for row in (0..rivals.num_rows()).filter(|&row| !has_ended(&rivals, row)) {
            times
                .entry(rival_ids.value(row))
                .or_default()
                .push(written_at(&rivals, row));
        }
        let is_kept = |row| {
            let (id, at) = (ids.value(row), written_at(batch, row));
            let times = times.get(id).map_or(&[][..], Vec::as_slice);
            let is_alone = times.iter().filter(|other| **other == at).count() == 1;
            let is_last = times.iter().all(|other| *other <= at);
            has_ended(batch, row) || (is_last && (is_alone || self.tied.insert(id.into())))
        };
        Ok(filter(batch, (0..batch.num_rows()).map(is_kept)))
    }
}

fn filter(batch: &RecordBatch, keeps: impl Iterator<Item = bool>) -> RecordBatch {
    let keeps = BooleanArray::from(Vec::from_iter(keeps));
    filter_record_batch(batch, &keeps).expect("one flag a row")
}
