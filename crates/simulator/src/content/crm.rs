//! The built-in CRM: a small sales org with one of each kind of awkward object.

use serde_json::json;

use super::awkward_objects;
use super::load::between;
use super::sample::Persona;
use crate::store::{CREATED, Database, TableId};
use crate::value::Values;
use crate::{Field, FieldType, Formula, FormulaRow, Object, values};

const INDUSTRIES: &[&str] = &[
    "Technology",
    "Manufacturing",
    "Retail",
    "Finance",
    "Healthcare",
    "Energy",
    "Education",
];
const SOURCES: &[&str] = &[
    "Web",
    "Partner Referral",
    "Trade Show",
    "Phone Inquiry",
    "Other",
];
const PRIORITIES: &[&str] = &["Normal", "High", "Low"];
const TASK_STATUSES: &[&str] = &[
    "Completed",
    "Not Started",
    "In Progress",
    "Waiting on someone else",
    "Deferred",
];
const STAGES: &[&str] = &[
    "Closed Won",
    "Closed Lost",
    "Prospecting",
    "Qualification",
    "Proposal",
    "Negotiation",
];

/// The objects, parents first, each with its number of rows.
pub(super) fn objects(accounts: usize) -> Vec<(Object, usize)> {
    let per_hundred = |rows: usize| accounts.saturating_mul(rows).div_ceil(100);
    let objects = [
        (user(), 3 + per_hundred(1)),
        (account(), accounts),
        (contact(), per_hundred(200)),
        (opportunity(), accounts),
        (lead(), accounts),
        (case(), per_hundred(50)),
        (task(), per_hundred(200)),
        (campaign(), per_hundred(3)),
        (campaign_member(), per_hundred(50)),
        (account_history(), per_hundred(150)),
        (account_share(), per_hundred(50)),
        (login_history(), per_hundred(30)),
        (task_status(), TASK_STATUSES.len()),
        (
            Object::bare("Publisher")
                .key_prefix("4pb")
                .field(Field::text("Name").required())
                .read_only()
                .not_replicateable(),
            3,
        ),
        (specimen(), per_hundred(5)),
        (content_document(), per_hundred(5)),
        (awkward_objects::content_document_link(), per_hundred(10)),
        (attachment(), per_hundred(2)),
        (
            Object::new("ActivityHistory").field(Field::text("Subject")),
            0,
        ),
    ];
    objects
        .into_iter()
        .map(|(object, rows)| (awkward_objects::as_in_salesforce(object), rows))
        .collect()
}

/// Loads the tables whose rows are not simply random. False for any other table.
pub(super) fn load_special(db: &mut Database, table: TableId, rows: usize) -> bool {
    match &*db.tables[table].object.name {
        "AccountHistory" => _ = load_history(db, rows),
        "TaskStatus" => {
            for (index, &status) in TASK_STATUSES.iter().enumerate() {
                let values = values! { "ApiName" => status, "MasterLabel" => status, "SortOrder" => index + 1, "IsClosed" => index == 0 };
                let (id, edits) = (
                    db.new_id(table),
                    db.edits(table, values.into_pairs()).unwrap_or_default(),
                );
                db.insert(
                    table,
                    id,
                    edits,
                    db.quiet_since() - chrono::TimeDelta::days(4_000),
                );
            }
        }
        _ => return false,
    }
    true
}

fn load_history(db: &mut Database, rows: usize) -> Option<()> {
    let accounts = db.find("Account")?;
    let (samplers, mut rng, mut scratch) =
        (db.editable(accounts, false), db.rng.fork(), String::new());
    for _ in 0..rows {
        let account = db.tables[accounts].random_live_row(&mut rng)?.clone();
        let (sampler, mut persona) = (rng.choice(&samplers)?, Persona::new(&mut rng));
        let old = sampler.sample(db, &mut rng, &mut persona, &mut scratch);
        let at = between(&mut rng, account.time(CREATED), db.quiet_since());
        db.add_history(
            accounts,
            account.id,
            Some((&sampler.field, &old, &account.cells.get(sampler.slot))),
            at,
        );
    }
    Some(())
}

fn owned(name: &str, prefix: &str, fields: impl IntoIterator<Item = Field>) -> Object {
    Object::new(name)
        .key_prefix(prefix)
        .fields(fields)
        .field(Field::lookup("OwnerId", "User").required())
}

fn person_name() -> [Field; 3] {
    let full_name = Formula::new("FirstName & ' ' & LastName", |row: &dyn FormulaRow| {
        let parts = [row.get("FirstName"), row.get("LastName")];
        parts
            .iter()
            .filter_map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    });
    let part = |name| Field {
        part_of: Some("Name".to_owned()),
        ..Field::text(name).length(80)
    };
    [
        part("FirstName"),
        part("LastName").required(),
        Field::derived("Name", FieldType::String, full_name),
    ]
}

