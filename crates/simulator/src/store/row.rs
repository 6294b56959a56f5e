//! One version of a row. Versions never change, so a query result just shares them.

use super::{Cell, Cells, CellsWriter};
use crate::clock::{Time, parse_stored};
use crate::{Id, Permission};

// Every row has these, whether or not its object shows them as fields.
pub(crate) const ID: usize = 0;
pub(crate) const CREATED: usize = 1;
pub(crate) const MODIFIED: usize = 2;
pub(crate) const STAMP: usize = 3;
pub(crate) const FIRST_FREE_SLOT: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Life {
    Live,
    /// In the recycle bin, perhaps because it went `with` a parent.
    Binned {
        until: Time,
        with: Option<Id>,
    },
    /// Past restoring, but still shown by `queryAll`.
    Lingering {
        until: Time,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub id: Id,
    pub cells: Cells,
    pub life: Life,
    pub archived: bool,
    /// The API's user has no access to it.
    pub hidden: bool,
    /// Hidden, and yet in every total.
    pub phantom: bool,
    /// It is hidden whenever the user lacks this.
    pub needs: Option<Permission>,
}

impl Row {
    pub fn new(id: Id, cells: Cells) -> Self {
        Self {
            id,
            cells,
            life: Life::Live,
            archived: false,
            hidden: false,
            phantom: false,
            needs: None,
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.life != Life::Live
    }

    /// Whether `query`, or with `all` `queryAll`, returns it.
    pub fn is_returned(&self, all: bool) -> bool {
        !self.hidden && self.is_counted(all)
    }

    /// Whether it is in the total of such a query.
    pub fn is_counted(&self, all: bool) -> bool {
        (!self.hidden || self.phantom) && (all || !(self.is_deleted() || self.archived))
    }

    pub fn time(&self, slot: usize) -> Time {
        parse_stored(&self.cells.get(slot).text).unwrap_or_default()
    }

    /// The next version. Of two edits to one slot, the later wins.
    pub fn edited(&self, edits: &[(usize, Cell<'_>)]) -> Self {
        let width = edits
            .iter()
            .map(|(slot, _)| slot + 1)
            .fold(self.cells.len(), usize::max);
        let mut cells: Vec<_> = (0..width).map(|slot| self.cells.get(slot)).collect();
        for (slot, cell) in edits {
            cells[*slot] = Cell::new(cell.tag, &*cell.text);
        }
        let mut writer = CellsWriter::default();
        cells.iter().for_each(|cell| writer.push(cell));
        Self {
            cells: writer.take(),
            ..*self
        }
    }
}
