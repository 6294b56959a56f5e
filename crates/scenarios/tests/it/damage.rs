//! Files go missing: every command says so, and `resync` keeps what can be kept.

use downpour_delta::object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use downpour_destination::{DeletionVectors, Format};
use downpour_engine::State;
use downpour_model::settings::{Mode, ObjectSettings, Schedule};
use downpour_scenarios::{hours, minutes};
use downpour_simulator::Value;
use futures::TryStreamExt;

use crate::service::Service;
use crate::*;

const HISTORY: &str = "Thing__c_history";

/// Ten rows. A second pass has edited the first and seen the second purged, which only we have now.
async fn copied(change: impl FnOnce(&mut ObjectSettings)) -> (World, Vec<Id>) {
    let (mut world, ids) = things(10, Api::Rest);
    world.backend.keep_to_files();
    world.settings.defaults.storage.deletion_vectors = DeletionVectors::On;
    change(&mut world.settings.defaults);
    world.sync().await;
    world.org.update(ids[0], [("Name", "Edited")]);
    world.org.hard_delete(ids[1]);
    world.wait(minutes(20)).await;
    world.sync().await;
    world.wait(minutes(20)).await;
    (world, ids)
}

/// Those whose path has `text`, in the order of the versions that they were written for.
async fn files(world: &World, text: &str) -> Vec<ObjectMeta> {
    let mut files: Vec<_> = world.store.list(None).try_collect().await.unwrap();
    files.retain(|file| file.location.as_ref().contains(text));
    assert!(!files.is_empty(), "{text}");
    files
}

async fn delete(world: &World, text: &str) {
    for file in files(world, text).await {
        world.store.delete(&file.location).await.unwrap();
    }
}

async fn assert_noticed(world: &World) {
    let status = world.status(THING).await;
    assert_eq!(status.state, State::Unreadable);
    let plan = world.engine().await.plan(&[]).await.unwrap();
    let sync = world.try_sync_one().await;
    assert_eq!(sync.outcome, Outcome::Failed);
    for problem in [&status.problem, &plan.objects[0].problem, &sync.problem] {
        let problem = problem.as_ref().unwrap();
        assert!(problem.message.contains("is damaged"), "{problem:?}");
        assert!(problem.hint.contains("downpour resync"), "{problem:?}");
    }
}

/// Gives the notices.
async fn mend(world: &World) -> String {
    let report = world.engine().await.resync(&names(&[THING]), false).await;
    let report = report.unwrap().objects.remove(0);
    assert_eq!(report.outcome, Outcome::Complete, "{report:#?}");
    assert_eq!(world.status(THING).await.state, State::Following);
    assert_eq!(counts(&world.sync_one().await), (0, 0, 0));
    report.notices.join("\n")
}

