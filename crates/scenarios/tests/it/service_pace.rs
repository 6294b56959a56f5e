//! How often `run` syncs the objects that have no `schedule`, and what a day of it costs by the
//! org's own count.

use downpour_engine::DaySummary;
use downpour_model::settings::Schedule;
use downpour_scenarios::{hours, minutes, seconds};
use downpour_scheduler::{Ending, PassKind};

use crate::service::{Service, edit, set, world_of_objects};
use crate::*;

fn org_of(objects: usize, allowance: u64) -> (World, Vec<String>) {
    let names = Vec::from_iter((0..objects).map(|n| format!("T{n}__c")));
    let world = world_of_objects(&names, 2);
    world.org.configure(|org| org.daily_api_calls = allowance);
    (world, names)
}

/// Edits each of `busy` once in every five minutes. Gives the calls of that time.
async fn work_for(world: &World, busy: &[String], minutes_in_all: u64) -> u64 {
    world.org.clear_log();
    for _ in 0..minutes_in_all / 5 {
        for object in busy {
            world.org.update_scattered(object, 1);
        }
        world.wait(minutes(5)).await;
    }
    world.org.stats().api_calls
}

async fn forecast(world: &World) -> DaySummary {
    let engine = world.engine().await;
    let forecast = engine.plan(&[]).await.unwrap();
    engine.forecast_day(&forecast).await.unwrap()
}

fn assert_within_a_third(estimate: u64, calls: u64) {
    assert!(
        estimate.abs_diff(calls) * 3 <= calls,
        "{estimate} foreseen, {calls} made"
    );
}

#[tokio::test(start_paused = true)]
async fn a_day_fits_in_a_tenth_of_the_allowance_and_costs_what_was_foreseen() {
    let (world, names) = org_of(30, 17_500);
    let (busy, quiet) = names.split_at(1);
    world.sync().await;
    work_for(&world, busy, 15).await;
    let foreseen = forecast(&world).await;
    assert_eq!((foreseen.busy_objects, foreseen.slowed_objects), (1, 29));

    let service = Service::start(&world, None).await;
    world.wait(minutes(1)).await;
    let calls = work_for(&world, busy, 24 * 60).await;

    println!("{calls} calls; {foreseen:?}");
    assert!((1_400..=1_750).contains(&calls), "{calls}");
    assert_within_a_third(foreseen.api_calls, calls);
    for object in busy {
        assert_eq!(service.passes(object), 1 + 288);
        world.assert_exact(object).await;
    }
    let interval = service.table(&quiet[0]).interval_seconds;
    assert_eq!(interval, foreseen.quiet_interval_seconds);
}

