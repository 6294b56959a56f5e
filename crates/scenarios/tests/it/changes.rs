//! Following inserts and updates.

use downpour_model::error::Outcome;
use downpour_model::settings::{Api, Period};
use downpour_scenarios::{World, days, hours, minutes, seconds};
use downpour_simulator::{Counts, Fault, FieldType, Formula, On, Value};

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_pass_reads_and_writes_only_what_changed() {
    for api in BOTH_APIS {
        let (world, ids) = things(200, api);
        world.sync_one().await;
        let before = world.table(THING).await;
        world.wait(hours(2)).await;
        world.org.update(ids[7], [("Name", "renamed")]);
        world.org.insert(THING, [("Name", "new")]);
        world.org.clear_log();

        assert_eq!(counts(&world.sync_one().await), (1, 1, 0));

        assert_eq!(world.org.stats().rows_served, 2);
        let after = world.table(THING).await;
        let touched = ids
            .iter()
            .filter(|id| after.row(id)["_synced_at"] != before.row(id)["_synced_at"]);
        assert!(touched.eq([&ids[7]]));
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn rows_read_again_in_the_overlap_add_no_version_even_if_a_formula_moved() {
    let now = Formula::new("NOW()", |row| row.now());
    let (world, ids) = world_of(
        thing().field(Field::formula("Now__c", FieldType::DateTime, now)),
        5,
        Api::Auto,
    );
    world.org.update(ids[0], [("Name", "recent")]);
    world.sync_one().await;
    let before = world.table(THING).await;
    world.wait(minutes(1)).await;
    world.org.clear_log();

    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));

    assert_eq!(world.org.stats().rows_served, 1);
    assert_eq!(
        world.table(THING).await.stored.layout.version,
        before.stored.layout.version
    );
}

#[tokio::test(start_paused = true)]
async fn a_second_edit_within_the_same_second_arrives() {
    let (world, ids) = things(5, Api::Rest);
    let second = world.org.now();
    world.org.update_at(ids[0], second, [("Name", "first")]);
    world.sync_one().await;
    world.org.update_at(ids[0], second, [("Name", "second")]);

    assert_eq!(counts(&world.sync_one().await), (0, 1, 0));
    assert_eq!(world.table(THING).await.row(ids[0])["Name"], "second");
}

