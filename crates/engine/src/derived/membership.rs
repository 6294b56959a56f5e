//! Which tracked rows a derived table must look at, and which of its own it must let go.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, RecordBatch};
use aws_lc_rs::digest;
use chrono::{DateTime, Utc};
use downpour_destination::{Column, ID_COLUMN, RowStream, Table};
use downpour_salesforce::RecordId;
use futures::TryStreamExt;

use super::{Derived, Kind, VALID_TO_COLUMN, as_strs};
use crate::compare::IDS_A_SEARCH;
use crate::compare::{Fetches, stored_ids};
use crate::decode::{flags, id_array, latest_stamp};
use crate::id_set::{IdSet, KeySet, Sorted};
use crate::schema::{DELETED_COLUMN, SYNCED_AT_COLUMN, Values};
use crate::{Result, value_text};

const KEY_BYTES: usize = 16;

/// A hash of the key, whether the row is live, its stamp and its Id. Within a key the greatest wins.
type Contender = [u8; KEY_BYTES + 1 + 8 + 18];

#[derive(Default)]
pub(super) struct Membership {
    /// Tracked rows that may be new to the table, or have changed.
    pub due: IdSet,
    /// Rows that it holds as current and should not.
    pub surplus: IdSet,
}

/// Whole tracked rows, a few megabytes at a time.
pub(super) struct DueRows {
    ids: Sorted<RecordId>,
    fetches: Fetches,
    columns: Vec<String>,
}

impl DueRows {
    pub fn new(ids: IdSet, columns: &[Column]) -> Result<Self> {
        Ok(Self {
            ids: ids.into_sorted()?,
            fetches: Fetches::new(&[]),
            columns: columns.iter().map(|column| column.name.clone()).collect(),
        })
    }

    pub async fn next(&mut self, tracked: &mut dyn Table) -> Result<Option<Values>> {
        loop {
            if let Some((_, batch)) = self.fetches.next(tracked, &as_strs(&self.columns)).await? {
                return Ok(Some(Values::of(&batch)));
            }
            let Some(ids) = self.ids.next_chunk(IDS_A_SEARCH)? else {
                return Ok(None);
            };
            self.fetches = Fetches::new(&tracked.find(&id_array(ids), &[ID_COLUMN]).await?.refs);
        }
    }
}

