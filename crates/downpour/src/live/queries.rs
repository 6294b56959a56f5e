//! Trials of Ids and REST queries.

use std::collections::HashSet;

use downpour_salesforce::{Condition, ErrorKind, Op, Query, RecordId, Scope};

use super::subject::{FEW_ROWS, ID, Row, Subject, compare, field};
use super::{Doubt, Trial, judge, untested};
use crate::terminal::text::{counted, number};

/// At 25 bytes each once escaped, they pass the 16,384 bytes of a URL.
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
        Some(row) => Err(Doubt::Refuted(format!("the org sent the Id {}", row.id))),
        None => Ok(format!("seen on {}", rows(sample))),
    }
}

pub async fn ids_are_in_byte_order(subject: &Subject) -> Trial {
    let sample = &subject.sample.rows;
    if let Some(pair) = sample.windows(2).find(|pair| pair[0].id > pair[1].id) {
        let (first, second) = (&pair[0].id, &pair[1].id);
        return Err(Doubt::Refuted(format!(
            "ORDER BY Id put {first} before {second}"
        )));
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
        return Err(Doubt::Refuted(format!(
            "`Id > '{}'` gave {}",
            bound.id, row.id
        )));
    }
    let mut expected = sample
        .iter()
        .filter(|row| row.id > bound.id)
        .take(after.len().max(1) / 2 + 1);
    match expected.find(|row| after.iter().all(|found| found.id != row.id)) {
        Some(row) => Err(Doubt::Refuted(format!(
            "`Id > '{}'` left out {}",
            bound.id, row.id
        ))),
        None => Ok(format!("seen on {}, sorted and filtered", rows(sample))),
    }
}

pub fn pages_add_up(subject: &Subject) -> Trial {
    let sample = &subject.sample;
    let distinct = sample
        .rows
        .iter()
        .map(|row| &row.id)
        .collect::<HashSet<_>>()
        .len();
    let adds_up = distinct == sample.rows.len() && distinct as u64 == sample.total_size;
    if adds_up && sample.pages == 1 {
        return untested(format!(
            "the object's {} fit on one page",
            rows(&sample.rows)
        ));
    }
    let evidence = format!(
        "{} held {}, {} distinct, of {} announced",
        counted(sample.pages as u64, "page"),
        rows(&sample.rows),
        number(distinct as u64),
        number(sample.total_size),
    );
    judge(adds_up, evidence)
}

pub async fn count_equals_rows(subject: &Subject) -> Trial {
    let query = subject.query(vec![subject.among_few()?]);
    let read = subject.read(&query).await?.rows;
    let count = subject.client.count_each(&[query]).await.remove(0)?;
    judge(
        count == read.len() as u64,
        format!("it gave {} for {}", number(count), rows(&read)),
    )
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
        Some(row) => Err(Doubt::Refuted(format!("only query returned {}", row.id))),
        None => Ok(format!(
            "query gave {}, all among the {} of queryAll",
            rows(&live),
            all.len()
        )),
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
    let length = number(query.soql().len() as u64);
    match subject.client.query(&query).await {
        Ok(page) => {
            let found = counted(page.total_size.unwrap_or(0), "row");
            judge(
                page.total_size > Some(0),
                format!("a query of {length} characters found {found}"),
            )
        }
        Err(error) if matches!(error.kind(), ErrorKind::TooLong | ErrorKind::MalformedQuery) => {
            Err(Doubt::Refuted(error.to_string()))
        }
        Err(error) => Err(error.into()),
    }
}
