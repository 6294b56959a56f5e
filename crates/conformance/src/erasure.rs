//! After `erase_past`, a row that is gone is in no stored byte and in no file's name.

use std::io::Read;
use std::sync::Arc;

use arrow_array::StringArray;
use downpour_delta::testing::Fault;
use downpour_destination::{ColumnType, Definition, Result, Table};
use flate2::bufread::DeflateDecoder;
use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::rows::*;
use crate::{Breakable, Rig, Variant};

/// No part of it repeats, so Snappy leaves it as it is. It is also its file's greatest value.
pub const SECRET: &str = "qZ7xK2vW9j";

pub fn holds_secret(name: &str, content: &[u8]) -> bool {
    let mut bytes = [name.as_bytes(), content].concat();
    if content.starts_with(b"Obj") {
        // Each of Avro's blocks is a marker, a count below 64, a length, and deflated rows.
        let marker = &content[content.len() - 16..];
        for start in (0..content.len() - 18).filter(|&at| content[at..].starts_with(marker)) {
            let rest = &content[start + 17..];
            let rows = &rest[1 + rest.iter().take_while(|&&byte| byte >= 0x80).count()..];
            DeflateDecoder::new(rows).read_to_end(&mut bytes).unwrap();
        }
    }
    String::from_utf8_lossy(&bytes).contains(SECRET)
}

async fn traces(rig: &Rig) -> Vec<String> {
    let store = rig.store.new_process();
    let mut traces = Vec::new();
    for file in store.list(None).try_collect::<Vec<_>>().await.unwrap() {
        let content = store.get(&file.location).await.unwrap().bytes().await;
        let name = file.location.to_string();
        traces.extend(holds_secret(&name, &content.unwrap()).then_some(name));
    }
    traces
}

fn local_traces(path: &std::path::Path) -> Vec<String> {
    let name = path.display().to_string();
    let content = std::fs::read(path).unwrap_or_default();
    let mut traces = Vec::from_iter(holds_secret(&name, &content).then_some(name));
    for entry in std::fs::read_dir(path).into_iter().flatten() {
        traces.extend(local_traces(&entry.unwrap().path()));
    }
    traces
}

fn texts(variant: Variant) -> Definition {
    other(ColumnType::Text, variant.is_partitioned)
}

async fn add(table: &mut dyn Table, variant: Variant, first: u32, values: &[&str]) -> Result<()> {
    let values = Arc::new(StringArray::from(values.to_vec()));
    table.define(&texts(variant))?;
    table
        .insert(numbered(&texts(variant), first, values))
        .await?;
    table.commit("added".into()).await
}

/// Commits the secret among other rows, then `commits` times more, and removes it.
async fn with_a_past(table: &mut dyn Table, variant: Variant, first: u32, commits: u32) {
    let values = ["a", "a", "b", SECRET];
    add(table, variant, first, &values).await.unwrap();
    for row in first + 4..first + 4 + commits {
        add(table, variant, row, &["c"]).await.unwrap();
    }
    let found = table.find(&ids([first + 3]), &[]).await.unwrap();
    table.remove(&found.refs);
    table.commit("removed".into()).await.unwrap();
}

/// All that erasing must leave as it is.
async fn present(table: &dyn Table) -> impl PartialEq + std::fmt::Debug + use<> {
    let stored = table.stored().unwrap().clone();
    let rows = in_id_order(&scan(table, &["Id", "Other"]).await);
    (rows, stored.checkpoint, stored.revision, stored.disturbed)
}

pub async fn no_stored_byte_holds_an_erased_row(variant: Variant) {
    for is_hidden in [false, true] {
        let rig = Rig::new(variant);
        let open = async || match is_hidden {
            true => rig.connect().open_hidden("Account.rows").await.unwrap(),
            false => rig.open().await,
        };
        let die_with_the_secret = async || {
            let mut table = open().await;
            rig.strike_after(1, Fault::Die);
            add(&mut *table, variant, 999, &[SECRET]).await.unwrap_err();
            rig.mend();
            assert_ne!(traces(&rig).await, [""; 0]);
        };
        die_with_the_secret().await;
        let mut table = open().await;
        table.erase_past().await.unwrap();
        assert_eq!(traces(&rig).await, [""; 0], "before a first commit");

        // A Delta checkpoint falls on each of the erasing commits in turn, and on none.
        for (round, commits) in [12, 0, 6, 7, 8].into_iter().enumerate() {
            with_a_past(&mut *table, variant, round as u32 * 100, commits).await;
            die_with_the_secret().await;
            let before = present(&*table).await;
            table.erase_past().await.unwrap();
            assert_eq!(traces(&rig).await, [""; 0], "{commits} commits");
            assert_eq!(present(&*table).await, before);
            assert_eq!(present(&*open().await).await, before);
        }
    }
}

pub async fn no_local_file_holds_an_erased_row(variant: Variant, folder: &std::path::Path) {
    let (destination, options) = (variant.local(folder), variant.options());
    let mut table = destination.open("Account", &options).await.unwrap();
    with_a_past(&mut *table, variant, 0, 1).await;
    assert_ne!(local_traces(folder), [""; 0]);
    table.erase_past().await.unwrap();
    assert_eq!(local_traces(folder), [""; 0]);
}

pub async fn erasing_is_finished_after_a_crash_at_any_request(variant: Variant) {
    for requests in 0.. {
        let rig = Rig::new(variant);
        let mut table = rig.open().await;
        with_a_past(&mut *table, variant, 0, 1).await;
        let before = present(&*table).await;
        rig.strike_after(requests, Fault::Die);
        let outcome = table.erase_past().await;
        let has_struck = rig.mend();
        let mut table = rig.open().await;
        assert_eq!(present(&*table).await, before, "{requests} requests");
        if outcome.is_err() {
            table.erase_past().await.unwrap();
        }
        assert_eq!(traces(&rig).await, [""; 0], "{requests} requests");
        assert_eq!(present(&*rig.open().await).await, before);
        if !has_struck {
            break;
        }
    }
}

pub async fn a_first_commit_whose_files_were_erased_is_refused(variant: Variant) {
    let rig = Rig::new(variant);
    let mut loading = rig.open().await;
    // Enough that some file is finished before the commit.
    let mut random = fastrand::Rng::with_seed(1);
    let text = |_| String::from_iter((0..10_000).map(|_| random.alphanumeric()));
    let values = Vec::from_iter((0..400).map(text));
    let values = Arc::new(StringArray::from(values));
    loading.define(&texts(variant)).unwrap();
    let rows = numbered(&texts(variant), 0, values);
    loading.insert(rows).await.unwrap();

    rig.open().await.erase_past().await.unwrap();

    if loading.commit("first".into()).await.is_ok() {
        rig.open().await.check_files().await.unwrap();
    }
}
