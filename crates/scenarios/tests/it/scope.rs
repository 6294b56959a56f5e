//! Copying only some of an object's rows.

use std::collections::BTreeSet;

use downpour_model::settings::{Deletes, FindChanges, Period};
use downpour_salesforce::{Filter, RecordId};
use downpour_scenarios::{World, days, hours, minutes, seconds};
use downpour_simulator::{Fault, On, Value, values};

use crate::*;

fn filter(world: &mut World, condition: &str) {
    world.settings.defaults.scope.filter = Some(Filter::parse(condition).unwrap());
}

async fn live_ids(world: &World) -> BTreeSet<Id> {
    world
        .table(THING)
        .await
        .live_rows()
        .map(|row| row["Id"].as_id().unwrap())
        .collect()
}

fn priced(world: &World, prices: [i32; 3]) -> [Id; 3] {
    prices.map(|price| world.org.insert(THING, [("Price__c", price)]))
}

#[tokio::test(start_paused = true)]
async fn a_row_that_stops_matching_is_deleted_in_the_same_pass_even_within_one_second() {
    for (api, changes) in [
        (Api::Rest, FindChanges::Updated),
        (Api::Rest, FindChanges::Query),
        (Api::Bulk, FindChanges::Query),
        (Api::Bulk1, FindChanges::Query),
    ] {
        let (mut world, _) = things(0, api);
        filter(&mut world, "Price__c > 10 OR Name = 'it\\'s (so)'");
        world.settings.defaults.reading.changes = changes;
        let second = world.org.now();
        let [stays, leaves, enters] = priced(&world, [20, 30, 5]);
        world.sync_one().await;
        assert_eq!(live_ids(&world).await, [stays, leaves].into());

        world.org.update_at(leaves, second, [("Price__c", 1)]);
        world.org.update(enters, [("Price__c", 50)]);
        assert_eq!(
            world
                .verify(THING, Depth::Values, false)
                .await
                .findings
                .pending,
            2
        );

        assert_eq!(counts(&world.sync_one().await), (1, 0, 1));
        assert_eq!(live_ids(&world).await, [stays, enters].into());
        world.wait(days(1)).await;
        assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
        assert_verified(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_departure_is_still_owed_after_a_pass_that_read_the_changes_and_then_failed() {
    let (mut world, _) = things(0, Api::Rest);
    filter(&mut world, "Price__c > 10");
    let [stays, leaves, _] = priced(&world, [20, 30, 5]);
    world.sync_one().await;
    world.org.update(leaves, [("Price__c", 1)]);
    world.wait(hours(1)).await;
    world.org.inject(
        Fault::unavailable(),
        On::query().soql_containing("SELECT Id FROM").always(),
    );
    assert_eq!(world.try_sync_one().await.outcome, Outcome::Failed);

    world.org.clear_faults();
    world.sync_one().await;

    assert_eq!(live_ids(&world).await, [stays].into());
}

#[tokio::test(start_paused = true)]
async fn a_semi_join_can_be_joined_with_our_own_conditions() {
    let mut world = World::crm(20, &["Account"]);
    let condition = "Name != null AND Id IN (SELECT AccountId FROM Opportunity)";
    filter(&mut world, condition);
    world.sync_one().await;
    world.org.update_scattered("Account", 10);

    world.sync_one().await;

    assert_eq!(
        world.table("Account").await.rows.len(),
        world.org.matching("Account", condition).len()
    );
}

#[tokio::test(start_paused = true)]
async fn a_changed_filter_swaps_in_one_commit_and_one_that_the_org_refuses_touches_nothing() {
    let (mut world, _) = things(0, Api::Auto);
    filter(&mut world, "Price__c > 10");
    let [low, _, high] = priced(&world, [5, 20, 30]);
    world.sync_one().await;
    world.store.take_changes();

    filter(&mut world, "Prize__c > 10");
    assert!(
        world
            .engine()
            .await
            .sync(&[], false)
            .await
            .unwrap_err()
            .is_config()
    );
    assert_eq!(world.store.take_changes(), []);

    filter(&mut world, "Price__c != 20");
    assert_eq!(counts(&world.sync_one().await), (1, 0, 1));
    assert_eq!(live_ids(&world).await, [low, high].into());
    assert_verified(&world).await;
}

#[tokio::test(start_paused = true)]
async fn start_is_included_and_end_is_not_and_a_later_edit_leaves_the_row_as_it_was() {
    for api in ALL_APIS {
        let (mut world, _) = things(0, api);
        (
            world.settings.defaults.scope.start,
            world.settings.defaults.scope.end,
        ) = (Some(at("2020-01-01")), Some(at("2021-01-01")));
        let stamps = [
            at("2020-01-01") - seconds(1),
            at("2020-01-01"),
            at("2020-06-01"),
            at("2021-01-01") - seconds(1),
            at("2021-01-01"),
        ];
        let [_, first, edited, last, _] =
            stamps.map(|stamp| world.org.insert_at(THING, stamp, [("Name", "as loaded")]));
        world.sync_one().await;
        assert_eq!(live_ids(&world).await, [first, edited, last].into());

        world.org.update(edited, [("Name", "too late")]);
        world.org.delete(last);
        for _ in 0..2 {
            world.sync_one().await;
            world.wait(days(1)).await;
        }
        world.engine().await.resync(&[], false).await.unwrap();

        assert_eq!(live_ids(&world).await, [first, edited].into());
        assert_eq!(world.table(THING).await.row(edited)["Name"], "as loaded");
        assert_verified(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn moving_start_brings_older_rows_in_or_takes_them_out() {
    let (mut world, _) = things(0, Api::Auto);
    let [old, new] = ["2019-01-01", "2024-01-01"]
        .map(|day| world.org.insert_at(THING, at(day), [("Name", day)]));
    for (start, expected) in [
        ("2020-01-01", vec![new]),
        ("2010-01-01", vec![old, new]),
        ("2021-01-01", vec![new]),
    ] {
        world.settings.defaults.scope.start = Some(at(start));

        assert_eq!(world.sync_one().await.rows, expected.len() as u64);

        assert_eq!(live_ids(&world).await, expected.into_iter().collect());
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_first_load_only_later_changes_are_copied_even_by_upkeep() {
    let (mut world, ids) = things(20, Api::Auto);
    world.settings.defaults.scope.initial_load = false;
    assert_eq!(world.sync_one().await.rows, 0);
    world.wait(minutes(1)).await;
    world.org.update(ids[0], [("Name", "edited")]);
    world.wait(days(2)).await;

    world.sync_one().await;

    assert_eq!(live_ids(&world).await, [ids[0]].into());
    assert_verified(&world).await;
}

#[tokio::test(start_paused = true)]
async fn turning_the_first_load_off_after_it_changes_nothing() {
    let (mut world, _) = things(20, Api::Auto);
    world.sync_one().await;
    world.settings.defaults.scope.initial_load = false;

    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn the_bin_and_the_archive_can_be_left_out_while_later_deletes_and_archiving_are_followed() {
    for api in ALL_APIS {
        let (mut world, _) = world_of(thing().field(Field::boolean("IsArchived")), 0, api);
        world.settings.defaults.scope.include_deleted = false;
        let [binned, archived, later_binned, later_archived] =
            ["a", "b", "c", "d"].map(|name| world.org.insert(THING, [("Name", name)]));
        world.org.delete(binned);
        world.org.archive(archived);
        assert_eq!(world.sync_one().await.rows, 2);

        world.org.delete(later_binned);
        world.org.archive(later_archived);
        world.wait(days(1)).await;
        world.sync_one().await;
        let resynced = world.engine().await.resync(&[], false).await.unwrap();

        assert_eq!(
            (resynced.objects[0].rows, live_ids(&world).await),
            (2, [later_archived].into())
        );
        assert_verified(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn chunk_start_bounds_loads_changes_and_upkeep_by_every_api() {
    for api in ALL_APIS {
        let (mut world, mut ids) = things(300, api);
        ids.sort();
        world.settings.defaults.scope.chunk_start =
            Some(RecordId::parse(ids[100].as_str()).unwrap());
        world.settings.defaults.reading.chunk_size = Some(100);
        world.sync_one().await;
        world.org.update(ids[0], [("Name", "outside")]);
        world.wait(days(1)).await;

        world.sync_one().await;

        assert_eq!(live_ids(&world).await, ids[100..].iter().copied().collect());
        assert_verified(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn any_of_several_cursor_fields_moving_is_a_change() {
    for field in [Field::datetime, Field::date] {
        let (mut world, _) = world_of(thing().fields([field("A__c"), field("B__c")]), 0, Api::Auto);
        world.settings.defaults.reading.cursor = names(&["a__c", "B__c"]);
        (
            world.settings.defaults.refresh,
            world.settings.defaults.reconcile,
        ) = (Period::Never, Period::Never);
        let is_date = field("X").field_type() == downpour_simulator::FieldType::Date;
        let value = |at: DateTime<Utc>| {
            if is_date {
                Value::from(at.date_naive())
            } else {
                Value::from(at)
            }
        };
        let [a, b, neither] = [0; 3].map(|_| {
            world
                .org
                .insert(THING, values! { "A__c" => value(at("2020-01-01")) })
        });
        let undated = world.org.insert(THING, [("Name", "no stamp")]);
        world.sync_one().await;
        world.wait(days(3)).await;
        world.org.update(a, [("A__c", value(world.org.now()))]);
        world.org.update(b, [("B__c", value(world.org.now()))]);
        world.org.update(neither, [("Name", "unseen")]);

        assert_eq!(counts(&world.sync_one().await), (0, 2, 0));

        assert_eq!(live_ids(&world).await, [a, b, neither, undated].into());
    }
}

#[tokio::test(start_paused = true)]
async fn get_updated_asks_ahead_repeats_no_row_and_falls_back_to_soql() {
    for deletes in [Deletes::Mark, Deletes::Remove] {
        let (mut world, ids) = things(30, Api::Auto);
        world.settings.defaults.reading.changes = FindChanges::Updated;
        world.settings.defaults.deletes = deletes;
        world.sync_one().await;
        let late = world.org.begin_update(ids[1], [("Name", "late")]);
        world.wait(hours(1) + seconds(59)).await;
        world.org.update(ids[0], [("Name", "this very second")]);
        world
            .org
            .delete(world.org.insert(THING, [("Name", "brief")]));
        world.org.clear_log();
        assert_eq!(world.sync_one().await.counts.changed, 1);
        late.commit();
        assert_eq!(counts(&world.sync_one().await), (0, 1, 0));
        assert_eq!(
            [Endpoint::Updated, Endpoint::Count].map(|endpoint| requests(&world, endpoint).len()),
            [2, 0]
        );
        assert_verified(&world).await;

        for (pause, most_ids) in [(days(31), 600_000), (hours(1), 5)] {
            world.org.configure(|org| org.replication_ids = most_ids);
            world.org.update_scattered(THING, 10);
            world.wait(pause).await;
            world.sync_one().await;
            world.assert_exact(THING).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn get_updated_loses_no_edit_to_a_row_that_is_then_archived() {
    let (mut world, ids) = world_of(thing().field(Field::boolean("IsArchived")), 3, Api::Rest);
    world.settings.defaults.reading.changes = FindChanges::Updated;
    world.sync_one().await;
    world.org.update(ids[0], [("Name", "Ada")]);
    world.org.archive(ids[0]);

    world.sync_one().await;

    assert_eq!(world.table(THING).await.row(ids[0])["Name"], "Ada");
}

#[tokio::test(start_paused = true)]
async fn get_updated_loses_no_edit_to_a_row_that_is_deleted_during_the_pass() {
    let (mut world, ids) = things(3, Api::Rest);
    world.settings.defaults.reading.changes = FindChanges::Updated;
    world.sync_one().await;
    let id = ids[0];
    world.org.update(id, [("Name", "Ada")]);
    world
        .org
        .before(On::endpoint(Endpoint::Updated), move |org| org.delete(id));

    world.sync_one().await;

    assert_eq!(world.table(THING).await.row(id)["Name"], "Ada");
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn without_a_first_load_the_process_that_commits_first_fixes_the_start() {
    let (mut world, _) = things(0, Api::Rest);
    world.settings.defaults.scope.initial_load = false;
    world.org.configure(|org| org.latency = seconds(5));
    let (first, second) = (
        world.process().await.unwrap(),
        world.process().await.unwrap(),
    );
    let later = async {
        world.wait(seconds(3)).await;
        second.engine.sync(&[], false).await
    };
    let inserts = async {
        world.wait(seconds(6)).await;
        let between_the_starts = world.org.insert(THING, [("Name", "Ada")]);
        world.wait(seconds(3)).await;
        [
            between_the_starts,
            world.org.insert(THING, [("Name", "Bo")]),
        ]
    };

    let (first, second, ids) = tokio::join!(first.engine.sync(&[], false), later, inserts);

    for run in [first, second] {
        assert_eq!(run.unwrap().objects[0].outcome, Outcome::Complete);
    }
    assert_eq!(live_ids(&world).await, ids.into());
}

#[tokio::test(start_paused = true)]
async fn the_audit_tells_a_row_that_left_where_from_one_that_aged_out_with_no_lookup_by_id() {
    let (mut world, _) = world_of(thing().not_retrieveable(), 0, Api::Rest);
    world.settings.defaults.absent = downpour_model::settings::Absent::Keep;
    filter(&mut world, "Price__c > 10");
    let [stays, leaves, ages] = priced(&world, [20, 30, 40]);
    for _ in 0..2 {
        world.sync_one().await;
        world.wait(hours(1)).await;
    }
    world.org.update_silently(leaves, [("Price__c", 1)]);
    world.org.vanish(ages);

    world.wait(days(7)).await;
    world.sync_one().await;

    assert_eq!(live_ids(&world).await, [stays, ages].into());
}

#[tokio::test(start_paused = true)]
async fn another_cursor_drops_the_rows_that_it_dates_before_start() {
    let (mut world, _) = things(0, Api::Rest);
    world.settings.defaults.scope.start = Some(at("2026-01-01"));
    let old = world
        .org
        .insert_at(THING, at("2025-01-01"), [("Price__c", 1)]);
    world.org.update_as_system(old, [("Price__c", 2)]);
    let new = world.org.insert(THING, [("Price__c", 3)]);
    world.sync_one().await;
    assert_eq!(live_ids(&world).await, [old, new].into());

    world.settings.defaults.reading.cursor = names(&["LastModifiedDate"]);
    world.sync_one().await;

    assert_eq!(live_ids(&world).await, [new].into());
    assert_eq!(world.table(THING).await.rows.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_row_that_stops_matching_between_two_pages_of_a_query_is_not_stored() {
    for object in [thing(), thing().not_retrieveable()] {
        let (mut world, _) = world_of(object, 0, Api::Rest);
        filter(&mut world, "Price__c > 10");
        let mut ids = priced(&world, [20, 30, 40]);
        ids.sort();
        let [first, stays, leaves] = ids;
        small_pages(&world, 1);
        world
            .org
            .set_quirks(|quirks| quirks.later_pages_are_live = true);
        world.org.before(On::next_page(), move |org| {
            org.update(stays, [("Price__c", 50)]);
            org.update(leaves, [("Price__c", 1)]);
        });

        world.sync_one().await;

        assert_eq!(live_ids(&world).await, [first, stays].into());
    }
}
