//! The Ids that a comparison has met. They wait in a hidden table when the comparison is stopped
//! part way.

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use bytes::Bytes;
use downpour_destination::{Column, ColumnType, Definition, Destination, ID_COLUMN};
use downpour_extract::IdSet;
use downpour_model::Result;
use downpour_model::values::{Values, flags, id_array};
use downpour_salesforce::RecordId;
use futures::TryStreamExt;

use crate::table::IDS_A_SEARCH;

const UNSETTLED: &str = "unsettled";

#[derive(Default)]
pub(super) struct ScannedIds {
    /// Every row that the org listed.
    pub listed: IdSet,
    /// Those of them that must be read whole.
    pub unsettled: IdSet,
}

fn name_of(table: &str) -> String {
    format!("{table}.sweep")
}

impl ScannedIds {
    /// Gives the revision by which [`load`](Self::load) knows it.
    pub async fn save(self, destination: &dyn Destination, table: &str) -> Result<u64> {
        let columns = vec![
            Column::new(ID_COLUMN, ColumnType::Id, ""),
            Column::new(UNSETTLED, ColumnType::Boolean, ""),
        ];
        let mut table = destination.open_hidden(&name_of(table)).await?;
        table.clear();
        table.define(&Definition {
            columns: columns.clone(),
            description: None,
            has_unique_ids: true,
            partition_by: Vec::new(),
            expected_rows: None,
        })?;
        let (mut listed, mut unsettled) =
            (self.listed.into_sorted()?, self.unsettled.into_sorted()?);
        while let Some(ids) = listed.next_chunk(IDS_A_SEARCH)? {
            let is_unsettled: Vec<bool> = ids
                .iter()
                .map(|id| unsettled.skip_to(*id))
                .collect::<Result<_>>()?;
            let mut values = Values::default();
            values.set(ID_COLUMN, std::sync::Arc::new(id_array(ids)));
            values.set(
                UNSETTLED,
                std::sync::Arc::new(BooleanArray::from(is_unsettled)),
            );
            table.insert(values.batch(&columns)).await?;
        }
        table.commit(Bytes::from_static(b"{}")).await?;
        Ok(table.stored().expect("just committed").revision)
    }

    /// `None` if another has taken its place.
    pub async fn load(
        destination: &dyn Destination,
        table: &str,
        revision: u64,
    ) -> Result<Option<Self>> {
        let table = destination.open_hidden(&name_of(table)).await?;
        if table
            .stored()
            .is_none_or(|stored| stored.revision != revision)
        {
            return Ok(None);
        }
        let (mut listing, mut batches) = (Self::default(), table.scan(&[ID_COLUMN, UNSETTLED]));
        while let Some(batch) = batches.try_next().await? {
            for (id, is_unsettled) in batch
                .column(0)
                .as_string::<i32>()
                .iter()
                .flatten()
                .zip(flags(batch.column(1)))
            {
                let id = RecordId::parse(id)?;
                listing.listed.extend([id])?;
                listing.unsettled.extend(is_unsettled.then_some(id))?;
            }
        }
        Ok(Some(listing))
    }

    pub async fn discard(destination: &dyn Destination, table: &str) -> Result<()> {
        Ok(destination.discard_hidden(&name_of(table)).await?)
    }
}
