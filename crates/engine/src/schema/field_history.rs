//! Field history, such as `AccountHistory`, repeats the values of its parent object's fields. Each
//! row's values are hashed or left out as the field that the row is about.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use downpour_destination::ColumnType;
use downpour_salesforce::{Describe, FieldKind, ObjectName};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::choice::{column_type, fingerprint};
use super::{Choice, choose, compound_of};
use crate::decode::{ColumnBuilder, HashKey, Treatment};
use crate::{ObjectSettings, Result, Rules, value_text};

/// Names the parent's field that a row is about.
pub(crate) const FIELD: &str = "Field";
pub(super) const VALUES: [&str; 2] = ["OldValue", "NewValue"];

/// The object whose field history an object of this name would be.
pub(crate) fn parent_name(object: &str) -> Option<String> {
    Some(match object.strip_suffix("History")? {
        "OpportunityField" => "Opportunity".into(),
        custom if custom.ends_with("__") => format!("{custom}c"),
        standard => standard.into(),
    })
}

pub(crate) fn is_field_history(describe: &Describe) -> bool {
    let mut values = VALUES.iter();
    values.any(|name| describe.field(name).is_some())
}

/// Whether a lookup of this object names the row whose past values it holds.
pub(super) fn is_subject(object: &ObjectName, lookup: &str) -> bool {
    object.as_str().ends_with("History") && !["CreatedById", "LastModifiedById"].contains(&lookup)
}

/// The object of a field history, if it hashes or leaves out any field.
#[derive(Debug, PartialEq)]
pub struct Parent {
    pub(crate) settings: ObjectSettings,
    /// `None` if the org does not show it.
    pub(crate) describe: Option<Describe>,
}

impl Parent {
    pub(crate) fn hash_key(settings: &ObjectSettings) -> Option<HashKey> {
        let shaping = &settings.shaping.parent.as_ref()?.settings.shaping;
        shaping.hash_key.as_ref().map(HashKey::new)
    }
}

/// What is done to a value of a field history, by the field that its row names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ByField {
    /// The rules judge the fields that describe does not show.
    fields: Rules,
    hash: Rules,
    /// The fingerprint of the parent's key.
    key: Option<String>,
    /// By the name in `Field`. Those that both describe and the rules leave plain are not listed.
    described: BTreeMap<String, Fate>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fate {
    Plain,
    Null,
    /// With the field's type and treatment, so that the hash equals that in the parent's column.
    Hashed(ColumnType, Treatment),
}

impl ByField {
    /// `None` if every value stays. With `is_hashed`, the whole column is hashed afterwards.
    pub(super) fn of(parent: &Parent, is_hashed: bool) -> Result<Option<Self>> {
        let mut settings = parent.settings.clone();
        if is_hashed {
            settings.shaping.hash = Rules::default();
        }
        if !settings.shaping.may_conceal() {
            return Ok(None);
        }
        let mut by_field = Self {
            fields: settings.shaping.fields.clone(),
            hash: settings.shaping.hash.clone(),
            key: fingerprint(&settings)?,
            described: BTreeMap::new(),
        };
        if let Some(describe) = &parent.describe {
            let mut fates = described_fates(describe, &settings)?;
            fates.retain(|name, fate| *fate != Fate::Plain || by_field.fate(name) != Fate::Plain);
            by_field.described = fates;
        }
        Ok(Some(by_field))
    }

