//! The org's objects and fields, and what the settings make of each.

use downpour_salesforce::{Catalog, Describe, ObjectName, ObjectSummary};
use serde::Serialize;

use crate::error::is_outage;
use crate::fetch::try_each;
use crate::schema::{Choice, Shape, Source, choose};
use crate::selection::narrowing;
use crate::{Engine, Error, ObjectSettings, Result, Rule, Rules, Settings};

#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// Objects by name, each followed by its fields.
    pub entries: Vec<Entry>,
    pub rules: Vec<RuleCount>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub status: Selected,
    pub object: String,
    pub field: Option<String>,
    pub label: String,
    /// A field's Salesforce type.
    pub kind: Option<String>,
    /// Why it is not included, or anything else worth knowing.
    pub comment: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Selected {
    Included,
    Excluded,
    /// The rules match it, but it cannot be copied.
    Unsupported,
}

#[derive(Clone, Debug, Serialize)]
pub struct RuleCount {
    pub rule: String,
    /// Of all the org's objects or an object's fields, whether or not a later rule overrides this one.
    pub matched: usize,
}

impl Engine {
    /// `with_fields` lists those of the included objects and, given a mask, of all that it matches.
    pub async fn objects(&self, mask: Option<&str>, with_fields: bool) -> Result<Listing> {
        let mask = narrowing(&Vec::from_iter(mask.map(String::from)))?;
        let catalog = self
            .unless_cancelled(self.client.describe_global())
            .await??;
        let Listing {
            entries: mut objects,
            mut rules,
        } = self.settings.list_objects(&catalog);
        objects.retain(|entry| mask.is_empty() || mask.includes(&entry.object));
        self.unless_cancelled(self.mark_refused(&catalog, &mut objects))
            .await??;
        let to_open = |entry: &Entry| {
            let is_wanted = with_fields && (entry.status == Selected::Included || !mask.is_empty());
            let mut queryable = catalog
                .objects
                .iter()
                .filter(|object| is_wanted && object.queryable);
            Some(
                queryable
                    .find(|object| object.name.as_str() == entry.object)?
                    .name
                    .clone(),
            )
        };
        let names: Vec<_> = objects.iter().filter_map(to_open).collect();
        let mut describes = self
            .unless_cancelled(self.client.describe_each(&names))
            .await?
            .into_iter();

        let mut entries = Vec::new();
        for mut entry in objects {
            match to_open(&entry).map(|_| describes.next().expect("one each")) {
                None => entries.push(entry),
                Some(Err(error)) if is_outage(&error) => return Err(error.into()),
                Some(Err(error)) => {
                    (entry.status, entry.comment) = (Selected::Unsupported, error.to_string());
                    entries.push(entry);
                }
                Some(Ok(describe)) => {
                    let mut fields = self.settings.list_fields(&describe)?;
                    for field in fields
                        .entries
                        .iter_mut()
                        .filter(|_| entry.status != Selected::Included)
                    {
                        (field.status, field.comment) =
                            (entry.status, "its object is not copied".into());
                    }
                    rules.extend(fields.rules.into_iter().map(|count| RuleCount {
                        rule: format!("{}.fields: {}", describe.name, count.rule),
                        ..count
                    }));
                    entries.extend([entry].into_iter().chain(fields.entries));
                }
            }
        }
        Ok(Listing { entries, rules })
    }

    /// Which objects refuse every query differs by org, so each is asked for a row. No custom one does.
    async fn mark_refused(&self, catalog: &Catalog, entries: &mut [Entry]) -> Result<()> {
        let is_doubtful = |entry: &&mut Entry| {
            entry.status == Selected::Included && !entry.object.ends_with("__c")
        };
        let doubtful: Vec<&mut Entry> = entries.iter_mut().filter(is_doubtful).collect();
        let names = doubtful.iter().map(|entry| ObjectName::new(&entry.object));
        let names: Vec<_> = names.collect::<Result<_, _>>()?;
        let describes = self.client.describe_each(&names).await;
        let (mut tried, mut sources, mut verdicts) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, describe) in doubtful.into_iter().zip(describes) {
            let settings = self.settings.of(&entry.object);
            let source = describe.map_err(Error::from).and_then(|describe| {
                Source::new(&describe, &Shape::of(&describe, settings)?, settings)
            });
            match source {
                Ok(source) => {
                    tried.push(entry);
                    sources.push(source);
                }
                Err(error) => verdicts.push((entry, Err(error))),
            }
        }
        let sources: Vec<&Source> = sources.iter().collect();
        let answers = try_each(&self.client, &sources, catalog.server_time).await;
        for (entry, verdict) in verdicts.into_iter().chain(tried.into_iter().zip(answers)) {
            let words = match verdict {
                Err(Error::Org(error)) if is_outage(&error) => return Err(error.into()),
                Err(Error::Refused(refusal)) => refusal.to_string(),
                Err(Error::Unsupported(words)) => words,
                _ => continue,
            };
            (entry.status, entry.comment) = (Selected::Unsupported, words);
        }
        Ok(())
    }
}

