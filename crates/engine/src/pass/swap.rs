//! Puts a finished reload in the table's place, in one commit.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use downpour_destination::{ID_COLUMN, RowStream, arrow_schema};
use foldhash::HashSet;
use futures::TryStreamExt;
use itertools::Itertools;

use super::object::ObjectPass;
use super::tables::reload_settings;
use crate::checkpoint::{Checkpoint, Reload};
use crate::compare::Picks;
use crate::ledger::Ledger;
use crate::plan::Plan;
use crate::schema::{DELETED_COLUMN, Evolution, Known, Shape, Source, StoredField, Values, evolve};
use crate::write::{Writer, all_rows};
use crate::{Activity, Event, Result};

impl ObjectPass {
    /// Unless the reload is fresh, the table keeps what the org no longer has: deleted rows, and
    /// the columns of dropped fields.
    pub(super) async fn swap(
        &mut self,
        plan: &Plan,
        twin: &mut Ledger,
        main: &mut Ledger,
    ) -> Result<()> {
        let (pass, target) = (self.pass.clone(), self.target.clone());
        let (old, stored) = main
            .committed()
            .zip(main.table.stored())
            .expect("only a stored table has a twin");
        let (old, reload) = (
            old.clone(),
            old.reload.expect("its checkpoint names the reload"),
        );
        let mut new = twin.committed().expect("the twin's pass has ended").clone();
        let reloaded_shape = new.shape.clone();
        let settings = reload_settings(&target.settings, reload);
        let is_same = old.org_id == new.org_id && old.object == new.object;
        // A history has the table's columns, so a dropped field's must stay while it holds them.
        let keeps_history = old.has_history && is_same && !reload.discards_history;
        let own_columns = arrow_schema(&old.shape.columns());
        let evolution = match (reload.fresh, keeps_history) {
            (true, false) => Evolution::none(reloaded_shape.clone()),
            (true, true) => evolve(&old.shape, &own_columns, &plan.describe, &settings)?,
            (false, _) => evolve(&old.shape, &stored.schema, &plan.describe, &settings)?,
        };
        let keeps_columns =
            !reload.fresh || evolution.shape.fields.len() > reloaded_shape.fields.len();
        self.notices.extend(discarded(&old, &new, main, reload));
        // Entries of the other fields were removed when the reload began.
        let is_gone = |name: &&String| reloaded_shape.field(name).is_none();
        let gone: Vec<String> = evolution
            .concealed
            .iter()
            .filter(is_gone)
            .cloned()
            .collect();
        if !gone.is_empty() {
            self.desk.errors.forget(&gone, &evolution.shape).await?;
        }
        self.concealed.extend(evolution.concealed);
        if !reload.is_asked {
            self.notices
                .push("reloaded, because the stored rows did not suit the settings".into());
        }
        if !reload.fresh {
            new.schema_changes.clone_from(&old.schema_changes);
        }
        new.log_schema_changes(plan.began(), &evolution.notices);
        self.notices.extend(evolution.notices);
        new.shape = evolution.shape;
        // What rows lack if the reload did not bring them.
        let mut unfilled = old.owed.backfill.clone();
        unfilled.extend(evolution.backfill);
        (new.synced_at, new.fresh_at) = (new.synced_at.max(old.synced_at), old.fresh_at);
        new.has_history |= old.has_history;
        new.history_from = old.history_from;
        if !reload.fresh {
            new.audit.inherit(&old.audit);
        }
        match reload.fresh {
            true => {
                self.desk
                    .errors
                    .keep_only_of(twin.table.as_mut(), old.synced_at)
                    .await?
            }
            false => new.batches.clone_from(&old.batches),
        }

        let known = Known {
            learned: plan.source.learned.clone(),
            ..Known::default()
        };
        let source = Source::knowing(&plan.describe, &new.shape, &settings, known)?;
        let mut committed = all_rows(main.table.as_ref());
        let mut writer = Writer::new(main, &mut self.desk, new, &source, &settings, Some(0))?;
        writer.activity = Activity::Swap;
        if reload.fresh {
            writer.start_afresh()?
        } else {
            writer.replace_all()?
        }
        if reload.discards_history {
            writer.checkpoint.history_from = writer.checkpoint.rewritten_at;
        }
        let (activity, expected_rows) = (Activity::Swap, Some(twin.rows()));
        pass.observe(
            &target,
            Event::Began {
                activity,
                expected_rows,
            },
        );
        let mut reloaded = fields_of(twin, &reloaded_shape);
        while let Some(batch) = pass.engine.unless_cancelled(reloaded.try_next()).await?? {
            pass.observe(&target, Event::Rows(batch.num_rows() as u64));
            let values = as_spelled_in(&writer.checkpoint.shape, &batch);
            match keeps_columns {
                true => writer.restage(values, &old.shape).await?,
                false => writer.add_reloaded(values).await?,
            }
        }
        // Such a load leaves out rows that the org still lists.
        let skips_listed = !reload.fresh && !reloaded_shape.scope.include_deleted;
        let mut is_undecided = skips_listed && (old.owed.repair || !unfilled.is_empty());
        while !reload.fresh
            && let Some(batch) = pass.engine.unless_cancelled(committed.try_next()).await??
        {
            is_undecided |= writer
                .carry_over(&not_among(twin, &batch).await?, &old.shape)
                .await?;
        }
        let checkpoint = &mut writer.checkpoint;
        if is_undecided {
            checkpoint.owed.reconcile = true;
            checkpoint.owed.log_gap = old.owed.log_gap;
            checkpoint.guard = old
                .guard
                .filter(|_| checkpoint.shape.scope == old.shape.scope);
            checkpoint.owed.repair |= old.owed.repair;
            checkpoint.owed.backfill.extend(unfilled);
            checkpoint.owed.mass_delete =
                checkpoint.shape.scope != old.shape.scope || old.owed.mass_delete;
            (checkpoint.complete_to, checkpoint.deletes) = (old.complete_to, old.deletes);
        }
        if skips_listed {
            (checkpoint.changes, checkpoint.refreshed_at) = (old.changes, old.refreshed_at);
            (checkpoint.overlap, checkpoint.audit) = (old.overlap, old.audit);
        }
        // A database cannot change the columns of a table that is being read.
        drop(committed);
        writer.commit().await
    }
}

