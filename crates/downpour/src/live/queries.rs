//! Trials of Ids and REST queries.

use std::collections::HashSet;

use downpour_salesforce::{Condition, ErrorKind, Op, Query, RecordId, Scope};

use super::subject::{FEW_ROWS, ID, Row, Subject, compare, field};
use super::trial::{Evidence, Trial, Unproven, refuted, untested};
use crate::terminal::text::{counted, number};

/// At 25 bytes each once escaped, this many Ids pass the 16,384 bytes of a URL.
const IDS_IN_A_LONG_QUERY: usize = 800;

fn rows(rows: &[Row]) -> String {
    counted(rows.len() as u64, "row")
}

pub fn ids_are_well_formed(subject: &Subject) -> Trial {
    let is_well_formed = |id: &str| {
        let completed = id.get(..15).and_then(|short| RecordId::parse(short).ok());
        completed.is_some_and(|completed| completed.as_str() == id)
    };
    let sample = &subject.sample.rows;
    match sample.iter().find(|row| !is_well_formed(&row.id)) {
        Some(row) => refuted(format!("the org sent the Id {}", row.id)),
        None => Ok(Evidence::of(format!("seen on {}", rows(sample))).with("rows", sample.len())),
    }
}

pub async fn ids_are_in_byte_order(subject: &Subject) -> Trial {
    let sample = &subject.sample.rows;
    if let Some(pair) = sample.windows(2).find(|pair| pair[0].id > pair[1].id) {
        let (first, second) = (&pair[0].id, &pair[1].id);
        return refuted(format!("ORDER BY Id put {first} before {second}"));
    }
    if sample.len() < 3 {
        return untested(format!("the object has only {}", rows(sample)));
    }
    let bound = &subject.few()[subject.few().len() / 2];
    let query = subject.by_id(
        vec![compare(ID, Op::Gt, bound.id_literal()?)],
        FEW_ROWS as u32,
    );
    let after = subject.read(&query).await?.rows;
    if let Some(row) = after.iter().find(|row| row.id <= bound.id) {
        return refuted(format!("`Id > '{}'` gave {}", bound.id, row.id));
    }
    let mut expected = sample
        .iter()
        .filter(|row| row.id > bound.id)
        .take(after.len().max(1) / 2 + 1);
    match expected.find(|row| after.iter().all(|found| found.id != row.id)) {
        Some(row) => refuted(format!("`Id > '{}'` left out {}", bound.id, row.id)),
        None => Ok(
            Evidence::of(format!("seen on {}, sorted and filtered", rows(sample)))
                .with("rows", sample.len()),
        ),
    }
}

pub async fn ids_can_descend(subject: &Subject) -> Trial {
    let few = subject.few();
    if few.len() < 3 {
        return untested(format!("the object has only {}", rows(few)));
    }
    let query = Query {
        is_descending: true,
        ..subject.by_id(vec![subject.among_few()?], 2)
    };
    let page = subject
        .client
        .query(&query)
        .await
        .map_err(Unproven::if_refused)?;
    let given = Row::all_in(page.records_json())?;
    let given: Vec<&str> = given.iter().map(|row| row.id.as_str()).collect();
    let greatest = few.iter().rev().take(2).map(|row| row.id.as_str());
    let is_right = greatest.eq(given.iter().copied());
    let verb = if is_right { "are" } else { "are not" };
    let given = given.join(", ");
    Evidence::of(format!("it gave [{given}], which {verb} the two greatest")).judge(is_right)
}

pub fn pages_add_up(subject: &Subject) -> Trial {
    let sample = &subject.sample;
    let distinct = sample
        .rows
        .iter()
        .map(|row| &row.id)
        .collect::<HashSet<_>>()
        .len();
    let adds_up = distinct == sample.rows.len()
        && sample
            .total_size
            .is_none_or(|total| total == distinct as u64);
    if adds_up && sample.total_size.is_none() {
        return untested("the org does not say how many rows a query of this object has");
    }
    if adds_up && sample.pages == 1 {
        return untested(format!(
            "the object's {} fit on one page",
            rows(&sample.rows)
        ));
    }
    let evidence = format!(
        "{} held {}, {} distinct, of {}",
        counted(sample.pages as u64, "page"),
        rows(&sample.rows),
        number(distinct as u64),
        sample
            .total_size
            .map_or("an unknown number".into(), |total| number(total)
                + " announced"),
    );
    let mut evidence = Evidence::of(evidence)
        .with("pages", sample.pages)
        .with("rows", sample.rows.len())
        .with("distinct", distinct);
    evidence
        .measures
        .extend(sample.total_size.map(|total| ("announced", total as i64)));
    evidence.judge(adds_up)
}

pub async fn count_equals_rows(subject: &Subject) -> Trial {
    let query = subject.query(vec![subject.among_few()?]);
    let read = subject.read(&query).await?.rows;
    let count = subject.client.count_each(&[query]).await.remove(0)?;
    Evidence::of(format!("it gave {} for {}", number(count), rows(&read)))
        .with("count", count)
        .with("rows", read.len())
        .judge(count == read.len() as u64)
}

pub async fn count_takes_a_limit(subject: &Subject) -> Trial {
    let limit = subject.few().len().div_ceil(2) as u32;
    let plain = subject.query(vec![subject.among_few()?]);
    let limited = Query {
        limit: Some(limit),
        ..plain.clone()
    };
    let mut counts = subject.client.count_each(&[plain, limited]).await;
    let all = counts.remove(0)?;
    let count = counts.remove(0).map_err(Unproven::if_refused)?;
    if all <= limit.into() {
        return untested(format!("the object has only {}", counted(all, "row")));
    }
    Evidence::of(format!(
        "with LIMIT {limit} it gave {count} for {}",
        counted(all, "row")
    ))
    .with("limit", limit)
    .with("count", count)
    .with("rows", all)
    .judge(count == u64::from(limit))
}

pub async fn query_all_has_all(subject: &Subject) -> Trial {
    let all = subject.query(vec![subject.among_few()?]);
    let live = Query {
        scope: Scope::Live,
        ..all.clone()
    };
    let live = subject.read(&live).await?.rows;
    let all = subject.read(&all).await?.rows;
    match live
        .iter()
        .find(|row| all.iter().all(|other| other.id != row.id))
    {
        Some(row) => refuted(format!("only query returned {}", row.id)),
        None => Ok(Evidence::of(format!(
            "query gave {}, all among the {} of queryAll",
            rows(&live),
            all.len()
        ))
        .with("live_rows", live.len())
        .with("rows", all.len())),
    }
}

pub async fn long_query_passes(subject: &Subject) -> Trial {
    let ids = subject
        .few()
        .iter()
        .cycle()
        .take(IDS_IN_A_LONG_QUERY)
        .map(Row::id_literal);
    let query = subject.query(vec![Condition::In(field(ID), ids.collect::<Trial<_>>()?)]);
    let length = query.soql().len();
    match subject.client.query(&query).await {
        Ok(page) => {
            let found = Row::all_in(page.records_json())?;
            let (characters, found_rows) = (number(length as u64), rows(&found));
            Evidence::of(format!(
                "a query of {characters} characters gave a page of {found_rows}"
            ))
            .with("characters", length)
            .with("rows", found.len())
            .judge(!found.is_empty() || page.next.is_some())
        }
        Err(error) if matches!(error.kind(), ErrorKind::TooLong | ErrorKind::MalformedQuery) => {
            Err(Unproven::refuted_by(error))
        }
        Err(error) => Err(error.into()),
    }
}
