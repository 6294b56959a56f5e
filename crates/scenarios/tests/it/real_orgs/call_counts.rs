//! What passes cost, by the org's own count.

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

    assert!(cost.api_calls <= 8, "{cost:?}");
}

#[cfg(feature = "recorded")]
#[tokio::test(start_paused = true)]
async fn a_real_orgs_list_costs_160_calls_when_idle_and_600_with_upkeep_and_audit_due() {
    let world = super::messy::of_the_recorded_list();
    world.try_sync().await;

    let mut calls = Vec::new();
    for wait in [minutes(30), A_DAY, days(6)] {
        pass_after(&world, wait).await;
        calls.push(world.org.stats().api_calls);
    }

    assert!(
        calls[0] <= 160 && calls[1] <= 600 && calls[2] <= 600,
        "idle, after a day and after a week: {calls:?}"
    );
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

    assert!(downloaded * 10 <= rows * 12, "{downloaded} rows for {rows}");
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
    assert!(cost.api_calls <= 20, "{cost:?}");
    world.assert_exact(THING).await;
}
