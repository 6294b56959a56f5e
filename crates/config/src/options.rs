//! The keys of one `[defaults]` or `[objects.NAME]` table.

use downpour_model::settings::{
    Absent, Api, Deletes, Drift, FindChanges, Mode, ObjectSettings, OnAdded, OnDropped, OnRetyped,
    Period, ReadSettings, Schedule, Scope, Split,
};
use downpour_salesforce::{Filter, ObjectName, RecordId};

use super::reader::{Entry, Section};
use super::{destination, keys, transforms};
use crate::failure::Result;
use crate::typed;

/// Leaves room for suffixes within the 255 bytes of a file name.
const LONGEST_TABLE_NAME: usize = 128;
const LARGEST_PAGE: u32 = 1_000_000;

/// `base`, with what `section` says instead.
pub fn overridden(base: &ObjectSettings, section: &Section) -> Result<ObjectSettings> {
    let mut own = base.clone();
    target(&mut own, section)?;
    upkeep(&mut own, section)?;
    scope(&mut own.scope, section)?;
    reading(&mut own.reading, section)?;
    section.set("schedule", &mut own.schedule, schedule)?;
    section.set("priority", &mut own.priority, |entry| {
        entry.number(-1_000_000..=1_000_000)
    })?;
    transforms::read(&mut own.transforms, section)?;
    section.set("api", &mut own.api, |entry| {
        entry.choice(&[
            ("auto", Api::Auto),
            ("rest", Api::Rest),
            ("bulk", Api::Bulk),
            ("bulk1", Api::Bulk1),
        ])
    })?;
    Ok(own)
}

