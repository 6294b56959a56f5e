//! Which derived tables an object's settings call for.

use downpour_destination::{Column, ID_COLUMN};
use serde::{Deserialize, Serialize};

use super::Packing;
use crate::schema::Shape;
use crate::{Mode, ObjectSettings, Result, Split};

pub fn history_table_name(table: &str) -> String {
    format!("{table}_history")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Form {
    pub kind: Kind,
    /// With `json`, the fields that have a column beside the record.
    pub beside_record: Option<Vec<String>>,
    pub partition_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// For each value of `key` the newest live row. With no key, every row.
    Current { key: Vec<String> },
    /// Every version, or the last of each month.
    Appended { by_month: bool },
    /// Every version, with the time for which it held.
    History,
}

impl Kind {
    pub fn keeps_versions(&self) -> bool {
        !matches!(self, Self::Current { .. })
    }

    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

impl Form {
    /// The visible table's, if that is derived, and then the history's.
    pub fn wanted(shape: &Shape, settings: &ObjectSettings) -> Result<Vec<Self>> {
        let key = shape.resolve("key", &settings.key)?;
        let key: Vec<String> = key.into_iter().map(|column| column.name).collect();
        let visible = match settings.mode {
            Mode::Append => Kind::Appended {
                by_month: settings.reading.split == Split::Month,
            },
            Mode::Merge | Mode::Replace => Kind::Current {
                key: settings
                    .natural_key()
                    .map(|_| key.clone())
                    .unwrap_or_default(),
            },
        };
        let kinds = [
            settings.is_derived().then_some(visible),
            settings.history.then_some(Kind::History),
        ];
        let form = |kind| Self::new(kind, &key, shape, settings);
        kinds.into_iter().flatten().map(form).collect()
    }

    pub fn history(shape: &Shape, settings: &ObjectSettings) -> Result<Self> {
        let settings = ObjectSettings {
            history: true,
            ..settings.clone()
        };
        Ok(Self::wanted(shape, &settings)?
            .pop()
            .expect("the history's is the last"))
    }

    fn new(kind: Kind, key: &[String], shape: &Shape, settings: &ObjectSettings) -> Result<Self> {
        let partition_by = shape.partition_by(settings)?;
        let is_beside = |name: &String| {
            name == ID_COLUMN
                || [key, &shape.cursor, &partition_by]
                    .iter()
                    .any(|names| names.contains(name))
        };
        let names = shape.fields.iter().map(|field| field.column.name.clone());
        Ok(Self {
            beside_record: settings.json.then(|| names.filter(is_beside).collect()),
            partition_by,
            kind,
        })
    }

    pub fn columns(&self, shape: &Shape) -> Vec<Column> {
        Packing::new(self, shape).columns
    }

    pub fn table_name(&self, table: &str) -> String {
        match self.kind {
            Kind::History => history_table_name(table),
            _ => table.into(),
        }
    }
}
