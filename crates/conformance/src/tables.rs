use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::*;
use downpour_destination::{
    Column, ColumnType, Definition, Error, Format, TableOptions, arrow_schema,
};
use futures::TryStreamExt;

use super::Subject;
use crate::rows::*;

pub async fn a_table_does_not_exist_until_its_first_commit(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    assert!(table.stored().is_none());
    assert!(
        table
            .find(&ids([1]), COLUMNS)
            .await
            .unwrap()
            .refs
            .is_empty()
    );
    stage(&mut *table, &rows(0..3, 1)).await.unwrap();
    assert_eq!(contents(&*table).await, Rows::new());
    assert!(subject.open().await.stored().is_none());
}

pub async fn rows_and_checkpoint_are_committed_together(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..10, 1), "first").await;
    upsert(&mut *table, &rows(8..12, 2), "second\nline").await;
    for table in [table, subject.open().await] {
        assert_eq!(
            contents(&*table).await,
            merged(rows(0..8, 1), rows(8..12, 2))
        );
        assert_eq!(checkpoint(&*table), Some("second\nline"));
        let stored = table.stored().unwrap();
        assert_eq!(stored.schema, arrow_schema(&definition().columns));
        assert!(!stored.disturbed);
    }
}

pub async fn a_commit_needs_no_rows(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &Rows::new(), "empty").await;
    table.commit("".into()).await.unwrap();
    let table = subject.open().await;
    assert_eq!(checkpoint(&*table), Some(""));
    assert_eq!(contents(&*table).await, Rows::new());
}

pub async fn reads_do_not_see_what_is_staged(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..4, 1), "first").await;
    stage(&mut *table, &rows(2..6, 2)).await.unwrap();
    table.clear();
    let found = table.find(&ids(0..6), COLUMNS).await.unwrap();
    assert_eq!(to_rows(&[found.rows]), rows(0..4, 1));
    assert_eq!(contents(&*table).await, rows(0..4, 1));
}

pub async fn find_returns_each_matching_row_once(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..10, 1), "first").await;
    upsert(&mut *table, &rows([3, 20], 2), "second").await;
    let found = table.find(&ids([20, 3, 3, 15, 9]), &["Value", "Id"]).await;
    let found = found.unwrap();
    assert_eq!(found.rows.schema().field(0).name(), "Value");
    assert_eq!(BTreeSet::from_iter(&found.refs).len(), 3);
    assert_eq!(
        to_rows(&[found.rows]),
        merged(rows([9], 1), rows([3, 20], 2))
    );
}

pub async fn fetch_keeps_the_order_given(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..10, 1), "first").await;
    upsert(&mut *table, &rows(5..15, 2), "second").await;
    let found = table.find(&ids(0..15), COLUMNS).await.unwrap();
    let mut both: Vec<_> = found.refs.into_iter().zip(pairs(&found.rows)).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut both);
    both[..9].sort();
    let (mut refs, expected): (Vec<_>, Vec<_>) = both.into_iter().take(9).unzip();
    assert_eq!(pairs(&table.fetch(&refs, COLUMNS).await.unwrap()), expected);
    assert_eq!(table.fetch(&[], COLUMNS).await.unwrap().num_rows(), 0);
    refs.reverse();
    assert!(table.fetch(&refs, COLUMNS).await.is_err());
}

pub async fn fetch_stops_after_a_few_megabytes(subject: &Subject<'_>) {
    let mut definition = definition();
    definition.columns[1] = Column::new("Value", ColumnType::Text, "");
    let long = "x".repeat(100_000);
    let texts = (0..600).map(|row| (row >= 300).then_some(&long));
    let columns: [ArrayRef; 2] = [
        Arc::new(ids(0..600)),
        Arc::new(StringArray::from_iter(texts)),
    ];
    let rows = RecordBatch::try_new(arrow_schema(&definition.columns), columns.into());
    let mut table = subject.open().await;
    table.define(&definition).unwrap();
    table.insert(rows.unwrap()).await.unwrap();
    table.commit("first".into()).await.unwrap();
    let mut refs = table.find(&ids(0..600), &[]).await.unwrap().refs;
    refs.sort();

    let mut long_rows = Vec::new();
    while !refs.is_empty() {
        let batch = table.fetch(&refs, COLUMNS).await.unwrap();
        long_rows.push(batch.num_rows() - batch["Value"].null_count());
        refs.drain(..batch.num_rows().max(1));
    }

    assert_eq!(long_rows.iter().sum::<usize>(), 300);
    assert!(long_rows.iter().all(|rows| *rows <= 170), "{long_rows:?}");
}

pub async fn removing_a_row_twice_is_harmless(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..4, 1), "first").await;
    let found = table.find(&ids(0..2), &[]).await.unwrap();
    table.remove(&found.refs);
    table.remove(&found.refs);
    table.commit("second".into()).await.unwrap();
    assert_eq!(contents(&*subject.open().await).await, rows(2..4, 1));
}

