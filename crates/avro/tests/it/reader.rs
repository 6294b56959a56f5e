//! Reads `**/*.avro` as others do, knowing nothing of manifests or indexes.

use std::io::Read;

use arrow_array::RecordBatch;
use arrow_avro::reader::ReaderBuilder;
use downpour_conformance::Rig;
use downpour_conformance::rows::{Rows, to_rows};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use serde_json::Value;

fn length(rest: &mut &[u8]) -> usize {
    let end = rest.iter().position(|byte| *byte < 0x80).unwrap();
    let groups = rest.split_off(..=end).unwrap().iter().rev();
    groups.fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)) / 2
}

fn bytes<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let length = length(rest);
    rest.split_off(..length).unwrap()
}

fn spelt(length: usize) -> Vec<u8> {
    let groups = (0..4).map(|group| (length << 1 >> (7 * group)) as u8 | 0x80);
    groups.chain([0]).collect()
}

/// A file's schema and rows. It is inflated first, as arrow-avro is built without codecs.
pub fn read(file: &[u8]) -> (Value, Vec<RecordBatch>) {
    let mut rest = file.strip_prefix(b"Obj\x01\x06").unwrap();
    let [_, schema, _, codec, spark, _, _] = [(); 7].map(|()| bytes(&mut rest));
    assert_eq!(
        [codec, spark],
        [&b"deflate"[..], b"org.apache.spark.version"]
    );
    let marker = rest.split_off(..16).unwrap();
    let mut plain = b"Obj\x01\x02\x16avro.schema".to_vec();
    plain.extend([&spelt(schema.len()), schema, b"\0", marker].concat());
    while !rest.is_empty() {
        plain.extend(spelt(length(&mut rest)));
        let mut content = Vec::new();
        let mut inflater = flate2::read::DeflateDecoder::new(bytes(&mut rest));
        inflater.read_to_end(&mut content).unwrap();
        plain.extend(
            [
                &spelt(content.len()),
                &content,
                rest.split_off(..16).unwrap(),
            ]
            .concat(),
        );
    }
    let batches = ReaderBuilder::new().build(&plain[..]).unwrap();
    (
        serde_json::from_slice(schema).unwrap(),
        batches.map(Result::unwrap).collect(),
    )
}

pub async fn paths(rig: &Rig, folder: &str) -> Vec<Path> {
    let listing = rig.store.new_process().list(Some(&folder.into()));
    listing
        .map_ok(|it| it.location)
        .try_collect()
        .await
        .unwrap()
}

pub async fn shown_files(rig: &Rig) -> Vec<(Value, Vec<RecordBatch>)> {
    let mut files = Vec::new();
    for path in paths(rig, "lake/Account").await {
        let file = rig.store.new_process().get(&path).await.unwrap();
        files.push(read(&file.bytes().await.unwrap()));
    }
    files
}

pub async fn shown(rig: &Rig) -> Rows {
    let files = shown_files(rig).await.into_iter();
    to_rows(&Vec::from_iter(files.flat_map(|(_, batches)| batches)))
}
