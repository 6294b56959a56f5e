//! The first promise: what a table holds once a pass has called it complete.

use downpour_engine::{Deletes, Mode, OnDropped, Period};
use downpour_simulator::{Id, Record};

use super::cells::{fields, is_alike, is_live, is_misfit};
use super::lens::{Lens, Reach};
use super::{Check, ensure};
use crate::simulation::org::{Chronicle, Moment, Motion, Sign, Version, since};
use crate::{Contents, Row};

/// For each sort of change, the moment up to which all of them must be in the table.
#[derive(Clone, Copy)]
pub struct Due {
    /// Those that show in a stamp, the delete log or describe.
    pub signed: Moment,
    /// Rows that come or go with no sign.
    pub reconciled: Moment,
    /// Values that change with no sign.
    pub refreshed: Moment,
    /// Even an edit that [`has_buried_edit`] tells of.
    pub is_total: bool,
}

impl Due {
    pub fn everything(moment: Moment) -> Self {
        Self {
            signed: moment,
            reconciled: moment,
            refreshed: moment,
            is_total: true,
        }
    }
}

/// Whether the row was saved twice in one second and then left the user's sight for a while. If it
/// was read between the two saves, only a comparison of all values can show that it is behind.
pub fn has_buried_edit(versions: &[Version]) -> bool {
    let stamped = versions.iter().rposition(|it| it.sign == Sign::Stamp);
    let later = versions[stamped.unwrap_or(0)..].iter();
    let mut after_edit = later.skip_while(|it| it.sign != Sign::SameStamp);
    after_edit.any(|version| version.record.is_none())
}

pub struct Promise<'a> {
    pub table: &'a Contents,
    pub errors: Option<&'a Contents>,
    pub chronicle: &'a Chronicle,
    pub lens: Lens<'a>,
    /// No pass has been made, so columns of fields that are gone may be there, and so may flagged
    /// rows that the org has since purged.
    pub may_keep_leftovers: bool,
    pub due: Due,
}

