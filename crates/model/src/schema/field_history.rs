//! Field history, such as `AccountHistory`, repeats the values of its parent object's fields. Each
//! row's values are hashed or left out as the field that the row is about.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use downpour_destination::ColumnType;
use downpour_salesforce::{Describe, FieldKind, ObjectName};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::choice::{Choice, choose, column_type, fingerprint};
use super::transform::Transform;
use crate::Result;
use crate::names::compound_of;
use crate::rules::Rules;
use crate::settings::{ObjectSettings, Parent};
use crate::values::{ColumnBuilder, HashKey, value_text};

/// Names the parent's field that a row is about.
pub const FIELD: &str = "Field";
pub(super) const VALUES: [&str; 2] = ["OldValue", "NewValue"];

pub fn is_field_history(describe: &Describe) -> bool {
    let mut values = VALUES.iter();
    values.any(|name| describe.field(name).is_some())
}

/// Whether a lookup of this object names the row whose past values it holds.
pub(super) fn is_subject(object: &ObjectName, lookup: &str) -> bool {
    object.as_str().ends_with("History") && !["CreatedById", "LastModifiedById"].contains(&lookup)
}

impl Parent {
    pub fn hash_key(settings: &ObjectSettings) -> Option<HashKey> {
        let transforms = &settings.transforms.parent.as_ref()?.settings.transforms;
        transforms.hash_key.as_ref().map(HashKey::new)
    }
}

/// What is done to a value of a field history, by the field that its row names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByField {
    /// The rules decide on the fields that describe does not show.
    fields: Rules,
    hash: Rules,
    /// The fingerprint of the parent's key.
    key: Option<String>,
    /// By the name in `Field`. Those that both describe and the rules leave plain are not listed.
    described: BTreeMap<String, FieldRedaction>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FieldRedaction {
    Plain,
    Null,
    /// With the field's type and transform, so that the hash equals that in the parent's column.
    Hashed(ColumnType, Transform),
}

impl ByField {
    /// `None` if every value stays. With `is_hashed`, the whole column is hashed afterwards.
    pub(super) fn of(parent: &Parent, is_hashed: bool) -> Result<Option<Self>> {
        let mut settings = parent.settings.clone();
        if is_hashed {
            settings.transforms.hash = Rules::default();
        }
        if !settings.transforms.may_redact() {
            return Ok(None);
        }
        let mut by_field = Self {
            fields: settings.transforms.fields.clone(),
            hash: settings.transforms.hash.clone(),
            key: fingerprint(&settings)?,
            described: BTreeMap::new(),
        };
        if let Some(describe) = &parent.describe {
            let mut redactions = described_redactions(describe, &settings)?;
            redactions.retain(|name, redaction| {
                *redaction != FieldRedaction::Plain
                    || by_field.redaction(name) != FieldRedaction::Plain
            });
            by_field.described = redactions;
        }
        Ok(Some(by_field))
    }

    fn redaction(&self, field: &str) -> FieldRedaction {
        if let Some(redaction) = self.described.get(field) {
            return redaction.clone();
        }
        let compound = compound_of(field);
        let includes = |rules: &Rules| rules.includes_either(field, compound.as_deref());
        if !self.fields.is_empty() && !includes(&self.fields) {
            FieldRedaction::Null
        } else if includes(&self.hash) {
            let hashing = Transform {
                hash: self.key.clone(),
                ..Transform::default()
            };
            FieldRedaction::Hashed(ColumnType::Text, hashing)
        } else {
            FieldRedaction::Plain
        }
    }

    fn has_rules_of(&self, other: &Self) -> bool {
        (&self.fields, &self.hash, &self.key) == (&other.fields, &other.hash, &other.key)
    }

    /// A field that describe no longer shows is still in the rows.
    pub(super) fn remember(&mut self, old: &Self) {
        if self.has_rules_of(old) {
            let newer = std::mem::replace(&mut self.described, old.described.clone());
            self.described.extend(newer);
        }
    }

    pub fn redacts_like(&self, other: &Self) -> bool {
        let mut names = self.described.keys().chain(other.described.keys());
        self.has_rules_of(other) && names.all(|name| self.redaction(name) == other.redaction(name))
    }

