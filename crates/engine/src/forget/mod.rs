//! Erases rows for good: from every table, version, error entry and file, and from every later read.

mod erase;
mod list;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use downpour_destination::Error::{Foreign, Stale, Unusable};
use downpour_destination::{ColumnType, Destination, ID_COLUMN};
use downpour_salesforce::{Clock, RecordId};
use futures::TryStreamExt;
use serde::Serialize;

use erase::Wanted;
pub(crate) use erase::catch_up;
pub(crate) use list::Forgotten;

use crate::checkpoint::Saved;
use crate::decode::{Role, flags};
use crate::ledger::{Ledger, Opened};
use crate::schema::DELETED_COLUMN;
use crate::{Error, Problem, Result, Rows, Settings};

/// A service that is syncing the table commits between our attempts.
const ATTEMPTS: u32 = 8;
const MOST_CHILDREN_LISTED: usize = 100;

/// It holds Ids and names, and no value of any row.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ForgetReport {
    /// With `undo`, those of the Ids that had been forgotten.
    pub ids: Vec<String>,
    pub erased: Vec<Erased>,
    pub children: Vec<Children>,
    /// Tables that may still hold the rows.
    pub failures: Vec<TableFailure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Erased {
    pub table: String,
    pub rows: u64,
}

/// Live rows that point at a forgotten one, and stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Children {
    pub table: String,
    pub column: String,
    pub rows: u64,
    /// The first hundred.
    pub ids: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableFailure {
    pub table: String,
    pub problem: Problem,
}

/// Takes every table of the destination, selected or not. With `undo`, the next pass reads the rows again.
pub async fn forget(
    destination: &Arc<dyn Destination>,
    settings: &Settings,
    clock: &Clock,
    ids: &[RecordId],
    undo: bool,
) -> Result<ForgetReport> {
    // The list comes first: from here on, any pass erases what this command does not get to.
    let (list, known) =
        retrying(async || Forgotten::change(destination.as_ref(), ids, undo).await).await?;
    let ids = if undo { &known } else { ids };
    let mut report = ForgetReport {
        ids: ids.iter().map(RecordId::to_string).collect(),
        ..ForgetReport::default()
    };
    let wanted = Wanted::new(ids.iter().copied());
    let committed = destination.tables().await?;
    // A first load may have no more than a folder, or a note and hidden rows.
    let mut tables = [
        destination.likely_tables().await?,
        destination.notes().await?,
    ]
    .concat();
    tables.extend(settings.named().map(|object| settings.table_of(object)));
    tables.sort_unstable();
    tables.dedup();
    for table in tables {
        let own = settings.of(settings.object_of(&table));
        let options = &own.storage;
        let attempt = async || {
            let mut ledger = match Ledger::inspect(destination, &table, options).await? {
                Opened::Rows(ledger) => ledger,
                Opened::Companion { .. } if undo => return Ok(Default::default()),
                Opened::Companion { .. } => {
                    let erased =
                        erase::from_companion(destination.as_ref(), &table, options, &wanted);
                    return Ok((Vec::from_iter(erased.await?), Vec::new()));
                }
            };
            if undo {
                erase::let_in(&mut ledger, &wanted).await?;
                return Ok(Default::default());
            }
            erase::erase_uncommitted(&ledger, options).await?;
            let erased = catch_up(destination, &table, own, &mut ledger, &list, clock).await?;
            Ok((erased, children(&table, &ledger, &wanted).await?))
        };
        match retrying(attempt).await {
            Ok((erased, children)) => {
                report.erased.extend(erased);
                report.children.extend(children);
            }
            Err(Error::Destination(Foreign { .. } | Unusable { .. }))
                if !committed.contains(&table) => {}
            Err(error) => report.failures.push(TableFailure {
                problem: error.problem(),
                table,
            }),
        }
    }
    Ok(report)
}

async fn retrying<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(Error::Destination(Stale { .. })) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

