//! Living on a shared API allowance.

use downpour_model::error::Outcome;
use downpour_model::settings::{Api, Split};
use downpour_scenarios::{World, days, hours, minutes};
use downpour_simulator::On;

use crate::*;

fn fifty_objects() -> World {
    let world =
        World::of((0..50).map(|n| Object::new(&format!("O{n}__c")).field(Field::text("Name"))));
    world
        .org
        .objects()
        .iter()
        .for_each(|object| drop(world.org.generate(object, 3)));
    world
}

#[tokio::test(start_paused = true)]
async fn an_idle_pass_over_50_objects_costs_7_calls_and_adds_a_version_at_most_hourly() {
    let world = fifty_objects();
    world.sync().await;
    let mut versions = Vec::new();
    for _ in 0..5 {
        world.wait(minutes(25)).await;
        world.org.clear_log();

        let report = world.sync().await;

        let stats = world.org.stats();
        assert_eq!(
            (
                stats.api_calls,
                report.api_calls,
                stats.bulk_jobs,
                stats.rows_served
            ),
            (7, 7, 0, 0)
        );
        let status = world.status("O7__c").await;
        assert_eq!(status.complete_to, Some(report.began));
        versions.push(status.layout.unwrap().version);
    }
    assert_eq!(versions, [0, 0, 1, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn small_changes_to_all_50_objects_cost_ten_calls_more() {
    let world = fifty_objects();
    world.sync().await;
    world
        .org
        .objects()
        .iter()
        .for_each(|object| drop(world.org.update_scattered(object, 2)));
    world.org.clear_log();

    let report = world.sync().await;

    assert!(
        report
            .objects
            .iter()
            .all(|object| counts(object) == (0, 2, 0))
    );
    assert_eq!(world.org.stats().api_calls, 17);
}

#[tokio::test(start_paused = true)]
async fn h30_when_others_spend_the_allowance_progress_is_kept_and_calls_stop() {
    for api in BOTH_APIS {
        let (world, _) = things(1_000, api);
        small_pages(&world, 100);
        world
            .org
            .before(On::page().nth(5), |org| org.leave_api_calls(0));

        let report = world.try_sync_one().await;

        assert_eq!((report.outcome, report.rows), (Outcome::Stopped, 400));
        assert_eq!(
            world
                .org
                .requests()
                .iter()
                .filter(|request| request.status == Some(403))
                .count(),
            1
        );
        let status = world.status(THING).await;
        assert!(
            status.complete_to.is_none()
                && status
                    .problem
                    .unwrap()
                    .message
                    .contains("REQUEST_LIMIT_EXCEEDED")
        );

        world.org.configure(|org| org.calls_by_others = 0);
        world.sync_one().await;
        assert_eq!(world.org.stats().rows_served, 1_000);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h30_the_budget_stops_a_load_before_the_org_has_to_refuse() {
    let (world, _) = things(1_000, Api::Rest);
    small_pages(&world, 50);
    world
        .org
        .configure(|org| (org.daily_api_calls, org.calls_by_others) = (100, 70));

    assert_eq!(world.try_sync_one().await.outcome, Outcome::Stopped);

    assert_eq!(world.org.stats().api_calls, 10);
}

#[tokio::test(start_paused = true)]
async fn a_load_and_a_large_change_get_done_in_runs_of_a_few_calls_each() {
    for api in BOTH_APIS {
        let (mut world, _) = things(1_000, api);
        small_pages(&world, 50);
        world.connection.budget.max_calls = Some(10);
        for _ in 0..2 {
            let mut runs = 0;
            loop {
                world.wait(minutes(20)).await;
                world.org.clear_log();
                let outcome = world.try_sync_one().await.outcome;
                runs += 1;
                assert!(world.org.stats().api_calls <= 10 && runs < 10);
                if outcome != Outcome::Stopped {
                    break;
                }
            }
            assert!(runs > 2);
            world.assert_exact(THING).await;
            world.org.update_scattered(THING, 900);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn spent_bulk_limits_reroute_to_rest_if_that_is_affordable_and_otherwise_stop() {
    for may_view_setup in [true, false] {
        for (api, daily_api_calls, outcome) in [
            (Api::Auto, 100_000, Outcome::Complete),
            (Api::Auto, 20, Outcome::Stopped),
            (Api::Bulk, 100_000, Outcome::Stopped),
        ] {
            let (world, _) = world_of(Object::new(THING), 24_001, api);
            world.org.configure(|org| {
                (org.daily_bulk_jobs, org.daily_api_calls, org.may_view_setup) =
                    (0, daily_api_calls, may_view_setup);
            });

            assert_eq!(world.try_sync_one().await.outcome, outcome);

            assert_eq!(
                requests(&world, Endpoint::BulkCreate).len(),
                usize::from(!may_view_setup)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_writes_nothing_and_forecasts_what_the_sync_then_costs() {
    let world = World::crm(2_000, &["Account", "Campaign", "User", "Case"]);
    world.org.generate("Case", 10_000);
    for wait in [hours(1), days(1)] {
        world.org.stamped_activity(20);
        world.wait(wait).await;
        world.store.take_changes();
        let forecast = world.engine().await.plan(&[]).await.unwrap();
        assert_eq!(world.store.take_changes(), []);
        world.org.clear_log();

        world.sync().await;

        let stats = world.org.stats();
        assert_eq!(forecast.bulk_jobs, stats.bulk_jobs);
        assert!(
            forecast.rows.abs_diff(stats.rows_served) <= 20,
            "{forecast:#?} {stats:?}"
        );
        assert!(
            (stats.api_calls..stats.api_calls + 10).contains(&forecast.api_calls),
            "{forecast:#?} {stats:?}"
        );
    }
}

/// Runs until a pass is not stopped, and says how many were.
async fn stopped_runs(world: &World, mut between: impl FnMut(&World)) -> u32 {
    for stopped in 0..30 {
        let report = world.try_sync_one().await;
        if report.outcome != Outcome::Stopped {
            assert_eq!(report.outcome, Outcome::Complete, "{report:?}");
            return stopped;
        }
        between(world);
        world.wait(minutes(20)).await;
    }
    panic!("the runs make no headway");
}

#[tokio::test(start_paused = true)]
async fn a_comparison_gets_done_in_runs_of_a_few_calls_while_the_org_moves_on() {
    for api in BOTH_APIS {
        let (mut world, ids) = things(1_000, api);
        small_pages(&world, 40);
        world.sync_one().await;
        world
            .org
            .add_filled_field(THING, Field::text("New__c"), |record| record.id.to_string());
        ids.iter().step_by(100).for_each(|id| world.org.hide(*id));
        world.connection.budget.max_calls = Some(16);
        let mut doomed = ids.iter().skip(1).step_by(20);

        let stopped = stopped_runs(&world, |world| {
            world.org.hard_delete(*doomed.next().unwrap())
        })
        .await;

        assert!(stopped >= 2);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn chunked_and_monthly_loads_get_done_in_runs_of_a_few_calls() {
    for (api, split) in [(Api::Bulk1, Split::Auto), (Api::Rest, Split::Month)] {
        let (mut world, _) = things(0, api);
        world.org.generate_at(THING, at("2019-01-01"), 1_500);
        (
            world.settings.defaults.reading.split,
            world.settings.defaults.reading.chunk_size,
        ) = (split, Some(100));
        (
            world.connection.budget.max_calls,
            world.connection.concurrency,
        ) = (Some(16), 2);

        assert!(stopped_runs(&world, |_| {}).await >= 1);

        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_short_pages_of_long_text_are_forecast_and_send_fewer_rows_to_bulk() {
    for (rows, jobs) in [(2_400, 0), (2_401, 1)] {
        let notes = ["A__c", "B__c"].map(Field::long_text);
        let (world, _) = world_of(thing().fields(notes), rows, Api::Auto);
        let forecast = world.engine().await.plan(&[]).await.unwrap();
        let engine = world.engine().await;
        let before = world.org.stats().api_calls;

        engine.sync(&[], false).await.unwrap();

        let made = world.org.stats();
        assert_eq!((made.bulk_jobs, forecast.bulk_jobs), (jobs, jobs));
        let calls = made.api_calls - before;
        // A job is forecast to be polled more often than this org needs.
        assert!(calls <= forecast.api_calls && (jobs > 0 || calls == forecast.api_calls));
    }
}