impl Derived<'_> {
    /// With `finds_surplus` false, rows that were removed from the tracked table are not looked for.
    pub(super) async fn membership(
        &self,
        tracked: &dyn Table,
        since: Option<DateTime<Utc>>,
        finds_surplus: bool,
    ) -> Result<Membership> {
        let since = since.map_or(i64::MIN, |since| since.timestamp_micros());
        let is_newer = move |batch: &RecordBatch, row| {
            let synced_at = batch.column(1).as_primitive::<TimestampMicrosecondType>();
            synced_at.is_null(row) || synced_at.value(row) > since
        };
        let due = ids_where(
            tracked.scan_since(&[ID_COLUMN, SYNCED_AT_COLUMN], since),
            is_newer,
        )
        .await?;
        match &self.form.kind {
            Kind::Current { key } if !key.is_empty() => self.by_key(tracked, key, due).await,
            _ if finds_surplus => {
                let (surplus, _) = self
                    .own_ids()
                    .await?
                    .without(stored_ids(tracked, |_| true, None).await?.ids)?;
                Ok(Membership { due, surplus })
            }
            _ => Ok(Membership {
                due,
                ..Membership::default()
            }),
        }
    }

    /// A history has no more to say of a row once it shows it as deleted.
    async fn own_ids(&self) -> Result<IdSet> {
        if self.saved.is_none() {
            return Ok(IdSet::default());
        }
        if self.form.kind != Kind::History {
            return Ok(stored_ids(self.table.as_ref(), |_| true, None).await?.ids);
        }
        let is_live = |batch: &RecordBatch, row| {
            batch.column(1).is_null(row) && !batch.column(2).as_boolean().value(row)
        };
        ids_where(
            self.table
                .scan(&[ID_COLUMN, VALID_TO_COLUMN, DELETED_COLUMN]),
            is_live,
        )
        .await
    }

    async fn by_key(
        &self,
        tracked: &dyn Table,
        key: &[String],
        changed: IdSet,
    ) -> Result<Membership> {
        let mut winners = self.winners(tracked, key).await?.into_sorted()?;
        let (mut own, mut changed) = (self.own_ids().await?.into_sorted()?, changed.into_sorted()?);
        let mut membership = Membership::default();
        while let Some(winner) = winners.pop()? {
            while own.peek().is_some_and(|id| id < winner) {
                membership.surplus.extend(own.pop()?)?;
            }
            let is_held = own.peek() == Some(winner) && own.pop()?.is_some();
            if !is_held || changed.skip_to(winner)? {
                membership.due.extend([winner])?;
            }
        }
        while let Some(id) = own.pop()? {
            membership.surplus.extend([id])?;
        }
        Ok(membership)
    }

    /// For each key its newest live row or, if it has none, its newest deleted one.
    async fn winners(&self, tracked: &dyn Table, key: &[String]) -> Result<IdSet> {
        let cursor = &self.tracked.shape.cursor;
        let own = [ID_COLUMN.to_owned(), DELETED_COLUMN.to_owned()];
        let names: Vec<String> = itertools::Itertools::unique(own.iter().chain(cursor).chain(key))
            .cloned()
            .collect();
        let (mut winners, mut contenders) = (IdSet::default(), KeySet::<Contender>::default());
        let mut batches = tracked.scan(&as_strs(&names));
        while let Some(batch) = self.engine.unless_cancelled(batches.try_next()).await?? {
            let columns = |names: &[String]| -> Vec<_> {
                names
                    .iter()
                    .map(|name| batch[name.as_str()].clone())
                    .collect()
            };
            let (keys, stamps, deleted) = (columns(key), columns(cursor), flags(batch.column(1)));
            for (row, id) in valid_ids(&batch) {
                let parts: Option<Vec<String>> =
                    keys.iter().map(|column| value_text(column, row)).collect();
                match parts {
                    // Null keys never merge.
                    None => winners.extend([id])?,
                    Some(parts) => contenders.extend([contender(
                        &parts,
                        deleted[row],
                        latest_stamp(&stamps, row),
                        id,
                    )])?,
                }
            }
        }
        let mut contenders = contenders.into_sorted()?;
        while let Some(contender) = contenders.pop()? {
            if contenders
                .peek()
                .is_none_or(|next| next[..KEY_BYTES] != contender[..KEY_BYTES])
            {
                winners.extend([RecordId::from_bytes(&contender[KEY_BYTES + 9..])?])?;
            }
        }
        Ok(winners)
    }
}

fn contender(key: &[String], deleted: bool, stamp: Option<i64>, id: RecordId) -> Contender {
    let mut hash = digest::Context::new(&digest::SHA256);
    for part in key {
        hash.update(&(part.len() as u64).to_be_bytes());
        hash.update(part.as_bytes());
    }
    // Flipping the sign makes the bytes of a stamp sort as the stamp does.
    let stamp = (stamp.unwrap_or(i64::MIN) ^ i64::MIN).to_be_bytes();
    let hash = hash.finish();
    let parts = [
        &hash.as_ref()[..KEY_BYTES],
        &[u8::from(!deleted)],
        &stamp,
        id.as_bytes(),
    ];
    parts.concat().try_into().expect("the parts add up")
}

/// From the batch's first column.
fn valid_ids(batch: &RecordBatch) -> impl Iterator<Item = (usize, RecordId)> {
    let ids = batch.column(0).as_string::<i32>().iter().enumerate();
    ids.filter_map(|(row, id)| Some((row, RecordId::parse(id?).ok()?)))
}

async fn ids_where(
    mut batches: RowStream,
    accepts: impl Fn(&RecordBatch, usize) -> bool,
) -> Result<IdSet> {
    let mut ids = IdSet::default();
    while let Some(batch) = batches.try_next().await? {
        ids.extend(
            valid_ids(&batch)
                .filter(|(row, _)| accepts(&batch, *row))
                .map(|(_, id)| id),
        )?;
    }
    Ok(ids)
}
