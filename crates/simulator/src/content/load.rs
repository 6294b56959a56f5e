//! Fills tables with rows that have a past.

use chrono::TimeDelta;
use fastrand::Rng;

use super::sample::Persona;
use crate::clock::{Time, stored, whole_second};
use crate::store::{CREATED, Cell, CellsWriter, Database, FIRST_FREE_SLOT, Row, STAMP, TableId};
use crate::{FormulaRow, Id, Value};

const ORG_AGE: TimeDelta = TimeDelta::days(17 * 365);
/// Nothing generated is newer, so a fresh org is idle.
const QUIET: TimeDelta = TimeDelta::hours(3);
const ROWS_PER_BINNED_ROW: usize = 50;

pub(super) fn between(rng: &mut Rng, first: Time, last: Time) -> Time {
    first + TimeDelta::seconds(rng.i64(0..=(last - first).num_seconds().max(0)))
}

impl Database {
    pub(super) fn quiet_since(&self) -> Time {
        whole_second(self.now) - QUIET
    }

    /// Adds generated rows, stamped `at` or else spread over the years.
    pub fn load(&mut self, table: TableId, rows: usize, at: Option<Time>) -> Vec<Id> {
        let (samplers, mut rng) = (self.samplers(table), self.rng.fork());
        let (mut writer, mut scratch) = (CellsWriter::default(), String::new());
        let mut values = CellsWriter::default();
        let edited = self.tables[table].object.updateable;
        // A fresh org is idle, so no row is about to be forgotten either.
        let retention = self.tables[table].object.habits.retention;
        let kept_since = retention.map(|age| whole_second(self.now) - age + QUIET);
        let mut ids = Vec::with_capacity(rows);
        for _ in 0..rows {
            let mut persona = Persona::new(&mut rng);
            let mut slot = FIRST_FREE_SLOT;
            for sampler in &samplers {
                (slot..sampler.slot).for_each(|_| values.push(&Cell::NULL));
                values.push(&sampler.sample(self, &mut rng, &mut persona, &mut scratch));
                slot = sampler.slot + 1;
            }
            let (id, last) = (self.new_id(table), self.quiet_since());
            let created = at.unwrap_or_else(|| {
                let first = persona.not_before.unwrap_or(last - ORG_AGE);
                let first = kept_since.map_or(first, |kept| first.max(kept.min(last)));
                between(&mut rng, first, last)
            });
            let modified = if at.is_none() && edited && rng.bool() {
                between(&mut rng, created, last)
            } else {
                created
            };
            writer.push(&Cell::of(id.into()));
            [created, modified, modified]
                .into_iter()
                .for_each(|time| writer.push(&Cell::instant(time)));
            writer.append(&mut values);
            self.tables[table].put(Row::new(id, writer.take()));
            ids.push(id);
        }
        ids
    }

    /// Events, and closed tasks, are archived after a year.
    pub(super) fn archive_old_activities(&mut self, table: TableId) {
        if self.tables[table].field("IsArchived").is_none() {
            return;
        }
        let a_year_ago = stored(self.now - TimeDelta::days(365));
        let is_due = |row: &&std::sync::Arc<Row>| {
            *row.cells.get(CREATED).text < *a_year_ago
                && self.view(table, row).get("IsClosed") != Value::Bool(false)
        };
        let due: Vec<_> = self.tables[table]
            .rows
            .values()
            .filter(is_due)
            .map(|row| row.id)
            .collect();
        due.into_iter()
            .for_each(|id| self.tables[table].flag(id, |row| row.archived = true));
    }

    /// Deletes a few rows, some days ago.
    pub(super) fn fill_bin(&mut self, table: TableId, cascade: bool) {
        if !self.tables[table].object.restorable || self.tables[table].field("IsDeleted").is_none()
        {
            return;
        }
        for _ in 0..(self.tables[table].rows.len() + ROWS_PER_BINNED_ROW - 10) / ROWS_PER_BINNED_ROW
        {
            let last = self.quiet_since();
            let Some(row) = self.tables[table].random_live_row(&mut self.rng).cloned() else {
                return;
            };
            let at = between(
                &mut self.rng,
                row.time(STAMP).max(last - TimeDelta::days(10)),
                last,
            );
            if cascade {
                self.delete(table, row.id, at, false);
            } else {
                self.delete_one(table, row.id, None, at, false);
            }
        }
    }
}