#[tokio::test(start_paused = true)]
async fn h1_a_row_that_commits_after_the_poll_still_arrives() {
    for api in BOTH_APIS {
        let (world, ids) = things(5, api);
        world.sync_one().await;
        world.wait(hours(1)).await;
        let stamped = world.org.now();
        world.wait(minutes(1)).await;
        world.org.update(ids[0], [("Name", "seen at once")]);
        world.wait(minutes(1)).await;
        world.sync_one().await;

        world.wait(minutes(2)).await;
        let late = world.org.insert_at(THING, stamped, [("Name", "late")]);
        world.wait(minutes(1)).await;
        world.sync_one().await;

        assert_eq!(world.table(THING).await.row(late)["Name"], "late");
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_stays_open_for_hours_arrives_and_holds_nothing_up() {
    for can_precede in [true, false] {
        // The second has no delete log of its own, and borrows what is known of the instance.
        for object in [thing(), thing().not_replicateable()] {
            let mut world = World::of([object, Object::new("User")]);
            world.settings.rules = downpour_model::rules::Rules::parse([THING]).unwrap();
            world.settings.defaults.reconcile = Period::Never;
            world
                .org
                .set_quirks(|quirks| quirks.covered_date_can_precede_start = can_precede);
            let ids = world.org.generate(THING, 5);
            let slow = world.org.begin_update(ids[0], [("Name", "slow")]);
            // It is already old at the first load.
            for _ in 0..3 {
                world.wait(hours(2)).await;
                world.org.insert(THING, [("Name", "prompt")]);
                world.sync_one().await;
                world.assert_exact(THING).await;
            }

            slow.commit();
            world.sync_one().await;

            assert_eq!(world.table(THING).await.row(ids[0])["Name"], "slow");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn h1_a_row_later_than_any_overlap_is_found_by_the_daily_comparison() {
    let (world, ids) = things(5, Api::Auto);
    let stamped = world.org.now();
    world.wait(hours(3)).await;
    world.sync_one().await;
    world
        .org
        .insert_at(THING, stamped, [("Name", "unannounced")]);
    world
        .org
        .update_at(ids[0], stamped, [("Name", "backdated")]);
    world.wait(hours(20)).await;
    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));

    world.wait(hours(4)).await;

    assert_eq!(counts(&world.sync_one().await), (1, 1, 0));
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h2_40_000_rows_with_one_stamp_arrive_once_and_no_page_is_asked_for_twice() {
    for api in BOTH_APIS {
        let (world, _) = world_of(Object::new(THING), 1, api);
        world.sync_one().await;
        world.wait(hours(1)).await;
        world.org.generate_at(THING, world.org.now(), 40_000);
        world.org.clear_log();

        let report = world.sync_one().await;

        assert_eq!((counts(&report), report.rows), ((40_000, 0, 0), 40_001));
        assert_eq!(world.org.stats().rows_served, 40_000);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn changes_that_come_short_are_read_again() {
    let faults = |counts| {
        [
            Fault::ShortResult { keep: 3, counts },
            Fault::LosePageRows { keep: 3, counts },
        ]
    };
    for api in BOTH_APIS {
        for fault in [Counts::Honest, Counts::Lying].into_iter().flat_map(faults) {
            let (world, _) = things(50, api);
            small_pages(&world, 10);
            world.sync_one().await;
            world.org.update_scattered(THING, 30);
            world.wait(hours(1)).await;
            let rule = world.org.inject(fault, On::any());

            assert_eq!(counts(&world.sync_one().await), (0, 30, 0));

            assert_eq!(rule.fired(), 1);
            world.assert_exact(THING).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_pass_skips_no_change() {
    let (world, ids) = things(5, Api::Auto);
    let loaded = world.sync_one().await.complete_to;
    world.wait(seconds(30)).await;
    world.org.update(ids[0], [("Name", "kept for later")]);
    world.org.inject(Fault::unavailable(), On::query().always());
    for _ in 0..2 {
        world.wait(hours(1)).await;
        let report = world.try_sync_one().await;
        assert_eq!(
            (report.outcome, report.complete_to),
            (Outcome::Failed, loaded)
        );
    }

    world.org.clear_faults();
    world.sync_one().await;

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn objects_with_another_cursor_or_none_are_followed_too() {
    let dated = |cursor| {
        Object::bare(THING)
            .fields([Field::text("Name"), cursor])
            .not_replicateable()
    };
    for (object, is_prompt) in [
        (dated(Field::datetime("LastModifiedDate")), true),
        (dated(Field::datetime("CreatedDate")), false),
        (dated(Field::datetime("LoginTime")), false),
        (dated(Field::datetime("CreatedDate").unfilterable()), true),
        (
            dated(Field::datetime("CreatedDate").refusing_filters()),
            true,
        ),
        (dated(Field::text("Other")), true),
    ] {
        let (world, ids) = world_of(object, 5, Api::Auto);
        world.sync_one().await;
        world.wait(hours(1)).await;
        world.org.insert(THING, [("Name", "new")]);
        world.org.update(ids[0], [("Name", "edited")]);

        assert_eq!(
            counts(&world.sync_one().await),
            (1, u64::from(is_prompt), 0)
        );

        world.org.hard_delete(ids[1]);
        world.wait(days(1)).await;
        world.sync_one().await;
        assert_eq!(
            world.table(THING).await.row(ids[1])["_deleted"],
            Value::Bool(true)
        );
        world.assert_exact(THING).await;
    }
}