/// What a reload that takes the place of `old` lets go, a sentence each.
fn discarded(old: &Checkpoint, new: &Checkpoint, main: &Ledger, reload: Reload) -> Vec<String> {
    let mut sentences = Vec::new();
    if old.org_id != new.org_id {
        sentences.push(format!(
            "the org {} has replaced the org {}",
            new.org_id, old.org_id
        ));
    }
    if reload.fresh {
        let rows = main.visible().map_or(main.rows(), |stored| stored.rows);
        let is_gone = |field: &&StoredField| new.shape.field(&field.column.name).is_none();
        let columns = old
            .shape
            .fields
            .iter()
            .filter(is_gone)
            .map(|field| &field.column.name);
        let columns = match columns.map(|name| format!("`{name}`")).join(", ") {
            _ if old.has_history && old.org_id == new.org_id && !reload.discards_history => {
                "; its history is kept".into()
            }
            names if names.is_empty() => names,
            names => format!(", and the columns {names}"),
        };
        sentences.push(format!(
            "discarded all {rows} stored rows, with any that the org no longer has{columns}"
        ));
    }
    if reload.discards_history && old.has_history {
        sentences.push("discarded its history".into());
    }
    sentences
}

/// Without `_synced_at`: a row changes for readers at the swap, not when it reached the twin.
fn fields_of(twin: &Ledger, shape: &Shape) -> RowStream {
    let names = shape.fields.iter().map(|field| field.column.name.as_str());
    twin.table
        .scan(&names.chain([DELETED_COLUMN]).collect::<Vec<_>>())
}

fn as_spelled_in(shape: &Shape, batch: &RecordBatch) -> Values {
    let spelled = |(name, column): (String, _)| match shape.field(&name) {
        Some(field) => Some((field.column.name.clone(), column)),
        None => (name == DELETED_COLUMN).then_some((name, column)),
    };
    Values(
        Values::of(batch)
            .0
            .into_iter()
            .filter_map(spelled)
            .collect(),
    )
}

async fn not_among(twin: &mut Ledger, batch: &RecordBatch) -> Result<Values> {
    let ids = batch[ID_COLUMN].as_string::<i32>();
    let found = twin.table.find(ids, &[ID_COLUMN]).await?;
    let found: HashSet<&str> = found
        .rows
        .column(0)
        .as_string::<i32>()
        .iter()
        .flatten()
        .collect();
    let picks = Picks::new(
        (0..batch.num_rows()).filter(|row| !found.contains(ids.value(*row))),
        batch.num_rows(),
    );
    Ok(Values::of(batch).map(|column| picks.from(column)))
}
