//! The checks of what the user may see.

use downpour_salesforce::Client;

use super::{Grade, Report};
use crate::live::access::{VIEW_ALL_DATA, permissions};

/// Nearly every org has these, and the Salesforce Integration licence alone opens none of them.
const CRM_OBJECTS: [&str; 3] = ["Account", "Contact", "Opportunity"];

impl Report {
    pub(super) async fn permissions(&mut self, client: &Client) {
        let hint =
            Some("give the user \"View All Data\", or the copy holds only the rows shared with it");
        let (grade, message, hint) = match permissions(client, &[VIEW_ALL_DATA]).await[..] {
            [Ok(Some(true))] => (Grade::Ok, "the user has \"View All Data\"", None),
            [Ok(Some(false))] => (Grade::Warning, "the user lacks \"View All Data\"", hint),
            _ => (
                Grade::Unknown,
                "the org would not say whether the user has \"View All Data\"",
                hint,
            ),
        };
        self.grade("permissions", grade, message.into(), hint);
    }

    /// A mask matches only what the user can see, so without this nothing would look wrong.
    pub(super) async fn licence(&mut self, client: &Client) {
        let Ok(catalog) = client.describe_global().await else {
            return;
        };
        let sees = |name| catalog.objects.iter().any(|it| it.name.as_str() == name);
        if sees("User") && !CRM_OBJECTS.into_iter().any(sees) {
            let message = format!("the user sees none of {}", CRM_OBJECTS.join(", "));
            let hint = "a user with the Salesforce Integration licence first needs the permission \
                        set licence \"Salesforce API Integration\", and then Read on each object";
            self.grade("licence", Grade::Warning, message, Some(hint));
        }
    }
}
