//! How a load is cut up and fetched.

use downpour_model::settings::Split;
use downpour_salesforce::ObjectName;
use downpour_scenarios::{World, days, seconds};
use downpour_simulator::{Fault, On};

use crate::*;

fn job_rows(world: &World) -> Vec<usize> {
    world.org.jobs().iter().map(|job| job.rows).collect()
}

fn by_id(rows: usize) -> World {
    let (mut world, _) = things(rows, Api::Bulk);
    let reading = &mut world.settings.defaults.reading;
    (reading.split, reading.chunk_size) = (Split::Id, Some(100));
    world
}

#[tokio::test(start_paused = true)]
async fn slices_by_id_have_equal_rows_despite_gaps_and_are_read_side_by_side() {
    let world = by_id(450);
    world.org.inject(
        Fault::DripBody {
            pieces: 3,
            every: seconds(5),
        },
        On::bulk_results().always(),
    );

    world.sync_one().await;

    // The first job lists the Ids.
    assert_eq!(job_rows(&world), [450, 100, 100, 100, 100, 50]);
    assert!(world.org.stats().most_in_flight[&Endpoint::BulkResults] > 1);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn slices_by_id_grow_to_stay_within_the_daily_jobs() {
    let world = by_id(1_000);
    world.org.configure(|org| org.daily_bulk_jobs = 10);

    world.sync_one().await;

    assert_eq!(job_rows(&world), [1_000, 334, 334, 332]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_load_reads_no_finished_slice_again() {
    let mut world = by_id(1_000);
    world.connection.concurrency = 2;
    world
        .org
        .inject(Fault::ConnectionLost, On::bulk_results().skip(5).always());
    assert_eq!(world.try_sync_one().await.rows, 400);
    world.org.clear_faults();
    world.org.clear_log();

    world.sync_one().await;

    assert_eq!(world.org.stats().rows_served, 600);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn each_month_is_saved_before_the_next_is_read() {
    for (api, start) in [
        (Api::Rest, Some(at("2026-01-15"))),
        (Api::Bulk, None),
        (Api::Bulk1, None),
    ] {
        let (mut world, _) = things(0, api);
        (
            world.settings.defaults.reading.split,
            world.settings.defaults.scope.start,
        ) = (Split::Month, start);
        for (stamp, rows) in [
            (at("2026-02-01") - seconds(1), 2),
            (at("2026-02-01"), 3),
            (at("2026-04-30"), 4),
            (world.org.now(), 5),
        ] {
            world.org.generate_at(THING, stamp, rows);
        }
        world.org.inject(
            Fault::error(403, "INSUFFICIENT_ACCESS", "no"),
            On::read().soql_containing(">= 2026-04-01").always(),
        );
        assert_eq!(world.try_sync_one().await.rows, 5);
        world.org.clear_faults();

        world.sync_one().await;

        let batches = world.status(THING).await.batches;
        let saved: Vec<_> = batches
            .iter()
            .map(|batch| (batch.slice.as_deref().unwrap(), batch.counts.added))
            .collect();
        assert_eq!(
            saved,
            [
                ("2026-01", 2),
                ("2026-02", 3),
                ("2026-04", 4),
                ("2026-06", 5)
            ]
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn bulk_1_reads_its_chunks_side_by_side_and_changes_in_one_batch() {
    let (mut world, _) = things(450, Api::Bulk1);
    world.settings.defaults.reading.chunk_size = Some(100);
    world.org.inject(
        Fault::DripBody {
            pieces: 3,
            every: seconds(5),
        },
        On::bulk_results().always(),
    );
    world.sync_one().await;
    world.org.update_scattered(THING, 10);
    world.sync_one().await;

    let jobs = world.org.jobs();
    assert!(
        jobs[0].chunks.len() >= 5 && jobs[1].chunking.is_none(),
        "{jobs:?}"
    );
    assert!(world.org.stats().most_in_flight[&Endpoint::BulkResults] > 1);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn bulk_1_chunks_a_share_by_its_parent_and_reads_other_objects_whole() {
    let mut world = World::crm(300, &["AccountShare", "Attachment", "TaskStatus"]);
    world.settings.defaults.api = Api::Bulk1;
    let mut share = world.settings.defaults.clone();
    (share.reading.chunk_size, share.reading.chunk_parent) =
        (Some(100), Some(ObjectName::new("Account").unwrap()));
    world.settings.objects.push(("AccountShare".into(), share));

    for object in world.sync().await.objects {
        world.assert_exact(&object.object).await;
    }

    let jobs = world.org.jobs();
    let chunking = jobs
        .iter()
        .find(|job| job.object == "AccountShare")
        .unwrap()
        .chunking
        .clone();
    assert_eq!(chunking.unwrap().parent.as_deref(), Some("Account"));
}

#[tokio::test(start_paused = true)]
async fn bulk_1_gets_past_broken_files_expired_sessions_and_failed_batches() {
    for (fault, on) in [
        (Fault::ResetBody, On::bulk_results()),
        (Fault::EndBodyEarly, On::bulk_results()),
        (Fault::expired_session(), On::bulk_results().nth(2)),
        (Fault::failed_job(), On::bulk_create()),
    ] {
        let (mut world, _) = things(300, Api::Bulk1);
        world.settings.defaults.reading.chunk_size = Some(100);
        let rule = world.org.inject(fault, on);

        assert_eq!(
            (counts(&world.sync_one().await), rule.fired()),
            ((300, 0, 0), 1)
        );

        world.wait(days(1)).await;
        world.sync_one().await;
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn fetch_sizes_set_the_pages_of_loads_and_of_changes() {
    for api in BOTH_APIS {
        let (mut world, _) = things(1_000, api);
        let reading = &mut world.settings.defaults.reading;
        (reading.initial_page, reading.incremental_page) = (Some(400), Some(250));
        for expected in [&[400, 400, 200][..], &[250, 250, 100]] {
            world.org.clear_log();

            world.sync_one().await;

            let pages: Vec<_> = world
                .org
                .requests()
                .iter()
                .map(|page| page.rows)
                .filter(|rows| *rows > 0)
                .collect();
            assert_eq!(pages, expected);
            world.org.update_scattered(THING, 600);
        }
    }
}
