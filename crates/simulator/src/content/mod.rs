//! What an org starts with, and the changes that its imaginary users make.

mod access;
mod activity;
mod awkward_objects;
mod awkward_values;
mod crm;
mod describe_files;
mod load;
mod messy;
mod sample;
mod silent;
mod wide;
mod words;

use std::sync::Arc;

use access::ACCESS_OBJECT;
pub use activity::{Change, ChangeKind};
pub(crate) use describe_files::{read_describe_global, read_describes};
pub use wide::WIDE_OBJECT;

use crate::Object;
use crate::store::{Database, TableId};

pub(crate) struct Sources {
    pub described: Vec<Object>,
    pub crm: bool,
    pub messy: bool,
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

#[derive(Clone)]
pub(crate) struct Contents {
    /// The generated tables, parents first, and how many rows each gets.
    tables: Arc<[(TableId, Origin, usize)]>,
    messy: bool,
}

impl Contents {
    pub fn define(db: &mut Database, sources: Sources, rows: usize) -> Result<Self, String> {
        let from_file = |object| (object, Origin::File, rows);
        let mut crm = if sources.crm {
            crm::objects(rows)
        } else {
            Vec::new()
        };
        let listed: Vec<_> = if sources.messy {
            let with_habits = |(object, rows)| (messy::with_habits(object, &mut db.rng), rows);
            crm = crm.into_iter().map(with_habits).collect();
            let objects = messy::objects(sources.listed, &mut db.rng).into_iter();
            objects
                .map(|(object, rows)| (object, Origin::File, rows))
                .collect()
        } else {
            sources.listed.into_iter().map(from_file).collect()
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
            .chain(listed);
        let mut tables = Vec::new();
        for (object, origin, rows) in objects {
            if db.find(&object.name).is_none() {
                let rows = match &*object.name {
                    ACCESS_OBJECT => 1,
                    _ if object.queryable => rows,
                    _ => 0,
                };
                let table = db.create(object)?;
                db.tables[table].awkward_values = origin == Origin::File;
                tables.push((table, origin, rows));
            }
        }
        Ok(Self {
            tables: tables.into(),
            messy: sources.messy,
        })
    }

    pub fn populate(&self, db: &mut Database) {
        let exists = |table: TableId| db.find(&db.tables[table].object.name) == Some(table);
        let tables: Vec<_> = self
            .tables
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
        if self.messy {
            messy::mark_rows(db);
        }
    }
}
