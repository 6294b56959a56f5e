//! Checks what downpour computes from the tracked rows, since the org cannot vouch for that.

use arrow_array::cast::AsArray;
use arrow_ord::cmp::distinct;
use downpour_destination::{ID_COLUMN, Table};
use downpour_salesforce::RecordId;
use futures::TryStreamExt;

use super::{Depth, DifferenceKind, Tally};
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::derived::{Derived, Form};
use crate::ledger::Ledger;
use crate::pass::Pass;
use crate::schema::{Shaper, Values};
use crate::selection::Target;
use crate::write::all_rows;

pub(super) async fn check_own_work(
    pass: &Pass,
    target: &Target,
    ledger: &mut Ledger,
    saved: &Checkpoint,
    depth: Depth,
    tally: &mut Tally,
) -> Result<()> {
    if depth == Depth::Values && !saved.shape.added.is_empty() {
        check_added(
            ledger.table.as_ref(),
            &Shaper::new(&saved.shape, &target.settings)?,
            saved,
            tally,
        )
        .await?;
    }
    for form in Form::wanted(&saved.shape, &target.settings)? {
        let mut derived = Derived::open(&pass.engine, target, form, saved).await?;
        derived.check(ledger.table.as_mut(), tally).await?;
    }
    Ok(())
}

async fn check_added(
    table: &dyn Table,
    shaper: &Shaper,
    saved: &Checkpoint,
    tally: &mut Tally,
) -> Result<()> {
    let mut batches = all_rows(table);
    while let Some(batch) = batches.try_next().await? {
        let (mut computed, _) = shaper.carry(&Values::of(&batch), &saved.shape);
        shaper.add_columns(&mut computed, saved.synced_at);
        computed.fit_to(table, &shaper.columns);
        for name in saved
            .shape
            .added
            .iter()
            .map(|added| &added.name)
            .filter(|name| !shaper.is_volatile(name))
        {
            let pair = computed.0.get(name).zip(batch.column_by_name(name));
            let differs = pair.and_then(|(computed, stored)| distinct(computed, stored).ok());
            for row in differs
                .iter()
                .flat_map(|differs| differs.values().set_indices())
            {
                if let Ok(id) = RecordId::parse(batch[ID_COLUMN].as_string::<i32>().value(row)) {
                    tally.note(id, DifferenceKind::Different, || vec![name.clone()])?;
                }
            }
        }
    }
    Ok(())
}
