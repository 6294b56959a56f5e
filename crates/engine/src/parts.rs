//! The tables that hold an object's values, beside the one that tracks its rows.

use downpour_destination::Error::{Foreign, Unusable};
use downpour_destination::{Destination, Table, TableOptions};

use crate::checkpoint::Saved;
use crate::ledger::{Ledger, Place};
use crate::{Result, error_table_name, history_table_name};

pub(crate) struct Part {
    pub name: String,
    pub table: Box<dyn Table>,
    pub saved: Saved,
}

/// The visible table if it is derived, the history and the errors, where there are such.
/// `may_exist` spares the requests for a name that is known to be free.
pub(crate) async fn parts_of(
    destination: &dyn Destination,
    ledger: &Ledger,
    table: &str,
    options: &TableOptions,
    may_exist: impl Fn(&String) -> bool,
) -> Result<Vec<Part>> {
    let Some(tracked) = ledger.committed() else {
        return Ok(Vec::new());
    };
    let names = [
        (ledger.place == Place::Hidden).then(|| table.to_owned()),
        tracked.has_history.then(|| history_table_name(table)),
        Some(error_table_name(table)).filter(may_exist),
    ];
    let mut parts = Vec::new();
    for name in names.into_iter().flatten() {
        let table = match destination.open(&name, options).await {
            // The pass that needs it says what is wrong.
            Err(Foreign { .. } | Unusable { .. }) => continue,
            table => table?,
        };
        let saved = table.stored().map(|it| Saved::parse(&it.checkpoint, &name));
        if let Some(Ok(saved @ (Saved::Derived(_) | Saved::Errors { .. }))) = saved {
            parts.push(Part { name, table, saved });
        }
    }
    Ok(parts)
}

/// Fails if a file of any of the object's tables is missing.
pub(crate) async fn check_files(ledger: &Ledger, parts: &[Part]) -> Result<()> {
    ledger.table.check_files().await?;
    for part in parts {
        part.table.check_files().await?;
    }
    Ok(())
}

pub(crate) async fn bytes_on_disk(ledger: &Ledger, parts: &[Part]) -> Result<u64> {
    let mut bytes = ledger.table.bytes_on_disk().await?;
    for part in parts {
        bytes += part.table.bytes_on_disk().await?;
    }
    Ok(bytes)
}
