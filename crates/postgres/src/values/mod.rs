//! Between Arrow columns and the server's binary forms.

mod decode;
mod encode;
mod fit;
mod json;
mod numeric;
mod time;

pub use decode::{RawValue, decode};
pub use encode::{COPY_HEADER, COPY_TRAILER, Chunk, encode};
pub use fit::fit;

/// The server counts from 2000, and Arrow from 1970.
const EPOCH_DAYS: i32 = 10_957;
const DAY_MICROS: i64 = 86_400_000_000;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY_MICROS;

/// Comes before the text of a `jsonb` value.
const JSONB_VERSION: u8 = 1;
