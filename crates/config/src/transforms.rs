//! The object keys that choose a table's columns and change their values.

use downpour_destination::ColumnType;
use downpour_expr::{Expression, parse_type};
use downpour_model::settings::{AddedColumn, Side, Transforms, Trim};

use super::keys;
use super::reader::{Entry, Section};
use super::values::{NAME_HINT, is_name};
use crate::failure::Result;

/// Reads every transform key but `hash_key`, which is fetched later.
pub fn read(transforms: &mut Transforms, section: &Section) -> Result<()> {
    // What the defaults redact must not come out as a side effect of an object's own list.
    let (excluded, hashed) = (transforms.fields.clone(), transforms.hash.clone());
    section.set("fields", &mut transforms.fields, |entry| {
        let own = entry.rules_or_one(r#"["*", "!Description"]"#)?;
        Ok(own.keeping_exclusions_of(&excluded))
    })?;
    section.set("trim", &mut transforms.trim, |entry| {
        entry.items().iter().map(trim).collect()
    })?;
    section.read("types", |entry| types(&mut transforms.types, entry))?;
    section.set("hash", &mut transforms.hash, |entry| {
        let own = entry.rules_or_one(r#"["Email", "*Phone"]"#)?;
        Ok(own.keeping_inclusions_of(&hashed))
    })?;
    section.set("columns", &mut transforms.columns, |entry| {
        entry.items().iter().map(column).collect()
    })?;
    section.set("base64", &mut transforms.base64, Entry::flag)?;
    section.set("base64_max", &mut transforms.base64_max, Entry::size)
}

fn trim(item: &Entry) -> Result<Trim> {
    let example = r#"[{ fields = "*Name", side = "both" }]"#;
    let section = item.inline_section(keys::TRIM, example)?;
    let fields = section.read("fields", |entry| entry.rules_or_one(r#""*Name""#))?;
    let side = section.read("side", |entry| {
        use Side::{Both, Left, Right};
        entry.choice(&[("left", Left), ("right", Right), ("both", Both)])
    })?;
    Ok(Trim {
        fields: fields.ok_or_else(|| item.lacks("fields", example))?,
        side: side.unwrap_or(Side::Both),
    })
}

/// Merges field by field over what `[defaults]` gave.
fn types(types: &mut Vec<(String, ColumnType)>, entry: &Entry) -> Result<()> {
    if !entry.value().is_table() {
        return Err(entry.wrong_type("a table", r#"types = { Amount = "decimal(18,2)" }"#));
    }
    let fields = entry.open_section()?.entries();
    for (at, field) in fields.iter().enumerate() {
        let is_it = |name: &str| name.eq_ignore_ascii_case(field.key);
        if !is_name(field.key) {
            let cause = format!("`{}` in `types` is not the name of a field", field.key);
            return Err(field.error(cause, NAME_HINT));
        }
        if fields[..at].iter().any(|earlier| is_it(earlier.key)) {
            let cause = format!("`types` names `{}` twice", field.key);
            return Err(field.error(cause, "case is ignored in names, so keep one"));
        }
        types.retain(|(name, _)| !is_it(name));
        types.push((field.key.to_owned(), column_type(field)?));
    }
    Ok(())
}

fn column_type(entry: &Entry) -> Result<ColumnType> {
    parse_type(entry.word()?).map_err(|error| entry.error(&error, error.hint()))
}

fn column(item: &Entry) -> Result<AddedColumn> {
    let example = r#"[{ name = "Year", type = "int", sql = "year(CloseDate)" }]"#;
    let section = item.inline_section(keys::COLUMN, example)?;
    let name = section.read("name", |entry| entry.word().map(str::to_owned))?;
    let name = name.ok_or_else(|| item.lacks("name", example))?;
    let ty = section.read("type", column_type)?;
    let ty = ty.ok_or_else(|| item.lacks("type", example))?;
    let sql = section.read("sql", |entry| {
        let sql = entry.word()?;
        match Expression::parse(sql) {
            Ok(_) => Ok(sql.to_owned()),
            Err(error) => Err(entry.error(format!("the `sql` of `{name}`: {error}"), error.hint())),
        }
    })?;
    Ok(AddedColumn { name, ty, sql })
}