/// A checkbox that follows from a picklist of the same row.
fn flag(name: &str, picklist: &'static str, start: &'static str) -> Field {
    let formula = Formula::new(name, move |row: &dyn FormulaRow| {
        row.get(picklist)
            .as_str()
            .is_some_and(|value| value.starts_with(start))
    });
    Field::derived(name, FieldType::Boolean, formula)
}

fn user() -> Object {
    let fields = [
        Field::email("Email").required(),
        Field::boolean("IsActive"),
        Field::datetime("LastLoginDate"),
    ];
    Object::new("User")
        .key_prefix("005")
        .without("IsDeleted")
        .not_deletable()
        .fields(person_name())
        .fields(fields)
}

fn account() -> Object {
    let revenue_per_employee = Formula::new(
        "AnnualRevenue / NumberOfEmployees",
        |row: &dyn FormulaRow| {
            let number = |name| row.get(name).as_number().map(|number| number.to_f64());
            Some(number("AnnualRevenue")? / number("NumberOfEmployees")?)
                .filter(|quotient| quotient.is_finite())
        },
    );
    owned(
        "Account",
        "001",
        [
            Field::text("Name").required(),
            Field::picklist("Type", &["Customer", "Prospect", "Partner", "Competitor"]),
            Field::lookup("ParentId", "Account"),
            Field::address("BillingAddress"),
            Field::address("ShippingAddress"),
            Field::phone("Phone"),
            Field::text("AccountNumber").length(40),
            Field::url("Website"),
            Field::picklist("Industry", INDUSTRIES),
            Field::currency("AnnualRevenue").digits(18, 0),
            Field::int("NumberOfEmployees"),
            Field::long_text("Description"),
            Field::picklist("Tier__c", &["Bronze", "Silver", "Gold"]),
            Field::date("Renewal_Date__c"),
            Field::count_of("Opportunity_Count__c", "Opportunity", "AccountId"),
            Field::formula(
                "Revenue_Per_Employee__c",
                FieldType::Double,
                revenue_per_employee,
            ),
        ],
    )
}

fn contact() -> Object {
    owned(
        "Contact",
        "003",
        person_name().into_iter().chain([
            Field::master_detail("AccountId", "Account"),
            Field::email("Email"),
            Field::phone("Phone"),
            Field::text("Title").choices(&["Buyer", "Engineer", "Director", "VP, Sales", "CFO"]),
            Field::address("MailingAddress"),
            Field::date("Birthdate"),
            Field::boolean("HasOptedOutOfEmail"),
            Field::formula(
                "Account_Name__c",
                FieldType::String,
                Formula::parent("AccountId", "Name"),
            ),
        ]),
    )
}

fn opportunity() -> Object {
    owned(
        "Opportunity",
        "006",
        [
            Field::text("Name").length(120).required(),
            Field::master_detail("AccountId", "Account"),
            Field::picklist("StageName", STAGES).required(),
            Field::currency("Amount"),
            Field::percent("Probability").digits(3, 0),
            Field::date("CloseDate").required(),
            Field::picklist("LeadSource", SOURCES),
            flag("IsClosed", "StageName", "Closed"),
            flag("IsWon", "StageName", "Closed Won"),
            Field::formula(
                "Age_In_Days__c",
                FieldType::Double,
                Formula::days_since("CreatedDate"),
            )
            .digits(18, 0),
        ],
    )
}

fn lead() -> Object {
    owned(
        "Lead",
        "00Q",
        person_name().into_iter().chain([
            Field::text("Company").required(),
            Field::email("Email"),
            Field::address("Address"),
            Field::picklist("Status", &["Open", "Contacted", "Qualified", "Unqualified"])
                .required(),
            Field::picklist("LeadSource", SOURCES),
            Field::new("Interests__c", FieldType::MultiPicklist)
                .choices(&["Hardware", "Software", "Training", "Support"]),
        ]),
    )
}

fn case() -> Object {
    owned(
        "Case",
        "500",
        [
            Field::text("CaseNumber").length(30).required().read_only(),
            Field::lookup("AccountId", "Account"),
            Field::lookup("ContactId", "Contact"),
            Field::text("Subject"),
            Field::picklist("Status", &["Closed", "New", "Working", "Escalated"]),
            Field::picklist("Priority", PRIORITIES),
            Field::long_text("Description"),
            flag("IsClosed", "Status", "Closed"),
        ],
    )
}

