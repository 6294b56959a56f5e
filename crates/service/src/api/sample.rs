//! A table's first rows for a page to show.

use downpour_config::Result;
use downpour_destination::Table;
use downpour_model::values::value_text;
use futures::TryStreamExt;
use serde::Serialize;

use crate::rows::at_most;

const LONGEST_CELL: usize = 500;

/// Cells are text, since JavaScript would round a decimal.
#[derive(Default, Serialize)]
pub struct Sample {
    columns: Vec<String>,
    rows: Vec<Vec<Option<String>>>,
}

impl Sample {
    pub async fn of(table: &dyn Table, limit: u64) -> Result<Self> {
        let fields = table
            .stored()
            .into_iter()
            .flat_map(|stored| stored.schema.fields());
        let names: Vec<&str> = fields.map(|field| field.name().as_str()).collect();
        let (mut batches, mut rows) = (at_most(table.scan(&names), Some(limit)), Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let cells = |row| {
                batch
                    .columns()
                    .iter()
                    .map(|it| value_text(it, row).map(shortened))
                    .collect()
            };
            rows.extend((0..batch.num_rows()).map(cells));
        }
        Ok(Self {
            columns: names.into_iter().map(String::from).collect(),
            rows,
        })
    }
}

fn shortened(text: String) -> String {
    match text.char_indices().nth(LONGEST_CELL) {
        Some((at, _)) => format!("{}…", &text[..at]),
        None => text,
    }
}
