//! The object that tells the user's permissions.

use crate::store::Database;
use crate::{Field, FieldType, Formula, Object, Permission};

pub(crate) const ACCESS_OBJECT: &str = "UserPermissionAccess";

/// The object whose one row tells the user's permissions.
pub(crate) fn access_object() -> Object {
    let field = |permission: Permission| {
        let name = permission.field_name();
        let held = Formula::new(&name, move |row| row.permits(permission));
        Field::derived(&name, FieldType::Boolean, held)
    };
    Object::bare(ACCESS_OBJECT)
        .key_prefix("0up")
        .fields(Permission::ALL.map(field))
        .read_only()
        .not_replicateable()
        .not_retrieveable()
        .refused_by_bulk()
}

impl Database {
    /// Shows and hides the rows that need the permission. No stamp moves.
    pub fn set_permission(&mut self, permission: Permission, held: Option<bool>) {
        match held {
            Some(held) => self.permissions.insert(permission, held),
            None => self.permissions.remove(&permission),
        };
        for table in &mut self.tables {
            let rows = table.rows.values();
            let guarded = rows.filter(|row| row.needs == Some(permission));
            for id in guarded.map(|row| row.id).collect::<Vec<_>>() {
                table.flag(id, |row| row.hidden = held != Some(true));
            }
        }
        let table = self
            .find(ACCESS_OBJECT)
            .unwrap_or_else(|| self.create(access_object()).expect("the name is free"));
        if self.tables[table].rows.is_empty() {
            self.load(table, 1, None);
        }
        let mut fields = self.tables[table].object.fields.iter_mut();
        if let Some(field) = fields.find(|field| field.name == permission.field_name()) {
            field.hidden = held.is_none();
        }
    }
}