pub async fn clear_removes_the_committed_rows_only(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..4, 1), "first").await;
    stage(&mut *table, &rows(3..6, 2)).await.unwrap();
    table.clear();
    table.commit("second".into()).await.unwrap();
    assert_eq!(contents(&*subject.open().await).await, rows(3..6, 2));
}

pub async fn a_scan_outlasts_later_commits_and_upkeep(subject: &Subject<'_>) {
    let options = TableOptions {
        retention: Duration::ZERO,
        ..subject.options.clone()
    };
    let mut table = subject.destination.open("Account", &options).await.unwrap();
    upsert(&mut *table, &rows(0..4, 1), "first").await;
    let early = table.scan(COLUMNS);
    upsert(&mut *table, &rows(0..6, 2), "second").await;
    table.maintain().await.unwrap();
    let batches: Vec<_> = early.try_collect().await.unwrap();
    assert_eq!(to_rows(&batches), rows(0..4, 1));
}

pub async fn a_new_column_reads_as_null_in_older_rows(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..3, 1), "first").await;
    let mut wider = definition();
    wider
        .columns
        .push(Column::new("Name", ColumnType::Text, ""));
    wider.columns.reverse();
    wider.description = Some("Customers".into());
    table.define(&wider).unwrap();
    let found = table.find(&ids([2]), &["Name"]).await.unwrap();
    assert_eq!(found.rows["Name"].as_ref(), &StringArray::new_null(1));

    table.remove(&found.refs);
    let name: ArrayRef = Arc::new(StringArray::from(vec!["Acme"]));
    let columns = vec![
        name,
        Arc::new(Int64Array::from(vec![2])),
        Arc::new(ids([2])),
    ];
    let row = RecordBatch::try_new(arrow_schema(&wider.columns), columns).unwrap();
    table.insert(row.clone()).await.unwrap();
    table.commit("second".into()).await.unwrap();

    let mut table = subject.open().await;
    assert_eq!(table.stored().unwrap().description, wider.description);
    assert_eq!(contents(&*table).await, merged(rows(0..2, 1), rows([2], 2)));
    let all = ["Name", "Value", "Id"];
    assert_eq!(table.find(&ids([2]), &all).await.unwrap().rows, row);
    assert_eq!(
        table.find(&ids(0..2), &all).await.unwrap().rows["Name"].null_count(),
        2
    );
}

pub async fn columns_are_dropped_or_retyped_only_after_clear(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..3, 1), "first").await;
    let (mut dropped, mut retyped) = (definition(), definition());
    dropped.columns.pop();
    retyped.columns[1].ty = ColumnType::Text;
    for change in [&dropped, &retyped] {
        assert!(matches!(table.define(change), Err(Error::Unusable { .. })));
        table.reload().await.unwrap();
    }

    table.clear();
    table.define(&retyped).unwrap();
    assert_eq!(contents(&*table).await, rows(0..3, 1));
    let columns: Vec<ArrayRef> = vec![Arc::new(ids([7])), Arc::new(StringArray::from(vec!["1"]))];
    let row = RecordBatch::try_new(arrow_schema(&retyped.columns), columns).unwrap();
    table.insert(row.clone()).await.unwrap();
    table.commit("second".into()).await.unwrap();
    assert_eq!(scan(&*subject.open().await, COLUMNS).await, [row]);
}

