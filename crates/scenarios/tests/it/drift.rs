//! Fields and objects that come, go and change.

use arrow_schema::DataType;
use downpour_model::error::Outcome;
use downpour_model::rules::Rules;
use downpour_model::settings::{Api, OnAdded, OnDropped, OnRetyped};
use downpour_scenarios::{World, hours};
use downpour_simulator::{Fault, On, Value};

use crate::*;

fn add_region(world: &World) {
    world
        .org
        .add_filled_field(THING, Field::text("Region__c"), |record| {
            format!("by {}", record.id)
        });
}

#[tokio::test(start_paused = true)]
async fn h15_a_new_field_is_filled_for_old_rows_without_reading_their_other_columns() {
    for api in BOTH_APIS {
        let (world, ids) = things(50, api);
        world.sync_one().await;
        add_region(&world);
        world.org.update(ids[0], [("Region__c", "edited")]);
        world.org.clear_log();

        let report = world.sync_one().await;

        assert_eq!(
            (counts(&report), rows_served_with(&world, "Price__c")),
            ((0, 50, 0), 1)
        );
        assert!(report.notices[0].contains("`Region__c` is new"));
        assert!(world.table(THING).await.columns().ends_with(&[
            "Region__c",
            "_deleted",
            "_synced_at"
        ]));
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_field_with_no_values_still_becomes_a_column() {
    let (world, _) = things(5, Api::Auto);
    world.sync_one().await;
    world.org.add_field(THING, Field::date("Due__c"));

    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));

    assert_eq!(
        world.table(THING).await.type_of("Due__c"),
        &DataType::Date32
    );
}

