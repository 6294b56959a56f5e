//! Every way in which a row can go, and come back.

use downpour_model::error::Outcome;
use downpour_model::settings::{Api, Deletes, Period};
use downpour_scenarios::{World, days, hours, minutes};
use downpour_simulator::{Value, values};

use crate::*;

#[tokio::test(start_paused = true)]
async fn h10_a_row_removed_for_good_is_flagged_without_reading_the_others() {
    let world = World::crm(100, &["CampaignMember"]);
    world.sync_one().await;
    let member = world.org.ids("CampaignMember")[0];
    let status = world.org.record(member).unwrap()["Status"].clone();
    world.wait(hours(1)).await;
    world.org.delete(member);
    world.org.clear_log();

    assert_eq!(counts(&world.sync_one().await), (0, 0, 1));

    assert_eq!(
        (world.org.record(member), world.org.stats().rows_served),
        (None, 0)
    );
    let table = world.table("CampaignMember").await;
    let row = table.row(member);
    assert_eq!(
        [&row["_deleted"], &row["IsDeleted"], &row["Status"]],
        [&true.into(), &true.into(), &status]
    );
}

#[tokio::test(start_paused = true)]
async fn h11_a_consumer_that_polls_for_changed_rows_sees_the_delete() {
    for moves_stamp in [true, false] {
        let (world, ids) = things(20, Api::Auto);
        world
            .org
            .set_quirks(|quirks| quirks.delete_moves_stamp = moves_stamp);
        world.sync_one().await;
        let synced_at = |row: &downpour_scenarios::Row| match row["_synced_at"] {
            Value::DateTime(at) => at,
            _ => panic!("not a time"),
        };
        let last_visit = world
            .table(THING)
            .await
            .rows
            .iter()
            .map(synced_at)
            .max()
            .unwrap();

        // No time passes, so only downpour can make the change time later.
        world.org.delete(ids[3]);
        world.sync_one().await;

        let table = world.table(THING).await;
        let fresh: Vec<_> = table
            .rows
            .iter()
            .filter(|row| synced_at(row) > last_visit)
            .collect();
        assert_eq!(fresh, [table.row(ids[3])]);
        assert_eq!(fresh[0]["_deleted"], Value::Bool(true));
    }
}

