use downpour_salesforce::*;
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::mock::*;

const JOB: &str = "/services/data/v68.0/jobs/query/750000000000001AAA";

fn info(state: &str) -> Value {
    json!({"id": job_ref().id, "state": state, "createdDate": "2026-11-12T07:54:21.000+0000"})
}

#[tokio::test(start_paused = true)]
async fn a_job_is_created_with_the_querys_scope() {
    let org = Org::new(|_| Reply::ok(info("UploadComplete")));
    let query = Query {
        scope: Scope::All,
        ..accounts()
    };
    let job = org.client().await.create_job(&query).await.unwrap();
    assert_eq!(
        (job.reference, job.state, job.rows),
        (job_ref(), JobState::Queued, None)
    );
    let call = &org.calls()[0];
    assert_eq!(
        call.json(),
        json!({"operation": "queryAll", "query": "SELECT Id FROM Account"})
    );
    assert_eq!(call.header("content-type"), "application/json");
}

#[tokio::test(start_paused = true)]
async fn h27_a_refused_job_says_whether_rest_is_worth_trying() {
    use ErrorKind::*;
    for (status, code, text, kind) in [
        (
            400,
            "INVALIDENTITY",
            "Entity 'TaskStatus' is not supported by the Bulk API.",
            BulkRefused,
        ),
        (
            400,
            "API_ERROR",
            "Blob field not supported in Bulk V2 Query",
            BulkRefused,
        ),
        (400, "INVALIDJOB", "something new", BulkRefused),
        (404, "NOT_FOUND", "", BulkRefused),
        (
            400,
            "API_ERROR",
            "Implementation restriction: needs a filter",
            NeedsFilter,
        ),
        (
            400,
            "API_ERROR",
            "No such column 'X' on entity 'Account'",
            UnknownField,
        ),
        (
            400,
            "LIMIT_EXCEEDED",
            "Max bulk v2 query jobs (10000) per 24 hrs has been reached",
            BulkAllowance,
        ),
    ] {
        let client = Org::new(move |_| Reply::error(status, code, text))
            .client()
            .await;
        assert_eq!(
            client.create_job(&accounts()).await.unwrap_err().kind(),
            kind,
            "{text}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn polling_finds_a_quick_job_soon_and_a_slow_one_cheaply() {
    for (takes, most_calls, found_within) in [(0, 1, 1), (10, 9, 14), (3600, 50, 3720)] {
        let began = Instant::now();
        let org = Org::new(move |seen| match seen.at - began >= seconds(takes) {
            true => Reply::ok(info("JobComplete")),
            false => Reply::ok(info("SomeNewState")),
        });
        let client = org.client().await;
        assert_eq!(
            client.wait_for_job(&job_ref()).await.unwrap().state,
            JobState::Complete
        );
        assert!(client.calls() <= most_calls, "{} calls", client.calls());
        assert!(began.elapsed() <= seconds(found_within));
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_is_given_up_only_when_it_stops_making_progress() {
    let (began, hour) = (Instant::now(), 3600);
    let org = Org::new(move |seen| {
        let mut info = info("InProgress");
        info["numberRecordsProcessed"] = (seen.at - began).as_secs().min(5 * hour).into();
        Reply::ok(info)
    });
    let error = org
        .client()
        .await
        .wait_for_job(&job_ref())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), began.elapsed().as_secs() / hour),
        (ErrorKind::JobFailed, 8)
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_job_is_classified_by_its_inner_code() {
    use ErrorKind::*;
    for (state, reason, kind) in [
        (
            "Failed",
            "InvalidBatch : Failed to process query: QUERY_TIMEOUT: too long",
            Timeout,
        ),
        (
            "Failed",
            "API_ERROR: Failed to process query: QUERY_TIMEOUT: too long",
            Timeout,
        ),
        (
            "Failed",
            "Failed to process query: INVALID_FIELD: gone",
            UnknownField,
        ),
        ("Failed", "[QUERY_TOO_COMPLICATED]", TooComplicated),
        (
            "Failed",
            "FUNCTIONALITY_NOT_ENABLED: compound data",
            BulkRefused,
        ),
        (
            "Failed",
            "InternalServerError : Retried more than 15 times for access!0",
            JobFailed,
        ),
        ("Aborted", "", JobFailed),
    ] {
        let mut info = info(state);
        info["errorMessage"] = reason.into();
        let client = Org::new(move |_| Reply::ok(info.clone())).client().await;
        let error = client.wait_for_job(&job_ref()).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{reason}");
        assert!(error.to_string().contains(&job_ref().id) && !printed(&error).contains("access!"));
    }
}

#[tokio::test(start_paused = true)]
async fn result_links_are_gathered_from_every_listing_under_the_jobs_version() {
    let org = Org::new(|seen| {
        let link = |n| json!({"resultLink": format!("/jobs/query/750/results?locator={n}")});
        Reply::ok(match seen.number {
            0 => {
                json!({
                    "done": false,
                    "nextRecordsUrl": "/jobs/more",
                    "resultChunks": [link(1), link(2)],
                })
            }
            _ => json!({"done": true, "nextRecordsUrl": null, "resultChunks": [link(2), link(3)]}),
        })
    });
    let job = JobRef {
        api_version: ApiVersion::new(60),
        ..job_ref()
    };
    let links = org
        .client()
        .await
        .result_links(&job)
        .await
        .unwrap()
        .unwrap();
    let expected = |n| format!("/services/data/v60.0/jobs/query/750/results?locator={n}");
    assert_eq!(links, [1, 2, 3].map(expected));
    assert_eq!(org.calls()[1].path(), "/services/data/v60.0/jobs/more");
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_never_ends_is_an_error_and_not_a_short_list() {
    for next in [Value::Null, "/jobs/again".into()] {
        let listing = json!({"done": false, "nextRecordsUrl": next, "resultPages": []});
        let client = Org::new(move |_| Reply::ok(listing.clone())).client().await;
        assert_eq!(
            client.result_links(&job_ref()).await.unwrap_err().kind(),
            ErrorKind::Protocol
        );
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_listing_pages_are_followed_by_locator() {
    let org = Org::new(|seen| match seen.number {
        0 => Reply::error(404, "NOT_FOUND", ""),
        n => Reply::new(200, "")
            .header("sforce-locator", ["a+b=", "c", "null"][n - 1])
            .header("sforce-numberofrecords", n),
    });
    let client = org.client().await;
    let old = JobRef {
        api_version: ApiVersion::new(57),
        ..job_ref()
    };
    assert_eq!(client.result_links(&old).await.unwrap(), None);
    assert_eq!(client.result_links(&job_ref()).await.unwrap(), None);
    let (mut next, mut rows) = (Some(client.first_result_link(&job_ref(), 9)), Vec::new());
    while let Some(link) = next {
        let page = client.results(&link).await.unwrap();
        rows.extend(page.rows);
        next = page.next_link;
    }
    assert_eq!(rows, [1, 2, 3]);
    for (call, locator) in org.calls()[1..]
        .iter()
        .zip(["", "&locator=a%2Bb%3D", "&locator=c"])
    {
        assert_eq!(call.path(), format!("{JOB}/results?maxRecords=9{locator}"));
        assert_eq!(call.header("accept"), "text/csv");
    }
}

#[tokio::test(start_paused = true)]
async fn gzip_is_inflated_in_small_pieces_wherever_the_network_splits_it() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let noise: Vec<u8> = (0..random.usize(..3000)).map(|_| random.u8(..)).collect();
        let run = vec![b'x'; (random.usize(..4) << 18) + random.usize(..2)];
        let members = [gzip(&noise), gzip(&run)].concat();
        let size = [1, 7, 1000, 1 << 20][seed as usize % 4];
        let org = Org::new(move |_| {
            let steps = members.chunks(size).map(|chunk| Step::Send(chunk.into()));
            Reply::steps(200, steps.collect()).header("content-encoding", "gzip")
        });
        let page = org.client().await.results(JOB).await.unwrap();
        let pieces: Vec<_> = page.body.try_collect().await.unwrap();
        assert!(pieces.iter().all(|piece| piece.len() <= 256 * 1024));
        assert!(pieces.concat() == [noise, run].concat(), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn h31_a_gzip_stream_that_is_cut_anywhere_or_altered_is_interrupted() {
    let whole = gzip(b"\"Id\"\n\"001\"\n");
    let mut altered = whole.clone();
    altered[whole.len() - 6] ^= 1;
    for body in (0..whole.len())
        .map(|cut| whole[..cut].to_vec())
        .chain([altered])
    {
        let org =
            Org::new(move |_| Reply::new(200, body.clone()).header("content-encoding", "gzip"));
        let error = download(&org.client().await, JOB).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Interrupted);
    }
}

#[tokio::test(start_paused = true)]
async fn h32_a_stalled_page_is_interrupted_and_a_slow_one_is_left_alone() {
    let org = Org::new(|seen| {
        let pause = seconds([31, 29][seen.number]);
        Reply::steps(
            200,
            (0..100)
                .flat_map(|_| [Step::Send(vec![b'x'; 30_000]), Step::Wait(pause)])
                .collect(),
        )
    });
    let (client, began) = (org.client().await, Instant::now());
    assert_eq!(
        download(&client, JOB).await.unwrap_err().kind(),
        ErrorKind::Interrupted
    );
    assert_eq!(began.elapsed().as_secs(), 30);
    assert_eq!(download(&client, JOB).await.unwrap().len(), 3_000_000);
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_is_not_taken_for_a_stalled_server() {
    let steps = || {
        vec![
            Step::Send(b"a".into()),
            Step::Wait(seconds(1)),
            Step::Send(b"b".into()),
        ]
    };
    let client = Org::new(move |_| Reply::steps(200, steps())).client().await;
    let mut body = client.results(JOB).await.unwrap().body;
    for expected in ["a", "b"] {
        sleep(seconds(3600)).await;
        assert_eq!(body.next().await.unwrap().unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn open_pages_count_as_requests_in_flight_but_never_take_the_last_permit() {
    for (concurrency, is_background, most_pages) in
        [(1, false, 1), (4, false, 3), (2, true, 1), (8, true, 5)]
    {
        let settings = Settings {
            concurrency,
            ..settings()
        };
        let mut client = Org::idle().connect(settings).await.unwrap();
        if is_background {
            client = client.in_background();
        }
        let open = || async { timeout(seconds(5), client.results(JOB)).await.ok() };
        let mut pages = Vec::new();
        while let Some(page) = open().await {
            pages.push(page.unwrap());
        }

        assert_eq!(pages.len(), most_pages);
        assert!(timeout(seconds(5), client.query(&accounts())).await.is_ok());
        while pages[0].body.next().await.is_some() {}
        let _next = open().await.unwrap();
        pages.clear();
        assert_eq!(open().await.is_some(), most_pages > 1);
    }
}