impl Promise<'_> {
    pub fn check(&self) -> Check {
        let columns = self.table.columns();
        for (field, (shown, since)) in &self.chronicle.fields {
            let is_there = columns.contains(&field.as_str());
            let may_stay =
                self.may_keep_leftovers || self.lens.settings().drift.dropped == OnDropped::Keep;
            if self.lens.excludes(field) {
                ensure!(!is_there, "the column {field} is excluded");
                continue;
            }
            ensure!(
                *since > self.due.signed || is_there == shown.is_some() || (is_there && may_stay),
                "the column {field} does not follow the org: {columns:?}"
            );
        }
        let mut rows = self.chronicle.rows.iter();
        rows.try_for_each(|(id, versions)| self.check_row(*id, versions))
    }

    fn check_row(&self, id: Id, versions: &[Version]) -> Check {
        let row = self.table.get(id);
        ensure!(
            self.lens.settings().deletes == Deletes::Mark || row.is_none_or(is_live),
            "{id} is flagged instead of removed"
        );
        let (edited, signed) = self.last_signs(versions);
        let due = signed.max(self.due.reconciled);
        let allowed = since(versions, due);
        let reaches = || {
            allowed
                .iter()
                .map(|it| it.live().map(|record| self.lens.reach(record)))
        };
        ensure!(
            self.lens.settings().mode != Mode::Replace
                || row.is_none_or(|row| self.may_keep_leftovers && !is_live(row))
                || allowed.iter().any(|it| it.record.is_some()),
            "{id} has outlived a pass that replaces all rows"
        );
        let Some(row) = row.filter(|row| is_live(row)) else {
            let is_unborn = versions[0].from > due;
            ensure!(
                is_unborn || reaches().any(|reach| reach != Some(Reach::Within)),
                "{id} is missing or flagged, but live in the org"
            );
            return Ok(());
        };
        let is_past_end = |record: &Record| self.lens.reach(record) == Reach::PastEnd;
        // The row keeps what it had, unless it was deleted since.
        if allowed.iter().filter_map(Version::live).any(is_past_end) {
            return Ok(());
        }
        let mut live = allowed.iter().filter_map(Version::live);
        ensure!(
            live.any(
                |record| self.has_stamp(record, row) && self.lens.reach(record) != Reach::Outside
            ),
            "{id} is behind: {row:?}, but the org has {:?}",
            allowed[0].record
        );
        let is_excused = !self.due.is_total && has_buried_edit(versions);
        for (field, value) in fields(row) {
            let (shown, redefined) = self.chronicle.fields[field];
            let due = match Motion::of(field) {
                _ if shown.is_none() || redefined > self.due.signed => continue,
                Motion::WithStamp | Motion::Drifting | Motion::File if is_excused => continue,
                Motion::WithStamp | Motion::Drifting | Motion::File if self.is_exact() => {
                    self.due.signed
                }
                Motion::WithStamp | Motion::File => edited,
                Motion::Drifting => edited.max(redefined),
                Motion::Silently | Motion::Formula => edited.max(self.due.refreshed),
            };
            let allowed = since(versions, due);
            // A row that was out of sight when its values were read has only its stamp to go by.
            // With `reconcile` off, nothing notices that a backfill has passed it over.
            let is_backfilled =
                Motion::of(field) == Motion::Drifting || self.lens.ever_excluded(field);
            let is_unwatched = is_backfilled
                && self.lens.settings().reconcile == Period::Never
                && !self.is_exact();
            let watched = since(versions, if is_unwatched { edited } else { due });
            let is_unseen = |version: &Version| {
                version.record.as_ref().is_none_or(|record| {
                    matches!(self.lens.reach(record), Reach::Outside | Reach::PastEnd)
                        || (record.deleted && Motion::of(field) == Motion::File)
                })
            };
            if watched.iter().any(is_unseen) {
                continue;
            }
            let mut records = allowed.iter().filter_map(|it| it.record.as_ref());
            let Some(record) = records.rfind(|record| self.lens.holds(record, field, value)) else {
                let truth = allowed[0].record.as_ref().and_then(|it| it.get(field));
                return Err(format!("{id}.{field} is {value:?}, not {truth:?}"));
            };
            ensure!(
                !is_misfit(&record[field]) || self.has_error_entry(id, field, allowed),
                "{id}.{field} does not fit, and has no error entry"
            );
        }
        Ok(())
    }

    /// Every change is due, so the table must equal the org.
    fn is_exact(&self) -> bool {
        self.due.reconciled.min(self.due.refreshed) == self.due.signed
    }

    /// The latest edit, and the latest edit or delete, that the pass could see. No API shows an
    /// edit to a row that has since left the user's sight. Nor are stamps past `end` asked for, so
    /// a delete that moves one there has only the delete log to show it.
    fn last_signs(&self, versions: &[Version]) -> (Moment, Moment) {
        let (mut edited, mut signed, mut is_logged) = (0, 0, false);
        for version in versions {
            let is_due = version.from <= self.due.signed;
            is_logged &= version.live().is_none();
            let is_gone = version
                .record
                .as_ref()
                .is_none_or(|record| record.deleted && self.lens.reach(record) == Reach::PastEnd);
            match version.sign {
                Sign::DeleteLog if is_due => (signed, is_logged) = (version.from, true),
                Sign::Stamp | Sign::SameStamp if is_due && !is_gone => {
                    (edited, signed) = (version.from, version.from);
                }
                _ if is_gone && !is_logged => (edited, signed) = (0, 0),
                _ => {}
            }
        }
        (edited, signed)
    }

    fn has_stamp(&self, record: &Record, row: &Row) -> bool {
        self.lens.cursor.is_none_or(|at| record[at] == row[at])
    }

    /// Whether a stored null is accounted for by one of these versions.
    fn has_error_entry(&self, id: Id, field: &str, versions: &[Version]) -> bool {
        let entries = self.errors.iter().flat_map(|errors| &errors.rows);
        let own = entries.filter(|it| it["Id"] == id.as_str() && it["field"] == field);
        let mut values = versions
            .iter()
            .filter_map(|it| it.record.as_ref()?.get(field));
        values.any(|truth| {
            truth.is_null()
                || own
                    .clone()
                    .any(|it| self.lens.hashes(field) || is_alike(&it["value"], truth))
        })
    }
}
