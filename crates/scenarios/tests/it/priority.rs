//! `priority` orders work and the budget.

use downpour_model::settings::ObjectSettings;

use crate::*;

/// Objects with 300 rows each, read in pages of 10.
fn world_with(priorities: &[(&str, i32)]) -> World {
    let mut world = World::of(
        priorities
            .iter()
            .map(|(name, _)| Object::new(name).field(Field::text("Name"))),
    );
    for &(name, priority) in priorities {
        world.org.generate(name, 300);
        let own = ObjectSettings {
            priority,
            ..ObjectSettings::default()
        };
        world.settings.objects.push((name.into(), own));
    }
    small_pages(&world, 10);
    world
        .org
        .configure(|org| org.latency = downpour_scenarios::seconds(1));
    world
}

/// The objects whose later pages were read, with each run of one object named once.
fn order_of_pages(world: &World) -> Vec<String> {
    let pages = requests(world, Endpoint::NextPage);
    let mut objects: Vec<String> = pages.into_iter().filter_map(|page| page.object).collect();
    objects.dedup();
    objects
}

#[tokio::test(start_paused = true)]
async fn higher_priorities_go_first_and_the_report_stays_in_the_order_of_names() {
    let mut world = world_with(&[("A__c", 0), ("B__c", 5), ("C__c", 1)]);
    world.connection.concurrency = 1;
    let report = world.sync().await;
    assert_eq!(order_of_pages(&world), ["B__c", "C__c", "A__c"]);
    assert_eq!(
        Vec::from_iter(report.objects.iter().map(|it| &it.object)),
        ["A__c", "B__c", "C__c"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_negative_priority_waits_for_all_others_which_run_side_by_side() {
    let world = world_with(&[("A__c", -1), ("B__c", 0), ("C__c", 3)]);
    world.sync().await;
    let order = order_of_pages(&world);
    assert_eq!(
        order.iter().position(|it| it == "A__c"),
        Some(order.len() - 1)
    );
    assert!(order.len() > 10, "{order:?}");
    world.assert_exact("A__c").await;
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_lasts_for_one_object_goes_to_the_highest_priority() {
    let mut world = world_with(&[("A__c", 0), ("B__c", 0), ("C__c", 1)]);
    world.connection.budget.max_calls = Some(45);
    let report = world.try_sync().await;
    let outcomes = Vec::from_iter(report.objects.iter().map(|it| it.outcome));
    assert_eq!(
        outcomes,
        [Outcome::Stopped, Outcome::Stopped, Outcome::Complete]
    );
    world.assert_exact("C__c").await;
}
