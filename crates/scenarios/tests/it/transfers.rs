//! Broken transfers, expired sessions and failed jobs.

use downpour_model::error::Outcome;
use downpour_model::settings::Api;
use downpour_scenarios::{World, days, seconds};
use downpour_simulator::{Counts, Fault, On};

use crate::*;

/// Ten pages of 200 rows.
fn paged(api: Api) -> World {
    let (world, _) = things(2_000, api);
    small_pages(&world, 200);
    world
}

fn offsets(world: &World) -> Vec<usize> {
    requests(world, Endpoint::BulkResults)
        .iter()
        .map(|page| page.offset / 200)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn h31_h32_a_page_that_breaks_or_stalls_is_fetched_again_from_the_same_job() {
    for fault in [Fault::ResetBody, Fault::EndBodyEarly, Fault::StallBody] {
        for gzip_ignored in [false, true] {
            let world = paged(Api::Bulk);
            world
                .org
                .set_quirks(|quirks| quirks.gzip_ignored = gzip_ignored);
            world.org.inject(fault.clone(), On::bulk_results().nth(7));

            assert_eq!(counts(&world.sync_one().await), (2_000, 0, 0));

            assert_eq!(
                offsets(&world),
                [0, 1, 2, 3, 4, 5, 6, 6, 7, 8, 9],
                "{fault:?}"
            );
            assert_eq!(world.org.jobs().len(), 1);
            world.assert_exact(THING).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn h32_a_slow_but_moving_download_is_left_alone() {
    let (world, _) = things(2_000, Api::Bulk);
    let drip = Fault::DripBody {
        pieces: 8,
        every: seconds(20),
    };
    world.org.inject(drip, On::bulk_results().always());

    world.sync_one().await;

    assert_eq!(offsets(&world), [0]);
}

#[tokio::test(start_paused = true)]
async fn h31_h32_a_rest_page_that_breaks_or_stalls_is_fetched_again() {
    for fault in [Fault::ResetBody, Fault::EndBodyEarly, Fault::StallBody] {
        let world = paged(Api::Rest);
        let rule = world.org.inject(fault, On::next_page().nth(6));

        assert_eq!(counts(&world.sync_one().await), (2_000, 0, 0));

        assert_eq!(
            (rule.fired(), requests(&world, Endpoint::Query).len()),
            (1, 1)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_of_a_large_job_that_never_comes_whole_fails_and_the_next_run_goes_on_from_it() {
    let (world, _) = things(24_200, Api::Bulk);
    small_pages(&world, 200);
    world
        .org
        .inject(Fault::ResetBody, On::bulk_results().skip(117).always());
    let report = world.try_sync_one().await;
    assert_eq!((report.outcome, report.rows), (Outcome::Failed, 23_400));
    world.org.clear_faults();
    world.org.clear_log();

    world.sync_one().await;

    assert_eq!(offsets(&world), [117, 118, 119, 120]);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h28_a_token_that_expires_between_pages_is_renewed_and_the_job_goes_on() {
    for fault in [Fault::expired_session(), Fault::invalid_auth_header()] {
        let world = paged(Api::Bulk);
        world.org.inject(fault, On::bulk_results().nth(4));

        world.sync_one().await;

        assert_eq!(
            (
                world.org.stats().logins,
                world.org.jobs().len(),
                world.org.stats().rows_served
            ),
            (2, 1, 2_000)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h28_h33_a_query_that_dies_goes_on_from_its_last_row() {
    for fault in [Fault::DeadLocator, Fault::expired_session()] {
        let world = paged(Api::Rest);
        world
            .org
            .set_quirks(|quirks| quirks.locator_dies_with_token = true);
        world.org.inject(fault, On::next_page().nth(9));

        assert_eq!(counts(&world.sync_one().await), (2_000, 0, 0));

        assert_eq!(
            (
                requests(&world, Endpoint::Query).len(),
                world.org.stats().rows_served
            ),
            (2, 2_000)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn short_and_empty_pages_do_not_end_a_read() {
    for api in BOTH_APIS {
        let world = paged(api);
        world
            .org
            .inject(Fault::ShortPage { keep: 3 }, On::page().nth(2));
        world
            .org
            .inject(Fault::ShortPage { keep: 0 }, On::page().nth(4));

        assert_eq!(counts(&world.sync_one().await), (2_000, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_job_is_tried_once_more_and_then_rest_takes_over() {
    for (failures, rest_queries) in [(1, 0), (2, 1)] {
        let world = paged(Api::Bulk);
        world
            .org
            .inject(Fault::failed_job(), On::bulk_create().times(failures));

        world.sync_one().await;

        assert_eq!(
            (
                world.org.jobs().len(),
                requests(&world, Endpoint::Query).len()
            ),
            (2, rest_queries)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_load_gets_through_a_network_in_which_one_request_in_ten_goes_wrong() {
    let world = World::crm(60, &["*"]);
    small_pages(&world, 5);
    world.org.inject_passing_faults(0.1);

    let report = world.sync().await;

    assert!(
        world
            .org
            .requests()
            .iter()
            .filter(|request| request.fault.is_some())
            .count()
            > 3
    );
    for object in report
        .objects
        .iter()
        .filter(|object| object.outcome == Outcome::Complete)
    {
        world.assert_exact(&object.object).await;
    }
}

#[tokio::test(start_paused = true)]
async fn rows_lost_from_a_page_are_not_excused_by_edits_made_meanwhile() {
    for api in BOTH_APIS {
        let (world, ids) = things(50, api);
        small_pages(&world, 10);
        ids.iter().for_each(|id| world.org.hide(*id));
        world.sync_one().await;
        ids.iter().for_each(|id| world.org.show(*id));
        world.wait(days(1)).await;
        let (keep, counts) = (8, Counts::Lying);
        let lose = Fault::LosePageRows { keep, counts };
        let rule = world.org.inject(lose, On::page().nth(3));
        // These rows have been read, and now drop out of any count of the rows that predate the pass.
        world.org.after(On::page().nth(4), move |org| {
            org.advance(seconds(5));
            for id in &ids[..5] {
                org.update(*id, [("Name", "edited")]);
            }
        });

        world.sync_one().await;

        assert_eq!(rule.fired(), 1);
        world.assert_exact(THING).await;
    }
}
