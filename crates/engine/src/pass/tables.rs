//! An object's table and, during a reload, the twin that is filled in its place.

use downpour_destination::{Definition, Format};
use downpour_salesforce::Describe;
use futures::TryStreamExt;

use crate::checkpoint::{Checkpoint, Reload};
use crate::derived::{KeyIndex, Kind};
use crate::ledger::{Ledger, Place};
use crate::schema::{Evolution, Shape, Shaper, StoredField, Values, evolve};
use crate::selection::Target;
use crate::write::{ErrorTable, all_rows};
use crate::{Drift, Engine, Error, Mode, ObjectSettings, OnAdded, OnDropped, Result, Split};

pub(crate) struct Tables {
    pub main: Ledger,
    pub twin: Option<Ledger>,
    /// What mending damaged tables has cost, a sentence each.
    pub losses: Vec<String>,
}

impl Tables {
    pub async fn open(engine: &Engine, target: &Target) -> Result<Self> {
        let main =
            Ledger::open(&engine.destination, &target.table, &target.settings.storage).await?;
        Ok(Self {
            main,
            twin: None,
            losses: Vec::new(),
        })
    }

    /// Readers may have come to rely on it.
    pub fn is_stored(&self) -> bool {
        self.main.committed().is_some() || self.main.shown.is_some()
    }

    /// The one that a pass reads the org into.
    pub fn working(&self) -> &Ledger {
        self.twin.as_ref().unwrap_or(&self.main)
    }

    /// The org whose rows the table holds and is to go on holding, if that is not `org_id`.
    pub fn other_org(&self, org_id: &str) -> Option<String> {
        let saved = self.main.committed()?;
        (saved.org_id != org_id && !is_fresh(saved.reload)).then(|| saved.org_id.clone())
    }

    /// The reload that is under way or `asked` for. What one has set out to discard, it does.
    pub fn reload(&self, asked: Option<Reload>) -> Option<Reload> {
        let under_way = self.main.committed()?.reload;
        let fresh = is_fresh(asked) || is_fresh(under_way);
        let discards_history = asked.iter().chain(&under_way).any(|it| it.discards_history);
        asked.or(under_way).map(|reload| Reload {
            fresh,
            discards_history,
            ..reload
        })
    }

    /// Makes sure that the table is this object's, and can become what the settings ask for.
    pub fn ensure_usable(
        &self,
        engine: &Engine,
        target: &Target,
        asked: Option<Reload>,
    ) -> Result<()> {
        let wanted = target.settings.storage.format;
        if let Some(layout) = self
            .main
            .visible_layout()
            .filter(|layout| ![wanted, Format::Postgres].contains(&layout.format))
        {
            return Err(Error::needs_operator(
                format!(
                    "`{}` is stored as {:?}, but `format` asks for {wanted:?}",
                    self.main.location(),
                    layout.format
                ),
                "give the object another `table` name, or move the table and its `_history` and `_error` tables away, with their folders in `_downpour/avro/` if they are Avro",
            ));
        }
        if self.main.shown.is_some() && self.main.committed().is_none() && !is_fresh(asked) {
            return Err(Error::needs_operator(
                format!(
                    "`{}` is derived from a hidden table of rows, which is missing",
                    self.main.location()
                ),
                "put it back (in a lake it is under `_downpour/hidden/`), or start over with `downpour resync --fresh`, which drops the rows that the org no longer has",
            ));
        }
        let Some(saved) = self
            .main
            .committed()
            .filter(|_| !is_fresh(self.reload(asked)))
        else {
            return Ok(());
        };
        ensure_same(saved, engine, target)?;
        let settings = &target.settings;
        let (change, remedy) = match self.main.shown.as_ref().map(|shown| &shown.saved.form.kind) {
            Some(Kind::Appended { .. }) if settings.mode != Mode::Append => {
                ("another `mode`", "go back to `mode = \"append\"`")
            }
            Some(Kind::Appended { by_month: false }) if settings.reading.split == Split::Month => {
                ("`split = \"month\"`", "take `split` out")
            }
            _ => return Ok(()),
        };
        Err(Error::needs_operator(
            format!(
                "`{}` holds versions of its rows that {change} would discard",
                self.main.location()
            ),
            format!("{remedy}, or discard them with `downpour resync --fresh`"),
        ))
    }

