//! Loading again behind readers' backs, and meeting another org.

use downpour_delta::object_store::ObjectStoreExt;
use downpour_delta::testing::{Fault as StoreFault, Rule};
use downpour_engine::State;
use downpour_model::error::Outcome;
use downpour_model::settings::Api;
use downpour_scenarios::{World, hours};
use downpour_simulator::{On, Value};

use crate::*;

async fn resync(world: &World, fresh: bool) -> ObjectReport {
    world
        .engine()
        .await
        .resync(&[THING.into()], fresh)
        .await
        .unwrap()
        .objects
        .remove(0)
}

#[tokio::test(start_paused = true)]
async fn h7_readers_see_all_rows_throughout_a_reload_that_is_killed_and_the_next_run_finishes_it() {
    let (world, ids) = things(10_000, Api::Bulk);
    small_pages(&world, 1_000);
    world.sync_one().await;
    let before = world.table(THING).await;
    ids.iter()
        .for_each(|id| world.org.update_silently(*id, [("Name", "reloaded")]));
    let store = world.store.clone();
    world.org.before(On::bulk_results().nth(5), move |_| {
        store.inject(Rule::new(StoreFault::Die))
    });

    assert_eq!(resync(&world, false).await.outcome, Outcome::Failed);
    assert_eq!(world.table(THING).await.rows, before.rows);
    assert_eq!(world.status(THING).await.state, State::Reloading);

    world.store.heal();
    world.org.clear_log();
    assert_eq!(counts(&world.sync_one().await), (0, 10_000, 0));
    assert!(world.org.stats().rows_served <= 7_000);
    // One version says that a reload has begun, and one swaps.
    assert_eq!(
        world.table(THING).await.stored.layout.version,
        before.stored.layout.version + 2
    );
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h7_readers_see_all_rows_throughout_a_retyping_that_is_killed() {
    let (world, _) = things(10_000, Api::Auto);
    world.sync_one().await;
    let before = world.table(THING).await;
    world.org.retype_field(THING, Field::text("Price__c"));
    world.store.inject(Rule::at_commit(StoreFault::Die));

    assert_eq!(world.try_sync_one().await.outcome, Outcome::Failed);
    assert_eq!(world.table(THING).await.rows, before.rows);

    world.store.heal();
    world.sync_one().await;
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_resync_keeps_what_the_org_no_longer_has_unless_it_is_fresh() {
    let (world, ids) = things(10, Api::Auto);
    world.org.update(ids[2], [("Price__c", 10)]);
    world.sync_one().await;
    let before = world.table(THING).await;
    world.org.hard_delete(ids[0]);
    world.org.drop_field(THING, "Price__c");
    world
        .org
        .update_silently(ids[2], [("Name", "changed unseen")]);
    world.wait(hours(1)).await;

    assert_eq!(counts(&resync(&world, false).await), (0, 1, 1));
    let kept = world.table(THING).await;
    assert_eq!(
        [&kept.row(ids[0])["_deleted"], &kept.row(ids[2])["Price__c"]],
        [&Value::Bool(true), &Value::from(10)]
    );
    assert_eq!(kept.row(ids[1]), before.row(ids[1]));
    world.assert_exact(THING).await;

    assert_eq!(counts(&resync(&world, true).await), (9, 0, 0));
    let fresh = world.table(THING).await;
    assert!(fresh.get(ids[0]).is_none() && !fresh.columns().contains(&"Price__c"));
    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h17_another_org_at_the_same_address_is_refused_until_a_fresh_reload() {
    let mut world = World::crm(10, &["Account"]);
    let (old_org, account) = (world.org.id(), world.org.ids("Account")[0]);
    world
        .org
        .update(account, [("AnnualRevenue", Value::raw("1.0E30"))]);
    world.sync_one().await;
    let before = world.table("Account").await;
    world.org.refresh_sandbox();
    world.settings.rules = downpour_model::rules::Rules::parse(["Account", "Lead"]).unwrap();

    let kept = world
        .engine()
        .await
        .resync(&["Account".into()], false)
        .await
        .unwrap();
    for report in world.try_sync().await.objects.iter().chain(&kept.objects) {
        let said = problem(report);
        assert_eq!(report.outcome, Outcome::Failed);
        assert!(
            said.contains(old_org.as_str())
                && said.contains(world.org.id().as_str())
                && said.contains("--fresh")
        );
    }
    assert_eq!(
        world.table("Account").await.stored.revision,
        before.stored.revision
    );
    assert!(world.try_table("Lead").await.is_none());

    world
        .engine()
        .await
        .resync(&["Account".into()], true)
        .await
        .unwrap();
    world.sync().await;
    assert_eq!(
        world.table("Account").await.rows.len(),
        world.org.records("Account").len()
    );
    assert_eq!(world.table("Account_error").await.rows.len(), 0);
    world.assert_exact("Account").await;
}

#[tokio::test(start_paused = true)]
async fn error_entries_stay_as_long_as_their_rows_through_a_fresh_reload() {
    let (world, ids) = things(3, Api::Auto);
    for id in &ids[..2] {
        world.org.update(*id, [("Price__c", Value::raw("1.0E30"))]);
    }
    world.sync_one().await;
    world.org.hard_delete(ids[1]);
    world.wait(hours(1)).await;
    let outage = downpour_simulator::Fault::unavailable();
    world.org.inject(outage, On::read().always());

    assert_eq!(resync(&world, true).await.outcome, Outcome::Failed);
    assert_eq!(world.table("Thing__c_error").await.rows.len(), 2);

    world.org.clear_faults();
    world.sync_one().await;
    let errors = world.table("Thing__c_error").await;
    assert!(errors.rows.len() == 1 && errors.get(ids[0]).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_reload_is_no_way_round_the_guard_against_a_lost_permission() {
    let (world, ids) = things(2_000, Api::Auto);
    world.sync_one().await;
    ids[..1_001].iter().for_each(|id| world.org.hide(*id));

    let report = resync(&world, false).await;

    assert!(report.outcome == Outcome::Failed && problem(&report).contains("--allow-mass-delete"));
    assert_eq!(world.table(THING).await.live_rows().count(), 2_000);
}

#[tokio::test(start_paused = true)]
async fn a_rival_that_writes_on_in_a_discarded_reload_does_not_spoil_the_next() {
    let (mut world, _) = things(3, Api::Rest);
    world.backend.keep_to_files();
    world.sync_one().await;
    let log = "lake/_downpour/hidden/Thing__c.reload/0/_delta_log/00000000000000000001.json";
    assert_eq!(resync(&world, false).await.outcome, Outcome::Complete);
    // Its commit lands after the others have been deleted.
    world.store.put(&log.into(), "".into()).await.unwrap();

    assert_eq!(resync(&world, false).await.outcome, Outcome::Complete);

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_derived_table_whose_hidden_rows_are_missing_is_left_alone_until_a_fresh_resync() {
    let (mut world, ids) = things(3, Api::Rest);
    world.settings.defaults.json = true;
    world.sync_one().await;
    world.org.hide(ids[0]);
    let destination = world.destination();
    destination.discard_hidden("Thing__c.rows").await.unwrap();

    assert!(problem(&world.try_sync_one().await).contains("which is missing"));
    assert_eq!(world.table(THING).await.rows.len(), 3);

    assert_eq!(resync(&world, true).await.outcome, Outcome::Complete);
    assert_eq!(world.table(THING).await.rows.len(), 2);
}
