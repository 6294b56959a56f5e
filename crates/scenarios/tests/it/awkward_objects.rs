//! Objects that refuse the plain way of reading them.

use downpour_model::error::Outcome;
use downpour_model::rules::Rules;
use downpour_model::settings::Api;
use downpour_scenarios::{World, days, hours};
use downpour_simulator::{Fault, On, values};

use crate::*;

fn wide(fields: usize) -> Object {
    let name = |number| format!("A_Rather_Long_Custom_Field_Name_{number:04}__c");
    let texts = (0..fields).map(|number| Field::text(&name(number)));
    Object::new(THING)
        .field(Field::address("BillingAddress"))
        .fields(texts)
}

#[tokio::test(start_paused = true)]
async fn h25_800_fields_and_an_address_arrive_by_both_apis_in_loads_changes_and_deletes() {
    for api in BOTH_APIS {
        let (world, ids) = world_of(wide(800), 12, api);
        world.sync_one().await;
        world.assert_exact(THING).await;

        world.org.update(
            ids[0],
            [
                ("BillingCity", "Oslo"),
                ("A_Rather_Long_Custom_Field_Name_0799__c", "last"),
            ],
        );
        world.org.hard_delete(ids[1]);
        let report = world.sync_one().await;

        assert_eq!(
            (counts(&report), report.bulk_jobs),
            ((0, 1, 1), u64::from(api == Api::Bulk))
        );
        assert_eq!(world.table(THING).await.row(ids[0])["BillingCity"], "Oslo");
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h25_a_row_edited_between_groups_of_fields_ends_up_whole_and_current() {
    for api in BOTH_APIS {
        let (world, ids) = world_of(wide(100).too_complicated_over(30), 12, api);
        let [first, last] = [
            "A_Rather_Long_Custom_Field_Name_0000__c",
            "A_Rather_Long_Custom_Field_Name_0099__c",
        ];
        let id = ids[0];
        let last_group = match api {
            Api::Rest => On::query().soql_containing(" IN "),
            // The first such job has all the fields, and fails.
            _ => On::endpoint(Endpoint::BulkCreate).skip(1),
        };
        let between = world
            .org
            .before(last_group.soql_containing(last), move |org| {
                org.update(id, [(first, "edited"), (last, "edited")]);
            });

        world.sync_one().await;

        assert_eq!(between.fired(), 1);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h27_an_object_that_bulk_refuses_is_read_by_rest_and_all_finish() {
    let mut world = World::crm(10, &["Account", "TaskStatus", "Contact"]);
    world.settings.defaults.api = Api::Bulk;

    let report = world.sync().await;

    let jobs = ["Account", "Contact", "TaskStatus"].map(|object| of(&report, object).bulk_jobs);
    assert_eq!(jobs, [1, 1, 0]);
    assert!(of(&report, "TaskStatus").notices[0].contains("INVALIDENTITY"));
    for object in &report.objects {
        world.assert_exact(&object.object).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h27_auto_falls_back_too() {
    let (world, _) = world_of(Object::new(THING).refused_by_bulk(), 24_001, Api::Auto);
    assert_eq!(world.sync_one().await.rows, 24_001);
    assert_eq!(requests(&world, Endpoint::BulkCreate).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn h4_narrower_queries_finish_a_load_that_times_out() {
    for api in [Api::Auto, Api::Rest, Api::Bulk] {
        let mut world = World::crm(1_000, &["AccountHistory"]);
        world.settings.defaults.api = api;
        world
            .org
            .alter("AccountHistory", |object| object.times_out_over(500));

        let report = world.sync_one().await;

        assert!(report.api_calls < 70, "{report:?}");
        assert_eq!(
            rows_served_with(&world, "NewValue"),
            world.org.records("AccountHistory").len()
        );
        world.assert_exact("AccountHistory").await;
    }
}

#[tokio::test(start_paused = true)]
async fn h4_changes_and_comparisons_are_narrowed_too_even_within_one_second() {
    let (world, ids) = world_of(thing().too_large_over(100), 150, Api::Auto);
    world.sync_one().await;
    world.org.generate_at(THING, world.org.now(), 300);
    assert_eq!(counts(&world.sync_one().await), (300, 0, 0));

    world.org.hide(ids[0]);
    world.wait(days(1)).await;
    assert_eq!(counts(&world.sync_one().await), (0, 0, 1));
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h4_when_every_query_times_out_the_object_fails_quickly_and_loses_nothing() {
    let (world, ids) = things(10, Api::Rest);
    let time_out = || {
        [On::query(), On::count()].map(|on| world.org.inject(Fault::query_timeout(), on.always()))
    };
    time_out();
    let report = world.try_sync_one().await;
    assert!(
        report.outcome == Outcome::Failed && report.api_calls < 5,
        "{report:?}"
    );
    assert!(problem(&report).contains("QUERY_TIMEOUT"));
    assert!(world.try_table(THING).await.is_none());

    world.org.clear_faults();
    let loaded = world.sync_one().await.complete_to;
    world.org.update(ids[0], [("Name", "edited")]);
    world.wait(hours(1)).await;
    time_out();
    assert_eq!(world.try_sync_one().await.complete_to, loaded);

    world.org.clear_faults();
    world.sync_one().await;
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h26_links_are_read_in_batches_of_parents() {
    let world = World::crm(10, &["ContentDocumentLink"]);
    let (account, documents) = (
        world.org.ids("Account")[0],
        world.org.generate("ContentDocument", 2_100),
    );
    let link = |document| values! { "ContentDocumentId" => document, "LinkedEntityId" => account };
    let links: Vec<_> = documents
        .iter()
        .step_by(3)
        .map(|id| world.org.insert("ContentDocumentLink", link(*id)))
        .collect();
    world.wait(hours(1)).await;

    assert!(world.sync_one().await.api_calls <= 8);
    world.assert_exact("ContentDocumentLink").await;

    world.org.insert("ContentDocumentLink", link(documents[1]));
    world.org.delete(links[0]);
    world.wait(days(1)).await;
    assert_eq!(counts(&world.sync_one().await), (1, 0, 1));
    world.assert_exact("ContentDocumentLink").await;
}

#[tokio::test(start_paused = true)]
async fn h26_an_object_that_cannot_be_read_is_named_with_its_reason_and_never_shown_as_empty() {
    for (object, reason) in [
        (thing().needs_filter_on(&["Id"]), "requires a filter"),
        (thing().not_queryable(), "be queried"),
    ] {
        let (mut world, _) = world_of(object, 3, Api::Auto);
        for (rule, outcome) in [("*", Outcome::Skipped), (THING, Outcome::Failed)] {
            world.settings.rules = Rules::parse([rule]).unwrap();

            let report = world.try_sync_one().await;

            assert!(
                report.outcome == outcome && problem(&report).contains(reason),
                "{report:?}"
            );
            assert!(world.try_table(THING).await.is_none());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_object_that_gives_one_page_only_is_read_by_limit() {
    let (world, _) = world_of(thing().cannot_page().refused_by_bulk(), 700, Api::Auto);
    small_pages(&world, 250);

    world.sync_one().await;

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn links_with_too_many_fields_for_one_query_are_read_in_groups() {
    let world = World::crm(30, &["ContentDocumentLink"]);
    world
        .org
        .alter("ContentDocumentLink", |links| links.too_complicated_over(4));

    assert!(world.sync_one().await.rows > 0);

    world.assert_exact("ContentDocumentLink").await;
}

#[tokio::test(start_paused = true)]
async fn no_job_asks_for_all_fields_once_the_org_has_refused_them() {
    let (mut world, ids) = world_of(thing().too_complicated_over(4), 30, Api::Bulk);
    world.settings.defaults.refresh_fields = Rules::parse(["*"]).unwrap();
    world.sync_one().await;
    // The next pass has two reads: this change, then the refresh.
    world.org.update(ids[0], [("Name", "edited")]);
    world.wait(days(1)).await;

    world.sync_one().await;

    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_list_of_ids_that_is_too_long_for_the_org_is_halved() {
    for object in [thing().times_out_over(20), thing().cannot_page()] {
        let (world, ids) = world_of(object, 60, Api::Rest);
        small_pages(&world, 20);
        ids[..50].iter().for_each(|id| world.org.hide(*id));
        world.sync_one().await;
        ids[..50].iter().for_each(|id| world.org.show(*id));
        world.wait(days(1)).await;

        assert_eq!(counts(&world.sync_one().await), (50, 0, 0));

        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_saved_read_whose_filter_the_org_refuses_gives_way_to_a_full_read() {
    let stamp = Field::datetime("SystemModstamp").refusing_filters();
    let (world, ids) = world_of(thing().without("SystemModstamp").field(stamp), 5, Api::Rest);
    world.sync_one().await;
    world.org.update(ids[0], [("Name", "edited")]);
    // The timeout hides the refusal, so a read of changes is begun.
    world.org.inject(Fault::query_timeout(), On::count());
    world.try_sync_one().await;
    world.wait(hours(1)).await;

    world.sync_one().await;

    world.assert_exact(THING).await;
}