    /// The table's evolution, and the reload that is under way, `asked` for or needed for it.
    pub fn way_ahead(
        &self,
        describe: &Describe,
        settings: &ObjectSettings,
        asked: Option<Reload>,
    ) -> Result<(Evolution, Option<Reload>)> {
        let reload = self.reload(asked);
        let evolution = self.evolution(describe, settings, reload)?;
        let automatic = evolution.reload.then_some(Reload {
            is_asked: false,
            ..Reload::asked(false)
        });
        Ok((evolution, reload.or(automatic)))
    }

    /// What the settings and the org's fields make of the table.
    pub fn evolution(
        &self,
        describe: &Describe,
        settings: &ObjectSettings,
        reload: Option<Reload>,
    ) -> Result<Evolution> {
        match (self.main.committed().zip(self.main.table.stored()), reload) {
            (Some((saved, stored)), None) => {
                evolve(&saved.shape, &stored.schema, describe, settings)
            }
            (Some((saved, stored)), Some(reload)) if !reload.fresh => evolve(
                &saved.shape,
                &stored.schema,
                describe,
                &reload_settings(settings, reload),
            ),
            (old, _) => {
                let mut evolution = Evolution::none(Shape::of(describe, settings)?);
                let was_plainer = |new: &&StoredField| {
                    old.and_then(|(old, _)| old.shape.field(&new.column.name))
                        .is_some_and(|old| new.treatment.conceals_more_than(&old.treatment))
                };
                let concealed = evolution.shape.fields.iter().filter(was_plainer);
                evolution.concealed = concealed.map(|field| field.column.name.clone()).collect();
                Ok(evolution)
            }
        }
    }

    /// The fields that have been hashed or left out so far, and are plain under `shape`.
    pub fn revealed_by(&self, shape: &Shape) -> Vec<String> {
        let saved = self.main.committed();
        saved.map_or_else(Vec::new, |saved| shape.revealed_since(&saved.shape))
    }

    /// Opens the twin as it is, to see what a reload has left to do.
    pub async fn peek_twin(&mut self, target: &Target) -> Result<()> {
        self.twin = Some(
            self.main
                .open_at(Place::Twin, &target.settings.storage)
                .await?,
        );
        Ok(())
    }

    /// Begins `reload`, or goes on with it. `evolution` is the table's.
    pub async fn open_twin(
        &mut self,
        engine: &Engine,
        target: &Target,
        describe: &Describe,
        reload: Reload,
        evolution: &Evolution,
    ) -> Result<()> {
        let mut saved = self
            .main
            .committed()
            .expect("only a stored table is reloaded")
            .clone();
        self.peek_twin(target).await?;
        let twin = self.working();
        let is_of_use = match twin.committed().zip(twin.table.stored()) {
            // A twin that no reload names is what a crash left of an earlier one.
            Some((twin, stored)) if saved.reload.is_some() => {
                ensure_same(twin, engine, target).is_ok()
                    && !evolve(
                        &twin.shape,
                        &stored.schema,
                        describe,
                        &twin_settings(&target.settings),
                    )?
                    .reload
            }
            _ => false,
        };
        if !is_of_use && saved.reload.is_some() {
            error_table(engine, target)
                .forget_concealed_by(&evolution.shape)
                .await?;
        }
        if !is_of_use {
            self.main.discard(Place::Twin).await?;
        }
        if !is_of_use && !evolution.concealed.is_empty() {
            error_table(engine, target)
                .forget(&evolution.concealed, &evolution.shape)
                .await?;
        }
        if saved.reload != Some(reload) {
            if reload.fresh {
                // Parts the error entries of the old rows from those that the reload adds.
                saved.synced_at = saved.synced_at.max((engine.clock)().into());
            }
            saved.reload = Some(reload);
            self.main.commit(&saved).await?;
        }
        self.peek_twin(target).await
    }

