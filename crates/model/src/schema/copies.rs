//! Plain columns that give away a value which the settings hash or exclude.

use downpour_salesforce::{Describe, Field};
use itertools::Itertools;

use super::table::TableSchema;
use crate::names::compound_of;
use crate::settings::Settings;

const NAME_PARTS: [&str; 3] = ["FirstName", "MiddleName", "LastName"];

/// An object, an object that it shows values of, and those fields: `own=theirs` where names differ.
const BORROWED: &[(&str, &str, &str)] = &[
    (
        "Asset",
        "Product2",
        "ProductCode ProductFamily=Family ProductDescription=Description StockKeepingUnit",
    ),
    ("CampaignMember", "Account", "CompanyOrAccount=Name"),
    ("CampaignMember", "Contact", PERSON),
    (
        "CampaignMember",
        "Contact",
        "Street=MailingStreet City=MailingCity State=MailingState PostalCode=MailingPostalCode \
         Country=MailingCountry",
    ),
    ("CampaignMember", "Lead", PERSON),
    (
        "CampaignMember",
        "Lead",
        "CompanyOrAccount=Company Street City State PostalCode Country",
    ),
    (
        "Case",
        "Contact",
        "ContactEmail=Email ContactFax=Fax ContactMobile=MobilePhone ContactPhone=Phone",
    ),
    (
        "OpportunityHistory",
        "Opportunity",
        "Amount PrevAmount=Amount CloseDate PrevCloseDate=CloseDate ExpectedRevenue Probability \
         StageName",
    ),
    (
        "OpportunityLineItem",
        "PricebookEntry",
        "ListPrice=UnitPrice",
    ),
    ("OpportunityLineItem", "Product2", "Name ProductCode"),
    ("PricebookEntry", "Product2", "Name ProductCode"),
];
const PERSON: &str = "Description DoNotCall Email Fax FirstName HasOptedOutOfEmail HasOptedOutOfFax \
    LastName LeadSource MobilePhone Name Name=FirstName Name=LastName Phone Salutation Title";

/// A sentence for each such column of `schema`.
pub fn give_aways(describe: &Describe, schema: &TableSchema, settings: &Settings) -> Vec<String> {
    let is_redacted = |(object, name): &(String, String)| {
        let stored = schema
            .field(name)
            .filter(|_| *object == describe.name.as_str());
        if let Some(stored) = stored {
            return stored.transform.hash.is_some();
        }
        // A field that a list of names merely omits is no secret.
        let (transforms, compound) = (&settings.of(object).transforms, compound_of(name));
        transforms.hash.includes_either(name, compound.as_deref())
            || transforms
                .fields
                .exclusion_of(name, compound.as_deref())
                .is_some()
    };
    let sentence = |field: &Field| {
        let stored = schema.field(field.name.as_str());
        stored.filter(|stored| stored.transform.hash.is_none())?;
        let redacted = sources(describe, field).into_iter().filter(is_redacted);
        let redacted = redacted
            .map(|(object, name)| format!("{object}.{name}"))
            .join("`, `");
        (!redacted.is_empty()).then(|| {
            format!(
                "`{}` gives away the hashed or excluded `{redacted}`",
                field.name
            )
        })
    };
    describe.fields.iter().filter_map(sentence).collect()
}

/// Each object and field that a field's value comes from, also by way of formulas.
fn sources(describe: &Describe, field: &Field) -> Vec<(String, String)> {
    let (mut all, mut next) = (direct_sources(describe, field), 0);
    while let Some((object, name)) = all.get(next) {
        let own = describe
            .field(name)
            .filter(|_| *object == describe.name.as_str());
        // A first name says nothing of the last, though both are in `Name`.
        let is_part = |field: &Field| NAME_PARTS.contains(&field.name.as_str());
        let own = own.filter(|own| !is_part(field) && !is_part(own));
        all.extend(own.into_iter().flat_map(|it| direct_sources(describe, it)));
        all = all.into_iter().unique().collect();
        next += 1;
    }
    all
}

fn direct_sources(describe: &Describe, field: &Field) -> Vec<(String, String)> {
    let (object, name) = (describe.name.as_str(), field.name.as_str());
    let code = format!("{name}Code");
    let twins = match name {
        "Name" => NAME_PARTS.to_vec(),
        _ if NAME_PARTS.contains(&name) => vec!["Name"],
        // A state or a country has a name and a code.
        _ if compound_of(name).is_some() => vec![name.strip_suffix("Code").unwrap_or(&code)],
        _ => Vec::new(),
    };
    let twins = twins
        .into_iter()
        .filter_map(|staging| describe.field(staging));
    let mut sources =
        Vec::from_iter(twins.map(|staging| (object.into(), staging.name.to_string())));
    for (_, lender, pairs) in BORROWED.iter().filter(|(owner, ..)| *owner == object) {
        let pairs = pairs.split_whitespace();
        let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, pair)));
        let lent = pairs.filter(|(own, _)| *own == name);
        sources.extend(lent.map(|(_, theirs)| (lender.to_string(), theirs.into())));
    }
    for path in paths(field.formula.as_deref().unwrap_or_default()) {
        let (relationship, name) = match path.rsplit_once('.') {
            Some((way, name)) => (way.rsplit('.').next().unwrap_or(way), name),
            None => {
                let own = describe.field(&path);
                sources.extend(own.map(|own| (object.into(), own.name.to_string())));
                continue;
            }
        };
        sources.push((target_of(describe, relationship), name.into()));
    }
    sources
}

/// Beyond this object's own lookups, a relationship is taken to have its target's name.
fn target_of(describe: &Describe, relationship: &str) -> String {
    let (lookup, namesake) = match relationship.strip_suffix("__r") {
        Some(stem) => (format!("{stem}__c"), format!("{stem}__c")),
        None => (format!("{relationship}Id"), relationship.into()),
    };
    let target = describe
        .field(&lookup)
        .and_then(|it| it.reference_to.first());
    target.map_or(namesake, ToString::to_string)
}

/// The names in a formula, such as `Phone` and `Account.Phone`, outside its texts and comments.
fn paths(formula: &str) -> Vec<String> {
    let (mut code, mut chars) = (String::new(), formula.chars());
    while let Some(c) = chars.next() {
        if matches!(c, '"' | '\'') {
            while let Some(inner) = chars.next().filter(|inner| *inner != c) {
                if inner == '\\' {
                    chars.next();
                }
            }
        } else if c == '/' && chars.as_str().starts_with('*') {
            let rest = chars.as_str().split_once("*/");
            chars = rest.map_or("", |(_, rest)| rest).chars();
        }
        code.push(c);
    }
    let words = code.split(|c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c));
    let names = words.filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic()));
    names.map(String::from).collect()
}