#[tokio::test(start_paused = true)]
async fn a_backfill_that_fails_is_still_owed() {
    let (world, _) = things(5, Api::Auto);
    world.sync_one().await;
    add_region(&world);
    world.org.inject(Fault::unavailable(), On::query().always());
    assert_eq!(world.try_sync_one().await.outcome, Outcome::Failed);

    world.org.clear_faults();
    world.sync_one().await;

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_hidden_field_keeps_its_values_in_rows_that_change_and_catches_up_when_shown() {
    let (world, ids) = things(5, Api::Auto);
    world.org.update(ids[0], [("Price__c", 10)]);
    world.sync_one().await;
    world.org.hide_field(THING, "Price__c");
    world
        .org
        .update(ids[0], [("Name", "renamed"), ("Price__c", "20")]);
    world.wait(hours(1)).await;

    assert!(world.sync_one().await.notices[0].contains("`Price__c` is gone"));
    let table = world.table(THING).await;
    assert_eq!(
        [&table.row(ids[0])["Name"], &table.row(ids[0])["Price__c"]],
        [&"renamed".into(), &Value::from(10)]
    );
    assert_eq!(world.sync_one().await.notices, Vec::<String>::new());

    world.org.show_field(THING, "Price__c");
    assert_eq!(counts(&world.sync_one().await), (0, 1, 0));
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h16_a_field_deleted_between_describe_and_query_is_reported_and_its_values_kept() {
    for api in BOTH_APIS {
        let (world, ids) = things(5, api);
        world.org.update(ids[0], [("Price__c", 10)]);
        world.sync_one().await;
        world.org.update(ids[0], [("Name", "renamed")]);
        world
            .org
            .before(On::read(), |org| org.drop_field(THING, "Price__c"));

        let report = world.sync_one().await;

        assert!(report.notices[0].contains("`Price__c` is gone"));
        assert_eq!(
            world.table(THING).await.row(ids[0])["Price__c"],
            Value::from(10)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_retyped_field_is_converted_even_in_rows_that_the_org_no_longer_has() {
    let (world, _) = things(0, Api::Auto);
    let [number, word, gone] =
        ["12.50", "twelve", "7"].map(|name| world.org.insert(THING, [("Name", name)]));
    world.sync_one().await;
    world.org.hard_delete(gone);
    world.sync_one().await;

    world.org.retype_field(THING, Field::currency("Name"));
    let report = world.sync_one().await;

    let table = world.table(THING).await;
    assert_eq!(table.type_of("Name"), &DataType::Decimal128(38, 18));
    assert_eq!(
        [number, word, gone].map(|id| table.row(id)["Name"].clone()),
        [Value::from(12.5), Value::Null, Value::from(7)]
    );
    assert_eq!(
        world.table("Thing__c_error").await.row(word)["value"],
        "twelve"
    );
    assert!(report.notices[0].contains("string to currency"));

    world.org.retype_field(THING, Field::text("Name"));
    world.sync_one().await;
    assert_eq!(world.table(THING).await.row(gone)["Name"], "7");
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn drift_can_be_ignored_or_dropped_and_a_dropped_column_comes_back_clean() {
    let (mut world, ids) = things(5, Api::Auto);
    world.org.update(ids[0], [("Price__c", 10)]);
    world.sync_one().await;
    world.org.hard_delete(ids[0]);
    (
        world.settings.defaults.drift.added,
        world.settings.defaults.drift.dropped,
    ) = (OnAdded::Ignore, OnDropped::Drop);
    add_region(&world);
    world.org.drop_field(THING, "Price__c");

    world.sync_one().await;
    assert!(
        world
            .table(THING)
            .await
            .columns()
            .ends_with(&["Name", "_deleted", "_synced_at"])
    );

    world.settings.defaults.drift.added = OnAdded::Backfill;
    world.org.add_field(THING, Field::currency("Price__c"));
    world.sync_one().await;
    assert_eq!(
        world.table(THING).await.row(ids[0])["Price__c"],
        Value::Null
    );
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn drift_set_to_stop_leaves_the_table_alone_until_a_resync() {
    type Change = fn(&World);
    let changes: [(Change, &str); 3] = [
        (add_region, "drift.added"),
        (|world| world.org.drop_field(THING, "Name"), "drift.dropped"),
        (
            |world| world.org.retype_field(THING, Field::int("Name")),
            "drift.retyped",
        ),
    ];
    for (change, key) in changes {
        let (mut world, _) = things(5, Api::Auto);
        let drift = &mut world.settings.defaults.drift;
        (drift.added, drift.dropped, drift.retyped) =
            (OnAdded::Stop, OnDropped::Stop, OnRetyped::Stop);
        world.sync_one().await;
        let before = world.table(THING).await.stored.revision;
        change(&world);

        let report = world.try_sync_one().await;
        assert!(
            report.outcome == Outcome::Failed && problem(&report).contains(key),
            "{report:?}"
        );
        assert_eq!(world.table(THING).await.stored.revision, before);

        world.engine().await.resync(&[], false).await.unwrap();
        world.sync_one().await;
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn fields_that_change_while_a_load_is_half_done_are_right_at_its_end() {
    for api in BOTH_APIS {
        let (world, _) = things(100, api);
        small_pages(&world, 20);
        world
            .org
            .inject(Fault::unavailable(), On::page().skip(2).always());
        assert_eq!(world.try_sync_one().await.rows, 40);
        world.org.clear_faults();
        add_region(&world);
        world.org.drop_field(THING, "Name");
        world.org.retype_field(THING, Field::text("Price__c"));

        world.sync_one().await;

        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn losing_the_cursor_field_loses_no_change() {
    let (world, ids) = things(5, Api::Auto);
    world.sync_one().await;
    world.org.update_as_system(ids[0], [("Name", "by a job")]);
    world.org.hide_field(THING, "SystemModstamp");

    world.sync_one().await;

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_object_appears_and_a_vanished_one_keeps_its_table() {
    for rules in [&["*__c"][..], &["thing__c", "New*"]] {
        let (mut world, _) = things(5, Api::Auto);
        world.settings.rules = Rules::parse(rules.iter().copied()).unwrap();
        world.sync_one().await;
        world.org.add_object(Object::new("New__c"));
        world.org.generate("New__c", 3);
        world.org.hide_object(THING);

        let report = world.sync().await;

        world.assert_exact("New__c").await;
        assert_eq!(
            (of(&report, THING).outcome, of(&report, THING).rows),
            (Outcome::Skipped, 5)
        );
        assert!(
            world
                .status(THING)
                .await
                .problem
                .unwrap()
                .message
                .contains("no longer has this object")
        );
        world.settings.defaults.drift.dropped = OnDropped::Stop;
        assert_eq!(of(&world.try_sync().await, THING).outcome, Outcome::Failed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_description_is_stored() {
    let (mut world, _) = things(1, Api::Auto);
    for description in [Some("first".to_owned()), Some("second".to_owned()), None] {
        world.settings.defaults.description = description.clone();
        world.sync_one().await;
        assert_eq!(world.table(THING).await.stored.description, description);
    }
}

#[tokio::test(start_paused = true)]
async fn a_backfill_stays_owed_until_the_rows_that_it_did_not_see_are_settled() {
    let (world, ids) = things(5, Api::Rest);
    world.sync_one().await;
    world
        .org
        .add_filled_field(THING, Field::text("Later__c"), |_| "old value");
    world.org.hide(ids[0]);
    let by_id = On::query().soql_containing(" IN ").always();
    world.org.inject(Fault::unavailable(), by_id);
    assert_eq!(world.try_sync_one().await.outcome, Outcome::Failed);
    world.org.clear_faults();
    world.org.show(ids[0]);

    world.sync_one().await;

    world.assert_exact(THING).await;
}