    /// Moves the tracked rows out of sight when the visible table is to be derived from them, and
    /// back when it no longer is.
    pub async fn relocate(&mut self, engine: &Engine, target: &Target) -> Result<()> {
        let place = if target.settings.is_derived() {
            Place::Hidden
        } else {
            Place::Visible
        };
        if self.main.place == place {
            return Ok(());
        }
        let mut moved = self.main.open_at(place, &target.settings.storage).await?;
        let (from, there) = (self.main.committed(), moved.committed());
        // After a crash the copy is already there, and may have gone further.
        let is_there = there.is_some_and(|there| {
            from.is_none_or(|from| from.org_id == there.org_id && from.synced_at <= there.synced_at)
        });
        if let Some(saved) = from.filter(|_| !is_there) {
            copy(
                &self.main,
                &mut moved,
                saved.clone(),
                engine,
                &target.settings,
            )
            .await?;
        }
        if place == Place::Visible {
            KeyIndex::discard(engine.destination.as_ref(), &target.table).await?;
            self.main.discard(Place::Hidden).await?;
        }
        moved.read_note().await?;
        self.main = moved;
        Ok(())
    }
}

async fn copy(
    from: &Ledger,
    to: &mut Ledger,
    mut saved: Checkpoint,
    engine: &Engine,
    settings: &ObjectSettings,
) -> Result<()> {
    let shaper = Shaper::new(&saved.shape, settings)?;
    to.table.clear();
    to.table.define(&Definition {
        columns: shaper.columns.clone(),
        description: settings.description.clone(),
        has_unique_ids: true,
        partition_by: Vec::new(),
        expected_rows: Some(from.rows()),
    })?;
    let mut batches = all_rows(from.table.as_ref());
    while let Some(batch) = engine.unless_cancelled(batches.try_next()).await?? {
        let (mut values, _) = shaper.carry(&Values::of(&batch), &saved.shape);
        shaper.add_columns(&mut values, saved.synced_at);
        to.table.insert(values.batch(&shaper.columns)).await?;
    }
    saved.owed.repair |= from.table.stored().is_some_and(|stored| stored.disturbed);
    to.commit(&saved).await
}

fn is_fresh(reload: Option<Reload>) -> bool {
    reload.is_some_and(|reload| reload.fresh)
}

/// No one reads a twin, so it simply follows the org.
pub(super) fn twin_settings(settings: &ObjectSettings) -> ObjectSettings {
    ObjectSettings {
        drift: Drift {
            dropped: OnDropped::Drop,
            ..Drift::default()
        },
        ..settings.clone()
    }
}

/// A resync is how a user lets through the drift that the settings stop at or ignore.
pub(super) fn reload_settings(settings: &ObjectSettings, reload: Reload) -> ObjectSettings {
    let mut drift = Drift::default();
    if settings.drift.dropped == OnDropped::Drop {
        drift.dropped = OnDropped::Drop;
    }
    if settings.drift.added == OnAdded::Ignore && !reload.is_asked {
        drift.added = OnAdded::Ignore;
    }
    ObjectSettings {
        drift,
        ..settings.clone()
    }
}

pub(crate) fn ensure_same(saved: &Checkpoint, engine: &Engine, target: &Target) -> Result<()> {
    let org_id = engine.client.org_id();
    if saved.org_id != org_id {
        return Err(org_mismatch("the table holds", &saved.org_id, org_id));
    }
    if !saved
        .object
        .as_str()
        .eq_ignore_ascii_case(target.object.as_str())
    {
        return Err(Error::needs_operator(
            format!(
                "the table `{}` holds {}, not {}",
                target.table, saved.object, target.object
            ),
            "give the object another `table` name, or replace the rows with `downpour resync --fresh`",
        ));
    }
    Ok(())
}

pub(super) fn org_mismatch(holder: &'static str, stored: &str, current: &str) -> Error {
    Error::OtherOrg {
        holder,
        stored: stored.into(),
        current: current.into(),
    }
}

pub(super) fn error_table(engine: &Engine, target: &Target) -> ErrorTable {
    let (org_id, options) = (engine.client.org_id(), &target.settings.storage);
    ErrorTable::new(
        &engine.destination,
        &target.table,
        options,
        org_id,
        &target.object,
    )
}
