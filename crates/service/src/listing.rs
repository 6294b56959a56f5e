//! Lists of objects, fields and columns, as both the commands and the console write them.

use downpour_destination::Column;
use downpour_expr::type_name;
use downpour_model::listing::{Entry, Selected};
use serde::Serialize;
use serde_json::{Value, json};

use crate::rows::formula_escaped;

const CSV_COLUMNS: [&str; 5] = [
    "status",
    "object_name",
    "object_type",
    "field_name",
    "comment",
];

#[derive(Serialize)]
pub struct Line<'a> {
    status: &'static str,
    object_name: &'a str,
    object_type: &'static str,
    field_name: Option<&'a str>,
    comment: &'a str,
    label: &'a str,
    field_type: Option<&'a str>,
}

impl<'a> Line<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        Self {
            status: match entry.status {
                Selected::Included => "I",
                Selected::Excluded => "E",
                Selected::Unsupported => "X",
            },
            object_name: &entry.object,
            object_type: if entry.field.is_some() { "F" } else { "O" },
            field_name: entry.field.as_deref(),
            comment: &entry.comment,
            label: &entry.label,
            field_type: entry.kind.as_deref(),
        }
    }
}

pub fn csv(entries: &[Entry], raw: bool) -> String {
    let cells = entries.iter().map(Line::of).map(|line| {
        let field = line.field_name.unwrap_or_default();
        [
            line.status,
            line.object_name,
            line.object_type,
            field,
            line.comment,
        ]
    });
    let escaped = |cell: &str| match raw {
        true => cell.into(),
        false => formula_escaped(cell.into()),
    };
    let mut csv = csv::Writer::from_writer(Vec::new());
    for record in std::iter::once(CSV_COLUMNS).chain(cells) {
        csv.write_record(record.map(escaped))
            .expect("records have one length");
    }
    String::from_utf8(csv.into_inner().expect("memory takes any write")).expect("cells are text")
}

pub fn column_json(column: &Column) -> Value {
    json!({ "name": column.name, "type": type_name(column.ty), "comment": column.comment })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_defuses_a_comment_that_is_a_formula_unless_raw() {
        let entry = Entry {
            status: Selected::Unsupported,
            object: "Feed".into(),
            field: None,
            label: "Feed".into(),
            kind: None,
            comment: "=1+1".into(),
        };
        let lines = [entry];
        assert!(csv(&lines, false).ends_with("\nX,Feed,O,,'=1+1\n"));
        assert!(csv(&lines, true).ends_with("\nX,Feed,O,,=1+1\n"));
    }
}
