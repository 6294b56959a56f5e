//! getDeleted and getUpdated.

use std::ops::RangeInclusive;

use chrono::TimeDelta;
use serde_json::json;

use super::{Answer, ApiError, Call, Reply, State};
use crate::clock::{Time, parse_iso, rest, stored, whole_minute};
use crate::store::{STAMP, Table};

const REACH: TimeDelta = TimeDelta::days(30);

fn bad_date(message: &str) -> ApiError {
    ApiError::bad_request("INVALID_REPLICATION_DATE", message)
}

impl State {
    pub(super) fn deleted(&self, call: &Call) -> Answer {
        let (table, window) = self.window(call)?;
        if *window.end() - *window.start() <= TimeDelta::minutes(1) {
            return Err(bad_date(
                "startDate must be at least one minute greater than endDate",
            ));
        }
        if *window.end() > self.db.now && !self.settings.deleted_end_may_be_ahead {
            return Err(bad_date("endDate cannot be in the future"));
        }
        if *window.start() < table.log_start && self.db.quirks.purged_window_is_an_error {
            return Err(bad_date("startDate before org replication enabled date"));
        }
        // All history objects share one log.
        let shares_log = |other: &&Table| {
            std::ptr::eq(*other, table) || table.object.is_history() && other.object.is_history()
        };
        let log = self
            .db
            .visible_tables()
            .filter(shares_log)
            .flat_map(|table| &table.delete_log);
        let entries: Vec<_> = log
            .filter(|entry| !entry.hidden && window.contains(&entry.at))
            .collect();
        self.check_size(entries.len())?;
        let records = entries
            .iter()
            .map(|entry| json!({"id": entry.id.as_str(), "deletedDate": rest(entry.at)}));
        Ok(Reply::json(&json!({
            "deletedRecords": records.collect::<Vec<_>>(),
            "earliestDateAvailable": rest(table.log_start),
            "latestDateCovered": rest(self.covered(&window)),
        })))
    }

    pub(super) fn updated(&self, call: &Call) -> Answer {
        let (table, window) = self.window(call)?;
        if window.start() >= window.end() {
            return Err(bad_date("startDate must be before endDate"));
        }
        let (start, end) = (stored(*window.start()), stored(*window.end()));
        let stamp = ["SystemModstamp", "LastModifiedDate"]
            .iter()
            .find_map(|name| table.field(name)?.slot())
            .unwrap_or(STAMP);
        let rows = table.rows.values().filter(|row| {
            row.is_returned(false) && (&*start..=&*end).contains(&&*row.cells.get(stamp).text)
        });
        let ids: Vec<_> = rows.map(|row| row.id.as_str()).collect();
        self.check_size(ids.len())?;
        Ok(Reply::json(
            &json!({"ids": ids, "latestDateCovered": rest(self.covered(&window))}),
        ))
    }

    fn window(&self, call: &Call) -> Result<(&Table, RangeInclusive<Time>), ApiError> {
        let table = &self.db.tables[self.table_in_path(call)?];
        if !table.object.replicateable {
            return Err(ApiError::bad_request(
                "INVALID_TYPE",
                format!("sObject type {} is not replicable", table.object.name),
            ));
        }
        let minute = |name| {
            let time = call.param(name).and_then(parse_iso).map(whole_minute);
            time.ok_or_else(|| {
                bad_date(&format!(
                    "{name} must be a URL-encoded ISO 8601 date and time"
                ))
            })
        };
        let window = minute("start")?..=minute("end")?;
        if *window.start() < whole_minute(self.db.now) - REACH {
            return Err(bad_date("startDate cannot be more than 30 days ago"));
        }
        Ok((table, window))
    }

    fn check_size(&self, ids: usize) -> Result<(), ApiError> {
        let most = self.settings.replication_ids;
        let refusal = || {
            ApiError::bad_request(
                "EXCEEDED_ID_LIMIT",
                format!("ID limit exceeded: more than {most} records"),
            )
        };
        (ids <= most).then_some(()).ok_or_else(refusal)
    }

    /// Never past the start of the oldest open transaction, whatever objects that touches.
    fn covered(&self, window: &RangeInclusive<Time>) -> Time {
        let settled = self
            .db
            .open_transactions
            .values()
            .copied()
            .fold(self.db.now, Time::min);
        let covered = whole_minute(settled).min(*window.end());
        if self.db.quirks.covered_date_can_precede_start {
            covered
        } else {
            covered.max(*window.start())
        }
    }
}
