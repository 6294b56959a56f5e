//! Reads objects from saved answers of a real org.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::awkward_objects::{as_in_salesforce, minimal};
use crate::{BuildError, Field, FieldType, Object};

/// An object for each `.json` file, parents first. Of two files about one object, the one with
/// more fields wins.
pub(crate) fn read_describes(folder: &Path) -> Result<Vec<Object>, BuildError> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(|reason| BuildError::Unreadable {
        path: folder.into(),
        reason,
    })?;
    paths.retain(|path| {
        let hidden = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !hidden
            && path
                .extension()
                .is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
    });
    paths.sort();
    let mut objects = BTreeMap::<String, Object>::new();
    for path in paths {
        let object = read(&path, described_object)?;
        let key = object.name.to_ascii_lowercase();
        if objects
            .get(&key)
            .is_none_or(|other| other.fields.len() < object.fields.len())
        {
            objects.insert(key, object);
        }
    }
    if objects.is_empty() {
        return Err(BuildError::NoDescribes(folder.into()));
    }
    Ok(parents_first(objects.into_values().collect()))
}

pub(crate) fn read_describe_global(path: &Path) -> Result<Vec<Object>, BuildError> {
    let listed = |entry: &Json| Ok(with_attributes(minimal(name_of(entry)?), entry));
    let file = match path.is_dir() {
        true => path.join("describe-global").join("full.json"),
        false => path.to_owned(),
    };
    read(&file, |json| {
        list(json, "sobjects")?.iter().map(listed).collect()
    })
    .map(parents_first)
}

fn read<T>(path: &Path, convert: impl FnOnce(&Json) -> Result<T, String>) -> Result<T, BuildError> {
    let bytes = fs::read(path).map_err(|reason| BuildError::Unreadable {
        path: path.into(),
        reason,
    })?;
    let json =
        serde_json::from_slice::<Json>(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
    // `sf sobject describe --json` wraps the answer.
    let converted = json
        .map_err(|error| error.to_string())
        .and_then(|json| convert(json.get("result").unwrap_or(&json)));
    converted.map_err(|reason| BuildError::NotADescribe {
        path: path.into(),
        reason,
    })
}

/// Roughly: objects with fewer masters, then with fewer lookups, come first.
pub(super) fn parents_first(mut objects: Vec<Object>) -> Vec<Object> {
    let names: Vec<_> = objects.iter().map(|object| object.name.clone()).collect();
    objects.sort_by_cached_key(|object| {
        let to_others = |field: &&Field| {
            field
                .targets
                .iter()
                .any(|target| *target != object.name && names.contains(target))
        };
        let links: Vec<_> = object.fields.iter().filter(to_others).collect();
        (
            object.name != "User",
            links.iter().filter(|field| field.cascade).count(),
            links.len(),
        )
    });
    objects
}

fn list<'a>(json: &'a Json, key: &str) -> Result<&'a Vec<Json>, String> {
    json[key]
        .as_array()
        .ok_or_else(|| format!("it has no list `{key}`"))
}

fn name_of(json: &Json) -> Result<&str, String> {
    let name = json["name"]
        .as_str()
        .ok_or("an object or field in it has no `name`")?;
    let well_formed = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if well_formed {
        Ok(name)
    } else {
        Err(format!("{name:?} is not an API name"))
    }
}

fn with_attributes(object: Object, json: &Json) -> Object {
    let flag = |key: &str| json[key].as_bool().unwrap_or(true);
    let attributes = json
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "fields");
    as_in_salesforce(Object {
        prefix: json["keyPrefix"]
            .as_str()
            .and_then(Object::parse_prefix)
            .or(object.prefix),
        queryable: flag("queryable"),
        retrieveable: flag("retrieveable"),
        replicateable: flag("replicateable"),
        createable: flag("createable"),
        updateable: flag("updateable"),
        deletable: flag("deletable"),
        restorable: flag("undeletable"),
        described: Some(Arc::new(
            attributes
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect::<Map<_, _>>(),
        )),
        ..object
    })
}

fn described_object(json: &Json) -> Result<Object, String> {
    let described = list(json, "fields")?;
    let mut object = Object::new(name_of(json)?);
    let mut fields = Vec::<Field>::new();
    let has = |fields: &[Field], name: &str| {
        fields
            .iter()
            .any(|field| field.name.eq_ignore_ascii_case(name))
    };
    for entry in described {
        let field = described_field(entry)?;
        if has(&fields, &field.name) {
            return Err(format!("it lists the field `{}` twice", field.name));
        }
        fields.push(field);
    }
    // A file with no `Id` has been cut down, and gets the system fields back.
    let cut_down = !has(&fields, "Id");
    object
        .fields
        .retain(|field| cut_down && !has(&fields, &field.name));
    object.fields.extend(fields);
    Ok(with_attributes(object, json))
}

fn described_field(json: &Json) -> Result<Field, String> {
    let name = name_of(json)?;
    let kind = json["type"]
        .as_str()
        .ok_or_else(|| format!("its field `{name}` has no `type`"))?;
    let usual = Field::new(name, FieldType::from_name(kind));
    let flag = |key: &str, usual: bool| json[key].as_bool().unwrap_or(usual);
    let size = |key: &str| json[key].as_u64().and_then(|size| u32::try_from(size).ok());
    let text = |json: &Json| json.as_str().map(str::to_owned);
    let each = |key: &str| json[key].as_array().into_iter().flatten();
    Ok(Field {
        length: size("length").map_or(usual.length, |length| length as usize),
        precision: size("precision").unwrap_or(usual.precision),
        scale: size("scale").unwrap_or(usual.scale),
        filterable: flag("filterable", usual.filterable),
        sortable: flag("sortable", usual.sortable),
        nillable: flag("nillable", usual.nillable),
        updateable: flag("updateable", usual.updateable),
        // A formula is not interpreted: its values are generated and stored like any other.
        calculated: flag("calculated", false),
        targets: each("referenceTo").filter_map(text).collect(),
        relationship: text(&json["relationshipName"])
            .filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')),
        cascade: flag("cascadeDelete", false),
        choices: each("picklistValues")
            .filter_map(|choice| text(&choice["value"]))
            .collect(),
        part_of: text(&json["compoundFieldName"]),
        described: json.as_object().cloned().map(Arc::new),
        ..usual
    })
}
