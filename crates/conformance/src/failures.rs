//! Each test tries every fault at every request in turn.

use downpour_delta::testing::Fault;
use downpour_destination::{Error, Table};

use super::Breakable;
use crate::rows::*;

type Fresh<'a> = &'a dyn Fn() -> Box<dyn Breakable>;

const FAULTS: [Fault; 5] = [
    Fault::FailBefore,
    Fault::FailAfter,
    Fault::DiskFull,
    Fault::Die,
    Fault::DieAfter,
];

async fn open(storage: &dyn Breakable) -> Box<dyn Table> {
    storage
        .connect()
        .open("Account", &storage.options())
        .await
        .unwrap()
}

/// Nine commits, so that the next is one that destinations do extra work for.
async fn filled(storage: &dyn Breakable) -> Box<dyn Table> {
    let mut table = open(storage).await;
    for commit in 0..9 {
        upsert(&mut *table, &rows(commit * 2..commit * 2 + 2, 1), "old").await;
    }
    table
}

pub async fn a_failed_commit_leaves_all_or_nothing_and_says_which(fresh: Fresh<'_>) {
    let (old, change) = (rows(0..18, 1), rows([3, 4, 5, 30], 2));
    let new = merged(old.clone(), change.clone());
    let mut stood_though_reported_failed = false;
    for fault in FAULTS {
        for requests in 0.. {
            let storage = fresh();
            let mut table = filled(&*storage).await;
            storage.strike_after(requests, fault);
            let outcome = try_upsert(&mut *table, &change, "new").await;
            if outcome.is_err() {
                // It may fail too, and must not delete what a commit that stands needs.
                let _ = table.reload().await;
            }
            if !storage.mend() {
                break;
            }

            let mut table = open(&*storage).await;
            let stands = checkpoint(&*table) == Some("new");
            let context = format!("{fault:?} after {requests} requests: {outcome:?}");
            assert_eq!(
                &contents(&*table).await,
                if stands { &new } else { &old },
                "{context}"
            );
            match outcome {
                Err(Error::OutcomeUnknown { .. }) => stood_though_reported_failed |= stands,
                other => assert_eq!(stands, other.is_ok(), "{context}"),
            }
            upsert(&mut *table, &change, "again").await;
            table.maintain().await.unwrap();
            assert_eq!(contents(&*open(&*storage).await).await, new, "{context}");
        }
    }
    assert!(stood_though_reported_failed);
}

pub async fn a_crash_before_the_first_commit_leaves_nothing_foreign(fresh: Fresh<'_>) {
    for requests in 0.. {
        let storage = fresh();
        let mut table = open(&*storage).await;
        storage.strike_after(requests, Fault::DieAfter);
        let _ = try_upsert(&mut *table, &rows(0..3, 1), "lost").await;
        if !storage.mend() {
            break;
        }
        let mut table = open(&*storage).await;
        let listed = storage.connect().tables().await.unwrap();
        assert_eq!(listed.is_empty(), table.stored().is_none());
        upsert(&mut *table, &rows(0..3, 2), "first").await;
        assert_eq!(contents(&*table).await, rows(0..3, 2));
    }
}

pub async fn failed_upkeep_changes_nothing_that_readers_see(fresh: Fresh<'_>) {
    for fault in [Fault::FailAfter, Fault::Die] {
        for requests in 0.. {
            let storage = fresh();
            let mut table = filled(&*storage).await;
            upsert(&mut *table, &rows([0], 1), "last").await;
            let revision = table.stored().unwrap().revision;
            storage.strike_after(requests, fault);
            if table.maintain().await.is_err() {
                let _ = table.reload().await;
            }
            if !storage.mend() {
                break;
            }
            let mut table = open(&*storage).await;
            table.maintain().await.unwrap();
            let stored = table.stored().unwrap();
            assert_eq!((stored.revision, stored.disturbed), (revision, false));
            assert_eq!(checkpoint(&*table), Some("last"));
            assert_eq!(contents(&*table).await, rows(0..18, 1));
        }
    }
}

pub async fn a_half_discarded_hidden_table_is_whole_or_absent(fresh: Fresh<'_>) {
    for requests in 0.. {
        let storage = fresh();
        let destination = storage.connect();
        // The second round starts from whatever the first one left.
        for round in 0..2 {
            let mut hidden = destination.open_hidden("Account").await.unwrap();
            upsert(&mut *hidden, &rows(0..2, round), "hidden").await;
            upsert(&mut *hidden, &rows(1..3, round), "hidden").await;
            assert_eq!(contents(&*hidden).await, rows(0..3, round));
            storage.strike_after(requests, Fault::Die);
            let _ = destination.discard_hidden("Account").await;
            let struck = storage.mend();

            let hidden = destination.open_hidden("Account").await.unwrap();
            if hidden.stored().is_some() {
                assert!(struck);
                assert_eq!(contents(&*hidden).await, rows(0..3, round));
            } else if !struck && round == 0 {
                return;
            }
        }
    }
}

pub async fn a_failed_insert_cannot_be_committed(fresh: Fresh<'_>) {
    let storage = fresh();
    let mut table = filled(&*storage).await;
    table.clear();
    let too_narrow = batch(&rows([1], 1)).project(&[0]).unwrap();
    assert!(table.insert(too_narrow).await.is_err());
    assert!(table.commit("partial".into()).await.is_err());
    assert_eq!(contents(&*open(&*storage).await).await, rows(0..18, 1));
}
