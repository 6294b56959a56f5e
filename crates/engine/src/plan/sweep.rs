//! When all rows must be compared with the org, and in which columns. Reconcile, refresh, audit,
//! backfill and repair are one read when they fall together.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::audit::{Due, ranges_for};
use crate::checkpoint::{Checkpoint, Owed};
use crate::decode::Changes;
use crate::fetch::{Read, Span};
use crate::schema::Source;
use crate::watermark::{OrgTime, has_elapsed};
use crate::{Mode, Period, Projection};

/// The checkpoint holds one that had to stop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sweep {
    /// When the pass began that started it.
    pub began: OrgTime,
    /// Where the pass after that one starts.
    pub settled_before: OrgTime,
    /// The table's `synced_at` then, once the sweep has outlived that pass.
    pub synced_at: Option<DateTime<Utc>>,
    pub columns: BTreeSet<String>,
    pub read: Read,
    /// Rows that the org does not list are deleted.
    pub reconciles: bool,
    /// Every field that can change with no stamp is among the columns.
    pub refreshes: bool,
    /// A difference in formulas alone is written.
    pub writes_formulas: bool,
    /// Rows that were flagged as deleted go too, once the org no longer lists them.
    pub drops_flagged: bool,
    /// Every value of the rows in its span is compared and mended.
    #[serde(default)]
    pub audits: bool,
    /// A field that differs under the same stamp is added to `refresh`.
    #[serde(default)]
    pub learns: bool,
    /// Only a schedule asks for it, so the table is complete without it.
    #[serde(default)]
    pub is_periodic: bool,
    /// It stands in for a read of changes.
    #[serde(default)]
    pub is_full_read: bool,
    /// For people.
    pub reasons: String,
}

impl Sweep {
    pub fn select(&mut self, projection: &Projection) {
        let names = projection.column_names().into_iter();
        self.columns = names.map(String::from).collect();
    }

    pub fn is_of_whole_table(&self) -> bool {
        self.read.span == Span::everything()
    }

    pub fn projection(&self, source: &Source) -> Arc<Projection> {
        source
            .whole
            .narrow(|field| self.columns.contains(&field.column.name))
    }
}

impl Plan {
    /// Takes the checkpoint as the steps left it, since a read that falls short owes a comparison.
    pub fn sweep(&self, checkpoint: &Checkpoint) -> Option<Sweep> {
        let (whole, owed) = (&self.source.whole, &checkpoint.owed);
        let replaces = self.reads_all && self.settings.mode == Mode::Replace;
        let is_refresh_due = replaces
            || (self.needs_refresh()
                && self.is_due(self.settings.refresh, checkpoint.refreshed_at));
        let is_reconcile_due = self.is_due(self.settings.reconcile, checkpoint.reconciled_at);
        let is_audit_due = self.is_audit_due(checkpoint, is_refresh_due || is_reconcile_due);
        let reasons = [
            (self.reads_all, "full read"),
            (owed.repair, "repair"),
            (!owed.backfill.is_empty(), "backfill"),
            (is_refresh_due, "refresh"),
            (owed.reconcile || is_reconcile_due, "reconcile"),
            (is_audit_due, "audit"),
        ];
        let reasons: Vec<_> = reasons
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, why)| why)
            .collect();
        if reasons.is_empty() {
            return None;
        }
        let mends_all = owed.repair || is_audit_due;
        let is_whole = self.reads_all || mends_all;
        let projection = whole.narrow(|field| {
            // Where a row cannot be read again by its Id, it must come whole the first time.
            is_whole
                || !self.source.looks_up_ids()
                || owed.backfill.contains(&field.column.name)
                || (is_refresh_due && field.changes != Changes::WithStamp)
        });
        let mut sweep = Sweep {
            // Any sweep lists every Id, so the next reconcile may as well be now.
            reconciles: is_whole || owed.reconcile || self.settings.reconcile != Period::Never,
            refreshes: is_refresh_due || mends_all,
            writes_formulas: is_refresh_due || mends_all || !owed.backfill.is_empty(),
            drops_flagged: replaces,
            is_full_read: self.reads_all,
            audits: mends_all || (is_whole && is_refresh_due),
            is_periodic: !self.reads_all && *owed == Owed::default(),
            reasons: reasons.join(" and "),
            ..self.audit_of(Span::everything())
        };
        sweep.select(&projection);
        Some(sweep)
    }

    /// The audit of some rows.
    pub fn audit_of(&self, span: Span) -> Sweep {
        let reconciles = match (self.settings.reconcile, self.settings.audit) {
            (Period::Every(reconcile), Period::Every(audit)) => reconcile > audit,
            _ => true,
        };
        let mut sweep = Sweep {
            began: self.began(),
            settled_before: self.watermark.start(self.settings.lookback),
            synced_at: None,
            columns: BTreeSet::new(),
            read: Read::new(span, None),
            refreshes: false,
            writes_formulas: true,
            drops_flagged: false,
            is_full_read: false,
            audits: true,
            learns: self.is_trusted,
            is_periodic: true,
            reasons: "audit".into(),
            reconciles,
        };
        sweep.select(&self.source.whole);
        sweep
    }

    /// A part of the table whose audit is due. [`sweep`](Self::sweep) audits all of it at once.
    pub fn audit_range(&self, checkpoint: &Checkpoint) -> Option<Due> {
        self.audit_due(checkpoint)
            .filter(|due| due.rows.is_some() || due.span != Span::everything())
    }

    fn audit_due(&self, checkpoint: &Checkpoint) -> Option<Due> {
        let period = every(self.settings.audit).filter(|_| !self.is_first_pass)?;
        let rows = if self.source.pages_by_id() {
            self.stored_rows
        } else {
            0
        };
        let mut due = checkpoint.audit.due(self.began(), period, rows)?;
        if period.is_zero() || !self.source.pages_by_id() {
            (due.span, due.rows) = (Span::everything(), None);
        }
        Some(due)
    }

    /// A small table's audit takes no more calls than its daily comparison, so it takes the place of
    /// the last one before it would fall due.
    fn is_audit_due(&self, checkpoint: &Checkpoint, is_swept_anyway: bool) -> bool {
        let periods = every(self.settings.audit).zip(self.sweep_period());
        let is_due_soon =
            periods
                .zip(checkpoint.audit.oldest())
                .is_some_and(|((audit, sweep), last)| {
                    let elapsed = (self.began() - last).to_std().unwrap_or_default();
                    elapsed.saturating_add(sweep) > audit
                });
        let is_due = self.audit_due(checkpoint).is_some() && self.audit_range(checkpoint).is_none();
        is_due || (is_swept_anyway && is_due_soon && ranges_for(self.stored_rows) == 1)
    }

    /// Some values can change where a read of changes does not look.
    fn needs_refresh(&self) -> bool {
        let mut fields = self.source.whole.fields.iter();
        fields.any(|field| field.changes != Changes::WithStamp)
            || self.reads_clock
            || !self.source.filters_by_cursor()
    }

    /// How often all rows are listed, for `refresh` or for `reconcile`.
    pub(super) fn sweep_period(&self) -> Option<Duration> {
        let refresh = every(self.settings.refresh).filter(|_| self.needs_refresh());
        refresh
            .into_iter()
            .chain(every(self.settings.reconcile))
            .min()
    }

    pub(super) fn is_due(&self, period: Period, last: OrgTime) -> bool {
        !self.is_first_pass && every(period).is_some_and(|it| has_elapsed(it, last, self.began()))
    }
}

pub(super) fn every(period: Period) -> Option<Duration> {
    match period {
        Period::Every(period) => Some(period),
        Period::Never => None,
    }
}
