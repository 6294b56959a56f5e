//! The permissions of the API's user that decide what a query shows.

use std::collections::BTreeMap;

use crate::store::Database;
use crate::{Field, FieldType, Formula, Id, Object, Org};

pub(crate) const ACCESS_OBJECT: &str = "UserPermissionAccess";

/// The user starts with all but `QueryAllFiles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    ViewAllData,
    ModifyAllData,
    /// With it, ContentDocumentLink needs no filter.
    QueryAllFiles,
    /// Without it, an `encryptedstring` reads as asterisks.
    ViewEncryptedData,
}

impl Permission {
    pub const ALL: [Self; 4] = [
        Self::ViewAllData,
        Self::ModifyAllData,
        Self::QueryAllFiles,
        Self::ViewEncryptedData,
    ];

    fn field_name(self) -> String {
        format!("Permissions{self:?}")
    }
}

/// Whether the user has each permission. One is absent if the org lacks its feature.
pub(crate) type Permissions = BTreeMap<Permission, bool>;

pub(crate) fn at_first() -> Permissions {
    Permission::ALL
        .map(|permission| (permission, permission != Permission::QueryAllFiles))
        .into()
}

/// The object whose one row tells the user's permissions.
pub(crate) fn access_object() -> Object {
    let field = |permission: Permission| {
        let name = permission.field_name();
        let held = Formula::new(&name, move |row| row.db.permits(permission));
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
    pub fn permits(&self, permission: Permission) -> bool {
        self.permissions.get(&permission) == Some(&true)
    }

    pub fn waives_restrictions(&self, object: &Object) -> bool {
        let waiver = object.habits.waiver;
        waiver.is_some_and(|permission| self.permits(permission))
    }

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

    pub fn guard(&mut self, table: usize, id: Id, permission: Permission) {
        let hidden = !self.permits(permission);
        self.tables[table].flag(id, |row| {
            (row.needs, row.hidden) = (Some(permission), hidden)
        });
    }
}

impl Org {
    /// Moves no stamp. Like its two siblings, it adds `UserPermissionAccess` to an org that does
    /// not have that object.
    pub fn grant(&self, permission: Permission) {
        self.set_permission(permission, Some(true));
    }

    pub fn revoke(&self, permission: Permission) {
        self.set_permission(permission, Some(false));
    }

    /// The org lacks the feature, so `UserPermissionAccess` has no field for the permission.
    pub fn remove_feature(&self, permission: Permission) {
        self.set_permission(permission, None);
    }

    fn set_permission(&self, permission: Permission, held: Option<bool>) {
        let mut state = self.state();
        state.db.set_permission(permission, held);
        state.note_schema_change(true);
    }

    /// The row is hidden whenever the user lacks the permission, like a file that is reached only
    /// through a record, or the attachment of an e-mail.
    #[track_caller]
    pub fn guard(&self, id: Id, permission: Permission) {
        let db = &mut self.state().db;
        db.guard(db.holding(id), id, permission);
    }
}