    fn fate(&self, field: &str) -> Fate {
        if let Some(fate) = self.described.get(field) {
            return fate.clone();
        }
        let compound = compound_of(field);
        let includes = |rules: &Rules| rules.includes_either(field, compound.as_deref());
        if !self.fields.is_empty() && !includes(&self.fields) {
            Fate::Null
        } else if includes(&self.hash) {
            let hashing = Treatment {
                hash: self.key.clone(),
                ..Treatment::default()
            };
            Fate::Hashed(ColumnType::Text, hashing)
        } else {
            Fate::Plain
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

    pub fn treats_like(&self, other: &Self) -> bool {
        let mut names = self.described.keys().chain(other.described.keys());
        self.has_rules_of(other) && names.all(|name| self.fate(name) == other.fate(name))
    }

    /// The parent's fields that this conceals and `new` does not.
    pub(super) fn revealed_by(&self, new: &Self) -> impl Iterator<Item = &str> {
        let names = self.described.keys().map(String::as_str);
        names.filter(|name| self.fate(name) != Fate::Plain && new.fate(name) == Fate::Plain)
    }

    /// One value as the org sent it.
    pub fn apply(
        &self,
        field: Option<&str>,
        text: String,
        key: Option<&HashKey>,
    ) -> Option<String> {
        self.fate(field?).apply(text, key)
    }

    /// Values that were treated as `was` says, treated as this says. Without its field's name, or
    /// the key that it is to be hashed with, a value can only become null.
    pub fn carry(
        &self,
        was: &Self,
        values: &dyn Array,
        fields: Option<&StringArray>,
        key: Option<&HashKey>,
    ) -> ArrayRef {
        let key = key.filter(|key| Some(key.fingerprint()) == self.key);
        let mut fates = HashMap::default();
        let carried = (0..values.len()).map(|row| {
            let text = value_text(values, row)?;
            let field = fields.filter(|it| it.is_valid(row))?.value(row);
            let both = || (was.fate(field), self.fate(field));
            match fates.entry(field).or_insert_with(both) {
                (Fate::Plain, fate) => fate.apply(text, key),
                (Fate::Hashed(..), Fate::Hashed(..)) if was.key == self.key => Some(text),
                _ => None,
            }
        });
        Arc::new(carried.collect::<StringArray>())
    }
}

impl Fate {
    fn apply(&self, text: String, key: Option<&HashKey>) -> Option<String> {
        let (natural, treatment) = match self {
            Self::Plain => return Some(text),
            Self::Null => return None,
            Self::Hashed(natural, treatment) => (*natural, treatment),
        };
        let key = Some(key?);
        let mut parsed = ColumnBuilder::new(treatment.parsed_type(natural), 1, text.len());
        let misfit = parsed.push(treatment.trim.map_or(&text, |side| side.trim(&text)));
        let (hashed, misfits) = treatment.finish(parsed.finish(), key);
        // A value from before the field changed its type is hashed as the text that it is.
        let is_lost = misfit.is_some() || !misfits.is_empty();
        value_text(&hashed, 0).or_else(|| is_lost.then(|| treatment.conceal(text, key)))
    }
}

fn described_fates(
    describe: &Describe,
    settings: &ObjectSettings,
) -> Result<BTreeMap<String, Fate>> {
    let mut fates = BTreeMap::new();
    let choices = choose(describe, settings)?;
    for (choice, field) in choices.into_iter().zip(&describe.fields) {
        let fate = match (choice, column_type(field)) {
            (Choice::Copied(stored), Some(natural)) if stored.treatment.hash.is_some() => {
                Fate::Hashed(natural, stored.treatment)
            }
            (Choice::Excluded, _) => Fate::Null,
            (Choice::Compound, _) => continue,
            _ => Fate::Plain,
        };
        // An entry about a whole address has all its parts.
        let compound = field.compound_field_name.as_deref();
        if let Some(whole) = compound.and_then(|name| describe.field(name))
            && column_type(whole).is_none()
        {
            let whole = fates.entry(whole.name.to_string()).or_insert(Fate::Plain);
            if fate != Fate::Plain {
                *whole = Fate::Null;
            }
        }
        // `OwnerId` is tracked as `Owner`, and an account's `Name` also as `TextName`.
        let name = field.name.as_str();
        let alias = match field.kind {
            FieldKind::Reference => name.strip_suffix("Id"),
            _ => (name == "Name").then_some("TextName"),
        };
        if let Some(alias) = alias.filter(|alias| describe.field(alias).is_none()) {
            fates.insert(alias.into(), fate.clone());
        }
        fates.insert(name.into(), fate);
    }
    Ok(fates)
}
