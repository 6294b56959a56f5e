//! Standard fields that change while the row's stamp stays, though describe does not say so.
//!
//! No such list is whole. The audit finds the others.

use downpour_salesforce::{Describe, Field, FieldKind};

/// By object. A name that ends in `*` stands for all that begin so.
type Fields = &'static [(&'static str, &'static str)];

/// They follow the clock or the reading user, as a formula may.
const COMPUTED: Fields = &[
    (
        "CaseMilestone",
        "TimeRemainingIn* TimeSinceTargetIn* ElapsedTimeIn*",
    ),
    ("Entitlement", "Status"),
    (
        "Opportunity",
        "AgeInDays LastActivityInDays LastStageChangeInDays HasOverdueTask",
    ),
    ("ProcessInstance", "ElapsedTimeIn*"),
    ("ProcessInstanceNode", "ElapsedTimeIn*"),
    ("ProcessInstanceStep", "ElapsedTimeIn*"),
    ("ProcessInstanceWorkitem", "ElapsedTimeIn*"),
];

/// They are read from another record.
const BORROWED: Fields = &[
    (
        "Asset",
        "ProductCode ProductFamily ProductDescription StockKeepingUnit",
    ),
    ("Campaign", "NumberOf* Amount* Hierarchy*"),
    (
        "CampaignMember",
        "City CompanyOrAccount Country* Description DoNotCall Email Fax FirstName HasOptedOutOf* \
         LastName LeadSource MobilePhone Name Phone PostalCode Salutation State* Street Title Type",
    ),
    ("Case", "ContactEmail ContactFax ContactMobile ContactPhone"),
    ("Opportunity", "HasOpenActivity"),
    ("OpportunityLineItem", "ListPrice Name ProductCode"),
    ("PricebookEntry", "Name ProductCode"),
];

/// Salesforce's own analytics product does not trust the stamps of these.
const UNSTAMPED_OBJECTS: [&str; 5] = ["Group", "GroupMember", "Profile", "User", "UserRole"];

pub fn is_computed(object: &str, field: &str) -> bool {
    field == "IsPriorityRecord" || lists(COMPUTED, object, field)
}

pub fn changes_silently(describe: &Describe, field: &Field) -> bool {
    let object = describe.name.as_str();
    // A permission decides between the value and its mask.
    field.kind == FieldKind::EncryptedString
        || UNSTAMPED_OBJECTS.contains(&object)
        || lists(BORROWED, object, field.name.as_str())
}

fn lists(fields: Fields, object: &str, field: &str) -> bool {
    let is_it = |listed: &str| match listed.strip_suffix('*') {
        Some(start) => field.starts_with(start) && !field.contains("__"),
        None => field == listed,
    };
    let own = fields.iter().filter(|(owner, _)| *owner == object);
    own.flat_map(|(_, names)| names.split_whitespace())
        .any(is_it)
}
