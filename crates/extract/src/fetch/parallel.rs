//! Reads slices side by side, each with a reader of its own, and reports them as one read.

use std::sync::{Arc, Mutex};

use downpour_model::Result;
use downpour_model::read::ReadState;
use downpour_model::settings::Api;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::Extractor;
use super::reader::{ReadEvent, SliceReader, send};
use crate::projection::Projection;

pub(super) async fn read_side_by_side(
    extractor: &Extractor,
    projection: &Arc<Projection>,
    api: Api,
    read: ReadState,
    sink: &mpsc::Sender<ReadEvent>,
) -> Result<ReadState> {
    let (done, parts) = read.into_parts();
    let mut waiting = parts.clone().into_iter().enumerate();
    let parts = Mutex::new(parts);
    let lock = || parts.lock().expect("no holder panics");
    let read_part = |(at, part): (usize, ReadState)| {
        let (own_sink, mut events) = mpsc::channel(1);
        let mut reader = SliceReader::new(extractor, projection.clone(), part, own_sink);
        reader.api = api;
        let (done, lock) = (&done, &lock);
        // A part's mark counts only once its rows have been passed on.
        let pass_on = async move {
            while let Some(mut event) = events.recv().await {
                if let ReadEvent::SavePoint(mark) = &mut event {
                    let mut parts = lock();
                    parts[at].clone_from(mark);
                    *mark = done.with_parts(&parts);
                }
                send(sink, event).await?;
            }
            Ok(())
        };
        async move {
            let (read, passed): (Result<ReadState>, Result<()>) =
                futures::join!(reader.run(), pass_on);
            read.and(passed)
        }
    };
    let mut running: FuturesUnordered<_> = waiting
        .by_ref()
        .take(extractor.client.concurrency())
        .map(read_part)
        .collect();
    let mut outcome = Ok(());
    // Slices in flight are paid for, so they are finished even if another has failed.
    while let Some(ended) = running.next().await {
        outcome = outcome.and(ended);
        running.extend(waiting.next().filter(|_| outcome.is_ok()).map(read_part));
    }
    outcome?;
    let read = done.with_parts(&lock());
    send(sink, ReadEvent::SavePoint(read.clone())).await?;
    Ok(read)
}
