//! Answers that never end.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::*;
use crate::*;

/// Fails the object in few calls, and leaves nothing that stops the next pass.
async fn assert_refused(world: &World, engine: Engine, words: &str) {
    let report = ends(engine.sync(&[], false)).await.unwrap();
    let thing = of(&report, THING);
    assert_eq!(thing.outcome, Outcome::Failed, "{thing:#?}");
    assert!(problem(thing).contains(words), "{}", problem(thing));
    assert!(report.api_calls < 70, "{}", report.api_calls);

    world.sync_one().await;
    world.assert_exact(THING).await;
}

/// A number for each page's link. It fails a reader that follows them for ever.
fn numbers() -> impl Fn() -> u64 {
    let next = AtomicU64::new(0);
    move || {
        let number = next.fetch_add(1, Ordering::Relaxed);
        assert!(number < 500, "it goes on and on");
        number
    }
}

#[tokio::test(start_paused = true)]
async fn query_pages_that_stay_empty_or_repeat_themselves_are_refused() {
    for repeats in [false, true] {
        let (world, _) = things(10, Api::Rest);
        let (number, records) = (numbers(), Mutex::new(json!([])));
        let engine = through(&world, move |asked, answer| {
            if !asked.contains("Price__c") && !asked.contains("/query/more") {
                return whole(answer);
            }
            let mut records = records.lock().unwrap();
            let page: Value = serde_json::from_slice(answer.body()).unwrap();
            if repeats && page["records"].is_array() {
                *records = page["records"].clone();
            }
            let next = format!("/services/data/v62.0/query/more{}", number());
            let page = json!({"totalSize": 10, "done": false, "nextRecordsUrl": next, "records": *records});
            whole(http::Response::new(page.to_string().into()))
        });
        assert_refused(&world, engine.await, "brought no new record").await;
    }
}

/// `endless` gets the header line and the rows of the job's only page.
async fn with_results(
    world: &World,
    endless: impl Fn(Bytes, Bytes) -> Response + Send + Sync + 'static,
) -> Engine {
    let real = Mutex::new(None);
    through(world, move |asked, answer| {
        if !asked.contains("/results") {
            return whole(answer);
        }
        let mut rows = real
            .lock()
            .unwrap()
            .get_or_insert(answer.into_body())
            .clone();
        let header = rows.split_to(rows.iter().position(|byte| *byte == b'\n').unwrap() + 1);
        endless(header, rows)
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_result_pages_that_stay_empty_or_repeat_themselves_is_refused() {
    for repeats in [false, true] {
        let ((world, _), number) = (things(10, Api::Bulk), numbers());
        let engine = with_results(&world, move |header, rows| {
            let body = [header, if repeats { rows } else { Bytes::new() }].concat();
            let page = http::Response::builder().header("sforce-locator", number());
            whole(page.body(body.into()).unwrap())
        });
        assert_refused(&world, engine.await, "brought no new record").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_page_whose_rows_value_or_empty_lines_never_end_is_refused() {
    let cases = [
        ("", None, "it counts 10 rows, and has sent"),
        ("\"", Some(b'x'), "longer than 16 MiB"),
        ("", Some(b'\n'), "longer than 16 MiB"),
    ];
    for (start, filler, words) in cases {
        let (world, _) = things(10, Api::Bulk);
        let engine = with_results(&world, move |header, rows| {
            let more: Bytes = filler
                .map_or(rows.repeat(100), |it| vec![it; 1 << 20])
                .into();
            let pieces = [header, start.into()].into_iter().chain(vec![more; 20]);
            http::Response::new(stream::iter(pieces.map(Ok)).boxed())
        });
        assert_refused(&world, engine.await, words).await;
    }
}
