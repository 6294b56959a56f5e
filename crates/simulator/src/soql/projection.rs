//! The selected fields, and rows frozen as of the moment they were selected.

use std::sync::Arc;

use super::names::Path;
use crate::schema::Source;
use crate::store::{Cell, Cells, CellsWriter, Database, Row, TableId};
use crate::{Field, FieldType, Id};

#[derive(Clone, Copy)]
enum CellAt {
    Slot(usize),
    Deleted,
    Archived,
    Computed(usize),
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub kind: FieldType,
    source: CellAt,
}

/// The shape of a REST record, in which a parent's fields are nested.
pub(crate) enum Node {
    Field(Column),
    Parent {
        name: String,
        object: String,
        id: Column,
        fields: Vec<Node>,
    },
}

/// A row's version, with the values that depend on other rows or on the clock.
#[derive(Clone)]
pub(crate) struct Selected {
    pub row: Arc<Row>,
    /// The Id that the API shows.
    pub id: Id,
    computed: Cells,
}

impl Selected {
    pub fn cell(&self, column: &Column) -> Cell<'_> {
        match column.source {
            CellAt::Slot(slot) => self.row.cells.get(slot).or_default_for(column.kind),
            CellAt::Deleted => Cell::boolean(self.row.is_deleted()),
            CellAt::Archived => Cell::boolean(self.row.archived),
            CellAt::Computed(index) => self.computed.get(index),
        }
    }
}

pub(crate) struct Projection {
    pub table: TableId,
    pub object: String,
    pub columns: Vec<Column>,
    pub tree: Vec<Node>,
    /// The most rows on a REST page: blobs and long text make pages smaller.
    pub page_rows: usize,
    computed: Vec<Path>,
    /// The `Id` field, if some rows show the null Id.
    shown_id: Option<Field>,
}

impl Projection {
    pub fn of_fields<'a>(
        db: &Database,
        table: TableId,
        fields: impl Iterator<Item = &'a Field>,
    ) -> Self {
        Self::new(db, table, &fields.map(Path::own).collect::<Vec<_>>())
    }

    pub(super) fn new(db: &Database, table: TableId, paths: &[Path]) -> Self {
        let mut computed = Vec::new();
        let mut column = |name: String, path: Path| {
            let kind = path.field.kind;
            let source = match path.field.source {
                Source::Slot(slot) if path.hops.is_empty() && !db.masks(kind) => CellAt::Slot(slot),
                Source::Deleted if path.hops.is_empty() => CellAt::Deleted,
                Source::Archived if path.hops.is_empty() => CellAt::Archived,
                _ => {
                    computed.push(path);
                    CellAt::Computed(computed.len() - 1)
                }
            };
            Column { name, kind, source }
        };
        let (mut columns, mut tree) = (Vec::new(), Vec::new());
        for path in paths {
            let mut level = &mut tree;
            for (depth, (lookup, parent)) in path.hops.iter().enumerate() {
                let name = lookup.relationship.clone().unwrap_or_default();
                let known = level.iter().position(
                    |node| matches!(node, Node::Parent { name: other, .. } if *other == name),
                );
                let index = known.unwrap_or(level.len());
                if known.is_none() {
                    let parent = &db.tables[*parent];
                    let field = parent.field("Id").unwrap_or(lookup).clone();
                    let id = column(
                        String::new(),
                        Path {
                            hops: path.hops[..=depth].to_vec(),
                            field,
                        },
                    );
                    level.push(Node::Parent {
                        name,
                        object: parent.object.name.clone(),
                        id,
                        fields: Vec::new(),
                    });
                }
                let Node::Parent { fields, .. } = &mut level[index] else {
                    unreachable!("found or pushed above")
                };
                level = fields;
            }
            let flat = column(path.name(), path.clone());
            level.push(Node::Field(Column {
                name: path.field.name.clone(),
                ..flat
            }));
            columns.push(flat);
        }
        let object = db.tables[table].object.name.clone();
        let id = db.tables[table].field("Id");
        Self {
            shown_id: id.filter(|id| id.slot().is_none()).cloned(),
            table,
            object,
            columns,
            tree,
            page_rows: page_rows(paths),
            computed,
        }
    }

    pub fn select(&self, db: &Database, row: &Arc<Row>) -> Selected {
        let mut writer = CellsWriter::default();
        for path in &self.computed {
            writer.push(&path.cell(db.view(self.table, row)));
        }
        let shown = |id| db.view(self.table, row).cell(id).id();
        Selected {
            id: self.shown_id.as_ref().and_then(shown).unwrap_or(row.id),
            row: row.clone(),
            computed: writer.take(),
        }
    }
}

fn page_rows(paths: &[Path]) -> usize {
    let long_texts = || paths.iter().filter(|path| path.field.is_long_text());
    if paths
        .iter()
        .any(|path| path.field.kind == FieldType::Base64)
    {
        1
    } else if long_texts().filter(|path| path.field.is_custom()).count() >= 2 {
        200
    } else if long_texts().count() >= 1 {
        1_000
    } else {
        2_000
    }
}
