//! The first load.

use downpour_destination::DeletionVectors;
use downpour_engine::State;
use downpour_model::error::Outcome;
use downpour_model::settings::{Api, Deletes};
use downpour_scenarios::{World, days, hours, minutes};
use downpour_simulator::{Counts, Fault, On, Org, Quirks, Value};

use crate::*;

#[tokio::test(start_paused = true)]
async fn the_whole_crm_is_copied_and_followed_by_every_api_under_any_quirks() {
    for (seed, api) in [
        Api::Auto,
        Api::Rest,
        Api::Bulk,
        Api::Bulk,
        Api::Rest,
        Api::Bulk,
    ]
    .into_iter()
    .enumerate()
    {
        let mut world = World::new(
            Org::builder()
                .rows(40)
                .seed(seed as u64)
                .quirks(Quirks::from_seed(seed as u64)),
        );
        world.settings.defaults.api = api;
        world.settings.defaults.deletes = [Deletes::Mark, Deletes::Remove][seed % 2];
        world.settings.defaults.storage.deletion_vectors =
            [DeletionVectors::On, DeletionVectors::Off][seed / 3];
        small_pages(&world, 25);
        for _ in 0..3 {
            let report = world.sync().await;
            let copied = report
                .objects
                .iter()
                .filter(|object| object.outcome == Outcome::Complete);
            assert_eq!(copied.clone().count(), world.org.objects().len() - 1);
            for object in copied {
                world.assert_exact(&object.object).await;
            }
            world.org.activity(60);
            world.wait(days(1)).await;
        }
        assert_eq!(world.org.stats().writes_refused, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn h3_all_history_is_loaded_with_archived_and_deleted_rows() {
    for api in BOTH_APIS {
        let (world, _) = world_of(thing().field(Field::boolean("IsArchived")), 0, api);
        let yesterday = world.org.now() - days(1);
        let stamps = [
            "2009-05-01T00:00:00Z".parse().unwrap(),
            "2019-05-01T00:00:00Z".parse().unwrap(),
            yesterday,
        ];
        let [archived, binned, recent] =
            stamps.map(|at| world.org.insert_at(THING, at, [("Name", "x")]));
        world.org.archive(archived);
        world.org.delete(binned);

        assert_eq!(counts(&world.sync_one().await), (3, 0, 0));

        let table = world.table(THING).await;
        let flags = [archived, binned, recent].map(|id| table.row(id)["_deleted"].clone());
        assert_eq!(flags, [false, true, false].map(Value::Bool));
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn columns_keep_the_orgs_names_and_order_and_an_empty_object_gets_its_table() {
    let (world, _) = world_of(
        thing()
            .field(Field::location("Spot__c"))
            .field(Field::base64("Body")),
        0,
        Api::Bulk,
    );

    world.sync_one().await;

    let table = world.table(THING).await;
    let expected = "Id IsDeleted CreatedDate LastModifiedDate SystemModstamp Name Price__c Spot__Latitude__s Spot__Longitude__s _deleted _synced_at";
    assert_eq!(table.columns().join(" "), expected);
    assert_eq!((table.rows.len(), world.org.stats().bulk_jobs), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn auto_reads_small_objects_by_rest_and_large_ones_by_bulk() {
    for (rows, jobs) in [(24_000, 0), (24_001, 1)] {
        let (world, _) = things(rows, Api::Auto);
        let report = world.sync_one().await;
        assert_eq!(
            (report.rows, report.bulk_jobs, world.org.stats().bulk_jobs),
            (rows as u64, jobs, jobs)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_table_of_over_100_000_rows_gets_deletion_vectors_and_the_summary_says_so() {
    for (rows, has_vectors) in [(100, false), (100_001, true)] {
        let (mut world, _) = world_of(Object::new(THING), rows, Api::Auto);
        world.backend.keep_to_files();

        let report = world.sync_one().await;

        assert_eq!(report.rows, rows as u64);
        assert_eq!(
            world.status(THING).await.layout.unwrap().deletion_vectors,
            has_vectors
        );
        assert_eq!(
            report
                .notices
                .iter()
                .any(|notice| notice.contains("deletion vectors")),
            has_vectors
        );
    }
}

#[tokio::test(start_paused = true)]
async fn h8_a_row_that_turns_up_twice_is_stored_once_with_its_newer_values() {
    for (api, page_rows) in [(Api::Rest, 20), (Api::Bulk, 20), (Api::Bulk, 1_000)] {
        let (world, _) = things(100, api);
        small_pages(&world, page_rows);
        let repeat = world.org.inject(Fault::RepeatRow, On::read());

        world.sync_one().await;

        assert_eq!((repeat.fired(), world.org.stats().rows_served), (1, 101));
        assert_eq!(world.table(THING).await.rows.len(), 100);
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn rows_edited_or_deleted_during_a_long_load_are_right_after_the_next_pass() {
    for api in BOTH_APIS {
        let (world, mut ids) = things(100, api);
        small_pages(&world, 20);
        ids.sort();
        world.org.after(On::page().nth(2), move |org| {
            org.update(ids[0], [("Name", "edited")]);
            org.hard_delete(ids[1]);
            org.hard_delete(ids[99]);
            org.advance(hours(1));
        });

        world.sync_one().await;
        world.wait(minutes(5)).await;
        world.sync_one().await;

        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h5_an_extract_that_ends_short_is_noticed_and_the_rest_fetched() {
    for api in BOTH_APIS {
        for counts in [Counts::Honest, Counts::Lying] {
            let (world, _) = things(900, api);
            world
                .org
                .inject(Fault::ShortResult { keep: 490, counts }, On::read());

            let report = world.sync_one().await;

            assert!(
                report.notices[0].contains("counts 900 rows but delivered 490"),
                "{report:?}"
            );
            world.assert_exact(THING).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn h5_an_extract_that_always_ends_short_fails_with_both_numbers_until_it_does_not() {
    for api in BOTH_APIS {
        let (world, _) = things(900, api);
        let counts = Counts::Lying;
        world.org.inject(
            Fault::ShortResult { keep: 490, counts },
            On::read().always(),
        );

        for _ in 0..2 {
            let report = world.try_sync_one().await;
            assert_eq!(
                (report.outcome, report.complete_to),
                (Outcome::Failed, None)
            );
            assert!(
                problem(&report).contains("counts 900 rows but delivered 490"),
                "{report:?}"
            );
        }
        assert_eq!(world.status(THING).await.state, State::Loading);

        world.org.clear_faults();
        world.sync_one().await;
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_failing_object_does_not_stop_the_others() {
    let world = World::crm(10, &["Account", "Contact", "Lead"]);
    world.org.inject(
        Fault::error(403, "INSUFFICIENT_ACCESS", "no"),
        On::read().object("Contact").always(),
    );

    let report = world.try_sync().await;

    let outcomes: Vec<_> = report.objects.iter().map(|object| object.outcome).collect();
    assert_eq!(
        outcomes,
        [Outcome::Complete, Outcome::Failed, Outcome::Complete]
    );
    assert!(world.try_table("Contact").await.is_none());
    assert!(
        world
            .status("Contact")
            .await
            .problem
            .unwrap()
            .message
            .contains("INSUFFICIENT_ACCESS")
    );
    world.assert_exact("Lead").await;
}

#[tokio::test(start_paused = true)]
async fn the_pages_of_a_large_job_are_read_side_by_side_in_both_shapes_of_listing() {
    for version in [60, 68] {
        let (world, _) = world_of(Object::new(THING), 50_400, Api::Auto);
        world
            .org
            .configure(|org| (org.newest_version, org.bulk_page_rows) = (version, 6_300));
        world
            .org
            .inject(Fault::Delay(minutes(1)), On::bulk_results().always());

        let report = world.sync_one().await;

        let pages = requests(&world, Endpoint::BulkResults);
        assert_eq!((report.rows, pages.len()), (50_400, 8));
        // One of the eight requests in flight is left to whoever reads the pages.
        assert!(pages[..7].iter().all(|page| page.at == pages[0].at));
    }
}
