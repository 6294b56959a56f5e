//! Versions that only the table has outlive their org: they move to a table of their own.

use downpour_destination::{Definition, Error::Foreign};
use downpour_model::Result;
use downpour_model::checkpoint::CommitMetadata;
use futures::TryStreamExt;

use super::{Derived, as_strs};
use crate::table::commit_table;

impl Derived<'_> {
    /// Must come before anything is written. Gives a sentence for the summary if there were any.
    pub async fn set_aside(&mut self) -> Result<Option<String>> {
        let rows = self.table.stored().map_or(0, |stored| stored.rows);
        let Some(old) = self.displaced.clone().filter(|_| rows > 0) else {
            return Ok(None);
        };
        let (own_name, saved) = (
            self.layout.table_name(&self.target.table),
            CommitMetadata::SetAside(Box::new(old.clone())),
        );
        for number in 1.. {
            // The same org may have been replaced before.
            let name = match number {
                1 => format!("{own_name}_{}", old.org_id),
                _ => format!("{own_name}_{}_{number}", old.org_id),
            };
            let opening = self
                .engine
                .destination
                .open(&name, &self.target.settings.storage);
            let mut copy = match opening.await {
                Err(Foreign { .. }) => continue,
                copy => copy?,
            };
            match copy.stored() {
                // A pass was stopped between the copy and its next commit.
                Some(stored) if stored.checkpoint == saved.to_bytes() => {}
                Some(_) => continue,
                None => {
                    let columns = old.columns();
                    let names: Vec<String> = columns.iter().map(|it| it.name.clone()).collect();
                    copy.define(&Definition {
                        description: Some(format!(
                            "Versions of {} in the org {}",
                            old.object, old.org_id
                        )),
                        has_unique_ids: false,
                        partition_by: Vec::new(),
                        expected_rows: Some(0),
                        columns,
                    })?;
                    let mut batches = self.table.scan(&as_strs(&names));
                    while let Some(batch) =
                        self.engine.unless_cancelled(batches.try_next()).await??
                    {
                        copy.insert(batch).await?;
                    }
                    commit_table(copy.as_mut(), &saved).await?;
                }
            }
            return Ok(Some(format!(
                "the {rows} versions of {} from the org {} are set aside in `{name}`",
                old.object, old.org_id
            )));
        }
        unreachable!("the numbers have no end")
    }
}
