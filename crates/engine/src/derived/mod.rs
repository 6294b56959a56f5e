//! Tables that follow from the one that tracks rows by Id: histories, appended versions, rows merged
//! by a natural key, and records as JSON.
//!
//! Syncing knows nothing of them. Each has a checkpoint of its own that says up to which
//! `_synced_at` it has taken the tracked rows, so catching up after a crash adds each version once.

mod check;
mod form;
mod judge;
mod key_index;
mod keys;
mod membership;
mod packing;
mod set_aside;
mod update;

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use chrono::{DateTime, Utc};
use downpour_destination::{Column, Error::Foreign, Table};
use downpour_salesforce::ObjectName;
use serde::{Deserialize, Serialize};

pub use form::history_table_name;
pub(crate) use form::{Form, Kind};
pub(crate) use key_index::KeyIndex;
use packing::Packing;
pub use packing::{RECORD_COLUMN, VALID_FROM_COLUMN, VALID_TO_COLUMN};

use crate::checkpoint::{Checkpoint, Saved};
use crate::schema::{Shape, Shaper, Values};
use crate::selection::Target;
use crate::watermark::OrgTime;
use crate::{Engine, Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DerivedCheckpoint {
    pub org_id: String,
    pub object: ObjectName,
    pub form: Form,
    pub shape: Shape,
    /// The tracked table's `synced_at` and `removed_at` that this one has caught up with.
    pub through: DateTime<Utc>,
    removed_through: DateTime<Utc>,
    /// Columns that are being filled for old rows, which makes no new versions.
    filling: BTreeSet<String>,
    /// When the pass began that made the rows last taken.
    began: OrgTime,
    pub complete_to: Option<OrgTime>,
    /// This table's own latest `_synced_at`.
    synced_at: DateTime<Utc>,
    /// The revision at which the index of keys lists every row as of `through`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key_index: Option<u64>,
}

impl DerivedCheckpoint {
    pub fn columns(&self) -> Vec<Column> {
        Packing::new(&self.form, &self.shape).columns
    }

    /// Rows of this table, as the tracked one holds them.
    pub fn values_for(&self, rows: &RecordBatch, tracked: &Shaper) -> Values {
        let values = Packing::new(&self.form, &self.shape).unpack(rows);
        tracked.carry(&values, &self.shape).0
    }

    /// Makes the next catching up look at every tracked row.
    pub fn owe_all_rows(&mut self, tracked: &Checkpoint) {
        self.through = self.through.min(tracked.fresh_at.max(tracked.history_from));
        self.removed_through = DateTime::UNIX_EPOCH;
    }

    pub fn is_behind(&self, tracked: &Checkpoint) -> bool {
        self.through < tracked.synced_at || self.removed_through < tracked.removed_at
    }
}

pub(crate) struct Derived<'a> {
    engine: &'a Engine,
    target: &'a Target,
    table: Box<dyn Table>,
    /// `None` if the table is to be made, or made anew.
    saved: Option<DerivedCheckpoint>,
    /// What the table holds instead: versions of another org or object, which must not be lost.
    displaced: Option<DerivedCheckpoint>,
    tracked: Checkpoint,
    shaper: Shaper,
    packing: Packing,
    form: Form,
}

impl<'a> Derived<'a> {
    pub async fn open(
        engine: &'a Engine,
        target: &'a Target,
        form: Form,
        tracked: &Checkpoint,
    ) -> Result<Self> {
        let name = form.table_name(&target.table);
        let table = engine
            .destination
            .open(&name, &target.settings.storage)
            .await?;
        let location = engine.destination.location(&name);
        let is_foreign = |saved: &DerivedCheckpoint| {
            saved.org_id != tracked.org_id || saved.object != tracked.object
        };
        let mut displaced = None;
        let saved = match table
            .stored()
            .map(|stored| Saved::parse(&stored.checkpoint, &location))
            .transpose()?
        {
            None => None,
            // The rows that it held are tracked out of sight by now.
            Some(Saved::Rows(_)) if form.kind != Kind::History => None,
            Some(Saved::Derived(saved))
                if (saved.form.kind == Kind::History) == (form.kind == Kind::History) =>
            {
                let kept_from = match form.kind {
                    Kind::History => tracked.history_from,
                    _ => tracked.fresh_at,
                };
                let is_discarded = form.kind == Kind::History && saved.through < kept_from;
                if is_foreign(&saved) && saved.form.kind.keeps_versions() && !is_discarded {
                    displaced = Some(*saved);
                    None
                } else {
                    Some(*saved).filter(|saved| {
                        saved.through >= kept_from && saved.form.kind.is_like(&form.kind)
                    })
                }
            }
            Some(_) => return Err(Foreign { location }.into()),
        };
        if saved.as_ref().is_some_and(is_foreign) {
            return Err(Error::needs_operator(
                format!("`{location}` holds the rows of another org or object"),
                "move it away, or discard its rows with `downpour resync --fresh`",
            ));
        }
        Ok(Self {
            shaper: Shaper::new(&tracked.shape, &target.settings)?,
            packing: Packing::new(&form, &tracked.shape),
            tracked: tracked.clone(),
            engine,
            target,
            table,
            saved,
            displaced,
            form,
        })
    }

    /// Whether it may have followed a later commit of the tracked table than the one given.
    pub fn may_be_ahead(&self) -> bool {
        self.displaced.is_some()
            || self.saved.as_ref().is_some_and(|saved| {
                saved.shape != self.tracked.shape || saved.through > self.tracked.synced_at
            })
    }

    pub async fn maintain(&mut self) -> downpour_destination::Result<()> {
        self.table.maintain().await
    }

    fn column_names(&self) -> Vec<String> {
        self.packing
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect()
    }
}

fn as_strs(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}
