//! The audit, which bounds every difference, and what else changes with no stamp.

use downpour_destination::ColumnType;
use downpour_model::settings::{Absent, AddedColumn, Deletes, Mode, Period};
use downpour_scenarios::{days, hours};
use downpour_simulator::Value;

use crate::*;

#[tokio::test(start_paused = true)]
async fn a_large_table_is_audited_in_ranges_and_status_tells_how_far() {
    let (mut world, ids) = things(50_100, Api::Auto);
    world.settings.defaults.reconcile = Period::Never;
    let loaded = world.sync_one().await.complete_to;
    let (first, last) = (*ids.iter().min().unwrap(), *ids.iter().max().unwrap());
    world.org.update_silently(first, [("Name", "unstamped")]);
    world
        .org
        .update_silently(last, [("Price__c", Value::from(1))]);
    world.wait(days(4)).await;
    world.org.clear_log();

    let report = world.sync_one().await;

    assert_eq!(rows_served_with(&world, "Price__c"), 25_050);
    assert!(report.notices[0].contains("mended 1 row") && report.notices[0].contains("`Name`"));
    let audit = world.status(THING).await.audit.unwrap();
    assert_eq!(
        (audit.audited_to, audit.last_at),
        (loaded, report.complete_to)
    );
    assert!(audit.through_id.is_some());
    assert_eq!((audit.mended, audit.caught), (1, names(&["Name"])));

    world.settings.defaults.refresh = Period::Never;
    world.wait(days(3)).await;
    world.sync_one().await;

    world.assert_exact(THING).await;
    let audit = world.status(THING).await.audit.unwrap();
    assert_eq!((audit.audited_to, audit.mended), (report.complete_to, 2));
}

#[tokio::test(start_paused = true)]
async fn the_audit_mends_values_and_rows_with_all_other_upkeep_off_unless_it_is_off_too() {
    for (audit, mended) in [(None, (1, 1, 1)), (Some(Period::Never), (0, 0, 0))] {
        let (mut world, ids) = things(30, Api::Auto);
        let settings = &mut world.settings.defaults;
        (settings.refresh, settings.reconcile) = (Period::Never, Period::Never);
        settings.audit = audit.unwrap_or(settings.audit);
        world.org.hide(ids[0]);
        world.sync_one().await;
        world.org.show(ids[0]);
        world.org.vanish(ids[1]);
        world.org.update_silently(ids[2], [("Name", "unstamped")]);
        world.wait(days(6)).await;
        assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
        world.wait(days(1)).await;

        assert_eq!(counts(&world.sync_one().await), mended);
    }
}

#[tokio::test(start_paused = true)]
async fn an_added_column_that_reads_the_clock_follows_refresh_and_makes_no_version() {
    for mode in [Mode::Merge, Mode::Append] {
        let (mut world, ids) = things(3, Api::Auto);
        let settings = &mut world.settings.defaults;
        (settings.mode, settings.history) = (mode, true);
        settings.transforms.columns = vec![AddedColumn {
            name: "Day".into(),
            sql: Some("day(current_date)".into()),
            ty: ColumnType::Long,
        }];
        world.sync_one().await;
        world.wait(hours(20)).await;
        assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
        world.wait(hours(4)).await;

        assert_eq!(counts(&world.sync_one().await), (0, 3, 0));

        for table in [THING, "Thing__c_history"] {
            let table = world.table(table).await;
            assert_eq!(
                (table.rows.len(), &table.row(ids[0])["Day"]),
                (3, &Value::from(2))
            );
        }
        assert_verified(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn absent_decides_what_becomes_of_rows_that_go_with_no_trace() {
    for (absent, outcome, rows) in [
        (Absent::Guard, Outcome::Failed, 39),
        (Absent::Delete, Outcome::Complete, 9),
        (Absent::Keep, Outcome::Complete, 39),
    ] {
        let (mut world, ids) = things(40, Api::Auto);
        let settings = &mut world.settings.defaults;
        (settings.absent, settings.deletes) = (absent, Deletes::Remove);
        world.sync_one().await;
        ids[..30].iter().for_each(|id| world.org.vanish(*id));
        world.org.hard_delete(ids[30]);
        world.wait(days(1)).await;

        let report = world.try_sync_one().await;

        assert_eq!((report.outcome, report.rows), (outcome, rows), "{absent:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn kept_rows_outlive_a_resync_a_replace_and_a_new_where() {
    let (mut world, ids) = things(5, Api::Auto);
    let settings = &mut world.settings.defaults;
    (settings.absent, settings.deletes) = (Absent::Keep, Deletes::Remove);
    world.org.update(ids[1], [("Name", "unwanted")]);
    world.sync_one().await;
    world.org.vanish(ids[0]);

    let reloaded = world.engine().await.resync(&[], false).await.unwrap();
    world.settings.defaults.mode = Mode::Replace;
    let replaced = world.sync_one().await;
    let filter = downpour_salesforce::Filter::parse("Name != 'unwanted'").unwrap();
    world.settings.defaults.scope.filter = Some(filter);
    world.sync_one().await;

    assert_eq!((reloaded.objects[0].rows, replaced.rows), (5, 5));
    let table = world.table(THING).await;
    assert!(table.get(ids[0]).is_some() && table.get(ids[1]).is_none());
    let verdict = world.verify(THING, Depth::Values, false).await;
    assert_eq!(
        (verdict.outcome, verdict.findings.kept),
        (Outcome::Complete, 1)
    );
}
