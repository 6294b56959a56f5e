//! Finds rows by Id, reading only the files, row groups and pages that may hold them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use downpour_destination::rules::{check_fetched, misuse};
use downpour_destination::{FETCH_BYTES, Found, ID_COLUMN, Result, RowRef};
use downpour_files::{BatchCollector, IdRange, batch_of, locate, row_ref};
use foldhash::HashSet;
use futures::TryStreamExt;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;

use super::{DataFile, FileReader};

pub async fn find(
    reader: &FileReader,
    files: &[Arc<DataFile>],
    ids: &StringArray,
    schema: &SchemaRef,
) -> Result<Found> {
    let mut sorted: Vec<&[u8]> = ids.iter().flatten().map(str::as_bytes).collect();
    sorted.sort_unstable();
    let id_only = Arc::new(Schema::new([id_field()]));
    // Built on first use: a first load's Ids lie beyond every file.
    let mut wanted: Option<HashSet<&str>> = None;
    let mut refs = Vec::new();
    let mut found_ids = Vec::new();

    for (index, file) in files.iter().enumerate() {
        if sorted.is_empty()
            || file
                .ids
                .as_ref()
                .is_some_and(|it| !it.may_hold_any(&sorted))
        {
            continue;
        }
        let footer = reader.footer(&file.path, file.add.size).await?;
        let candidates = candidates(&footer, &sorted);
        if candidates.is_empty() {
            continue;
        }
        let wanted = wanted.get_or_insert_with(|| ids.iter().flatten().collect());
        let deleted = file.deleted(&reader.folder).await?;
        let mut positions = candidates.clone().into_iter().flatten();
        let mut batches = reader.read(file, &id_only, candidates).await?;
        while let Some(batch) = batches.try_next().await? {
            let stored = batch.column(0).as_string::<i32>().iter().flatten();
            for (id, position) in stored.zip(&mut positions) {
                if let Some(id) = wanted.get(id)
                    && !deleted.contains(position)
                {
                    refs.push(row_ref(index, position));
                    found_ids.push(*id);
                }
            }
        }
    }

    // The Ids are in hand, so their pages need not be decoded a second time.
    let others = schema.fields().iter().filter(|it| it.name() != ID_COLUMN);
    let others = Arc::new(Schema::new(others.cloned().collect::<Vec<_>>()));
    let others = read_rows(reader, files, &refs, &others, usize::MAX).await?;
    let found_ids: ArrayRef = Arc::new(StringArray::from(found_ids));
    let column = |field: &Arc<Field>| others.column_by_name(field.name()).unwrap_or(&found_ids);
    let columns = schema.fields().iter().map(column).cloned().collect();
    let rows = batch_of(schema, columns, refs.len())?;
    Ok(Found { rows, refs })
}

pub async fn fetch(
    reader: &FileReader,
    files: &[Arc<DataFile>],
    rows: &[RowRef],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    check_fetched(rows)?;
    read_rows(reader, files, rows, schema, FETCH_BYTES).await
}

async fn read_rows(
    reader: &FileReader,
    files: &[Arc<DataFile>],
    rows: &[RowRef],
    schema: &SchemaRef,
    most_bytes: usize,
) -> Result<RecordBatch> {
    if schema.fields().is_empty() {
        return batch_of(schema, Vec::new(), rows.len());
    }
    let mut runs = BTreeMap::<usize, Vec<Range<u64>>>::new();
    for (index, position) in rows.iter().copied().map(locate) {
        if files.get(index).is_none_or(|file| position >= file.rows) {
            return Err(misuse("a row was fetched that was not found"));
        }
        extend(runs.entry(index).or_default(), position..position + 1);
    }
    let mut gathered = BatchCollector::new(most_bytes);
    for (index, positions) in runs {
        let batches = reader.read(&files[index], schema, positions).await?;
        if !gathered.take_from(batches).await? {
            break;
        }
    }
    gathered.finish(schema)
}

/// The positions that the file's own statistics do not rule out.
fn candidates(footer: &ArrowReaderMetadata, ids: &[&[u8]]) -> Vec<Range<u64>> {
    let mut leaves = footer.parquet_schema().columns().iter();
    let leaf = leaves.position(|leaf| leaf.path().parts() == [ID_COLUMN]);
    let metadata = footer.metadata();
    let mut ranges = Vec::new();
    let mut start = 0;
    for (index, group) in metadata.row_groups().iter().enumerate() {
        let rows = group.num_rows() as u64;
        let bounds = leaf.and_then(|leaf| chunk_bounds(group.column(leaf)));
        if bounds.is_none_or(|bounds| bounds.may_hold_any(ids)) {
            match leaf.and_then(|leaf| candidate_pages(metadata, index, leaf, ids)) {
                Some(pages) => {
                    for page in pages {
                        extend(&mut ranges, start + page.start..start + page.end);
                    }
                }
                None => extend(&mut ranges, start..start + rows),
            }
        }
        start += rows;
    }
    ranges
}

fn chunk_bounds(chunk: &ColumnChunkMetaData) -> Option<IdRange<&[u8]>> {
    let stats = chunk.statistics()?;
    // The deprecated bounds compare bytes as signed.
    if stats.is_min_max_deprecated() || stats.null_count_opt().unwrap_or(0) > 0 {
        return None;
    }
    Some(IdRange {
        min: stats.min_bytes_opt()?,
        max: stats.max_bytes_opt()?,
    })
}

/// `None` if the file has no page index.
fn candidate_pages(
    metadata: &ParquetMetaData,
    group: usize,
    leaf: usize,
    ids: &[&[u8]],
) -> Option<Vec<Range<u64>>> {
    let ColumnIndexMetaData::BYTE_ARRAY(index) = metadata.column_index()?.get(group)?.get(leaf)?
    else {
        return None;
    };
    let pages = metadata
        .offset_index()?
        .get(group)?
        .get(leaf)?
        .page_locations();
    if pages.len() as u64 != index.num_pages() {
        return None;
    }
    let rows = metadata.row_group(group).num_rows();
    let start = |page: usize| pages.get(page).map_or(rows, |it| it.first_row_index) as u64;
    let may_hold = |&page: &usize| match index.min_value(page).zip(index.max_value(page)) {
        Some((min, max)) if index.null_count(page).unwrap_or(0) == 0 => {
            IdRange { min, max }.may_hold_any(ids)
        }
        _ => true,
    };
    let pages = (0..pages.len()).filter(may_hold);
    Some(pages.map(|page| start(page)..start(page + 1)).collect())
}

fn extend(ranges: &mut Vec<Range<u64>>, next: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end == next.start => last.end = next.end,
        _ => ranges.extend((!next.is_empty()).then_some(next)),
    }
}

fn id_field() -> Arc<Field> {
    Arc::new(Field::new(ID_COLUMN, DataType::Utf8, false))
}