fn task() -> Object {
    let who = Field {
        targets: vec!["Contact".to_owned(), "Lead".to_owned()],
        ..Field::master_detail("WhoId", "Contact")
    };
    let who_ids = Formula::new("WhoId", |row: &dyn FormulaRow| {
        row.get("WhoId").as_str().map(|id| json!([id]))
    });
    owned(
        "Task",
        "00T",
        [
            Field::new("Subject", FieldType::Combobox).choices(&[
                "Call",
                "Email",
                "Send Quote",
                "Send Letter",
                "Other",
            ]),
            who,
            Field::date("ActivityDate"),
            Field::picklist("Status", TASK_STATUSES).required(),
            Field::picklist("Priority", PRIORITIES).required(),
            Field::long_text("Description"),
            flag("IsClosed", "Status", "Completed"),
            Field::boolean("IsArchived"),
            Field::derived("TaskWhoIds", FieldType::JunctionIdList, who_ids),
        ],
    )
}

fn campaign() -> Object {
    owned(
        "Campaign",
        "701",
        [
            Field::text("Name").length(80).required(),
            Field::picklist("Type", &["Email", "Webinar", "Conference", "Advertisement"]),
            Field::date("StartDate"),
            Field::currency("BudgetedCost").digits(18, 0),
            Field::boolean("IsActive"),
        ],
    )
}

fn campaign_member() -> Object {
    Object::new("CampaignMember")
        .key_prefix("00v")
        .not_restorable()
        .fields([
            Field::master_detail("CampaignId", "Campaign"),
            Field::master_detail("ContactId", "Contact"),
            Field::picklist("Status", &["Sent", "Responded"]),
        ])
}

fn account_history() -> Object {
    awkward_objects::history("AccountHistory", "Account").read_only()
}

fn account_share() -> Object {
    Object::bare("AccountShare")
        .key_prefix("00r")
        .not_replicateable()
        .not_restorable()
        .fields([
            Field::master_detail("AccountId", "Account"),
            Field::lookup("UserOrGroupId", "User").required(),
            Field::picklist("AccountAccessLevel", &["Read", "Edit", "All"]).required(),
            Field::picklist("RowCause", &["Manual", "Owner", "Rule"]),
            Field::datetime("LastModifiedDate"),
            Field::boolean("IsDeleted"),
        ])
}

fn login_history() -> Object {
    Object::bare("LoginHistory")
        .key_prefix("0Ya")
        .not_replicateable()
        .read_only()
        .fields([
            Field::lookup("UserId", "User").required(),
            Field::datetime("LoginTime"),
            Field::picklist(
                "LoginType",
                &[
                    "Application",
                    "Remote Access 2.0",
                    "SAML Sfdc Initiated SSO",
                ],
            ),
            Field::text("Status")
                .choices(&["Success", "Invalid Password"])
                .unfilterable(),
        ])
}

fn task_status() -> Object {
    let fields = [
        Field::text("MasterLabel"),
        Field::text("ApiName"),
        Field::int("SortOrder"),
        Field::boolean("IsClosed"),
    ];
    Object::new("TaskStatus")
        .key_prefix("01J")
        .without("IsDeleted")
        .not_replicateable()
        .read_only()
        .fields(fields)
}

/// One field of every type.
fn specimen() -> Object {
    use FieldType as T;
    let stored = [
        T::TextArea,
        T::Combobox,
        T::Phone,
        T::Email,
        T::Url,
        T::EncryptedString,
        T::Boolean,
        T::Int,
        T::Long,
        T::Double,
        T::Currency,
        T::Percent,
        T::Date,
        T::DateTime,
        T::Time,
        T::Base64,
        T::Address,
        T::Location,
        T::AnyType,
        T::ComplexValue,
        T::Json,
        T::Other,
    ];
    let colours = &["Red", "Green", "Blue"];
    let others = [
        Field::text("Name").length(80).required(),
        Field::lookup("Account__c", "Account"),
        Field::long_text("LongText__c").length(131_072),
        Field::picklist("Picklist__c", colours),
        Field::new("MultiPicklist__c", T::MultiPicklist).choices(colours),
    ];
    owned(
        "Specimen__c",
        "a0S",
        others
            .into_iter()
            .chain(stored.map(|kind| Field::new(&format!("{kind:?}__c"), kind))),
    )
}

fn content_document() -> Object {
    let fields = [
        Field::text("Title").required(),
        Field::picklist("FileType", &["PDF", "PNG", "CSV"]),
        Field::int("ContentSize"),
    ];
    owned("ContentDocument", "069", fields).not_replicateable()
}

fn attachment() -> Object {
    owned(
        "Attachment",
        "00P",
        [
            Field::master_detail("ParentId", "Account"),
            Field::text("Name").required(),
            Field::text("ContentType").choices(&["application/pdf", "image/png"]),
            Field::base64("Body").required(),
            Field::int("BodyLength"),
        ],
    )
}
