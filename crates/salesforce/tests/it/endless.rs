//! Answers that are too large, too slow or never over.

use downpour_salesforce::*;
use futures::future::join_all;
use serde_json::json;
use tokio::time::Instant;

use crate::mock::*;

#[tokio::test(start_paused = true)]
async fn gzip_bombs_are_refused_at_once_and_only_two_grow_large_at_a_time() {
    let megabyte = gzip(&[b' '; 1 << 20]);
    let org = Org::new(move |_| {
        let steps = (0..100).flat_map(|_| [Step::Wait(seconds(1)), Step::Send(megabyte.clone())]);
        Reply::steps(200, steps.collect()).header("content-encoding", "gzip")
    });
    let (client, began) = (org.client().await, Instant::now());

    let refusals = join_all((0..8).map(|_| async {
        let error = client.query(&accounts()).await.unwrap_err();
        assert!(printed(&error).contains("larger than 32 MiB"), "{error}");
        began.elapsed().as_secs()
    }));

    // A megabyte a second: nine side by side, then 24 more for each pair.
    let mut refused_at = refusals.await;
    refused_at.sort_unstable();
    assert_eq!(refused_at, [33, 33, 57, 57, 81, 81, 105, 105]);
    assert_eq!(org.calls().len(), 8);
}

#[tokio::test(start_paused = true)]
async fn queries_whose_shared_answer_is_too_large_are_sent_alone_and_in_order() {
    let org = Org::new(|seen| match seen.number {
        0 => Reply::new(200, vec![b' '; LARGEST_PAGE + 1]),
        number => Reply::new(200, page(number as u64)).after(seconds(9 - number as u64)),
    });
    let queries = ["Account", "Contact", "Lead"].map(ids_of);

    let pages = org.client().await.query_each(&queries).await;

    let totals = Vec::from_iter(pages.into_iter().map(|page| page.unwrap().total_size));
    assert_eq!(totals, [Some(1), Some(2), Some(3)]);
    assert!(org.calls()[1].at < org.calls()[2].at);
}

#[tokio::test(start_paused = true)]
async fn a_body_is_refused_after_a_minute_below_a_kilobyte_a_second_however_it_began() {
    let dripping = |first: usize, each: usize| {
        Org::new(move |_| {
            let drops =
                (0..600).flat_map(|_| [Step::Wait(seconds(1)), Step::Send(vec![b' '; each])]);
            let first = Step::Send(vec![b' '; first]);
            let steps = [first].into_iter().chain(drops);
            Reply::steps(200, steps.chain([Step::Send(page(1).into())]).collect())
        })
    };
    for first in [1, 1 << 20] {
        let (client, began) = (dripping(first, 1).client().await, Instant::now());
        let error = client.query(&accounts()).await.unwrap_err();
        assert!(printed(&error).contains("under 1 kB a second"), "{error}");
        assert!(download(&client, "/results").await.is_err());
        assert_eq!(began.elapsed(), seconds(2 * 61));
    }
    let client = dripping(1, 1_000).client().await;
    assert!(client.query(&accounts()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_list_of_result_pages_that_never_ends_is_not_followed() {
    let endless = |pages: usize| {
        Org::new(move |seen| {
            assert!(seen.number < 2_000);
            let page = json!({"resultUrl": format!("{ROOT}/page{}", seen.number)});
            let next = format!("{ROOT}/list{}", seen.number);
            let pages = vec![page; pages];
            Reply::ok(json!({"done": false, "nextRecordsUrl": next, "resultPages": pages}))
        })
    };

    let org = endless(0);
    let error = org.client().await.result_links(&job_ref()).await;
    assert!(error.unwrap_err().to_string().contains("never reaches"));
    assert_eq!(org.calls().len(), 10);

    let links = endless(1).client().await.result_links(&job_ref()).await;
    assert_eq!(links.unwrap(), None);
}
