//! A large, old org: the CRM among more than a thousand objects, nearly all tiny or empty.

mod list;
mod standard;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use super::describe_files::parents_first;
use crate::store::Database;
use crate::{Object, Permission};

/// One object in so many has rows, unless its habit needs some.
const OBJECTS_PER_FILLED_ONE: usize = 6;
const MOST_ROWS: usize = 8;
/// FieldPermissions counts this many rows that it never sends.
const PHANTOMS: usize = 3;

/// The objects beside the CRM's, parents first, each with its number of rows.
pub(super) fn objects(mut listed: Vec<Object>, rng: &mut Rng) -> Vec<(Object, usize)> {
    if listed.is_empty() {
        listed = list::generated();
    }
    let present: BTreeSet<_> = listed.iter().map(|object| object.name.clone()).collect();
    let absent = standard::names().filter(|name| !present.contains(*name));
    listed.extend(absent.map(list::standard));
    let objects = listed.into_iter().map(|object| with_habits(object, rng));
    let objects = parents_first(objects.collect());
    let with_rows = |object: Object| {
        let rows = standard::rows(&object.name).unwrap_or_else(|| {
            // A History row needs a parent, and most parents have no rows.
            let filled = rng.usize(..OBJECTS_PER_FILLED_ONE) == 0 && !object.is_history();
            usize::from(filled) * rng.usize(1..=MOST_ROWS)
        });
        (object, rows)
    };
    objects.into_iter().map(with_rows).collect()
}

pub(super) fn with_habits(object: Object, rng: &mut Rng) -> Object {
    standard::with_habits(object).jobs_take(Duration::from_secs(rng.u64(3..=17)))
}

/// Gives the user every permission, and marks the rows that hang on one or that never come.
pub(super) fn mark_rows(db: &mut Database) {
    db.set_permission(Permission::QueryAllFiles, Some(true));
    let rows_of = |db: &Database, object| {
        let table = db.find(object).into_iter();
        let rows = table.flat_map(|table| db.tables[table].rows.keys().map(move |id| (table, *id)));
        rows.collect::<Vec<_>>()
    };
    for (table, file) in rows_of(db, "ContentDocument").into_iter().step_by(2) {
        db.guard(table, file, Permission::QueryAllFiles);
        for child in db.dependants(table, file) {
            db.guard(child.table, child.row.id, Permission::QueryAllFiles);
        }
    }
    for (table, id) in rows_of(db, "Attachment").into_iter().step_by(2) {
        db.guard(table, id, Permission::ModifyAllData);
    }
    let permissions = rows_of(db, "FieldPermissions").into_iter();
    for (table, id) in permissions.step_by(100).take(PHANTOMS) {
        db.tables[table].flag(id, |row| (row.hidden, row.phantom) = (true, true));
    }
}
