//! What a large, old org does with an object, and describe does not show.

use std::time::Duration;

use super::Source;
use crate::{Fault, Field, Formula, FormulaRow, Id, Object, Permission};

/// The hidden checkbox that [`Object::with_private_rows`] adds.
pub(crate) const PRIVATE: &str = "IsPrivate";

#[derive(Clone, Debug, Default)]
pub(crate) struct Habits {
    /// The code and message that every query gets.
    pub refusal: Option<(String, String)>,
    pub required_limit: Option<usize>,
    /// The required filter takes `=` alone.
    pub equals_only: bool,
    /// The permission that lifts the required filter and the required limit.
    pub waiver: Option<Permission>,
    pub restriction_message: Option<String>,
    pub refuses_aggregates: bool,
    pub slow_to_count: bool,
    pub no_totals: bool,
    /// A checkbox that a query takes as true unless it says otherwise.
    pub implied_filter: Option<String>,
    pub private_rows: bool,
    pub job_rows: Option<(usize, String)>,
    pub job_fields: Option<usize>,
    pub job_time: Option<Duration>,
    pub page_fault: Option<(usize, Fault)>,
    pub describe_time: Option<Duration>,
    pub retention: Option<Duration>,
}

impl Object {
    /// Every query gets 400 with this code and message, though describe calls it queryable.
    pub fn refusing_queries(mut self, code: &str, message: &str) -> Self {
        self.habits.refusal = Some((code.to_owned(), message.to_owned()));
        self
    }

    /// Every query, a count too, must have a `LIMIT` of at most this.
    pub fn needs_limit(mut self, most: impl Into<Option<usize>>) -> Self {
        self.habits.required_limit = most.into();
        self
    }

    /// Every query must have `=` on one of these fields. `IN` and `OR` will not do.
    pub fn needs_equals_on(self, fields: &[&str]) -> Self {
        let mut object = self.needs_filter_on(fields);
        object.habits.equals_only = true;
        object
    }

    /// A user with this permission needs neither the filter nor the `LIMIT`.
    pub fn unless_permitted(mut self, permission: Permission) -> Self {
        self.habits.waiver = Some(permission);
        self
    }

    /// The message for a missing filter or `LIMIT`, and for a refused aggregate.
    pub fn restriction_worded(mut self, message: &str) -> Self {
        self.habits.restriction_message = Some(message.to_owned());
        self
    }

    /// `COUNT()` and every other aggregate give `MALFORMED_QUERY`.
    pub fn refusing_aggregates(mut self) -> Self {
        self.habits.refuses_aggregates = true;
        self
    }

    /// An aggregate runs for two minutes and gives `QUERY_TIMEOUT`, whatever its filter. Only
    /// `COUNT()` with a `LIMIT` is answered.
    pub fn slow_to_count(mut self) -> Self {
        self.habits.slow_to_count = true;
        self
    }

    /// `totalSize` is -1, in a count too, as for big and external objects.
    pub fn without_totals(mut self) -> Self {
        self.habits.no_totals = true;
        self
    }

    /// The rows that `picks` accepts show [`Id::NULL`], as those of many metadata objects do.
    /// [`Record::id`](crate::Record::id) still tells them apart.
    pub fn null_ids_where(
        self,
        picks: impl Fn(&dyn FormulaRow) -> bool + Send + Sync + 'static,
    ) -> Self {
        let shown = Formula::new(
            "Id",
            move |row| if picks(row) { Id::NULL } else { row.id() },
        );
        self.with_field("Id", |field| Field {
            source: Source::Formula(shown),
            ..field
        })
    }

    /// A query that names neither this checkbox nor `Id` with `=` or `IN` gets only the rows in
    /// which it is true, as with `IsLatestVersion` of articles.
    pub fn implying_filter_on(mut self, checkbox: &str) -> Self {
        self.habits.implied_filter = Some(checkbox.to_owned());
        self
    }

    /// Adds a hidden checkbox, `IsPrivate`. Rows in which it is true come with
    /// `USING SCOPE allPrivate` alone, and the others only without it.
    pub fn with_private_rows(mut self) -> Self {
        self.habits.private_rows = true;
        self.field(Field {
            hidden: true,
            ..Field::boolean(PRIVATE).read_only()
        })
    }

    /// A Bulk job or PK chunk that matches more rows is accepted, and fails with this message.
    pub fn jobs_fail_over(mut self, rows: usize, message: &str) -> Self {
        self.habits.job_rows = Some((rows, message.to_owned()));
        self
    }

    /// A Bulk job that selects more fields is accepted, and fails with `QUERY_TOO_COMPLICATED`.
    pub fn jobs_too_complicated_over(mut self, fields: impl Into<Option<usize>>) -> Self {
        self.habits.job_fields = fields.into();
        self
    }

    /// In place of [`Settings::bulk_job_time`](crate::Settings::bulk_job_time).
    pub fn jobs_take(mut self, time: Duration) -> Self {
        self.habits.job_time = Some(time);
        self
    }

    /// Every page of a Bulk result that has more rows meets this fault of the connection, such as
    /// [`Fault::StallBody`].
    pub fn result_pages_break_over(mut self, rows: usize, fault: Fault) -> Self {
        self.habits.page_fault = Some((rows, fault));
        self
    }

    /// In place of [`Settings::describe_time`](crate::Settings::describe_time).
    pub fn describe_takes(mut self, time: Duration) -> Self {
        self.habits.describe_time = Some(time);
        self
    }

    /// A row vanishes, in no log, within a minute of reaching this age.
    pub fn keeps_rows_for(mut self, age: impl Into<Option<Duration>>) -> Self {
        self.habits.retention = age.into();
        self
    }

    /// Takes back a required filter and all that the methods of this block set, except null Ids
    /// and added fields.
    pub fn without_habits(self) -> Self {
        Self {
            habits: Habits::default(),
            ..self.needs_filter_on(&[])
        }
    }
}
