//! Deletion vectors: the positions of a data file's rows that no longer count.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use crc::{CRC_32_ISO_HDLC, Crc};
use downpour_destination::Result;
use downpour_files::{Folder, names};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use roaring::RoaringTreemap;
use uuid::Uuid;

use crate::log::Vector;

const FILE_FORMAT: u8 = 1;
/// Marks the portable layout of a 64-bit Roaring bitmap.
const MAGIC: u32 = 1_681_511_377;
const ENCODED_UUID: usize = 20;
static CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// All the vectors of one commit.
pub struct VectorFile {
    id: Uuid,
    content: Vec<u8>,
}

impl VectorFile {
    pub fn new(id: Uuid) -> Self {
        Self {
            id,
            content: vec![FILE_FORMAT],
        }
    }

    pub fn push(&mut self, mut deleted: RoaringTreemap) -> Vector {
        deleted.optimize();
        let mut bitmap = MAGIC.to_le_bytes().to_vec();
        let written = deleted.serialize_into(&mut bitmap);
        written.expect("a Vec takes any write");
        let vector = Vector {
            storage_type: "u".into(),
            path_or_inline_dv: z85::encode(self.id.as_bytes()),
            offset: Some(self.content.len() as u32),
            size_in_bytes: bitmap.len() as u32,
            cardinality: deleted.len(),
        };
        self.content.put_u32(vector.size_in_bytes);
        self.content.put_slice(&bitmap);
        self.content.put_u32(CHECKSUM.checksum(&bitmap));
        vector
    }

    /// The file's name and content; `None` if it has no vector.
    pub fn finish(self) -> Option<(String, Vec<u8>)> {
        (self.content.len() > 1).then(|| (names::vector_file(self.id), self.content))
    }
}

/// The file that holds a vector; `None` if the log itself does.
pub fn path(vector: &Vector, table: &Folder) -> Result<Option<Path>> {
    let encoded = &vector.path_or_inline_dv;
    let relative = || {
        let (prefix, id) = encoded.split_at_checked(encoded.len().checked_sub(ENCODED_UUID)?)?;
        let name = names::vector_file(Uuid::from_slice(&z85::decode(id).ok()?).ok()?);
        Some(if prefix.is_empty() {
            name
        } else {
            format!("{prefix}/{name}")
        })
    };
    let uri = match vector.storage_type.as_str() {
        "i" => return Ok(None),
        "p" => Some(encoded.clone()),
        "u" => relative(),
        _ => None,
    };
    let uri =
        uri.ok_or_else(|| table.damaged(format_args!("`{encoded}` names no deletion vector")))?;
    table.resolve(&uri).map(Some)
}

/// Where a vector lies in its file, with its length and checksum.
pub fn span(vector: &Vector) -> Range<u64> {
    let start = u64::from(vector.offset.unwrap_or(1));
    start..start + u64::from(vector.size_in_bytes) + 8
}

pub async fn read(vector: &Vector, table: &Folder) -> Result<RoaringTreemap> {
    let path = path(vector, table)?;
    let bitmap = match &path {
        None => z85::decode(&vector.path_or_inline_dv).ok().map(Bytes::from),
        Some(path) => {
            let framed = table.store.get_range(path, span(vector)).await;
            unframe(framed.map_err(|error| table.unreadable(path, error))?)
        }
    };
    let decode = |mut bitmap: Bytes| {
        bitmap.try_get_u32_le().ok().filter(|&it| it == MAGIC)?;
        RoaringTreemap::deserialize_from(&bitmap[..]).ok()
    };
    let deleted = bitmap.and_then(decode);
    let deleted = deleted.filter(|deleted| deleted.len() == vector.cardinality);
    deleted.ok_or_else(|| match &path {
        Some(path) => table.damaged_file(path, "is not the vector that the log says it is"),
        None => table.damaged("a deletion vector in its log cannot be decoded"),
    })
}

fn unframe(mut framed: Bytes) -> Option<Bytes> {
    let length = framed.try_get_u32().ok()? as usize;
    let bitmap = (length <= framed.len()).then(|| framed.split_to(length))?;
    (framed.try_get_u32().ok()? == CHECKSUM.checksum(&bitmap)).then_some(bitmap)
}
