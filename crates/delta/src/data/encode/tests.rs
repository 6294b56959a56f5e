//! The `parquet` crate's reader and its own encoder are the references.

use std::sync::Arc;

use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use downpour_destination::ColumnType;
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::Type;
use parquet::file::metadata::PageIndexPolicy;

use super::*;

/// Every type, with values that seldom, often or always repeat, and any share of nulls.
fn random_rows(rng: &mut Rng) -> RecordBatch {
    let rows = *rng.choice(&[1, 9, 300, 300, 5_000]).unwrap();
    let mut numbers = |bits: u32| {
        let (nulls, distinct) = (
            rng.choice([0, 0, 1, 9, 10]).unwrap(),
            rng.choice([1, 2, 200, 3_000, u64::MAX]).unwrap(),
        );
        let spread = |seed| Rng::with_seed(seed).i128(..) >> (128 - bits);
        let value = |_| (rng.u8(..10) >= nulls).then(|| spread(rng.u64(..distinct)));
        Vec::from_iter((0..rows).map(value))
    };
    let text = |seed: i128| {
        let mut rng = Rng::with_seed(seed as u64);
        let count = rng.choice([0, 1, 5, 40, 100]).unwrap();
        String::from_iter((0..count).map(|_| {
            rng.choice(['\0', 'a', 'b', '\x7f', 'é', '\u{d7ff}', char::MAX])
                .unwrap()
        }))
    };
    let ids = StringArray::from_iter_values(
        numbers(64)
            .iter()
            .map(|it| format!("{:x}", it.unwrap_or(0))),
    );
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from_iter(
            numbers(64).into_iter().map(|it| it.map(text)),
        )),
        Arc::new(BinaryArray::from_iter(
            numbers(64).into_iter().map(|it| it.map(text)),
        )),
        Arc::new(BooleanArray::from_iter(
            numbers(1).into_iter().map(|it| it.map(|it| it == 0)),
        )),
    ];
    for (bits, ty) in [
        (8, DataType::Int8),
        (16, DataType::Int16),
        (32, DataType::Int32),
        (64, DataType::Int64),
        (24, DataType::Float32),
        (64, DataType::Float64),
        (20, DataType::Date32),
        (58, ColumnType::Timestamp.arrow()),
    ] {
        let longs =
            Int64Array::from_iter(numbers(bits).into_iter().map(|it| it.map(|it| it as i64)));
        columns.push(cast(&longs, &ty).unwrap());
    }
    for precision in [1, 9, 18, 19, 30, 38] {
        let decimals = Decimal128Array::from(numbers(u32::from(precision) * 3));
        columns.push(Arc::new(
            decimals.with_precision_and_scale(precision, 1).unwrap(),
        ));
    }
    let others = columns
        .into_iter()
        .enumerate()
        .map(|(at, column)| (format!("c{at}"), column, true));
    let id = ("Id".into(), Arc::new(ids) as ArrayRef, false);
    RecordBatch::try_from_iter_with_nullable([id].into_iter().chain(others)).unwrap()
}

fn by_us(rows: &RecordBatch, rng: &mut Rng) -> Bytes {
    let writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    let (mut file, mut buffers) = (
        writer.into_serialized_writer().unwrap().0,
        PageBuffers::default(),
    );
    let leaves = file.schema_descr().columns().to_vec();
    let mut group = file.next_row_group().unwrap();
    for (leaf, column) in leaves.into_iter().zip(rows.columns()) {
        let (mut chunk, mut start) = (Chunk::new(leaf), 0);
        while start < column.len() {
            let count = rng.usize(0..=column.len() - start);
            chunk
                .write(&column.slice(start, count), &mut buffers)
                .unwrap();
            start += count;
        }
        chunk.finish(&mut group, &mut buffers).unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap().into()
}

fn by_the_crate(rows: &RecordBatch) -> Bytes {
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap().into()
}

fn open(file: Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap()
}

/// `DOWNPOUR_FUZZ_CASES` makes it a fuzz run.
#[test]
fn any_rows_read_back_whole_and_in_part_with_the_statistics_that_the_crate_gives_them() {
    for seed in 0..std::env::var("DOWNPOUR_FUZZ_CASES").map_or(60, |it| it.parse().unwrap()) {
        let rng = &mut Rng::with_seed(seed);
        let rows = random_rows(rng);
        let (file, count) = (by_us(&rows, rng), rows.num_rows());

        for start in [0, rng.usize(..count)] {
            let selection =
                RowSelection::from_consecutive_ranges(std::iter::once(start..count), count);
            let batches = open(file.clone())
                .with_row_selection(selection)
                .build()
                .unwrap();
            let read = concat_batches(&rows.schema(), &Vec::from_iter(batches.map(Result::unwrap)));
            assert!(
                read.unwrap() == rows.slice(start, count - start),
                "seed {seed}"
            );
        }

        let (ours, theirs) = (open(file), open(by_the_crate(&rows)));
        let [ours, theirs] = [&ours, &theirs].map(|it| it.metadata().row_group(0).columns());
        for (ours, theirs) in ours.iter().zip(theirs) {
            let context = format!("seed {seed}, {}", ours.column_path());
            let sizes = [ours, theirs].map(|it| it.unencoded_byte_array_data_bytes());
            assert_eq!(sizes[0], sizes[1], "{context}");
            let Some((ours, theirs)) = ours.statistics().zip(theirs.statistics()) else {
                continue;
            };
            assert_eq!(ours.null_count_opt(), theirs.null_count_opt(), "{context}");
            if ours.physical_type() != Type::BOOLEAN {
                assert_eq!(ours.min_bytes_opt(), theirs.min_bytes_opt(), "{context}");
            }
            if ours.max_is_exact() {
                assert_eq!(ours.max_bytes_opt(), theirs.max_bytes_opt(), "{context}");
            }
        }
        let greatest = rows["c0"]
            .as_any()
            .downcast_ref::<StringArray>()
            .unwrap()
            .iter()
            .flatten()
            .max();
        let bound = ours[1].statistics().unwrap().max_bytes_opt();
        assert!(
            bound >= greatest.map(str::as_bytes)
                && bound.is_none_or(|it| it.len() <= LONGEST_BOUND),
            "seed {seed}"
        );
    }
}
