//! Parquet's encoding of small integers, as one run a page. Snappy shortens what repeats in it.

use arrow_array::Array;

/// Which rows have a value.
pub fn write_levels(column: &dyn Array, page: &mut Vec<u8>) {
    let start = page.len();
    page.extend([0; 4]);
    match column.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            let bytes = column.len().div_ceil(8);
            write_varint(bytes << 1 | 1, page);
            page.extend_from_slice(&nulls.inner().sliced()[..bytes]);
        }
        None => {
            write_varint(column.len() << 1, page);
            page.push(1);
        }
    }
    let length = (page.len() - start - 4) as u32;
    page[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Positions in a dictionary that has `entries` values.
pub fn write_positions(positions: &[u32], entries: usize, page: &mut Vec<u8>) {
    let width = entries.next_power_of_two().ilog2().max(1) as usize;
    page.push(width as u8);
    let Some(first) = positions.first() else {
        return;
    };
    if positions.iter().all(|position| position == first) {
        write_varint(positions.len() << 1, page);
        return page.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8)]);
    }
    let groups = positions.len().div_ceil(8);
    write_varint(groups << 1 | 1, page);
    let end = page.len() + groups * width;
    pack(positions.iter().copied(), width, page);
    page.resize(end, 0);
}

/// Lowest bit first.
pub fn pack(values: impl Iterator<Item = u32>, width: usize, page: &mut Vec<u8>) {
    let (mut bits, mut count) = (0_u64, 0);
    for value in values {
        bits |= u64::from(value) << count;
        count += width;
        if count >= 32 {
            page.extend_from_slice(&bits.to_le_bytes()[..4]);
            (bits, count) = (bits >> 32, count - 32);
        }
    }
    page.extend_from_slice(&bits.to_le_bytes()[..count.div_ceil(8)]);
}

fn write_varint(mut value: usize, page: &mut Vec<u8>) {
    while value >= 0x80 {
        page.push(value as u8 | 0x80);
        value >>= 7;
    }
    page.push(value as u8);
}
