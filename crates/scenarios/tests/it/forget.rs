//! `forget`: a row leaves every table and file, and nothing brings it back.

use downpour_conformance::erasure::{SECRET as PLAIN, holds_secret};
use downpour_delta::object_store::{ObjectStore, ObjectStoreExt};
use downpour_delta::testing::{Fault as StoreFault, Rule};
use downpour_destination::{DeletionVectors, Format};
use downpour_engine::{ForgetReport, forget};
use downpour_model::settings::Deletes;
use downpour_salesforce::{Clock, RecordId};
use downpour_scenarios::{days, minutes};
use downpour_simulator::{On, Value, values};
use futures::TryStreamExt;

use crate::*;

const FIELD_HISTORY: &str = "Thing__History";
const CHILD: &str = "Note__c";

async fn run(world: &World, id: Id, undo: bool) -> ForgetReport {
    let org = world.org.clone();
    let clock: Clock = std::sync::Arc::new(move || org.now().into());
    let ids = [RecordId::parse(id.as_str()).unwrap()];
    let report = forget(&world.destination(), &world.settings, &clock, &ids, undo)
        .await
        .unwrap();
    assert!(report.failures.is_empty(), "{report:?}");
    report
}

async fn files_with_the_value(world: &World) -> Vec<String> {
    let (store, mut found) = (world.store.new_process(), Vec::new());
    for file in store.list(None).try_collect::<Vec<_>>().await.unwrap() {
        let content = store
            .get(&file.location)
            .await
            .unwrap()
            .bytes()
            .await
            .unwrap();
        if holds_secret(file.location.as_ref(), &content) {
            found.push(file.location.to_string());
        }
    }
    found
}

