//! What an org starts with, and the changes that its imaginary users make.

mod activity;
mod awkward_objects;
mod awkward_values;
mod crm;
mod describe_files;
mod load;
mod sample;
mod wide;
mod words;

use std::sync::Arc;

pub use activity::{Change, ChangeKind};
pub(crate) use describe_files::{read_describe_global, read_describes};
pub use wide::WIDE_OBJECT;

use crate::Object;
use crate::store::{Database, TableId};

pub(crate) struct Sources {
    pub described: Vec<Object>,
    pub crm: bool,
    pub wide: Option<usize>,
    pub wide_copies: usize,
    pub listed: Vec<Object>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    File,
    Crm,
    Wide,
}

/// The generated tables, parents first, and how many rows each gets.
#[derive(Clone)]
pub(crate) struct Contents(Arc<[(TableId, Origin, usize)]>);

impl Contents {
    pub fn define(db: &mut Database, sources: Sources, rows: usize) -> Result<Self, String> {
        let from_file = |object| (object, Origin::File, rows);
        let crm = if sources.crm {
            crm::objects(rows)
        } else {
            Vec::new()
        };
        let objects = (sources.described.into_iter().map(from_file))
            .chain(
                crm.into_iter()
                    .map(|(object, rows)| (object, Origin::Crm, rows)),
            )
            .chain(sources.wide.into_iter().flat_map(|columns| {
                (1..=sources.wide_copies)
                    .map(move |copy| (wide::object(columns, copy), Origin::Wide, rows))
            }))
            .chain(sources.listed.into_iter().map(from_file));
        let mut tables = Vec::new();
        for (object, origin, rows) in objects {
            if db.find(&object.name).is_none() {
                let rows = if object.queryable { rows } else { 0 };
                let table = db.create(object)?;
                db.tables[table].awkward_values = origin == Origin::File;
                tables.push((table, origin, rows));
            }
        }
        Ok(Self(tables.into()))
    }

    pub fn populate(&self, db: &mut Database) {
        let exists = |table: TableId| db.find(&db.tables[table].object.name) == Some(table);
        let tables: Vec<_> = self
            .0
            .iter()
            .copied()
            .filter(|&(table, ..)| exists(table))
            .collect();
        for &(table, origin, rows) in &tables {
            if origin != Origin::Crm || !crm::load_special(db, table, rows) {
                db.load(table, rows, None);
            }
        }
        for &(table, origin, _) in &tables {
            db.recount_table(table);
            db.archive_old_activities(table);
            if origin != Origin::Wide {
                // Objects from files keep exactly the number of rows asked for.
                db.fill_bin(table, origin == Origin::Crm);
            }
        }
    }
}
