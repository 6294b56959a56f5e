//! The Ids that are kept out of every table. They are in one hidden table, so that they outlast any
//! reload and hold for tables that are yet to be loaded.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use downpour_destination::Error::Damaged;
use downpour_destination::{Column, ColumnType, Definition, Destination, ID_COLUMN, Table};
use downpour_salesforce::RecordId;
use foldhash::HashMap;
use futures::TryStreamExt;

use crate::checkpoint::Saved;
use crate::decode::id_array;
use crate::schema::Values;
use crate::{Error, Result, ledger};

const NAME: &str = "downpour.forgotten";
const NUMBER: &str = "number";

#[derive(Debug, Default)]
pub(crate) struct Forgotten {
    /// Each with the number of the `forget` that last named it.
    ids: HashMap<RecordId, u64>,
    /// A table whose checkpoint has this number has been cleared of them all.
    pub latest: u64,
}

impl Forgotten {
    pub async fn load(destination: &dyn Destination) -> Result<Self> {
        match Self::read(destination.open_hidden(NAME).await?.as_ref()).await {
            // No reload can bring this list back.
            Err(Error::Destination(damage @ Damaged { .. })) => Err(Error::needs_operator(
                damage.to_string(),
                "restore the file from a backup, or delete that folder and `forget` the Ids again",
            )),
            read => read,
        }
    }

    async fn read(table: &dyn Table) -> Result<Self> {
        let saved = table
            .stored()
            .map(|stored| Saved::parse(&stored.checkpoint, NAME));
        let Some(Saved::Forgotten { latest }) = saved.transpose()? else {
            return Ok(Self::default());
        };
        let (mut ids, mut batches) = (HashMap::default(), table.scan(&[ID_COLUMN, NUMBER]));
        while let Some(batch) = batches.try_next().await? {
            let numbers = batch.column(1).as_primitive::<Int64Type>().values();
            for (id, number) in batch
                .column(0)
                .as_string::<i32>()
                .iter()
                .flatten()
                .zip(numbers)
            {
                ids.insert(RecordId::parse(id)?, *number as u64);
            }
        }
        Ok(Self { ids, latest })
    }

    /// Adds `ids` or, with `undoes`, takes them off. Gives the list, and those that were on it before.
    pub async fn change(
        destination: &dyn Destination,
        ids: &[RecordId],
        undoes: bool,
    ) -> Result<(Self, Vec<RecordId>)> {
        let mut table = destination.open_hidden(NAME).await?;
        let mut list = Self::read(table.as_ref()).await?;
        let known = Vec::from_iter(ids.iter().copied().filter(|id| list.has(id)));
        if undoes {
            ids.iter().for_each(|id| _ = list.ids.remove(id));
        } else {
            list.latest += 1;
            list.ids.extend(ids.iter().map(|id| (*id, list.latest)));
        }
        let columns = vec![
            Column::new(ID_COLUMN, ColumnType::Id, ""),
            Column::new(NUMBER, ColumnType::Long, ""),
        ];
        let mut values = Values::default();
        values.set(ID_COLUMN, Arc::new(id_array(list.ids.keys().copied())));
        let numbers = list.ids.values().map(|number| *number as i64);
        values.set(NUMBER, Arc::new(Int64Array::from_iter_values(numbers)));
        let batch = values.batch(&columns);
        table.clear();
        table.define(&Definition {
            columns,
            description: None,
            has_unique_ids: true,
            partition_by: Vec::new(),
            expected_rows: Some(0),
        })?;
        table.insert(batch).await?;
        let latest = list.latest;
        ledger::commit(table.as_mut(), &Saved::Forgotten { latest }).await?;
        Ok((list, known))
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn has(&self, id: &RecordId) -> bool {
        self.ids.contains_key(id)
    }

    /// Those that were named after the `forget` with this number.
    pub fn since(&self, number: u64) -> impl Iterator<Item = RecordId> {
        self.ids
            .iter()
            .filter(move |(_, own)| **own > number)
            .map(|(id, _)| *id)
    }
}