/// Two things, each with an entry in the field history and a child. The first holds [`PLAIN`].
fn world() -> (World, [Id; 2]) {
    let parent = |name| Field::lookup(name, THING);
    let mut world = World::of([
        thing().field(Field::int("Pin__c")),
        Object::new(FIELD_HISTORY).fields([parent("ParentId"), Field::text("OldValue")]),
        Object::new(CHILD).field(parent("Thing__c")),
    ]);
    world.backend.keep_to_files();
    world.settings.defaults.history = true;
    let ids = [PLAIN, "other"].map(|name| {
        let id = world.org.insert(
            THING,
            values! { "Name" => name, "Pin__c" => Value::raw(name) },
        );
        world.org.insert(
            FIELD_HISTORY,
            values! { "ParentId" => id, "OldValue" => name },
        );
        world.org.insert(CHILD, [("Thing__c", id)]);
        id
    });
    (world, ids)
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_row_leaves_every_file_and_no_pass_audit_or_reload_brings_it_back() {
    for (format, vectors, json) in [
        (Format::Delta, DeletionVectors::On, false),
        (Format::Delta, DeletionVectors::Off, true),
        (Format::Avro, DeletionVectors::Off, false),
    ] {
        let (mut world, [id, other]) = world();
        let settings = &mut world.settings.defaults;
        (settings.storage.format, settings.storage.deletion_vectors) = (format, vectors);
        settings.json = json;
        world.sync().await;
        world.org.update(id, [("Price__c", 5)]);
        world.wait(minutes(1)).await;
        world.sync().await;
        assert!(files_with_the_value(&world).await.len() >= 5);

        let report = run(&world, id, false).await;

        assert_eq!(
            files_with_the_value(&world).await,
            [""; 0],
            "{format:?} {json}"
        );
        let erased = report.erased.iter().map(|it| (it.table.as_str(), it.rows));
        let expected = [
            ("Thing__History", 1),
            ("Thing__History_history", 1),
            (THING, 1),
            ("Thing__c_error", 1),
            ("Thing__c_history", 2),
        ];
        assert_eq!(
            std::collections::BTreeSet::from_iter(erased),
            expected.into()
        );
        let [children] = &report.children[..] else {
            panic!("{report:?}")
        };
        assert_eq!((children.table.as_str(), children.rows), (CHILD, 1));

        world.org.update(id, [("Price__c", 6)]);
        world.sync().await;
        world.wait(days(8)).await;
        world.sync().await;
        world.engine().await.resync(&[], true).await.unwrap();
        assert_eq!(files_with_the_value(&world).await, [""; 0]);
        assert!(world.table(THING).await.get(other).is_some());
        assert_eq!(world.table(FIELD_HISTORY).await.rows.len(), 1);
        for depth in [Depth::Ids, Depth::Values] {
            let verified = world
                .engine()
                .await
                .verify(&[], depth, false)
                .await
                .unwrap();
            assert!(
                verified
                    .objects
                    .iter()
                    .all(|it| it.outcome == Outcome::Complete),
                "{verified:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_row_that_was_removed_before_leaves_the_history_and_the_old_files_too() {
    let (mut world, [id, _]) = world();
    let settings = &mut world.settings.defaults;
    (settings.deletes, settings.storage.deletion_vectors) = (Deletes::Remove, DeletionVectors::On);
    world.sync().await;
    let entry = world.org.ids(FIELD_HISTORY)[0];
    [entry, id]
        .into_iter()
        .for_each(|id| world.org.hard_delete(id));
    world.wait(minutes(1)).await;
    world.sync().await;
    assert!(world.table(THING).await.get(id).is_none());

    run(&world, id, false).await;

    assert_eq!(files_with_the_value(&world).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_load_that_was_under_way_is_cleared_by_the_next_pass() {
    let (world, [id, _]) = world();
    let slow = downpour_simulator::Fault::Delay(minutes(1));
    world
        .org
        .inject(slow, On::query().soql_containing("Pin__c"));
    let forgetting = async {
        world.wait(minutes(1) / 2).await;
        run(&world, id, false).await
    };
    futures::join!(world.sync(), forgetting);

    world.sync().await;

    assert_eq!(files_with_the_value(&world).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_next_row_of_a_natural_key_takes_over_and_undo_lets_the_first_back() {
    let (mut world, _) = things(0, Api::Auto);
    world.settings.defaults.key = names(&["Name"]);
    let [older, newer] = [(); 2].map(|()| world.org.insert(THING, [("Name", "same")]));
    world.wait(minutes(30)).await;
    world.sync_one().await;

    for (undo, shown) in [(false, older), (true, newer)] {
        run(&world, newer, undo).await;
        world.sync_one().await;

        let table = world.table(THING).await;
        assert!(
            table.rows.len() == 1 && table.get(shown).is_some(),
            "{undo}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_that_a_racing_pass_commits_afterwards_is_erased_by_the_next() {
    let (world, [id, _]) = world();
    world.sync().await;
    let storage = &world.settings.defaults.storage;
    let mut history = world
        .destination()
        .open("Thing__c_history", storage)
        .await
        .unwrap();
    let stored = history.stored().unwrap().clone();
    let names = Vec::from_iter(stored.schema.fields().iter().map(|it| it.name().as_str()));
    let ids = arrow_array::StringArray::from(vec![id.as_str()]);
    let version = history.find(&ids, &names).await.unwrap().rows;
    run(&world, id, false).await;
    history.reload().await.unwrap();
    history.insert(version).await.unwrap();
    history.commit(stored.checkpoint).await.unwrap();

    world.sync().await;

    assert_eq!(files_with_the_value(&world).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn entries_in_a_field_history_go_though_their_lookup_is_excluded_or_hashed() {
    for (fields, hash) in [(&["!ParentId"][..], &[][..]), (&[], &["ParentId"])] {
        let (mut world, [id, _]) = world();
        let mut own = world.settings.defaults.clone();
        (own.transforms.fields, own.transforms.hash) = (rules(fields), rules(hash));
        own.transforms.hash_key = Some(downpour_salesforce::Secret::new("key"));
        world.settings.objects.push((FIELD_HISTORY.into(), own));
        world.sync().await;

        run(&world, id, false).await;

        assert_eq!(files_with_the_value(&world).await, [""; 0], "{hash:?}");
        world.engine().await.resync(&[], false).await.unwrap();
        assert_eq!(files_with_the_value(&world).await, [""; 0], "{hash:?}");
        assert_eq!(world.table(FIELD_HISTORY).await.rows.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_files_of_a_first_load_that_was_killed_before_its_commit_go_too() {
    let (mut world, _) = things(0, Api::Auto);
    world.backend.keep_to_files();
    let id = world.org.insert(THING, [("Name", PLAIN)]);
    let process = world.process().await.unwrap();
    process.store.inject(Rule::at_commit(StoreFault::Die));
    _ = process.engine.sync(&[], false).await;
    assert!(!files_with_the_value(&world).await.is_empty());

    run(&world, id, false).await;

    assert_eq!(files_with_the_value(&world).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn rows_that_are_on_their_way_to_a_hidden_table_go_from_both() {
    let (mut world, mut ids) = things(30, Api::Rest);
    world.backend.keep_to_files();
    ids.sort();
    world.org.update(ids[0], [("Name", PLAIN)]);
    small_pages(&world, 10);
    let outage = downpour_simulator::Fault::unavailable();
    world.org.inject(outage, On::next_page().always());
    world.try_sync_one().await;
    world.settings.defaults.key = names(&["Price__c"]);
    assert_eq!(world.try_sync_one().await.outcome, Outcome::Failed);

    run(&world, ids[0], false).await;

    assert_eq!(files_with_the_value(&world).await, [""; 0]);
}
