//! Makes whole rows of a table's shape: from incoming columns, or from rows of an earlier shape.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray, new_null_array,
};
use arrow_ord::cmp::distinct;
use chrono::{DateTime, Utc};
use downpour_destination::{Column, ID_COLUMN, arrow_schema};
use downpour_expr::{Expression, Program};
use downpour_salesforce::RecordId;
use foldhash::HashMap;

use super::shape::StoredField;
use super::{DELETED_COLUMN, FIELD, Parent, SYNCED_AT_COLUMN, Shape};
use crate::decode::{HashKey, Treatment, convert, latest_stamp};
use crate::{Error, Misfit, ObjectSettings, Reject, Result};

/// Named columns of equal length: some or all of a table's.
#[derive(Clone, Default)]
pub(crate) struct Values(pub HashMap<String, ArrayRef>);

impl Values {
    pub fn of(batch: &RecordBatch) -> Self {
        let names = batch
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name().clone());
        Self(names.zip(batch.columns().iter().cloned()).collect())
    }

    pub fn rows(&self) -> usize {
        self.0.values().next().map_or(0, |column| column.len())
    }

    pub fn set(&mut self, name: &str, column: ArrayRef) {
        self.0.insert(name.into(), column);
    }

    pub fn map(&self, mut change: impl FnMut(&ArrayRef) -> ArrayRef) -> Self {
        Self(
            self.0
                .iter()
                .map(|(name, column)| (name.clone(), change(column)))
                .collect(),
        )
    }

    /// The rows that have a value which `old` has not, or has in another type.
    pub fn differing_rows(&self, old: &Self) -> Vec<bool> {
        let mut differs = vec![false; self.rows()];
        for (name, column) in self.0.iter().filter(|(name, _)| *name != SYNCED_AT_COLUMN) {
            let old = old.0.get(name);
            let by_value = old.and_then(|old| distinct(column, old).ok());
            for (row, differs) in differs.iter_mut().enumerate() {
                *differs |= match &by_value {
                    Some(distinct) => distinct.value(row),
                    None => column.is_valid(row) || old.is_some_and(|old| old.is_valid(row)),
                };
            }
        }
        differs
    }

    /// Gives this `_synced_at` to the rows that have changed, or have none.
    pub fn touch(&mut self, has_changed: &[bool], now: DateTime<Utc>) {
        let old = self.0.get(SYNCED_AT_COLUMN);
        let time = |(row, has_changed): (usize, &bool)| {
            let kept = latest_stamp(old, row).filter(|_| !has_changed);
            kept.unwrap_or(now.timestamp_micros())
        };
        let times =
            TimestampMicrosecondArray::from_iter_values(has_changed.iter().enumerate().map(time));
        self.set(SYNCED_AT_COLUMN, Arc::new(times.with_timezone("UTC")));
    }

    /// Columns that are not here are null.
    pub fn batch(&self, columns: &[Column]) -> RecordBatch {
        let null = |column: &Column| new_null_array(&column.ty.arrow(), self.rows());
        let arrays = columns.iter().map(|column| {
            self.0
                .get(&column.name)
                .cloned()
                .unwrap_or_else(|| null(column))
        });
        RecordBatch::try_new(arrow_schema(columns), arrays.collect())
            .expect("values have their columns' types")
    }

    pub fn rejects(
        &self,
        field: &str,
        misfits: impl IntoIterator<Item = (usize, String, Misfit)>,
    ) -> Vec<Reject> {
        let ids = self.0[ID_COLUMN].as_string::<i32>();
        let reject = |(row, value, reason)| {
            Some(Reject {
                id: RecordId::parse(ids.value(row)).ok()?,
                field: field.into(),
                value,
                reason,
            })
        };
        misfits.into_iter().filter_map(reject).collect()
    }
}

pub(crate) fn instants(at: DateTime<Utc>, rows: usize) -> ArrayRef {
    Arc::new(
        TimestampMicrosecondArray::from_value(at.timestamp_micros(), rows).with_timezone("UTC"),
    )
}

pub(crate) struct Shaper {
    pub shape: Shape,
    pub columns: Vec<Column>,
    programs: Vec<Computed>,
    hash_key: Option<HashKey>,
    parent_key: Option<HashKey>,
}

struct Computed {
    name: String,
    inputs: Vec<Column>,
    program: Program,
    /// It reads the clock, or a column that does, so computing it again gives another value.
    is_volatile: bool,
}

impl Shaper {
    /// Fails if an added column does not suit the fields.
    pub fn new(shape: &Shape, settings: &ObjectSettings) -> Result<Self> {
        let columns = shape.columns();
        let mut programs: Vec<Computed> = Vec::new();
        for (at, added) in shape.added.iter().enumerate() {
            let Some(sql) = &added.sql else { continue };
            let own = columns
                .iter()
                .filter(|column| column.name == DELETED_COLUMN);
            let mut inputs: Vec<Column> = columns[..shape.fields.len() + at]
                .iter()
                .chain(own)
                .cloned()
                .collect();
            let program =
                Expression::parse(sql).and_then(|expression| expression.bind(&inputs, added.ty));
            let program = program.map_err(|error| {
                Error::config(
                    format!("the added column `{}`: {error}", added.name),
                    error.hint(),
                )
            })?;
            inputs.retain(|column| program.inputs().contains(&column.name));
            let reads = |earlier: &Computed| {
                earlier.is_volatile && program.inputs().contains(&earlier.name)
            };
            programs.push(Computed {
                name: added.name.clone(),
                is_volatile: program.reads_clock() || programs.iter().any(reads),
                inputs,
                program,
            });
        }
        Ok(Self {
            shape: shape.clone(),
            hash_key: settings.shaping.hash_key.as_ref().map(HashKey::new),
            parent_key: Parent::hash_key(settings),
            columns,
            programs,
        })
    }

