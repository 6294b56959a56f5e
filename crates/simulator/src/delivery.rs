//! Turns an answer into a stream of bytes: compression, and the faults of a connection.

use std::io::{self, Write};
use std::iter;
use std::time::Duration;

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures::FutureExt;
use futures::stream::{self, BoxStream, StreamExt};
use http::{HeaderValue, header};
use tokio::time::Instant;

use crate::Fault;
use crate::api::{Pieces, Reply, joined};

/// A response body. An error is a connection reset.
pub type Body = BoxStream<'static, io::Result<Bytes>>;

pub(crate) async fn deliver(
    reply: Reply,
    gzip: bool,
    fault: Option<Fault>,
) -> io::Result<http::Response<Body>> {
    match fault {
        Some(Fault::ConnectionLost | Fault::ReplyLost) => return Err(reset()),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Delay(wait)) => tokio::time::sleep(wait).await,
        _ => {}
    }
    let Reply {
        status,
        mut headers,
        body: mut pieces,
        ..
    } = reply;
    if fault == Some(Fault::EndBodyEarly) {
        pieces = Box::new(iter::once(first_half(pieces)));
    }
    if gzip
        && headers.contains_key(header::CONTENT_TYPE)
        && !headers.contains_key(header::CONTENT_LENGTH)
    {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        pieces = compressed(pieces);
    }
    let body = match fault {
        Some(Fault::ResetBody) => stream::iter([Ok(first_half(pieces)), Err(reset())]).boxed(),
        Some(Fault::StallBody) => stream::iter([Ok(first_half(pieces))])
            .chain(stream::pending())
            .boxed(),
        Some(Fault::DripBody {
            pieces: count,
            every,
        }) => {
            let whole = joined(pieces);
            let size = whole.len().div_ceil(count.max(1)).max(1);
            let drops: Vec<_> = whole.chunks(size).map(Bytes::copy_from_slice).collect();
            let after_a_wait = move |drop| async move {
                tokio::time::sleep(every).await;
                Ok(drop)
            };
            stream::iter(drops).then(after_a_wait).boxed()
        }
        _ => stream::iter(pieces.filter(|piece| !piece.is_empty()).map(Ok)).boxed(),
    };
    let mut response = http::Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// Holds each piece back for as long as a link of this many bytes a second would take over it.
pub(crate) fn paced(body: Body, bandwidth: Option<u64>) -> Body {
    /// How far a link may make up for a late timer. A reader that pauses earns no more than this.
    const SLACK: Duration = Duration::from_millis(20);
    let Some(bandwidth) = bandwidth else {
        return body;
    };
    let mut free_at = Instant::now();
    let pieces = body.then(move |piece| {
        let bytes = piece.as_ref().map_or(0, Bytes::len);
        free_at = (free_at + SLACK).max(Instant::now()) - SLACK;
        free_at += Duration::from_secs_f64(bytes as f64 / bandwidth as f64);
        tokio::time::sleep_until(free_at).map(|()| piece)
    });
    pieces.boxed()
}

fn reset() -> io::Error {
    io::Error::new(
        io::ErrorKind::ConnectionReset,
        "connection reset by the simulated org",
    )
}

fn first_half(pieces: Pieces) -> Bytes {
    let whole = joined(pieces);
    let half = whole.len() / 2;
    let at_a_line_end = whole[..half].ends_with(b"\n");
    whole.slice(..half + usize::from(at_a_line_end))
}

fn compressed(mut pieces: Pieces) -> Pieces {
    let mut encoder = Some(GzEncoder::new(Vec::new(), Compression::fast()));
    Box::new(iter::from_fn(move || {
        let output = match pieces.next() {
            Some(piece) => {
                let encoder = encoder.as_mut()?;
                encoder
                    .write_all(&piece)
                    .map(|()| std::mem::take(encoder.get_mut()))
            }
            None => encoder.take()?.finish(),
        };
        Some(output.expect("writing to memory").into())
    }))
}