    /// The parent's fields that this redacts and `new` does not.
    pub(super) fn revealed_by(&self, new: &Self) -> impl Iterator<Item = &str> {
        let names = self.described.keys().map(String::as_str);
        names.filter(|name| {
            self.redaction(name) != FieldRedaction::Plain
                && new.redaction(name) == FieldRedaction::Plain
        })
    }

    /// One value as the org sent it.
    pub fn apply(
        &self,
        field: Option<&str>,
        text: String,
        key: Option<&HashKey>,
    ) -> Option<String> {
        self.redaction(field?).apply(text, key)
    }

    /// Values that were transformed as `was` says, transformed as this says. Without its field's
    /// name, or the key that it is to be hashed with, a value can only become null.
    pub fn carry(
        &self,
        was: &Self,
        values: &dyn Array,
        fields: Option<&StringArray>,
        key: Option<&HashKey>,
    ) -> ArrayRef {
        let key = key.filter(|key| Some(key.fingerprint()) == self.key);
        let mut redactions = HashMap::default();
        let carried = (0..values.len()).map(|row| {
            let text = value_text(values, row)?;
            let field = fields.filter(|it| it.is_valid(row))?.value(row);
            let both = || (was.redaction(field), self.redaction(field));
            match redactions.entry(field).or_insert_with(both) {
                (FieldRedaction::Plain, redaction) => redaction.apply(text, key),
                (FieldRedaction::Hashed(..), FieldRedaction::Hashed(..)) if was.key == self.key => {
                    Some(text)
                }
                _ => None,
            }
        });
        Arc::new(carried.collect::<StringArray>())
    }
}

impl FieldRedaction {
    fn apply(&self, text: String, key: Option<&HashKey>) -> Option<String> {
        let (natural, transform) = match self {
            Self::Plain => return Some(text),
            Self::Null => return None,
            Self::Hashed(natural, transform) => (*natural, transform),
        };
        let key = Some(key?);
        let mut parsed = ColumnBuilder::new(transform.parsed_type(natural), 1, text.len());
        let error_kind = parsed.push(transform.trim.map_or(&text, |side| side.trim(&text)));
        let (hashed, errors) = transform.finish(parsed.finish(), key);
        // A value from before the field changed its type is hashed as the text that it is.
        let is_lost = error_kind.is_some() || !errors.is_empty();
        value_text(&hashed, 0).or_else(|| is_lost.then(|| transform.redact(text, key)))
    }
}

fn described_redactions(
    describe: &Describe,
    settings: &ObjectSettings,
) -> Result<BTreeMap<String, FieldRedaction>> {
    let mut redactions = BTreeMap::new();
    let choices = choose(describe, settings)?;
    for (choice, field) in choices.into_iter().zip(&describe.fields) {
        let redaction = match (choice, column_type(field)) {
            (Choice::Copied(stored), Some(natural)) if stored.transform.hash.is_some() => {
                FieldRedaction::Hashed(natural, stored.transform)
            }
            (Choice::Excluded, _) => FieldRedaction::Null,
            (Choice::Compound, _) => continue,
            _ => FieldRedaction::Plain,
        };
        // An entry about a whole address has all its parts.
        let compound = field.compound_field_name.as_deref();
        if let Some(whole) = compound.and_then(|name| describe.field(name))
            && column_type(whole).is_none()
        {
            let whole = redactions
                .entry(whole.name.to_string())
                .or_insert(FieldRedaction::Plain);
            if redaction != FieldRedaction::Plain {
                *whole = FieldRedaction::Null;
            }
        }
        // `OwnerId` is tracked as `Owner`, and an account's `Name` also as `TextName`.
        let name = field.name.as_str();
        let alias = match field.kind {
            FieldKind::Reference => name.strip_suffix("Id"),
            _ => (name == "Name").then_some("TextName"),
        };
        if let Some(alias) = alias.filter(|alias| describe.field(alias).is_none()) {
            redactions.insert(alias.into(), redaction.clone());
        }
        redactions.insert(name.into(), redaction);
    }
    Ok(redactions)
}
