//! Reads chosen rows and columns, decoding only the blocks that may hold them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch, StringArray, new_null_array};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use downpour_destination::rules::{check_fetched, misuse};
use downpour_destination::{Error, FETCH_BYTES, Found, ID_COLUMN, Result, RowRef, RowStream};
use downpour_files::{BatchCollector, Folder, IdRange, batch_of, locate, row_ref};
use futures::{StreamExt, stream};
use roaring::RoaringBitmap;

use crate::container::{self, Block, crc};
use crate::manifest::DataFile;
use crate::schema;

const BATCH_BYTES: usize = 4 << 20;
/// A null takes one byte in a file, and up to sixteen in memory.
const BATCH_VALUES: usize = 1 << 19;

/// Blocks that are decoded together, and the position of each of their rows.
#[derive(Default)]
struct Step {
    blocks: Vec<Block>,
    positions: RoaringBitmap,
    bytes: usize,
}

/// Reads the files of one version, which all have its schema.
#[derive(Clone)]
pub struct FileReader {
    home: Folder,
    folder: Folder,
    schema: SchemaRef,
    json: Arc<str>,
}

impl FileReader {
    pub fn new(home: Folder, folder: Folder, schema: SchemaRef) -> Result<Self> {
        Ok(Self {
            json: schema::record(&schema)?.to_string().into(),
            home,
            folder,
            schema,
        })
    }

    pub async fn find(
        &self,
        files: &[DataFile],
        ids: &StringArray,
        schema: &SchemaRef,
    ) -> Result<Found> {
        let mut sorted: Vec<&[u8]> = ids.iter().flatten().map(str::as_bytes).collect();
        sorted.sort_unstable();
        let may_hold = |min: &str, max: &str| IdRange { min, max }.may_hold_any(&sorted);
        // Built on first use: a first load's Ids lie beyond every file.
        let mut wanted: Option<HashSet<&str>> = None;
        let (mut refs, mut gathered) = (Vec::new(), BatchCollector::new(usize::MAX));
        for (index, file) in files.iter().enumerate() {
            if !may_hold(&file.min_id, &file.max_id) {
                continue;
            }
            let wanted = wanted.get_or_insert_with(|| ids.iter().flatten().collect());
            let is_candidate = |block: &Block, _| may_hold(&block.min_id, &block.max_id);
            for step in self.steps(file, schema, is_candidate).await? {
                let decoded = self.decode(file, &step, schema).await?;
                let stored = decoded[ID_COLUMN].as_string::<i32>().iter().flatten();
                let kept = Vec::from_iter(stored.map(|id| wanted.contains(id)));
                for (position, _) in step.positions.iter().zip(&kept).filter(|it| *it.1) {
                    refs.push(row_ref(index, position.into()));
                }
                gathered.push(keep(&decoded, kept, schema)?);
            }
        }
        let rows = gathered.finish(schema)?;
        Ok(Found { rows, refs })
    }

    pub async fn fetch(
        &self,
        files: &[DataFile],
        rows: &[RowRef],
        schema: &SchemaRef,
    ) -> Result<RecordBatch> {
        if schema.fields().is_empty() {
            return batch_of(schema, Vec::new(), rows.len());
        }
        check_fetched(rows)?;
        let mut gathered = BatchCollector::new(FETCH_BYTES);
        for (index, positions) in Self::by_file(files, rows)? {
            let batches = self.read(&files[index], positions, schema).await?;
            if !gathered.take_from(batches).await? {
                break;
            }
        }
        gathered.finish(schema)
    }

    /// The rows' positions, by the index of their file.
    pub fn by_file(files: &[DataFile], rows: &[RowRef]) -> Result<BTreeMap<usize, RoaringBitmap>> {
        let mut positions = BTreeMap::<_, RoaringBitmap>::new();
        for (index, position) in rows.iter().copied().map(locate) {
            if files.get(index).is_none_or(|it| position >= it.rows.into()) {
                return Err(misuse("a row was named that was not found"));
            }
            positions.entry(index).or_default().insert(position as u32);
        }
        Ok(positions)
    }

    /// All rows but those at the positions in `skipped`.
    pub async fn read_except(
        &self,
        file: &DataFile,
        skipped: &RoaringBitmap,
        schema: &SchemaRef,
    ) -> Result<RowStream> {
        let mut all = RoaringBitmap::new();
        all.insert_range(0..file.rows);
        self.read(file, all - skipped, schema).await
    }

    async fn read(
        &self,
        file: &DataFile,
        positions: RoaringBitmap,
        schema: &SchemaRef,
    ) -> Result<RowStream> {
        let is_wanted =
            |block: &Block, start: u32| positions.range_cardinality(start..start + block.rows) > 0;
        let steps = self.steps(file, schema, is_wanted).await?;
        let shared = Arc::new((self.clone(), file.clone(), positions, schema.clone()));
        let read = move |step: Step| {
            let shared = shared.clone();
            async move {
                let (reader, file, positions, schema) = &*shared;
                let decoded = reader.decode(file, &step, schema).await?;
                let kept = step.positions.iter().map(|it| positions.contains(it));
                keep(&decoded, kept.collect(), schema)
            }
        };
        Ok(stream::iter(steps).then(read).boxed())
    }

