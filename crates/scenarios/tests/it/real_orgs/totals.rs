//! Totals that are unknown or wrong, and counts that take too long.

use downpour_simulator::Counts;
use tokio::time::Instant;

use super::*;

#[tokio::test(start_paused = true)]
async fn h39_a_negative_total_is_unknown() {
    let (world, ids) = world_of(thing().without_totals(), 500, Api::Auto);
    small_pages(&world, 200);
    world.sync_one().await;
    world.assert_exact(THING).await;

    for (id, wait) in ids.iter().zip([minutes(5), A_DAY]) {
        rename(&world, *id);
        cost_after(&world, wait).await;
        world.assert_exact(THING).await;
    }
    let verdict = world.verify(THING, Depth::Counts, false).await;
    assert_eq!(verdict.outcome, Outcome::Complete, "{verdict:#?}");
}

fn counted_but_not_sent(phantoms: usize) -> World {
    let (world, ids) = world_of(thing().not_replicateable(), 500, Api::Auto);
    for id in &ids[..phantoms] {
        world.org.make_phantom(*id);
    }
    world
}

#[tokio::test(start_paused = true)]
async fn h39_a_small_shortfall_that_repeats_ends_complete_and_shows_both_numbers() {
    let world = counted_but_not_sent(3);

    let said = notices(&world.sync_one().await);

    assert!(said.contains("497") && said.contains("500"), "{said}");
    world.assert_exact(THING).await;
    let status = format!("{:?}", world.status(THING).await);
    let numbers = Vec::from_iter(status.split(|c: char| !c.is_ascii_alphanumeric()));
    assert!(
        numbers.contains(&"497") && numbers.contains(&"500"),
        "{status}"
    );

    rename_one(&world, THING);
    cost_after(&world, A_DAY).await;
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h39_a_shortfall_of_over_one_percent_stays_a_failure() {
    let report = counted_but_not_sent(6).try_sync_one().await;
    assert_eq!(report.outcome, Outcome::Failed, "{report:#?}");
}

#[tokio::test(start_paused = true)]
async fn h39_a_small_shortfall_that_does_not_repeat_loses_no_row() {
    let (world, _) = things(500, Api::Auto);
    for keep in [497, 498] {
        let counts = Counts::Honest;
        let read = On::read().soql_containing("Price__c");
        world.org.inject(Fault::ShortResult { keep, counts }, read);
    }
    if world.try_sync_one().await.outcome != Outcome::Complete {
        cost_after(&world, minutes(5)).await;
    }
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h39_rows_that_share_the_null_id_are_all_kept_or_their_object_is_skipped() {
    let object = Object::bare("AppDefinition").field(Field::text("Name"));
    let object = object.not_replicateable().null_ids_where(|_| true);
    let world = filled([(object, 5)]);

    for wait in [Duration::ZERO, A_DAY] {
        let report = pass_after(&world, wait).await.objects.remove(0);
        match report.outcome {
            Outcome::Complete => assert_eq!(live_rows(&world, "AppDefinition").await, 5),
            outcome => assert_eq!(outcome, Outcome::Skipped, "{report:#?}"),
        }
    }
}

const SHARE: &str = "OpportunityShare";

#[tokio::test(start_paused = true)]
async fn h44_no_object_waits_for_a_count_that_times_out() {
    let slow = named(SHARE).not_replicateable().slow_to_count();
    let world = filled([(slow, 300), (thing(), 5)]);
    world.sync().await;

    for _ in 0..3 {
        world.wait(minutes(5)).await;
        rename_one(&world, THING);
        rename_one(&world, SHARE);
        let began = Instant::now();
        let cost = cost_after(&world, Duration::ZERO).await;
        assert!(began.elapsed() < minutes(1), "{:?}", began.elapsed());
        assert!(cost.bulk_jobs == 0 && cost.rows_served < 20, "{cost:?}");
    }
    world.assert_exact(THING).await;
    world.assert_exact(SHARE).await;
}

#[tokio::test(start_paused = true)]
async fn h44_a_count_that_times_out_even_with_a_limit_is_remembered_and_means_no_huge_change() {
    let world = filled([(named(SHARE).not_replicateable(), 300)]);
    let timeouts = world
        .org
        .inject(Fault::query_timeout(), On::count().always());
    world.sync_one().await;
    cost_after(&world, minutes(5)).await;
    let before = timeouts.fired();

    rename_one(&world, SHARE);
    let cost = cost_after(&world, minutes(5)).await;

    assert_eq!((timeouts.fired() - before, cost.bulk_jobs), (0, 0));
    world.assert_exact(SHARE).await;
}
