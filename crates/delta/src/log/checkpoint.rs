//! Delta checkpoints: a table's state as one Parquet file.

use std::sync::Arc;

use arrow_array::{Array, BooleanArray};
use arrow_json::{LineDelimitedWriter, ReaderBuilder};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::actions::{Action, parse_lines};

const BATCH_ROWS: usize = 4096;

pub fn encode(actions: &[Action]) -> Result<Vec<u8>> {
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .build();
    let options = ArrowWriterOptions::new()
        .with_properties(properties)
        .with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    let mut decoder = ReaderBuilder::new(schema).build_decoder()?;
    for chunk in actions.chunks(BATCH_ROWS) {
        decoder.serialize(chunk)?;
        if let Some(batch) = decoder.flush()? {
            writer.write(&batch)?;
        }
    }
    writer.into_inner()
}

pub fn decode(file: Bytes, with_tombstones: bool) -> Result<Vec<Action>> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
    let is_wanted = |path: &[String]| match path {
        [_, field, ..] if field.ends_with("_parsed") => false,
        [kind, ..] if kind == "remove" => with_tombstones,
        [kind, ..] => ["protocol", "metaData", "txn", "add", "domainMetadata"].contains(&&**kind),
        [] => false,
    };
    let columns = builder.parquet_schema();
    let leaves =
        (0..columns.num_columns()).filter(|&i| is_wanted(columns.column(i).path().parts()));
    let mask = ProjectionMask::leaves(columns, leaves);

    let mut actions = Vec::new();
    let builder = builder.with_projection(mask).with_batch_size(BATCH_ROWS);
    for batch in builder.build()? {
        let batch = batch?;
        let has_action = |row| Some(batch.columns().iter().any(|kind| kind.is_valid(row)));
        let wanted: BooleanArray = (0..batch.num_rows()).map(has_action).collect();
        let mut lines = LineDelimitedWriter::new(Vec::new());
        lines.write(&filter_record_batch(&batch, &wanted)?)?;
        lines.finish()?;
        let parsed = parse_lines(&lines.into_inner());
        actions.extend(parsed.map_err(|error| ParquetError::External(error.into()))?);
    }
    Ok(actions)
}

fn schema() -> Schema {
    let text = |name: &str| Field::new(name, DataType::Utf8, true);
    let int = |name: &str| Field::new(name, DataType::Int32, true);
    let long = |name: &str| Field::new(name, DataType::Int64, true);
    let flag = |name: &str| Field::new(name, DataType::Boolean, true);
    let list = |name: &str| Field::new_list(name, text("element"), true);
    let group = |name: &str, fields: Vec<Field>| Field::new_struct(name, fields, true);
    let map = |name: &str| {
        let key = text("key").with_nullable(false);
        Field::new_map(name, "key_value", key, text("value"), false, true)
    };
    let vector = vec![
        text("storageType"),
        text("pathOrInlineDv"),
        int("offset"),
        int("sizeInBytes"),
        long("cardinality"),
    ];
    let protocol = vec![
        int("minReaderVersion"),
        int("minWriterVersion"),
        list("readerFeatures"),
        list("writerFeatures"),
    ];
    let metadata = vec![
        text("id"),
        text("name"),
        text("description"),
        group("format", vec![text("provider"), map("options")]),
        text("schemaString"),
        list("partitionColumns"),
        map("configuration"),
        long("createdTime"),
    ];
    let txn = vec![text("appId"), long("version"), long("lastUpdated")];
    let add = vec![
        text("path"),
        map("partitionValues"),
        long("size"),
        long("modificationTime"),
        flag("dataChange"),
        text("stats"),
        map("tags"),
        group("deletionVector", vector.clone()),
    ];
    let remove = vec![
        text("path"),
        long("deletionTimestamp"),
        flag("dataChange"),
        flag("extendedFileMetadata"),
        map("partitionValues"),
        long("size"),
        group("deletionVector", vector),
    ];
    let domain = vec![text("domain"), text("configuration"), flag("removed")];
    Schema::new(vec![
        group("protocol", protocol),
        group("metaData", metadata),
        group("txn", txn),
        group("add", add),
        group("remove", remove),
        group("domainMetadata", domain),
    ])
}