#[tokio::test(start_paused = true)]
async fn five_minutes_are_kept_where_they_fit_and_cost_what_was_foreseen() {
    for objects in [1, 30] {
        let (world, names) = org_of(objects, 100_000);
        let foreseen = forecast(&world).await;
        let service = Service::start(&world, None).await;
        world.wait(minutes(16)).await;

        let calls = work_for(&world, &[], 60).await;

        assert_eq!(
            (foreseen.slowed_objects, service.passes(&names[0])),
            (0, 16)
        );
        assert_within_a_third(foreseen.api_calls, calls * 24);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slowed_object_obeys_a_trigger_and_is_at_five_minutes_for_as_long_as_it_changes() {
    let (world, names) = org_of(30, 16_500);
    let (object, other) = (&names[0], &names[1]);
    let service = Service::start(&world, None).await;
    world.wait(minutes(61)).await;
    assert_eq!(service.table(object).schedule, "15m");

    edit(&world, object);
    service.scheduler.trigger(object, PassKind::Sync);
    world.wait(seconds(2)).await;
    world.assert_exact(object).await;
    edit(&world, object);
    world.wait(minutes(5)).await;
    world.assert_exact(object).await;
    assert_eq!(service.table(object).interval_seconds, Some(300));
    assert!(service.table(other).interval_seconds > Some(900));

    world.wait(hours(3) + minutes(10)).await;
    for name in [object, other] {
        assert_eq!(service.table(name).interval_seconds, Some(900));
    }
}

#[tokio::test(start_paused = true)]
async fn a_schedule_that_is_set_is_kept_and_a_time_limit_gives_the_slowed_a_last_pass() {
    let (mut world, names) = org_of(3, 2_000);
    set(&mut world, &names[0], |own| {
        own.schedule = Schedule::Every(Schedule::USUAL)
    });
    let rest = Vec::from_iter((0..20).map(|n| format!("More{n}__c")));
    for name in &rest {
        world.org.add_object(Object::new(name));
    }
    let service = Service::start(&world, Some(minutes(72))).await;
    world.wait(minutes(71)).await;
    assert_eq!(service.passes(&names[0]), 15);
    assert!(service.passes(&names[1]) < 8);

    edit(&world, &names[1]);
    assert!(matches!(service.work.await.unwrap(), Ending::Finished));
    world.assert_exact(&names[1]).await;
}

#[tokio::test(start_paused = true)]
async fn two_workers_share_one_tenth() {
    let (mut world, _) = org_of(20, 15_000);
    let mut services = Vec::new();
    for shard in ["0/2", "1/2"] {
        world.settings.shard = Some(shard.parse().unwrap());
        services.push(Service::start(&world, None).await);
    }
    world.wait(minutes(31)).await;

    let calls = work_for(&world, &[], 60).await;

    assert!((500..=1_500).contains(&(calls * 24)), "{calls} an hour");
}

#[tokio::test(start_paused = true)]
async fn what_a_comparison_finds_does_not_make_an_object_busy() {
    let (mut world, names) = org_of(1, 100_000);
    world.settings.defaults.reconcile = downpour_model::settings::Period::Every(minutes(30));
    let service = Service::start(&world, None).await;
    world.wait(minutes(16)).await;
    world.org.vanish(world.org.ids(&names[0])[0]);
    world.wait(minutes(30)).await;

    let table = service.table(&names[0]);
    assert_eq!((table.totals.counts.deleted, table.is_busy), (1, false));
}

#[cfg(feature = "recorded")]
mod on_a_real_orgs_list {
    use downpour_simulator::Org;

    use super::*;

    /// A service that has run for an hour, and the 30 objects that keep changing.
    async fn settled() -> (World, Service, Vec<String>) {
        let folder = std::env::var_os("DOWNPOUR_RECORDED");
        let folder = folder.expect("DOWNPOUR_RECORDED must name the folder of recorded responses");
        let world = World::new(Org::builder().messy().describe_global(folder).rows(20));
        let busy = Vec::from_iter((0..30).map(|n| format!("Busy{n}__c")));
        for name in &busy {
            let object = Object::new(name).field(Field::text("Name"));
            world.org.add_object(object);
            world.org.generate(name, 5);
        }
        let service = Service::start(&world, None).await;
        world.wait(minutes(2)).await;
        work_for(&world, &busy, 60).await;
        (world, service, busy)
    }

    async fn assert_fresh(world: &World, service: &Service, busy: &[String], passes: u64) {
        for object in busy {
            assert!(service.passes(object) >= passes, "{object}");
            world.assert_exact(object).await;
        }
        let tables = service.scheduler.overview().tables.into_iter();
        let failed = Vec::from_iter(tables.filter(|it| it.outcome > Some(Outcome::Skipped)));
        assert!(failed.is_empty(), "{failed:#?}");
    }

    /// A pass with all upkeep due costs at most 600 calls, as `real_orgs::call_counts` checks.
    #[tokio::test(start_paused = true)]
    async fn an_hour_with_30_busy_objects_leaves_a_day_within_10_000_calls() {
        let (world, service, busy) = settled().await;

        let calls = work_for(&world, &busy, 60).await;

        let day = service.scheduler.overview().day;
        println!("{calls} calls in an hour; {day:?}");
        assert!(day.quiet_interval_seconds <= Some(3600), "{day:?}");
        assert!(calls * 24 + 600 <= 10_000, "{calls} an hour");
        assert_within_a_third(day.api_calls, calls * 24);
        assert_fresh(&world, &service, &busy, 24).await;
    }

    #[tokio::test(start_paused = true)]
    #[ignore = "takes many minutes in a debug build"]
    async fn a_day_with_30_busy_objects_costs_at_most_10_000_calls() {
        let (world, service, busy) = settled().await;
        let foreseen = forecast(&world).await;

        let calls = work_for(&world, &busy, 24 * 60).await;

        let work = "A day of `run` on the recorded list, with 30 busy objects";
        figure(work, calls as f64, 10_000.0);
        assert_within_a_third(foreseen.api_calls, calls);
        assert_fresh(&world, &service, &busy, 300).await;
    }
}
