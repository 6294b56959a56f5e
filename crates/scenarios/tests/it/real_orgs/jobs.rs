//! Bulk jobs that fail, stick or cost more than they save.

use downpour_simulator::JobState;

use super::*;

const RETRIED: &str = "Retried more than 15 times";

fn failed_jobs(world: &World) -> usize {
    let jobs = world.org.jobs().into_iter();
    jobs.filter(|job| job.state == JobState::Failed).count()
}

async fn reload(world: &World) {
    let report = world.engine().await.resync(&[THING.into()], false).await;
    let report = report.unwrap().objects.remove(0);
    assert_eq!(report.outcome, Outcome::Complete, "{report:#?}");
}

#[tokio::test(start_paused = true)]
async fn h41_results_that_always_get_a_5xx_are_dropped_and_read_another_way() {
    for struck in [On::bulk_results().one_job(), On::bulk_results()] {
        let (world, _) = things(300, Api::Bulk);
        let fault = world.org.inject(Fault::html(500), struck.always());

        let cost = cost_after(&world, Duration::ZERO).await;

        assert!(fault.fired() > 0 && cost.api_calls <= 80, "{cost:?}");
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h41_a_changed_api_and_a_resync_discard_a_saved_job() {
    for changes_api in [true, false] {
        let (mut world, _) = world_of(thing().jobs_take(hours(1)), 300, Api::Bulk);
        world.connection.budget.max_calls = Some(20);
        assert_eq!(world.try_sync_one().await.outcome, Outcome::Stopped);
        let [saved] = world.org.jobs().try_into().unwrap();
        world.connection.budget.max_calls = None;
        world.org.alter(THING, Object::without_habits);
        world.wait(hours(1)).await;

        if changes_api {
            world.settings.defaults.api = Api::Rest;
            world.sync_one().await;
        } else {
            reload(&world).await;
        }

        let mut downloads = requests(&world, Endpoint::BulkResults).into_iter();
        assert_eq!(downloads.find(|it| it.job == Some(saved.id)), None);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h42_a_job_that_fails_for_its_size_is_not_tried_again_by_the_next_load() {
    let habits: [fn(Object) -> Object; 3] = [
        |it| it.jobs_fail_over(400, RETRIED),
        |it| it.jobs_fail_over(400, "Mehr als 15 Versuche"),
        |it| it.jobs_too_complicated_over(6),
    ];
    for habit in habits {
        let (world, _) = world_of(habit(thing()), 1_000, Api::Bulk);
        world.sync_one().await;
        world.assert_exact(THING).await;
        let failed = failed_jobs(&world);

        reload(&world).await;

        assert!(failed > 0);
        assert_eq!(failed_jobs(&world), failed);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn when_the_unfiltered_job_on_120_000_rows_fails_jobs_by_range_read_them() {
    let narrow = Object::bare(THING).field(Field::datetime("SystemModstamp"));
    let (world, _) = world_of(narrow.jobs_fail_over(70_000, RETRIED), 120_000, Api::Auto);
    make_rest_costly(&world);

    let cost = cost_after(&world, Duration::ZERO).await;

    // REST would take 600 calls.
    assert!(cost.api_calls <= 100, "{cost:?}");
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_large_object_that_is_too_wide_for_one_job_is_read_by_groups_of_columns() {
    let (world, _) = world_of(thing().jobs_too_complicated_over(7), 30_000, Api::Auto);
    make_rest_costly(&world);

    let cost = cost_after(&world, Duration::ZERO).await;

    // REST would take 150 calls.
    assert!(cost.api_calls <= 75, "{cost:?}");
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn an_object_that_no_job_can_read_does_not_spend_the_allowance_of_the_others() {
    let world = filled([(thing(), 40_000), (named("Other__c"), 5)]);
    make_rest_costly(&world);
    world
        .org
        .inject(Fault::failed_job(), On::bulk_create().always());
    // REST would take 200 calls.
    world.org.configure(|org| org.daily_api_calls = 200);

    for _ in 0..3 {
        rename_one(&world, "Other__c");
        let report = pass_after(&world, minutes(5)).await;
        assert!(of(&report, THING).outcome > Outcome::Skipped);
        assert_eq!(
            of(&report, "Other__c").outcome,
            Outcome::Complete,
            "{report:#?}"
        );
        world.assert_exact("Other__c").await;
    }
}

#[tokio::test(start_paused = true)]
async fn h45_result_pages_that_hang_or_are_cut_are_asked_for_in_smaller_ones() {
    for fault in [Fault::StallBody, Fault::ResetBody] {
        let (world, _) = world_of(
            thing().result_pages_break_over(2_000, fault),
            4_000,
            Api::Bulk,
        );

        world.sync_one().await;

        let pages = requests(&world, Endpoint::BulkResults).into_iter();
        let whole = pages.filter(|page| page.fault.is_none());
        assert!(whole.map(|page| page.rows).sum::<usize>() >= 4_000);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_load_that_costs_fewer_calls_by_rest_than_by_a_job_and_its_polls_starts_no_job() {
    let (world, _) = world_of(thing().jobs_take(seconds(10)), 12_000, Api::Auto);

    let cost = cost_after(&world, Duration::ZERO).await;

    assert_eq!(cost.bulk_jobs, 0, "{cost:?}");
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h47_plan_reckons_with_the_polls_of_a_job() {
    let (world, _) = world_of(thing().jobs_take(seconds(10)), 100, Api::Bulk);
    let planned = world.engine().await.plan(&[]).await.unwrap().api_calls;

    let spent = cost_after(&world, Duration::ZERO).await.api_calls;

    assert!(
        planned.abs_diff(spent) * 4 <= spent,
        "planned {planned}, spent {spent}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_small_job_whose_pages_break_off_at_any_size_is_read_by_rest() {
    for fault in [Fault::StallBody, Fault::ResetBody] {
        let (world, _) = world_of(thing().result_pages_break_over(10, fault), 30, Api::Bulk);

        let report = world.sync_one().await;

        assert!(notices(&report).contains("read by REST"), "{report:#?}");
        world.assert_exact(THING).await;
    }
}