#[tokio::test(start_paused = true)]
async fn deletes_and_undeletes_apply_in_both_modes() {
    for (deletes, api) in [(Deletes::Mark, Api::Bulk), (Deletes::Remove, Api::Rest)] {
        let (mut world, ids) = things(10, api);
        world.settings.defaults.deletes = deletes;
        world.sync_one().await;
        world.org.delete(ids[0]);
        world.org.delete(ids[1]);
        world.org.hard_delete(ids[2]);
        let report = world.sync_one().await;
        assert_eq!(
            (counts(&report), report.rows),
            ((0, 0, 3), if deletes == Deletes::Mark { 10 } else { 7 })
        );

        world.wait(minutes(1)).await;
        world.org.undelete(ids[0]);
        // Its delete is still in the log for these passes.
        for _ in 0..2 {
            world.sync_one().await;
            world.assert_exact(THING).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_restored_between_passes_is_not_deleted_on_the_logs_word() {
    let (world, ids) = things(5, Api::Auto);
    world.org.set_quirks(|quirks| {
        (quirks.delete_moves_stamp, quirks.undelete_moves_stamp) = (false, false)
    });
    world.sync_one().await;
    world.org.delete(ids[0]);
    world.org.undelete(ids[0]);

    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn children_go_with_their_parent_though_their_stamps_stay() {
    let world = World::crm(10, &["Account", "Contact"]);
    world
        .org
        .set_quirks(|quirks| quirks.cascade_moves_stamp = false);
    let account = world.org.insert("Account", [("Name", "Acme")]);
    let contact = world.org.insert(
        "Contact",
        values! { "LastName" => "Ng", "AccountId" => account },
    );
    world.wait(hours(1)).await;
    world.sync().await;

    world.org.delete(account);
    world.sync().await;

    assert_eq!(
        world.table("Contact").await.row(contact)["_deleted"],
        Value::Bool(true)
    );
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_commits_hours_late_arrives() {
    let (world, ids) = things(5, Api::Auto);
    world.sync_one().await;
    let mut slow = world.org.begin();
    slow.hard_delete(ids[0]);
    world.wait(hours(3)).await;
    world.sync_one().await;

    slow.commit();

    assert_eq!(counts(&world.sync_one().await), (0, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn h12_deletes_that_the_log_has_lost_are_found_at_once_even_with_reconcile_off() {
    for (pause, is_purged, is_error) in [
        (days(40), false, true),
        (days(20), false, false),
        (hours(3), true, true),
        (hours(3), true, false),
    ] {
        let (mut world, ids) = things(50, Api::Auto);
        world.settings.defaults.reconcile = Period::Never;
        world
            .org
            .set_quirks(|quirks| quirks.purged_window_is_an_error = is_error);
        world.sync_one().await;
        world.wait(minutes(5)).await;
        ids[..5].iter().for_each(|id| world.org.hard_delete(*id));
        world.wait(pause).await;
        if is_purged {
            world.org.purge_delete_log();
        }

        assert_eq!(counts(&world.sync_one().await), (0, 0, 5));

        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_overfull_log_starts_a_comparison_and_vouches_for_a_mass_delete() {
    let (world, ids) = things(3_000, Api::Auto);
    world.org.configure(|org| org.replication_ids = 1_000);
    world.sync_one().await;
    ids[..2_000]
        .iter()
        .for_each(|id| world.org.hard_delete(*id));

    assert_eq!(counts(&world.sync_one().await), (0, 0, 2_000));
}

#[tokio::test(start_paused = true)]
async fn a_mass_delete_that_the_log_lists_needs_no_confirmation() {
    let (world, ids) = things(3_000, Api::Auto);
    world.sync_one().await;
    ids[..2_000]
        .iter()
        .for_each(|id| world.org.hard_delete(*id));
    world.wait(days(1)).await;

    assert_eq!(counts(&world.sync_one().await), (0, 0, 2_000));
}

#[tokio::test(start_paused = true)]
async fn rows_that_leave_and_enter_the_users_view_are_reconciled_by_their_keys_alone() {
    let (world, ids) = things(50, Api::Auto);
    world.org.hide(ids[0]);
    world.sync_one().await;
    world.org.show(ids[0]);
    world.org.hide(ids[1]);
    world.wait(days(1)).await;
    world.org.clear_log();

    assert_eq!(counts(&world.sync_one().await), (1, 0, 1));

    assert_eq!(rows_served_with(&world, "Price__c"), 1);
    world.org.show(ids[1]);
    world.wait(days(1)).await;
    world.sync_one().await;
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_permission_stops_the_object_until_a_person_confirms() {
    let (world, ids) = things(5_000, Api::Auto);
    world.sync_one().await;
    ids[..1_001].iter().for_each(|id| world.org.hide(*id));
    world.wait(days(1)).await;

    for name in ["still", "flowing"] {
        world.org.update(ids[4_000], [("Name", name)]);
        let report = world.try_sync_one().await;
        assert_eq!(
            (report.outcome, counts(&report)),
            (Outcome::Failed, (0, 1, 0))
        );
        assert!(
            problem(&report).contains("1001 of the table's 5000 rows"),
            "{report:?}"
        );
        assert!(problem(&report).contains("--allow-mass-delete"));
    }

    let confirmed = world.engine().await.sync(&[], true).await.unwrap();
    assert_eq!(counts(&confirmed.objects[0]), (0, 0, 1_001));
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn absences_under_either_threshold_are_simply_deleted() {
    let unlogged = || thing().not_replicateable();
    for (object, rows, hidden) in [
        (thing(), 20, 9),
        (thing(), 100, 19),
        (unlogged(), 1_500, 1_000),
        (unlogged(), 5_100, 1_020),
    ] {
        let (world, ids) = world_of(object, rows, Api::Auto);
        world.sync_one().await;
        ids[..hidden].iter().for_each(|id| world.org.hide(*id));
        world.wait(days(1)).await;

        assert_eq!(counts(&world.sync_one().await), (0, 0, hidden as u64));
    }
}

#[tokio::test(start_paused = true)]
async fn changing_the_delete_mode_brings_the_stored_rows_into_line() {
    let (mut world, ids) = things(10, Api::Auto);
    world.org.delete(ids[0]);
    world.wait(hours(1)).await;
    assert_eq!(world.sync_one().await.rows, 10);

    world.settings.defaults.deletes = Deletes::Remove;
    assert_eq!(world.sync_one().await.rows, 9);

    world.settings.defaults.deletes = Deletes::Mark;
    assert_eq!(world.sync_one().await.rows, 10);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_commits_late_and_is_then_purged_from_the_log_is_found_at_once() {
    let (world, ids) = things(5, Api::Auto);
    world
        .org
        .set_quirks(|quirks| quirks.purged_window_is_an_error = false);
    let mut slow = world.org.begin();
    slow.hard_delete(ids[0]);
    world.wait(hours(1)).await;
    world.sync_one().await;
    slow.commit();
    world.org.purge_delete_log();
    world.wait(hours(1)).await;

    assert_eq!(counts(&world.sync_one().await), (0, 0, 1));
}
