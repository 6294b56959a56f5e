//! Field names in the settings that match nothing. A slip in `hash` or `!Secret__c` would leak.

use downpour_salesforce::Describe;

use super::Shape;
use crate::{Error, ObjectSettings, Rules};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Unmatched {
    pub key: &'static str,
    pub name: String,
    /// It comes from the defaults, so it may be meant for another object.
    pub is_inherited: bool,
}

/// A field that the table has known is not among them: its going is drift.
pub(crate) fn unmatched(
    describe: &Describe,
    saved: Option<&Shape>,
    settings: &ObjectSettings,
    defaults: &ObjectSettings,
) -> Vec<Unmatched> {
    let is_known = |name: &str| {
        let was_known = |shape: &Shape| {
            let compounds = shape
                .fields
                .iter()
                .filter_map(|field| field.part_of.as_ref());
            shape.field(name).is_some()
                || shape
                    .left_out
                    .iter()
                    .chain(compounds)
                    .any(|old| old.eq_ignore_ascii_case(name))
        };
        describe.field(name).is_some() || saved.is_some_and(was_known)
    };
    let inherited = names(defaults);
    // A field history is reason enough for the defaults to name a field of its parent.
    let parent = settings.shaping.parent.as_ref();
    let parent = parent.and_then(|parent| parent.describe.as_ref());
    let is_parents = |named: &(_, &str)| {
        inherited.contains(named) && parent.is_some_and(|it| it.field(named.1).is_some())
    };
    let unknown = names(settings)
        .into_iter()
        .filter(|named| !is_known(named.1) && !is_parents(named));
    let unknown = unknown.map(|(key, name)| Unmatched {
        is_inherited: inherited.contains(&(key, name)),
        name: name.into(),
        key,
    });
    unknown.collect()
}

fn names(settings: &ObjectSettings) -> Vec<(&'static str, &str)> {
    fn plain<'a>(
        key: &'static str,
        rules: &'a Rules,
    ) -> impl Iterator<Item = (&'static str, &'a str)> {
        rules
            .plain_names()
            .chain(rules.plain_exclusions())
            .map(move |name| (key, name))
    }
    let shaping = &settings.shaping;
    plain("fields", &shaping.fields)
        .chain(plain("hash", &shaping.hash))
        .chain(plain("refresh_fields", &settings.refresh_fields))
        .chain(
            shaping
                .trim
                .iter()
                .flat_map(|trim| plain("trim", &trim.fields)),
        )
        .chain(
            shaping
                .types
                .iter()
                .map(|(name, _)| ("types", name.as_str())),
        )
        .collect()
}

impl Unmatched {
    pub fn error<'a>(&self, lack: &str, describes: impl Iterator<Item = &'a Describe>) -> Error {
        let fields = describes.flat_map(|describe| &describe.fields);
        Error::config(
            format!(
                "`{}` names `{}`, but {lack} that this user can see",
                self.key, self.name
            ),
            hint(&self.name, fields.map(|field| field.name.as_str())),
        )
    }
}

pub(super) fn hint<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    match downpour_expr::nearest(typed, names.map(|name| (name, name))) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "`downpour objects --fields` lists the fields by their API names".into(),
    }
}
