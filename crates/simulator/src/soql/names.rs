//! Finds the objects and fields that a query names.

use super::syntax::Name;
use crate::Field;
use crate::error::ApiError;
use crate::store::{Cell, Database, RowView, TableId};

const ADVICE: &str = "Please reference your WSDL or the describe call for the appropriate names.";
const MOST_PARENTS: usize = 5;

/// A field of the row, or of a parent reached through lookups.
#[derive(Clone)]
pub(crate) struct Path {
    pub hops: Vec<(Field, TableId)>,
    pub field: Field,
}

impl Path {
    pub fn own(field: &Field) -> Self {
        Self {
            hops: Vec::new(),
            field: field.clone(),
        }
    }

    pub fn name(&self) -> String {
        let hops = self
            .hops
            .iter()
            .filter_map(|(lookup, _)| lookup.relationship.as_deref());
        hops.chain([&*self.field.name])
            .collect::<Vec<_>>()
            .join(".")
    }

    pub fn is_own(&self, name: &str) -> bool {
        self.hops.is_empty() && self.field.name.eq_ignore_ascii_case(name)
    }

    /// Whether it is the row's key, which an `Id` that may be the null Id is not.
    pub fn is_key(&self) -> bool {
        self.is_own("Id") && self.field.slot().is_some()
    }

    pub fn cell<'a>(&self, row: RowView<'a>) -> Cell<'a> {
        let owner = self.hops.iter().try_fold(row, |row, (lookup, table)| {
            row.follow(lookup, *table)
                .filter(|parent| !parent.row.hidden)
        });
        owner.map_or(Cell::NULL, |owner| owner.cell(&self.field))
    }
}

/// What the names in one `SELECT` refer to.
pub(super) struct Scope<'a> {
    pub db: &'a Database,
    pub soql: &'a str,
    pub table: TableId,
    pub alias: Option<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn new(
        db: &'a Database,
        soql: &'a str,
        object: &Name,
        alias: Option<&'a str>,
    ) -> Result<Self, ApiError> {
        let table = db.find_visible(&object.text).ok_or_else(|| {
            let message = format!(
                "sObject type '{}' is not supported. If you are attempting to use a custom object, \
                 be sure to append the '__c' after the entity name. {ADVICE}",
                object.text
            );
            ApiError::bad_request("INVALID_TYPE", message).at(soql, object.at)
        })?;
        Ok(Self {
            db,
            soql,
            table,
            alias,
        })
    }

    pub fn error(&self, code: &str, name: &Name, message: String) -> ApiError {
        ApiError::bad_request(code, message).at(self.soql, name.at)
    }

    pub fn path(&self, name: &Name) -> Result<Path, ApiError> {
        let mut steps: Vec<_> = name.text.split('.').collect();
        let last = steps.pop().unwrap_or_default();
        let mut table = &self.db.tables[self.table];
        let own_name = self.alias.unwrap_or(&table.object.name);
        let qualified = steps
            .first()
            .is_some_and(|step| step.eq_ignore_ascii_case(own_name));
        if steps.len() > MOST_PARENTS + usize::from(qualified) {
            let message = format!(
                "cannot query foreign key relationships more than {MOST_PARENTS} levels away"
            );
            return Err(self.error("MALFORMED_QUERY", name, message));
        }
        let mut hops = Vec::new();
        for step in &steps[usize::from(qualified)..] {
            let named = |field: &&Field| {
                field
                    .relationship
                    .as_ref()
                    .is_some_and(|r| r.eq_ignore_ascii_case(step))
            };
            let hop = table.listed_fields().find(named).and_then(|lookup| {
                let target = lookup
                    .targets
                    .iter()
                    .find_map(|target| self.db.find_visible(target))?;
                Some((lookup.clone(), target))
            });
            let hop = hop.ok_or_else(|| {
                let message =
                    format!("Didn't understand relationship '{step}' in field path. {ADVICE}");
                self.error("INVALID_FIELD", name, message)
            })?;
            table = &self.db.tables[hop.1];
            hops.push(hop);
        }
        let field = table.field(last).filter(|field| !field.hidden).ok_or_else(|| {
            let message = format!(
                "No such column '{last}' on entity '{}'. If you are attempting to use a custom field, \
                 be sure to append the '__c' after the custom field name. {ADVICE}",
                table.object.name
            );
            self.error("INVALID_FIELD", name, message)
        })?;
        Ok(Path {
            hops,
            field: field.clone(),
        })
    }
}