    pub fn reads_clock(&self) -> bool {
        self.programs.iter().any(|computed| computed.is_volatile)
    }

    pub fn is_volatile(&self, name: &str) -> bool {
        self.programs
            .iter()
            .any(|computed| computed.is_volatile && computed.name == name)
    }

    /// Computes the added columns afresh, and gives the values that failed.
    pub fn add_columns(&self, values: &mut Values, now: DateTime<Utc>) -> Vec<Reject> {
        for added in &self.shape.added {
            values.0.remove(&added.name);
        }
        let mut rejects = Vec::new();
        for computed in &self.programs {
            // The Id gives the batch its length when the expression reads no column.
            let id = self
                .columns
                .iter()
                .filter(|column| column.name == ID_COLUMN && !computed.inputs.contains(column));
            let inputs: Vec<Column> = computed.inputs.iter().chain(id).cloned().collect();
            let (column, failures) = computed.program.evaluate(&values.batch(&inputs), now);
            let misfits = failures
                .into_iter()
                .map(|failure| (failure.row, failure.inputs, Misfit::Failed(failure.reason)));
            rejects.extend(values.rejects(&computed.name, misfits));
            values.set(&computed.name, column);
        }
        rejects
    }

    /// Rows that were stored under `from`, as nearly as they can be made into rows of this shape.
    /// Added columns are left to [`add_columns`](Self::add_columns).
    pub fn carry(&self, stored: &Values, from: &Shape) -> (Values, Vec<Reject>) {
        let (mut values, mut rejects) = (Values::default(), Vec::new());
        for field in &self.shape.fields {
            let name = &field.column.name;
            let was_added = from.added.iter().any(|added| added.name == *name);
            if let Some(column) = stored.0.get(name).filter(|_| !was_added) {
                let column = self.follow_parent(column, stored, from, field);
                let (column, misfits) = self.carry_column(&column, from.field(name), field);
                let (key, treatment) = (self.hash_key.as_ref(), &field.treatment);
                let misfits = misfits.into_iter().map(|(row, text, why)| {
                    (row, treatment.conceal(text, key), treatment.explain(why))
                });
                rejects.extend(stored.rejects(name, misfits));
                values.set(name, column);
            }
        }
        for own in &self.columns[self.columns.len() - 2..] {
            debug_assert!([DELETED_COLUMN, SYNCED_AT_COLUMN].contains(&own.name.as_str()));
            if let Some(column) = stored
                .0
                .get(&own.name)
                .filter(|column| *column.data_type() == own.ty.arrow())
            {
                values.set(&own.name, column.clone());
            }
        }
        (values, rejects)
    }

    /// Brings the values of a field history into line with what its parent conceals.
    fn follow_parent(
        &self,
        column: &ArrayRef,
        stored: &Values,
        from: &Shape,
        new: &StoredField,
    ) -> ArrayRef {
        let untreated = Treatment::default();
        let was = from.field(&new.column.name);
        let was = was.map_or(&untreated, |old| &old.treatment);
        if new.treatment.has_by_field_of(was) {
            return column.clone();
        }
        let is_plain = from.field(FIELD).is_some_and(|it| !it.treatment.conceals());
        let fields = stored.0.get(FIELD).filter(|_| is_plain);
        new.treatment.by_field.clone().unwrap_or_default().carry(
            &was.by_field.clone().unwrap_or_default(),
            column,
            fields.and_then(|fields| fields.as_string_opt()),
            self.parent_key.as_ref(),
        )
    }

    fn carry_column(
        &self,
        column: &ArrayRef,
        old: Option<&StoredField>,
        new: &StoredField,
    ) -> (ArrayRef, Vec<(usize, String, Misfit)>) {
        let (ty, treatment) = (new.column.ty, &new.treatment);
        let was = old.map(|old| old.treatment.clone()).unwrap_or_default();
        let is_typed = *column.data_type() == ty.arrow();
        if is_typed && (was == *treatment || (was.hash.is_some() && was.hash == treatment.hash)) {
            return (column.clone(), Vec::new());
        }
        // Nothing can be made of a hash, nor a file's body of anything else.
        // A table that is catching up with an earlier `hash_key` can only let its plain values go.
        let lacks_key = treatment.hash.is_some()
            && treatment.hash != self.hash_key.as_ref().map(HashKey::fingerprint);
        if lacks_key || was.hash.is_some() || new.is_body() || old.is_some_and(StoredField::is_body)
        {
            return (new_null_array(&ty.arrow(), column.len()), Vec::new());
        }
        // Values leave a chosen type by the way that the org's own come, or a double would give the
        // text `96.0` where the org gives `96`.
        let (mut column, mut misfits) = match new.parsed_type() {
            Some(parsed) if was.ty.is_some() && was.ty != treatment.ty => convert(column, parsed),
            _ => (column.clone(), Vec::new()),
        };
        if let Some((side, texts)) = treatment.trim.zip(column.as_string_opt::<i32>()) {
            let trimmed = texts
                .iter()
                .map(|text| Some(side.trim(text?)).filter(|text| !text.is_empty()));
            column = Arc::new(trimmed.collect::<StringArray>());
        }
        let (column, more) = match treatment.hash {
            None if *column.data_type() != ty.arrow() => convert(&column, ty),
            _ => treatment.finish(column, self.hash_key.as_ref()),
        };
        misfits.extend(more);
        (column, misfits)
    }
}