pub async fn every_type_reads_back_exactly(subject: &Subject<'_>) {
    let long_text = "é".repeat(131_072);
    let largest = 10_i128.pow(38) - 1;
    let decimals = Decimal128Array::from(vec![Some(largest), None, Some(-1)]);
    let instants = vec![
        Some(-8_551_872_000_000_001),
        None,
        Some(64_092_211_199_999_999),
    ];
    let decimal = ColumnType::Decimal {
        precision: 38,
        scale: 18,
    };
    let values: [(ColumnType, ArrayRef); 10] = [
        (ColumnType::Id, Arc::new(ids(0..3))),
        (
            ColumnType::Text,
            Arc::new(StringArray::from(vec!["a\0b", "", &long_text])),
        ),
        (
            ColumnType::Boolean,
            Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)])),
        ),
        (
            ColumnType::Long,
            Arc::new(Int64Array::from(vec![i64::MIN, 0, i64::MAX])),
        ),
        (decimal, Arc::new(decimals.with_data_type(decimal.arrow()))),
        (
            ColumnType::Double,
            Arc::new(Float64Array::from(vec![f64::NAN, -0.0, 1e300])),
        ),
        (
            ColumnType::Date,
            Arc::new(Date32Array::from(vec![-98_980, 0, 741_807])),
        ),
        (
            ColumnType::Timestamp,
            Arc::new(TimestampMicrosecondArray::from(instants).with_timezone("UTC")),
        ),
        (
            ColumnType::Int,
            Arc::new(Int32Array::from(vec![Some(i32::MIN), None, Some(i32::MAX)])),
        ),
        (
            ColumnType::Binary,
            Arc::new(BinaryArray::from(vec![
                Some(&b"\xff\0"[..]),
                None,
                Some(b""),
            ])),
        ),
    ];
    let names = ["Id", "a", "b", "c", "d", "e", "f", "g", "h", "i"];
    let columns = names.iter().zip(&values);
    let typed = Definition {
        columns: columns
            .map(|(name, (ty, _))| Column::new(*name, *ty, ""))
            .collect(),
        ..definition()
    };
    let arrays = values.map(|(_, array)| array).to_vec();
    let rows = RecordBatch::try_new(arrow_schema(&typed.columns), arrays).unwrap();

    let mut table = subject.open().await;
    table.define(&typed).unwrap();
    table.insert(rows.clone()).await.unwrap();
    table.commit("first".into()).await.unwrap();

    // Only the NUL may be altered, and only if the table says so.
    let (schema, mut expected, _) = rows.into_parts();
    if let Some(fitted) = table.fit(ColumnType::Text, &expected[1]) {
        assert!(matches!(fitted.altered[..], [(0, _)]));
        assert!(*fitted.values.slice(1, 2) == *expected[1].slice(1, 2));
        expected[1] = fitted.values;
    }
    let expected = RecordBatch::try_new(schema, expected).unwrap();
    assert_eq!(scan(&*subject.open().await, &names).await, [expected]);
}

pub async fn reload_and_drop_abandon_what_is_staged(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    upsert(&mut *table, &rows(0..3, 1), "first").await;
    stage(&mut *subject.open().await, &rows(0..9, 2))
        .await
        .unwrap();
    stage(&mut *table, &rows(0..9, 3)).await.unwrap();
    table.clear();
    table.reload().await.unwrap();
    table.commit("second".into()).await.unwrap();
    assert_eq!(contents(&*subject.open().await).await, rows(0..3, 1));
}

pub async fn a_stale_commit_is_refused(subject: &Subject<'_>) {
    let mut fast = subject.open().await;
    upsert(&mut *fast, &rows(0..3, 1), "first").await;
    let mut slow = subject.open().await;
    fast.commit("no rows, yet a commit".into()).await.unwrap();

    let refused = try_upsert(&mut *slow, &rows([9], 2), "slow").await;
    assert!(matches!(refused, Err(Error::Stale { .. })), "{refused:?}");
    slow.reload().await.unwrap();
    assert_eq!(checkpoint(&*slow), Some("no rows, yet a commit"));
    assert_eq!(contents(&*slow).await, rows(0..3, 1));
    upsert(&mut *slow, &rows([9], 2), "slow").await;
}

pub async fn only_one_of_two_creators_wins(subject: &Subject<'_>) {
    let (mut a, mut b) = (subject.open().await, subject.open().await);
    let (of_a, of_b) = (rows([1], 1), rows([2], 2));
    let outcomes = tokio::join!(
        try_upsert(&mut *a, &of_a, "a"),
        try_upsert(&mut *b, &of_b, "b")
    );
    let winner = match outcomes {
        (Ok(()), Err(Error::Stale { .. })) => of_a,
        (Err(Error::Stale { .. }), Ok(())) => of_b,
        other => panic!("{other:?}"),
    };
    for mut table in [a, b] {
        table.reload().await.unwrap();
        assert_eq!(contents(&*table).await, winner);
    }
}

pub async fn every_checkpoint_has_a_new_revision(subject: &Subject<'_>) {
    let mut revisions = BTreeSet::new();
    for _ in 0..2 {
        let mut hidden = subject.destination.open_hidden("Account").await.unwrap();
        for _ in 0..2 {
            upsert(&mut *hidden, &rows([1], 1), "same").await;
            assert!(revisions.insert(hidden.stored().unwrap().revision));
        }
        subject.destination.discard_hidden("Account").await.unwrap();
    }
}

pub async fn upkeep_keeps_rows_checkpoint_and_revision(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    table.maintain().await.unwrap();
    for number in 0..12 {
        upsert(&mut *table, &rows([number], 1), "last").await;
    }
    let before = table.stored().unwrap().clone();
    table.maintain().await.unwrap();
    for table in [table, subject.open().await] {
        let after = table.stored().unwrap();
        let has_files = after.layout.format != Format::Postgres;
        assert!(!has_files || after.layout.files < before.layout.files);
        assert_eq!((after.revision, after.disturbed), (before.revision, false));
        assert_eq!(checkpoint(&*table), Some("last"));
        assert_eq!(contents(&*table).await, rows(0..12, 1));
    }
}
