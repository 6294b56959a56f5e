//! Rows that the org forgets when they are old.

use super::{CREATED, Database};
use crate::clock::{stored, whole_minute};

impl Database {
    /// Runs at most once in each minute of the org's clock, since it reads every row that can age.
    pub(super) fn forget_old_rows(&mut self) {
        let minute = whole_minute(self.now);
        if std::mem::replace(&mut self.aged_at, minute) == minute {
            return;
        }
        for table in &mut self.tables {
            let Some(age) = table.object.habits.retention else {
                continue;
            };
            let cutoff = stored(minute - age);
            let rows = table.rows.values();
            let old = rows.filter(|row| *row.cells.get(CREATED).text <= *cutoff);
            for id in old.map(|row| row.id).collect::<Vec<_>>() {
                table.remove(id);
            }
        }
    }
}
