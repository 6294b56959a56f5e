//! Work that must end though each run has few calls, and ways round that must not cost too much.

use super::*;

/// Runs until one is not stopped, and gives its report.
async fn run_to_the_end(world: &World, most_runs: u32) -> ObjectReport {
    for _ in 0..most_runs {
        world.wait(minutes(1)).await;
        let report = world.try_sync_one().await;
        if report.outcome != Outcome::Stopped {
            assert_eq!(report.outcome, Outcome::Complete, "{report:?}");
            return report;
        }
    }
    panic!("{most_runs} runs did not end it");
}

#[tokio::test(start_paused = true)]
async fn a_large_object_that_is_read_whole_gets_complete_over_several_runs() {
    let (mut world, ids) = world_of(
        Object::bare(THING).field(Field::text("Name")),
        10_100,
        Api::Auto,
    );
    world.connection.budget.max_calls = Some(7);
    let loaded = run_to_the_end(&world, 6).await.complete_to;
    rename(&world, ids[0]);
    world.wait(A_DAY).await;

    let read = run_to_the_end(&world, 6).await.complete_to;

    assert!(loaded.is_some() && read > loaded);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_listing_behind_a_held_mark_that_outlasts_a_run_does_not_block_changes() {
    let (mut world, ids) = things(600, Api::Rest);
    small_pages(&world, 50);
    world.sync_one().await;
    let slow = world.org.begin_update(ids[0], [("Name", "late")]);
    ids[1..].iter().for_each(|id| rename(&world, *id));
    cost_after(&world, minutes(30)).await;
    world.connection.budget.max_calls = Some(10);
    slow.commit();

    run_to_the_end(&world, 6).await;

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_limit_that_would_spend_the_budget_fails_and_names_the_cost() {
    let (world, _) = world_of(thing().needs_limit(20), 4_000, Api::Auto);
    world.org.configure(|org| org.daily_api_calls = 300);

    let report = world.try_sync_one().await;

    assert!(problem(&report).contains("only 20 rows"), "{report:?}");
    assert!(world.org.stats().api_calls < 80);
}

#[tokio::test(start_paused = true)]
async fn a_delete_log_that_fails_later_does_not_release_the_guard() {
    for refusal in ["EXCEEDED_ID_LIMIT", "INVALID_REPLICATION_DATE"] {
        let (world, ids) = things(50, Api::Auto);
        world.sync_one().await;
        ids[..10].iter().for_each(|id| world.org.hide(*id));
        for _ in 0..2 {
            assert_eq!(
                pass_after(&world, A_DAY).await.objects[0].outcome,
                Outcome::Failed
            );
            world.org.inject(
                Fault::error(400, refusal, "no"),
                On::endpoint(Endpoint::Deleted),
            );
        }
        assert_eq!(live_rows(&world, THING).await, 50);
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_log_that_is_too_long_is_read_in_parts_where_absent_rows_are_kept() {
    let (mut world, ids) = things(5, Api::Auto);
    world.settings.defaults.absent = downpour_model::settings::Absent::Keep;
    world.sync_one().await;
    world.org.hard_delete(ids[0]);
    let too_long = Fault::error(400, "EXCEEDED_ID_LIMIT", "too many");
    world.org.inject(too_long, On::endpoint(Endpoint::Deleted));

    cost_after(&world, hours(3)).await;

    world.assert_exact(THING).await;
}
