//! The permissions of the API's user that decide what a query shows.

use std::collections::BTreeMap;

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

    pub(crate) fn field_name(self) -> String {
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