fn target(own: &mut ObjectSettings, section: &Section) -> Result<()> {
    section.set_some("table", &mut own.table, table_name)?;
    section.set_some("description", &mut own.description, |entry| {
        entry.text().map(str::to_owned)
    })?;
    destination::table_options(&mut own.storage, section)?;
    section.set("partition_by", &mut own.partition_by, |entry| {
        entry.names(r#"["Region__c"]"#)
    })?;
    section.set("mode", &mut own.mode, |entry| {
        use Mode::{Append, Merge, Replace};
        entry.choice(&[("merge", Merge), ("append", Append), ("replace", Replace)])
    })?;
    section.set("key", &mut own.key, |entry| {
        entry.names(r#"["Email__c", "Region__c"]"#)
    })?;
    section.set("deletes", &mut own.deletes, |entry| {
        entry.choice(&[("mark", Deletes::Mark), ("remove", Deletes::Remove)])
    })?;
    section.set("history", &mut own.history, Entry::flag)?;
    section.set("json", &mut own.json, Entry::flag)
}

fn upkeep(own: &mut ObjectSettings, section: &Section) -> Result<()> {
    section.set("lookback", &mut own.lookback, Entry::duration)?;
    section.set("refresh", &mut own.refresh, period)?;
    section.set("refresh_fields", &mut own.refresh_fields, |entry| {
        entry.rules(r#"["Score__c", "Last*Date"]"#)
    })?;
    section.set("reconcile", &mut own.reconcile, period)?;
    section.set("audit", &mut own.audit, period)?;
    section.set("absent", &mut own.absent, |entry| {
        entry.choice(&[
            ("auto", Absent::Auto),
            ("guard", Absent::Guard),
            ("delete", Absent::Delete),
            ("keep", Absent::Keep),
        ])
    })?;
    section.read("drift", |entry| drift(&mut own.drift, entry))?;
    Ok(())
}

fn scope(scope: &mut Scope, section: &Section) -> Result<()> {
    section.set_some("where", &mut scope.filter, |entry| {
        Filter::parse(entry.word()?).map_err(|error| entry.error(&error, error.hint()))
    })?;
    section.set_some("start", &mut scope.start, Entry::instant)?;
    section.set_some("end", &mut scope.end, Entry::instant)?;
    section.set("initial_load", &mut scope.initial_load, Entry::flag)?;
    section.set("include_deleted", &mut scope.include_deleted, Entry::flag)?;
    section.set_some("chunk_start", &mut scope.chunk_start, record_id)
}

fn reading(reading: &mut ReadSettings, section: &Section) -> Result<()> {
    section.set("cursor", &mut reading.cursor, |entry| {
        entry.names(r#"["LastModifiedDate"]"#)
    })?;
    section.set("changes", &mut reading.changes, |entry| {
        use FindChanges::{Auto, Query, Updated};
        entry.choice(&[("auto", Auto), ("query", Query), ("updated", Updated)])
    })?;
    section.set("split", &mut reading.split, |entry| {
        entry.choice(&[
            ("auto", Split::Auto),
            ("none", Split::None),
            ("id", Split::Id),
            ("month", Split::Month),
        ])
    })?;
    section.set_some("chunk_size", &mut reading.chunk_size, |entry| {
        entry.number(100..=250_000)
    })?;
    section.set_some("chunk_parent", &mut reading.chunk_parent, |entry| {
        ObjectName::new(entry.word()?).map_err(|error| entry.wrong_value(error.hint()))
    })?;
    section.read("fetch_size", |entry| fetch_size(reading, entry))?;
    Ok(())
}

fn fetch_size(reading: &mut ReadSettings, entry: &Entry) -> Result<()> {
    let page = |entry: &Entry| entry.number(1..=LARGEST_PAGE);
    if entry.scalar().is_some() {
        let both = Some(page(entry)?);
        (reading.initial_page, reading.incremental_page) = (both, both);
        return Ok(());
    }
    let example = "{ initial = 50000, incremental = 2000 }";
    let section = entry.inline_section(keys::FETCH_SIZE, example)?;
    section.set_some("initial", &mut reading.initial_page, page)?;
    section.set_some("incremental", &mut reading.incremental_page, page)
}

fn record_id(entry: &Entry) -> Result<RecordId> {
    typed::record_id(entry.word()?).map_err(|error| entry.wrong_value(error.hint()))
}

fn period(entry: &Entry) -> Result<Period> {
    if entry
        .scalar()
        .is_some_and(|text| text.eq_ignore_ascii_case("never"))
    {
        return Ok(Period::Never);
    }
    entry.duration().map(Period::Every).map_err(|mut failure| {
        failure.problem.hint += "; \"0s\" is every pass and \"never\" is off";
        failure
    })
}

fn schedule(entry: &Entry) -> Result<Schedule> {
    let typed = entry.scalar().unwrap_or_default();
    if typed.starts_with('@') || typed.contains('*') || typed.split_whitespace().count() >= 5 {
        return Schedule::cron(&typed).map_err(|why| {
            entry.wrong_value(format!(
                "{why}; cron has minute, hour, day, month and weekday, as in \"*/15 * * * *\""
            ))
        });
    }
    match entry.duration() {
        Ok(period) if period.as_secs() == 0 => Err(entry.wrong_value("use at least \"1s\"")),
        Ok(period) => Ok(Schedule::Every(period)),
        Err(mut failure) => {
            failure.problem.hint += ", or a cron expression such as \"0 2 * * *\"";
            Err(failure)
        }
    }
}

fn drift(drift: &mut Drift, entry: &Entry) -> Result<()> {
    let example = r#"{ added = "backfill", dropped = "keep", retyped = "convert" }"#;
    let section = entry.inline_section(keys::DRIFT, example)?;
    section.set("added", &mut drift.added, |entry| {
        use OnAdded::{Backfill, Ignore, Stop};
        entry.choice(&[("backfill", Backfill), ("ignore", Ignore), ("stop", Stop)])
    })?;
    section.set("dropped", &mut drift.dropped, |entry| {
        use OnDropped::{Drop, Keep, Stop};
        entry.choice(&[("keep", Keep), ("drop", Drop), ("stop", Stop)])
    })?;
    section.set("retyped", &mut drift.retyped, |entry| {
        entry.choice(&[("convert", OnRetyped::Convert), ("stop", OnRetyped::Stop)])
    })
}

/// A table's name becomes a folder's, and Delta readers pass over those that start with `_`.
fn table_name(entry: &Entry) -> Result<String> {
    let name = entry.word()?;
    let is_valid = name.len() <= LONGEST_TABLE_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !is_valid {
        return Err(entry.wrong_value(format!(
            "use up to {LONGEST_TABLE_NAME} letters, digits, `_` and `-`, with a letter or digit first"
        )));
    }
    Ok(name.to_owned())
}