    /// Groups the wanted blocks, which are told with their first row's position, into batches.
    async fn steps(
        &self,
        file: &DataFile,
        schema: &Schema,
        is_wanted: impl Fn(&Block, u32) -> bool,
    ) -> Result<Vec<Step>> {
        let index = self.whole(&file.index_name(), file.index_crc).await?;
        let blocks: Vec<Block> =
            serde_json::from_slice(&index).map_err(|_| self.changed(&file.index_name()))?;
        let most_rows = (BATCH_VALUES / (schema.fields().len() + 1)) as u64;
        let (mut steps, mut start) = (Vec::<Step>::new(), 0);
        for block in blocks {
            let positions = start..start + block.rows;
            start = positions.end;
            if !is_wanted(&block, positions.start) {
                continue;
            }
            let is_full = |step: &Step| {
                step.bytes + block.decoded_bytes > BATCH_BYTES || step.positions.len() >= most_rows
            };
            if steps.last().is_none_or(is_full) {
                steps.push(Step::default());
            }
            let step = steps.last_mut().expect("there is a step with room");
            step.positions.insert_range(positions);
            step.bytes += block.decoded_bytes;
            step.blocks.push(block);
        }
        Ok(steps)
    }

    /// The Ids, and those of the columns that the file has.
    async fn decode(&self, file: &DataFile, step: &Step, schema: &Schema) -> Result<RecordBatch> {
        let ranges = Vec::from_iter(step.blocks.iter().map(|block| block.at.clone()));
        let path = self.folder.file(&file.name);
        let compressed = match self.folder.store.get_ranges(&path, &ranges).await {
            Ok(compressed) => compressed,
            Err(error) => {
                // Trying again cannot help if the file is cut short or gone.
                self.check(file).await?;
                return Err(self.folder.failed("read", error));
            }
        };
        let mut pairs = step.blocks.iter().zip(&compressed);
        if pairs.any(|(block, bytes)| block.crc != crc(bytes)) {
            return Err(self.changed(&file.name));
        }
        let mut wanted = HashSet::from([ID_COLUMN]);
        wanted.extend(schema.fields().iter().map(|field| field.name().as_str()));
        let fields = self.schema.fields();
        let columns = (0..fields.len()).filter(|&it| wanted.contains(&**fields[it].name()));
        let decoded = container::decode(&self.json, columns.collect(), &step.blocks, &compressed);
        decoded.map_err(|error| self.home.damaged(format_args!("`{}`: {error}", file.name)))
    }

    /// Fails unless the file is as it was written.
    pub async fn check(&self, file: &DataFile) -> Result<()> {
        self.whole(&file.name, file.crc).await.map(drop)
    }

    /// Makes the index of an intact file again, unless that is intact too.
    pub async fn restore_index(&self, file: &DataFile) -> Result<()> {
        let name = file.index_name();
        if Error::unless_damaged(self.whole(&name, file.index_crc).await)?.is_some() {
            return Ok(());
        }
        let content = self.whole(&file.name, file.crc).await?;
        let ids = self.schema.index_of(ID_COLUMN).map_err(misuse)?;
        let blocks = container::index(&self.json, ids, &content);
        let index = blocks.and_then(|blocks| serde_json::to_vec(&blocks).ok());
        let index = index.filter(|index| crc(index) == file.index_crc);
        let index = index.ok_or_else(|| self.changed(&name))?;
        self.folder.write(&self.folder.file(&name), index).await
    }

    async fn whole(&self, name: &str, expected_crc: u32) -> Result<bytes::Bytes> {
        match self.folder.read(&self.folder.file(name)).await? {
            Some(content) if crc(&content) == expected_crc => Ok(content),
            Some(_) => Err(self.changed(name)),
            None => Err(self
                .home
                .damaged_file(&self.folder.file(name), "is missing")),
        }
    }

    fn changed(&self, name: &str) -> Error {
        let fault = "has changed since downpour wrote it";
        self.home.damaged_file(&self.folder.file(name), fault)
    }
}

/// The kept rows, with the columns of `schema`.
fn keep(decoded: &RecordBatch, kept: Vec<bool>, schema: &SchemaRef) -> Result<RecordBatch> {
    let rows = filter_record_batch(decoded, &BooleanArray::from(kept));
    let rows = rows.map_err(misuse)?;
    let columns = schema.fields().iter().map(|field| {
        let stored = rows.column_by_name(field.name()).cloned();
        stored.unwrap_or_else(|| new_null_array(field.data_type(), rows.num_rows()))
    });
    batch_of(schema, columns.collect(), rows.num_rows())
}