async fn children(table: &str, ledger: &Ledger, wanted: &Wanted) -> Result<Vec<Children>> {
    let fields = ledger
        .committed()
        .into_iter()
        .flat_map(|saved| &saved.shape.fields);
    let columns = fields.map(|field| &field.column);
    let lookups = columns.filter(|column| column.ty == ColumnType::Id && column.name != ID_COLUMN);
    let lookups: Vec<&str> = lookups.map(|column| column.name.as_str()).collect();
    let none = |column: &&str| Children {
        table: table.into(),
        column: column.to_string(),
        rows: 0,
        ids: Vec::new(),
    };
    let mut found: Vec<Children> = lookups.iter().map(none).collect();
    if lookups.is_empty() {
        return Ok(found);
    }
    let mut batches = ledger
        .table
        .scan(&[&[ID_COLUMN, DELETED_COLUMN], &lookups[..]].concat());
    while let Some(batch) = batches.try_next().await? {
        let (ids, deleted) = (batch.column(0).as_string::<i32>(), flags(batch.column(1)));
        for (children, parents) in found.iter_mut().zip(&batch.columns()[2..]) {
            for row in wanted.rows_in(parents).filter(|row| !deleted[*row]) {
                children.rows += 1;
                let has_room = children.ids.len() < MOST_CHILDREN_LISTED;
                children
                    .ids
                    .extend(has_room.then(|| ids.value(row).to_owned()));
            }
        }
    }
    found.retain(|children| children.rows > 0);
    Ok(found)
}

impl Forgotten {
    /// Without the forgotten rows, the entries of their field history, and the rejects of both.
    pub fn sift(&self, mut rows: Rows) -> Rows {
        if self.is_empty() {
            return rows;
        }
        let fields = rows.projection.fields.iter().zip(rows.values.columns());
        let subjects = fields.filter(|(field, _)| field.role == Role::Subject);
        let subjects: Vec<_> = subjects.collect();
        let is_hashed = subjects
            .iter()
            .any(|(field, _)| field.treatment.hash.is_some());
        let key = rows.projection.hash_key.as_ref().filter(|_| is_hashed);
        let hashes = key
            .into_iter()
            .flat_map(|key| self.since(0).map(|id| key.hash(id.as_str())));
        let hashes = foldhash::HashSet::from_iter(hashes);
        let is_forgotten =
            |id: &str| hashes.contains(id) || RecordId::parse(id).is_ok_and(|id| self.has(&id));
        let is_kept = |row: &usize| {
            let mut subjects = subjects
                .iter()
                .filter_map(|(_, ids)| ids.as_string_opt::<i32>());
            !self.has(&rows.ids[*row]) && !subjects.any(|ids| is_forgotten(ids.value(*row)))
        };
        let kept: Vec<usize> = (0..rows.len()).filter(is_kept).collect();
        let dropped = (0..rows.len()).filter(|row| kept.binary_search(row).is_err());
        let dropped: Vec<RecordId> = dropped.map(|row| rows.ids[row]).collect();
        let mut sifted = rows.pick(&kept);
        sifted.rejects = std::mem::take(&mut rows.rejects);
        sifted
            .rejects
            .retain(|reject| !self.has(&reject.id) && !dropped.contains(&reject.id));
        sifted
    }
}

impl Saved {
    /// The columns in which a forgotten Id condemns its row.
    fn subject_columns(&self) -> Vec<String> {
        let (object, shape, columns) = match self {
            Self::Rows(saved) => (&saved.object, &saved.shape, saved.shape.columns()),
            Self::Derived(saved) | Self::SetAside(saved) => {
                (&saved.object, &saved.shape, saved.columns())
            }
            Self::Errors { .. } | Self::Forgotten { .. } => return Vec::new(),
        };
        let subjects = shape.subjects(object).map(|field| &field.column);
        let stored = subjects.filter(|column| columns.contains(column));
        stored.map(|column| column.name.clone()).collect()
    }
}
