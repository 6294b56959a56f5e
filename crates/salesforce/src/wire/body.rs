//! A response body: inflated as it streams, and watched for stalls and trickles.

use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::StreamExt;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use sirocco::Format;
use sirocco::inflate::Decoder;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::header;
use crate::{Error, ErrorKind, RawBody, Result};

/// Bounds memory however well a body compresses.
const LARGEST_PIECE: usize = 256 * 1024;

/// Each byte earns a body this much more time, so it must average 1 kB a second.
const TIME_A_BYTE: Duration = Duration::from_millis(1);

/// Up to this size, any number of answers are gathered side by side.
const SMALL_ANSWER: usize = 8 << 20;

pub(crate) struct Body {
    raw: RawBody,
    idle_timeout: Duration,
    /// How much longer it may take if no more bytes come. At most twice `idle_timeout`.
    time_left: Duration,
    unread: Bytes,
    gzip: Option<Gunzip>,
    /// As announced. That of a compressed body says nothing of its content, and is left out.
    pub length: Option<u64>,
}

impl Body {
    pub fn new(headers: &HeaderMap, raw: RawBody, idle_timeout: Duration) -> Result<Self> {
        let encoding = header(headers, CONTENT_ENCODING).map(str::to_ascii_lowercase);
        let gzip = match encoding.as_deref() {
            _ if header(headers, CONTENT_LENGTH) == Some("0") => None,
            None | Some("" | "identity") => None,
            Some("gzip" | "x-gzip") => Some(Gunzip::new()),
            Some(other) => {
                let message = format!("the answer is encoded as {other:?}, not gzip as asked");
                return Err(Error::protocol(message));
            }
        };
        let length = header(headers, CONTENT_LENGTH).and_then(|length| length.parse().ok());
        Ok(Self {
            length: length.filter(|_| gzip.is_none()),
            raw,
            idle_timeout,
            time_left: idle_timeout.saturating_mul(2),
            unread: Bytes::new(),
            gzip,
        })
    }

    /// The clocks run only in here, so a slow reader is never taken for a slow server.
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>> {
        let began = Instant::now();
        loop {
            let piece = match &mut self.gzip {
                Some(gzip) => gzip.inflate(&mut self.unread)?,
                None => self.unread.split_to(self.unread.len().min(LARGEST_PIECE)),
            };
            let earned = TIME_A_BYTE * piece.len() as u32;
            let allowed = self.time_left.saturating_add(earned);
            let Some(left) = allowed.checked_sub(began.elapsed()) else {
                // Not `Interrupted`: every retry would take as long again.
                let message = "the org's answer trickles in at under 1 kB a second";
                return Err(Error::new(ErrorKind::Unavailable, message));
            };
            if !piece.is_empty() {
                self.time_left = left.min(self.idle_timeout.saturating_mul(2));
                return Ok(Some(piece));
            }
            if !self.unread.is_empty() {
                continue;
            }
            match tokio::time::timeout(self.idle_timeout, self.raw.next()).await {
                Ok(Some(Ok(bytes))) => self.unread = bytes,
                Ok(Some(Err(why))) => return Err(interrupted(format!("broke off: {why}"))),
                Ok(None) if self.gzip.as_ref().is_some_and(|gzip| !gzip.complete) => {
                    return Err(interrupted("ended in the middle of its gzip stream"));
                }
                Ok(None) => return Ok(None),
                Err(_) => return Err(interrupted(format!("stalled for {:?}", self.idle_timeout))),
            }
        }
    }

    /// For answers that are small by nature.
    pub async fn read_all(self, most: usize) -> Result<Vec<u8>> {
        self.read_in_turn(most, &Semaphore::new(1)).await
    }

    /// A large answer waits for one of `turns`. Their holders wait for nothing but the org.
    pub async fn read_in_turn(mut self, most: usize, turns: &Semaphore) -> Result<Vec<u8>> {
        let (mut all, mut turn) = (Vec::new(), None);
        while let Some(piece) = self.next_piece().await? {
            let size = all.len() + piece.len();
            if size > most {
                let message = format!("the org's answer is larger than {} MiB", most >> 20);
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            if size > SMALL_ANSWER && turn.is_none() {
                turn = Some(turns.acquire().await);
            }
            all.extend_from_slice(&piece);
        }
        Ok(all)
    }
}

fn interrupted(how: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Interrupted, format!("the org's answer {how}"))
}

struct Gunzip {
    decoder: Box<Decoder>,
    /// The latest output, which the decoder copies from.
    window: Vec<u8>,
    /// The checksum at the end of the latest member has been read, and is right.
    complete: bool,
}

impl Gunzip {
    fn new() -> Self {
        Self {
            decoder: Box::new(Decoder::new(Format::Gzip)),
            window: vec![0; LARGEST_PIECE],
            complete: false,
        }
    }

    fn inflate(&mut self, input: &mut Bytes) -> Result<Bytes> {
        // More input would be another member: a gzip stream may have several.
        if self.complete && input.is_empty() {
            return Ok(Bytes::new());
        }
        let progress = self
            .decoder
            .decompress(input, &mut self.window, false)
            .map_err(|why| interrupted(format!("is damaged: {why}")))?;
        let piece = Bytes::copy_from_slice(progress.output);
        input.advance(progress.consumed);
        self.complete = progress.done;
        if progress.full {
            self.decoder.make_room(&mut self.window);
        }
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::Compression;
    use flate2::write::GzEncoder;

    use super::*;

    async fn inflated(zipped: &[u8], rng: &mut fastrand::Rng) -> Result<Vec<u8>> {
        let size = rng.choice([3, 1_000, 1 << 20]).unwrap();
        let pieces = Vec::from_iter(zipped.chunks(size).map(|it| Ok(Bytes::copy_from_slice(it))));
        let headers = HeaderMap::from_iter([(CONTENT_ENCODING, "gzip".parse().unwrap())]);
        let body = Body::new(
            &headers,
            futures::stream::iter(pieces).boxed(),
            Duration::MAX,
        );
        body?.read_all(usize::MAX).await
    }

    #[tokio::test]
    async fn members_of_any_size_inflate_whole_however_they_arrive_and_never_when_cut_short() {
        for seed in 0..40 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (mut text, mut zipped) = (Vec::new(), Vec::new());
            for _ in 0..rng.usize(1..3) {
                let length = rng
                    .choice([0, 70, LARGEST_PIECE, 2 * LARGEST_PIECE + 9])
                    .unwrap();
                let word = Vec::from_iter((0..rng.usize(1..20_000)).map(|_| rng.u8(..16)));
                let member = Vec::from_iter(word.into_iter().cycle().take(length));
                let mut encoder = GzEncoder::new(&mut zipped, Compression::new(rng.u32(..3)));
                encoder.write_all(&member).unwrap();
                encoder.finish().unwrap();
                text.extend(member);
            }
            assert!(inflated(&zipped, rng).await.unwrap() == text, "seed {seed}");
            zipped.truncate(zipped.len() - rng.usize(1..20));
            assert!(inflated(&zipped, rng).await.is_err(), "seed {seed}");
        }
    }
}
