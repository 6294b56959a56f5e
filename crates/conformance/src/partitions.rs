//! Tables with `partition_by`.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::*;
use downpour_destination::{ColumnType, Error, TableOptions};

use crate::Subject;
use crate::rows::*;

const BOTH: &[&str] = &["Id", "Other"];

/// Awkward values of each type that may make partitions.
pub fn awkward_values() -> Vec<(ColumnType, ArrayRef)> {
    let long = "é/".repeat(5000);
    let longer = format!("{long}x");
    let texts = [
        "",
        " ",
        "a",
        "A",
        "a b",
        "a/b=c",
        "../..",
        "100%",
        "%2F",
        "a+b#?",
        "tab\tnul\0\n",
        "日本語 🌧",
        "end.",
        "x.avro",
        "null",
        "__HIVE_DEFAULT_PARTITION__",
        "c:\\*",
        &long,
        &longer,
    ];
    let decimal = ColumnType::Decimal {
        precision: 38,
        scale: 2,
    };
    let decimals = Decimal128Array::from(vec![Some(10_i128.pow(38) - 1), None, Some(-1), Some(0)]);
    let instants = vec![
        Some(-8_551_872_000_000_001),
        None,
        Some(64_092_211_199_999_999),
        Some(0),
    ];
    vec![
        (
            ColumnType::Text,
            Arc::new(StringArray::from_iter(
                texts.map(Some).into_iter().chain([None]),
            )),
        ),
        (
            ColumnType::Boolean,
            Arc::new(BooleanArray::from(vec![Some(true), None, Some(false)])),
        ),
        (
            ColumnType::Int,
            Arc::new(Int32Array::from(vec![Some(i32::MIN), None, Some(0)])),
        ),
        (
            ColumnType::Long,
            Arc::new(Int64Array::from(vec![Some(i64::MIN), None, Some(i64::MAX)])),
        ),
        (decimal, Arc::new(decimals.with_data_type(decimal.arrow()))),
        (
            ColumnType::Date,
            Arc::new(Date32Array::from(vec![Some(-98_980), None, Some(741_807)])),
        ),
        (
            ColumnType::Timestamp,
            Arc::new(TimestampMicrosecondArray::from(instants).with_timezone("UTC")),
        ),
    ]
}

pub async fn values_of_every_type_and_spelling_read_back_exactly(subject: &Subject<'_>) {
    let options = TableOptions {
        retention: Duration::ZERO,
        ..subject.options.clone()
    };
    for (ty, values) in awkward_values() {
        let definition = other(ty, true);
        let rows = numbered(&definition, 0, values);
        let mut table = subject.destination.open("Account", &options).await.unwrap();
        table.clear();
        append(&mut *table, &definition, &rows).await;
        table.maintain().await.unwrap();

        let mut table = subject.open().await;
        let stored = table.stored().unwrap();
        assert_eq!(
            (&stored.partition_by, stored.disturbed),
            (&definition.partition_by, false)
        );
        assert_eq!(in_id_order(&scan(&*table, BOTH).await), rows);
        let found = table.find(&ids(0..99), BOTH).await.unwrap();
        for (row, at) in found.refs.iter().enumerate() {
            let alone = table.fetch(&[*at], &["Other"]).await.unwrap();
            assert_eq!(&alone["Other"], &found.rows["Other"].slice(row, 1));
        }
        assert_eq!(in_id_order(&[found.rows]), rows);
    }
}

pub async fn rows_move_between_partitions_and_are_compacted_within_them(subject: &Subject<'_>) {
    let definition = other(ColumnType::Long, true);
    let longs =
        |first, values: Vec<i64>| numbered(&definition, first, Arc::new(Int64Array::from(values)));
    let mut table = subject.open().await;
    for pair in 0..8 {
        append(&mut *table, &definition, &longs(pair * 2, vec![1, 2])).await;
    }
    table.maintain().await.unwrap();
    assert_eq!(table.stored().unwrap().layout.files, 2);

    let found = table.find(&ids(0..2), &[]).await.unwrap();
    table.remove(&found.refs);
    append(&mut *table, &definition, &longs(0, vec![2, 3])).await;
    let expected = longs(0, [vec![2, 3], [1, 2].repeat(7)].concat());
    assert_eq!(
        in_id_order(&scan(&*subject.open().await, BOTH).await),
        expected
    );
}

pub async fn partitioning_changes_only_after_clear(subject: &Subject<'_>) {
    let mut table = subject.open().await;
    for (round, is_partitioned) in [false, true, false].into_iter().enumerate() {
        let definition = other(ColumnType::Long, is_partitioned);
        let rows = numbered(
            &definition,
            round as u32,
            Arc::new(Int64Array::from(vec![1, 2])),
        );
        if round > 0 {
            let refused = table.define(&definition);
            assert!(matches!(refused, Err(Error::Unusable { .. })));
            table.reload().await.unwrap();
        }
        table.clear();
        append(&mut *table, &definition, &rows).await;
        table = subject.open().await;
        let stored = table.stored().unwrap();
        assert_eq!(stored.partition_by, definition.partition_by);
        assert_eq!(stored.layout.files, 1 + u64::from(is_partitioned));
        assert_eq!(in_id_order(&scan(&*table, BOTH).await), rows);
    }
}

pub async fn columns_that_cannot_partition_are_refused(subject: &Subject<'_>) {
    for (ty, by) in [
        (ColumnType::Double, &["Other"][..]),
        (ColumnType::Binary, &["Other"]),
        (ColumnType::Long, &["Other", "Other"]),
        (ColumnType::Long, &["Id"]),
        (ColumnType::Long, &["Missing"]),
    ] {
        let mut definition = other(ty, false);
        definition.partition_by = by.iter().map(|it| it.to_string()).collect();
        let error = subject.open().await.define(&definition).unwrap_err();
        assert!(error.to_string().contains(by[0]), "{error}");
    }
}

pub async fn too_many_partitions_are_refused_and_nothing_is_lost(subject: &Subject<'_>) {
    let definition = other(ColumnType::Long, true);
    let longs = |count| {
        numbered(
            &definition,
            0,
            Arc::new(Int64Array::from_iter_values(0..count)),
        )
    };
    let mut table = subject.open().await;
    append(&mut *table, &definition, &longs(2)).await;
    table.clear();
    let error = table.insert(longs(10_001)).await.unwrap_err();
    assert!(
        error.to_string().contains("10000 partitions by `Other`"),
        "{error}"
    );
    assert!(table.commit("partial".into()).await.is_err());
    assert_eq!(
        in_id_order(&scan(&*subject.open().await, BOTH).await),
        longs(2)
    );
}