impl Settings {
    pub fn list_objects(&self, catalog: &Catalog) -> Listing {
        let objects = || catalog.objects.iter();
        let mut entries: Vec<_> = objects().map(|object| self.object_entry(object)).collect();
        entries.sort_by_cached_key(|entry| entry.object.to_ascii_lowercase());
        let rules = counts(&self.rules, || objects().map(|object| object.name.as_str()));
        Listing { entries, rules }
    }

    fn object_entry(&self, object: &ObjectSummary) -> Entry {
        let name = object.name.as_str();
        let (status, comment) = if !self.selects(name) {
            (Selected::Excluded, why_excluded(&self.rules, name, None))
        } else if !object.queryable {
            (
                Selected::Unsupported,
                "Salesforce does not let it be queried".into(),
            )
        } else {
            (Selected::Included, String::new())
        };
        Entry {
            object: name.into(),
            label: object.label.clone(),
            field: None,
            kind: None,
            status,
            comment,
        }
    }

    /// The fields that `old` hashes or leaves out and these settings do not, whatever is stored.
    pub fn revealed_since(&self, old: &Self, describe: &Describe) -> Result<Vec<String>> {
        let shape = |settings: &Self| Shape::of(describe, &settings.with_any_key(describe));
        Ok(shape(self)?.revealed_since(&shape(old)?))
    }

    /// Which key hashes a field is no part of a listing.
    fn with_any_key(&self, describe: &Describe) -> ObjectSettings {
        let mut settings = self.of(describe.name.as_str()).clone();
        let key = &mut settings.shaping.hash_key;
        key.get_or_insert_with(|| downpour_salesforce::Secret::new("unused"));
        settings
    }

    /// What becomes of each field if the object is selected.
    pub fn list_fields(&self, describe: &Describe) -> Result<Listing> {
        let settings = self.with_any_key(describe);
        let rules = &settings.shaping.fields;
        let entries = choose(describe, &settings)?
            .into_iter()
            .zip(&describe.fields)
            .map(|(choice, field)| {
                let name = field.name.as_str();
                let (status, comment) = match choice {
                    Choice::Excluded => (
                        Selected::Excluded,
                        why_excluded(rules, name, field.compound_field_name.as_deref()),
                    ),
                    Choice::Compound => (
                        Selected::Unsupported,
                        "a compound field: its parts are columns".into(),
                    ),
                    Choice::Body if settings.shaping.base64 => (
                        Selected::Unsupported,
                        "a file body, which cannot be hashed".into(),
                    ),
                    Choice::Body => (
                        Selected::Unsupported,
                        "a file body, left out unless `base64 = true`".into(),
                    ),
                    Choice::Copied(stored) if stored.treatment.hash.is_some() => {
                        (Selected::Included, "hashed".into())
                    }
                    Choice::Copied(_)
                        if !rules.is_empty()
                            && !rules
                                .includes_either(name, field.compound_field_name.as_deref()) =>
                    {
                        (
                            Selected::Included,
                            "a key or cursor field, which cannot be excluded".into(),
                        )
                    }
                    Choice::Copied(_) => (Selected::Included, String::new()),
                };
                Entry {
                    object: describe.name.to_string(),
                    field: Some(name.into()),
                    label: field.label.clone(),
                    kind: Some(field.kind.as_str().into()),
                    status,
                    comment,
                }
            });
        Ok(Listing {
            entries: entries.collect(),
            rules: counts(rules, || {
                describe.fields.iter().map(|field| field.name.as_str())
            }),
        })
    }
}

fn counts<'a, I: Iterator<Item = &'a str>>(rules: &Rules, names: impl Fn() -> I) -> Vec<RuleCount> {
    let count = |(text, rule): (&str, &Rule)| RuleCount {
        rule: text.into(),
        matched: names().filter(|name| rule.matches(name)).count(),
    };
    rules.written().map(count).collect()
}

fn why_excluded(rules: &Rules, name: &str, compound: Option<&str>) -> String {
    match rules.exclusion_of(name, compound) {
        Some(text) => format!("excluded by the rule `{text}`"),
        None => "no rule includes it".into(),
    }
}
