//! Large files go in parts, and small reads stay small.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use downpour_bucket::finish_aborts;
use downpour_bucket::testing::{Proxy, Site, Verdict};
use downpour_conformance::rows::*;
use downpour_destination::{
    Column, ColumnType, Definition, DeletionVectors, Destination, Format, Table, TableOptions,
    arrow_schema,
};

use crate::lake;

const MB: usize = 1 << 20;

/// 24 MB that do not compress.
fn bodies() -> (Definition, RecordBatch) {
    let mut rng = fastrand::Rng::with_seed(1);
    let bodies = (0..24).map(|_| {
        let mut body = vec![0; MB];
        rng.fill(&mut body);
        body
    });
    let definition = other(ColumnType::Binary, false);
    let rows = numbered(
        &definition,
        0,
        Arc::new(BinaryArray::from_iter_values(bodies)),
    );
    (definition, rows)
}

/// With vectors, since only then are a new table's files large.
async fn open(site: &Site) -> Box<dyn Table> {
    let options = TableOptions {
        deletion_vectors: DeletionVectors::On,
        ..TableOptions::default()
    };
    lake(site).open("Account", &options).await.unwrap()
}

#[tokio::test]
async fn a_large_file_is_sent_in_parts_while_it_is_written() {
    let (proxy, (definition, rows)) = (Proxy::start(|_| Verdict::Forward).await, bodies());
    for site in [proxy.before(&Site::s3()), Site::azure()] {
        append(&mut *open(&site).await, &definition, &rows).await;
        let stored = scan(&*open(&site).await, &["Id", "Other"]).await;
        assert!(in_id_order(&stored) == rows);
    }
    let seen = proxy.take_seen();
    assert!(
        seen.iter()
            .filter(|it| it.uri.contains("partNumber"))
            .count()
            >= 3
    );
    assert!(seen.iter().all(|it| it.bytes_sent <= 8 * MB));
}

#[tokio::test]
async fn an_upload_that_fails_or_is_dropped_is_aborted() {
    let proxy = Proxy::start(
        |request| match request.uri.to_string().contains("partNumber=2") {
            true => Verdict::Answer(400, String::new()),
            false => Verdict::Forward,
        },
    )
    .await;
    let (site, (definition, rows)) = (Site::s3(), bodies());
    for (way, fails) in [(site.clone(), false), (proxy.before(&site), true)] {
        let mut table = open(&way).await;
        table.define(&definition).unwrap();
        assert_eq!(table.insert(rows.clone()).await.is_err(), fails);
        assert_eq!(site.open_uploads().await, 1);
        drop(table);
        finish_aborts().await;
        assert_eq!(site.open_uploads().await, 0);
        assert_eq!(site.files().await, [""; 0]);
    }
}

#[tokio::test]
async fn reading_one_row_of_a_wide_table_takes_a_small_part_of_its_bytes() {
    let mut rng = fastrand::Rng::with_seed(2);
    let (mut definition, mut columns) = (definition(), vec![Arc::new(ids(0..20_000)) as ArrayRef]);
    definition.columns.truncate(1);
    for number in 0..6 {
        definition
            .columns
            .push(Column::new(format!("Text{number}"), ColumnType::Text, ""));
        let texts = (0..20_000).map(|_| format!("{:032x}", rng.u128(..)));
        columns.push(Arc::new(StringArray::from_iter_values(texts)));
    }
    let rows = RecordBatch::try_new(arrow_schema(&definition.columns), columns).unwrap();
    let names = Vec::from_iter(definition.columns.iter().map(|it| it.name.as_str()));
    let proxy = Proxy::start(|_| Verdict::Forward).await;
    for format in [Format::Delta, Format::Avro] {
        let options = TableOptions {
            format,
            ..TableOptions::default()
        };
        let lake = lake(&proxy.before(&Site::s3()));
        let mut table = lake.open("Account", &options).await.unwrap();
        append(&mut *table, &definition, &rows).await;
        proxy.take_seen();

        let found = table.find(&ids([12_345]), &names).await.unwrap();

        assert_eq!(found.rows, rows.slice(12_345, 1));
        let read: usize = proxy.take_seen().iter().map(|it| it.bytes_received).sum();
        let stored = table.stored().unwrap().layout.bytes as usize;
        assert!(read * 5 < stored, "{format:?}: {read} of {stored}");
    }
}
