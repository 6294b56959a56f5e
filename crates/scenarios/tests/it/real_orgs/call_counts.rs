//! What passes cost, by the org's own count. `scripts/bench calls` gathers the figures.

use super::*;

#[tokio::test(start_paused = true)]
async fn h46_the_delete_log_that_history_objects_share_is_asked_once_for_all() {
    let history = |n| {
        let fields = [Field::boolean("IsDeleted"), Field::datetime("CreatedDate")];
        (
            Object::bare(&format!("Deal{n}__History"))
                .fields(fields)
                .key_prefix("017"),
            5,
        )
    };
    let world = filled((0..6).map(history));
    world.sync().await;
    cost_after(&world, minutes(30)).await;
    for name in ["Deal2__History", "Deal5__History"] {
        world.org.hard_delete(world.org.ids(name)[0]);
    }

    cost_after(&world, minutes(5)).await;

    assert_eq!(requests(&world, Endpoint::Deleted).len(), 1);
    for name in world.org.objects() {
        world.assert_exact(&name).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_pass_over_50_objects_costs_8_calls() {
    let world = filled((0..50).map(|n| (named(&format!("T{n}__c")), 3)));
    world.sync().await;
    cost_after(&world, minutes(30)).await;

    let cost = cost_after(&world, minutes(5)).await;

    figure("Idle pass over 50 objects", cost.api_calls as f64, 8.0);
}

#[cfg(feature = "recorded")]
#[tokio::test(start_paused = true)]
async fn a_real_orgs_list_costs_160_calls_when_idle_and_600_with_upkeep_and_audit_due() {
    let world = super::messy::of_the_recorded_list();
    world.try_sync().await;

    for (work, wait, target) in [
        ("Idle `sync` of the recorded list", minutes(30), 160.0),
        ("The same with the daily upkeep due", A_DAY, 600.0),
        ("The same with the audit due too", days(6), 600.0),
    ] {
        pass_after(&world, wait).await;
        figure(work, world.org.stats().api_calls as f64, target);
    }
}

async fn assert_mass_update_is_downloaded_once(rows: usize) {
    let (world, ids) = things(rows, Api::Auto);
    world.sync_one().await;
    world.wait(hours(1)).await;
    ids.iter()
        .for_each(|id| world.org.update(*id, [("Name", "mass")]));

    let mut downloaded = 0;
    for wait in [1, 5, 5, 5, 5] {
        cost_after(&world, minutes(wait)).await;
        downloaded += rows_served_with(&world, "Price__c");
    }

    let work = format!("A mass update of {rows} rows, in downloads of its rows");
    figure(&work, downloaded as f64 / rows as f64, 1.2);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_mass_update_that_rest_reads_is_downloaded_about_once() {
    assert_mass_update_is_downloaded_once(3_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_mass_update_that_bulk_reads_is_downloaded_about_once() {
    assert_mass_update_is_downloaded_once(26_000).await;
}

#[tokio::test(start_paused = true)]
async fn sixty_thousand_rows_that_come_into_view_cost_about_a_first_load() {
    let (world, ids) = things(60_100, Api::Auto);
    make_rest_costly(&world);
    ids[100..].iter().for_each(|id| world.org.hide(*id));
    world.sync_one().await;
    ids[100..].iter().for_each(|id| world.org.show(*id));

    let cost = cost_after(&world, A_DAY).await;

    // A first load takes about 10 calls, and the comparison that finds the rows as many.
    figure("60,000 rows come into view", cost.api_calls as f64, 20.0);
    world.assert_exact(THING).await;
}