#[tokio::test(start_paused = true)]
async fn a_lost_vector_costs_no_row_and_no_version() {
    for table in [THING, HISTORY] {
        let (world, _) = copied(|settings| settings.history = true).await;
        let before = [
            world.table(THING).await.rows,
            world.table(HISTORY).await.rows,
        ];
        delete(&world, &format!("/{table}/deletion_vector_")).await;

        assert_noticed(&world).await;
        assert!(mend(&world).await.contains("rows were saved"));

        world.assert_exact(THING).await;
        for (table, before) in [THING, HISTORY].into_iter().zip(before) {
            let after = world.table(table).await.rows;
            assert_eq!(after.len(), before.len());
            assert!(before.iter().all(|row| after.contains(row)), "{table}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn rows_of_a_missing_short_or_garbled_file_come_back_and_deleted_rows_of_others_stay() {
    for harm in ["missing", "short", "garbled"] {
        let (world, ids) = copied(|settings| settings.history = true).await;
        let versions = world.table(HISTORY).await.rows.len();
        let first = files(&world, "/Thing__c/part-").await.remove(0);
        let zeros = vec![0; first.size as usize - usize::from(harm == "short")];
        world
            .store
            .put(&first.location, zeros.into())
            .await
            .unwrap();
        if harm == "missing" {
            delete(&world, first.location.as_ref()).await;
        }
        if harm != "garbled" {
            assert_noticed(&world).await;
        }

        assert!(mend(&world).await.contains("2 of 10 rows were saved"));
        world.assert_exact(THING).await;
        assert_eq!(
            world.table(THING).await.row(ids[1])["_deleted"],
            Value::from(true)
        );
        assert_eq!(world.table(HISTORY).await.rows.len(), versions);
    }
}

#[tokio::test(start_paused = true)]
async fn a_history_that_loses_a_file_keeps_the_other_versions_and_has_every_row_again() {
    let (world, ids) = copied(|settings| settings.history = true).await;
    let versions = world.table(HISTORY).await.rows.len();
    let first = files(&world, "/Thing__c_history/part-").await.remove(0);
    delete(&world, first.location.as_ref()).await;

    assert_noticed(&world).await;
    assert!(mend(&world).await.contains(HISTORY));

    let history = world.table(HISTORY).await;
    assert_eq!(history.rows.len(), versions);
    assert!(ids.iter().all(|id| history.get(id).is_some()));
}

#[tokio::test(start_paused = true)]
async fn appended_versions_outlive_the_hidden_rows() {
    let (world, _) = copied(|settings| settings.mode = Mode::Append).await;
    let before = world.table(THING).await.rows;
    delete(&world, "/Thing__c.rows/0/part-").await;

    assert_noticed(&world).await;
    mend(&world).await;

    let after = world.table(THING).await.rows;
    assert_eq!(after.len(), before.len());
    assert!(before.iter().all(|row| after.contains(row)));
}

#[tokio::test(start_paused = true)]
async fn an_avro_file_comes_back_from_its_copy_its_index_from_it_and_its_rows_from_the_org() {
    for (lost, keeps_deleted) in [
        (".avro.index", true),
        ("/data/part-", true),
        ("part-", false),
    ] {
        let (world, ids) = copied(|settings| settings.storage.format = Format::Avro).await;
        delete(&world, lost).await;

        assert_noticed(&world).await;
        mend(&world).await;

        let table = world.table(THING).await;
        assert_eq!(table.live_rows().count(), 9);
        assert_eq!(table.get(ids[1]).is_some(), keeps_deleted, "{lost}");
        assert_verified(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_notices_within_the_hour_though_no_row_changes() {
    let (world, _) = copied(|settings| settings.schedule = Schedule::Every(minutes(5))).await;
    let service = Service::start(&world, None).await;
    world.wait(minutes(6)).await;
    delete(&world, "/Thing__c/deletion_vector_").await;
    world.wait(hours(1) + minutes(5)).await;
    service.end().await;

    let last_run = world.status(THING).await.last_run.unwrap();
    assert!(
        last_run
            .problem
            .unwrap()
            .message
            .contains(".bin` is missing")
    );
}

#[tokio::test(start_paused = true)]
async fn status_counts_the_bytes_of_the_table_its_history_and_their_pasts() {
    let (world, _) = copied(|settings| settings.history = true).await;
    let (own, history) = (
        files(&world, "/Thing__c/").await,
        files(&world, "/Thing__c_history/").await,
    );
    let stored: u64 = own.iter().chain(&history).map(|file| file.size).sum();
    assert_eq!(world.status(THING).await.bytes_on_disk, stored);
}

#[tokio::test(start_paused = true)]
async fn a_natural_key_outlives_the_loss_of_its_table_or_its_index() {
    for lost in ["/Thing__c/part-", "/Thing__c.keys/0/part-"] {
        let (world, ids) = copied(|settings| settings.key = names(&["Name"])).await;
        let rows = world.table(THING).await.rows.len();
        delete(&world, lost).await;

        mend(&world).await;

        world.org.update(ids[2], [("Name", "Renamed")]);
        world.sync_one().await;
        let table = world.table(THING).await;
        assert_eq!(table.row(ids[2])["Name"], Value::from("Renamed"));
        assert_eq!(table.rows.len(), rows);
    }
}
