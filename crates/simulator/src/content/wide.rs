//! The benchmark object.

use crate::{Field, Object};

/// The object that [`Builder::wide`](crate::Builder::wide) makes.
pub const WIDE_OBJECT: &str = "Wide__c";

const STAGES: &[&str] = &[
    "Prospecting",
    "Qualification",
    "Needs Analysis",
    "Proposal",
    "Closed Won",
    "Closed Lost",
];
const REGIONS: &[&str] = &["North America", "EMEA", "Asia Pacific", "Latin America"];

type Constructor = fn(&str) -> Field;

/// The mix of columns, which repeats.
const COLUMNS: [(&str, Constructor); 20] = [
    ("Company", Field::text),
    ("Stage", |name| Field::picklist(name, STAGES)),
    ("Amount", Field::currency),
    ("Owner", |name| Field::lookup(name, "User")),
    ("Due", Field::date),
    ("Active", Field::boolean),
    ("Subject", Field::text),
    ("Quantity", Field::int),
    ("Seen", Field::datetime),
    ("Score", |name| Field::double(name).digits(12, 4)),
    ("Email", Field::email),
    ("Notes", Field::long_text),
    ("Region", |name| Field::picklist(name, REGIONS)),
    ("Related", |name| Field::lookup(name, "Related__c")),
    ("Code", Field::text),
    ("Share", Field::percent),
    ("Phone", Field::phone),
    ("Flagged", Field::boolean),
    ("Cost", Field::currency),
    ("Seats", Field::int),
];

/// `copy` counts from 1.
pub(super) fn object(columns: usize, copy: usize) -> Object {
    let object = match copy {
        1 => Object::new(WIDE_OBJECT).key_prefix("a0W"),
        _ => Object::new(&format!("Wide{copy}__c")),
    };
    let numbers = object.fields.len() + 1..=columns;
    object.fields(
        numbers
            .zip(COLUMNS.iter().cycle())
            .map(|(number, (stem, make))| make(&format!("{stem}_{number}__c"))),
    )
}
