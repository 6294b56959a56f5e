//! Kills, failed writes and second processes.

use downpour_delta::testing::{Fault as StoreFault, Rule};
use downpour_destination::DeletionVectors;
use downpour_model::error::Outcome;
use downpour_model::settings::Api;
use downpour_scenarios::{World, days, hours, minutes};
use downpour_simulator::{JobState, On, Value};
use tokio_util::sync::CancellationToken;

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_fault_at_any_request_to_the_store_loses_and_repeats_nothing() {
    use StoreFault::*;
    for (fault, vectors) in [
        (Die, DeletionVectors::On),
        (DieAfter, DeletionVectors::Off),
        (FailAfter, DeletionVectors::On),
        (DiskFull, DeletionVectors::Off),
    ] {
        for requests in 0.. {
            let (mut world, ids) = things(6, Api::Bulk);
            world.settings.defaults.storage.deletion_vectors = vectors;
            small_pages(&world, 3);
            world.store.inject(Rule::new(fault).after(requests));
            for round in 0..2 {
                world.org.update(ids[round], [("Name", "edited")]);
                world.org.hard_delete(ids[2 + round]);
                world
                    .org
                    .update(ids[4 + round], [("Price__c", Value::raw("1.0E30"))]);
                let _whatever_happens = world.engine().await.sync(&[], false).await;
                world.wait(minutes(30)).await;
            }
            let has_struck = world.store.counts().faults > 0;

            world.store.heal();
            world.sync_one().await;
            assert_eq!(
                world.table("Thing__c_error").await.rows.len(),
                2,
                "{fault:?} after {requests}"
            );
            ids[4..]
                .iter()
                .for_each(|id| world.org.update_silently(*id, [("Price__c", Value::Null)]));
            world.assert_exact(THING).await;
            if !has_struck {
                assert!(requests > 30);
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_whose_reply_is_lost_counts_once() {
    let (world, _) = things(10, Api::Auto);
    world.store.inject(Rule::at_commit(StoreFault::FailAfter));

    assert_eq!(counts(&world.sync_one().await), (10, 0, 0));

    assert_eq!(
        (world.store.counts().faults, world.org.stats().rows_served),
        (1, 10)
    );
}

#[tokio::test(start_paused = true)]
async fn h9_a_history_equals_that_of_an_undisturbed_run_after_a_death_a_retry_and_a_rival() {
    let mut tables = Vec::new();
    for is_disturbed in [false, true] {
        let world = World::crm(30, &["AccountHistory"]);
        world.sync_one().await;
        world.org.generate_at("AccountHistory", world.org.now(), 20);
        if is_disturbed {
            world.store.inject(Rule::at_commit(StoreFault::DieAfter));
            assert_eq!(world.try_sync_one().await.outcome, Outcome::Failed);
            let (retry, scheduled) = (
                world.process().await.unwrap(),
                world.process().await.unwrap(),
            );
            let (retry, scheduled) = tokio::join!(
                retry.engine.sync(&[], false),
                scheduled.engine.sync(&[], false)
            );
            assert!(
                [retry, scheduled]
                    .iter()
                    .all(|run| run.as_ref().unwrap().objects[0].outcome == Outcome::Complete)
            );
        } else {
            world.sync_one().await;
        }
        world.assert_exact("AccountHistory").await;
        let mut rows = world.table("AccountHistory").await.rows;
        rows.iter_mut()
            .for_each(|row| drop(row.remove("_synced_at")));
        tables.push(rows);
    }
    assert_eq!(tables[0], tables[1]);
}

#[tokio::test(start_paused = true)]
async fn two_processes_loading_one_table_cannot_damage_it() {
    for api in BOTH_APIS {
        let (world, _) = things(500, api);
        small_pages(&world, 100);
        world.org.configure(|org| org.latency = minutes(1) / 10);
        let (a, b) = (
            world.process().await.unwrap(),
            world.process().await.unwrap(),
        );

        let (a, b) = tokio::join!(a.engine.sync(&[], false), b.engine.sync(&[], false));

        let reports = [a, b].map(|run| run.unwrap().objects.remove(0));
        assert_eq!(
            reports
                .iter()
                .map(|report| report.counts.added)
                .sum::<u64>(),
            500
        );
        assert!(
            reports
                .iter()
                .any(|report| report.outcome == Outcome::Complete)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_killed_load_picks_its_job_up_again_and_then_catches_up_with_the_org() {
    let (world, ids) = things(1_000, Api::Bulk);
    small_pages(&world, 100);
    let store = world.store.clone();
    world.org.before(On::bulk_results().nth(6), move |_| {
        store.inject(Rule::new(StoreFault::Die))
    });
    let saved = world.try_sync_one().await.rows;
    world.store.heal();
    // The job's results are from before these.
    ids.iter()
        .step_by(100)
        .for_each(|id| world.org.hard_delete(*id));
    world.org.update(ids[1], [("Name", "newer than the job")]);
    world.wait(hours(2)).await;
    world.org.clear_log();

    world.sync_one().await;

    assert!(saved >= 400, "{saved}");
    assert_eq!(world.org.stats().rows_served, 1_000 - saved + 1);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_saved_job_that_the_org_has_dropped_is_made_again() {
    let (world, _) = things(300, Api::Bulk);
    small_pages(&world, 100);
    world.org.inject(
        downpour_simulator::Fault::ConnectionLost,
        On::bulk_results().skip(1).always(),
    );
    assert_eq!(world.try_sync_one().await.rows, 100);
    world.org.clear_faults();
    world.wait(days(8)).await;

    world.sync_one().await;

    world.assert_exact(THING).await;
}

/// Runs a pass, and asks it to stop when the org gets this request.
async fn interrupted(world: &World, on: On) -> ObjectReport {
    let cancel = CancellationToken::new();
    let engine = world.engine().await.with_cancel(cancel.clone());
    world.org.before(on, move |_| cancel.cancel());
    engine.sync(&[], false).await.unwrap().objects.remove(0)
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_load_keeps_its_rows_and_its_running_job() {
    let (world, _) = things(1_000, Api::Rest);
    small_pages(&world, 100);
    world.org.configure(|org| org.latency = minutes(1) / 600);
    let report = interrupted(&world, On::next_page().nth(5)).await;
    assert!(report.outcome == Outcome::Interrupted && (500..=600).contains(&report.rows));
    assert_eq!(counts(&world.sync_one().await), (1_000 - report.rows, 0, 0));
    assert!(world.org.stats().rows_served <= 1_100);

    let (world, _) = things(10, Api::Bulk);
    world.org.configure(|org| org.bulk_job_time = minutes(5));
    assert_eq!(
        interrupted(&world, On::bulk_status()).await.outcome,
        Outcome::Interrupted
    );
    world.sync_one().await;
    assert_eq!(world.org.jobs().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn jobs_that_will_not_be_read_are_aborted() {
    let (world, _) = things(10, Api::Bulk);
    world.org.configure(|org| org.bulk_job_time = minutes(5));
    interrupted(&world, On::bulk_status()).await;
    world.org.add_field(THING, Field::text("Later__c"));
    world.sync_one().await;
    world.wait(days(1)).await;
    interrupted(&world, On::bulk_status()).await;
    world.org.add_field(THING, Field::text("Latest__c"));
    world.sync_one().await;

    let states: Vec<_> = world.org.jobs().iter().map(|job| job.state).collect();
    assert_eq!(states, [JobState::Aborted, JobState::JobComplete].repeat(2));
}
