//! Proving that the copy equals the org.

use downpour_engine::{Depth, DifferenceKind, Findings};
use downpour_model::error::Outcome;
use downpour_model::settings::Api;
use downpour_scenarios::{World, days, hours, minutes};
use downpour_simulator::{Counts, Fault, On};

use crate::*;

/// Missing, extra, different, pending and stale.
fn tally(findings: &Findings) -> [u64; 5] {
    [
        findings.missing,
        findings.extra,
        findings.different,
        findings.pending,
        findings.stale,
    ]
}

#[tokio::test(start_paused = true)]
async fn a_true_copy_passes_at_every_depth_and_nothing_is_written() {
    let world = World::crm(40, &["*"]);
    world.sync().await;
    world.store.take_changes();
    for depth in [Depth::Counts, Depth::Ids, Depth::Values] {
        let report = world.engine().await.verify(&[], depth, true).await.unwrap();
        for verdict in report
            .objects
            .iter()
            .filter(|verdict| verdict.outcome != Outcome::Skipped)
        {
            let live = world.org.live_records(&verdict.object).len() as u64;
            assert_eq!(
                (verdict.outcome, tally(&verdict.findings)),
                (Outcome::Complete, [0; 5]),
                "{verdict:?}"
            );
            assert_eq!(
                (verdict.findings.org_rows, verdict.findings.table_rows),
                (live, live)
            );
        }
    }
    assert_eq!(world.store.take_changes(), []);
}

#[tokio::test(start_paused = true)]
async fn faults_are_named_by_row_and_field_and_repair_writes_only_them() {
    for api in BOTH_APIS {
        let (world, ids) = things(50, api);
        world.org.hide(ids[0]);
        world.sync_one().await;
        world.org.show(ids[0]);
        ids[1..3].iter().for_each(|id| world.org.hide(*id));
        world
            .org
            .update_silently(ids[3], [("Name", "unseen"), ("Price__c", "1.23")]);

        for (depth, found) in [
            (Depth::Counts, [1, 2, 0, 0, 0]),
            (Depth::Ids, [1, 2, 0, 0, 0]),
            (Depth::Values, [1, 2, 1, 0, 0]),
        ] {
            let verdict = world.verify(THING, depth, false).await;
            assert_eq!(
                (verdict.outcome, tally(&verdict.findings)),
                (Outcome::Failed, found)
            );
        }
        let repair = world.verify(THING, Depth::Values, true).await;

        let example = |id: Id| {
            repair
                .findings
                .examples
                .iter()
                .find(|example| example.id == id.as_str())
                .unwrap()
        };
        assert_eq!(
            [ids[0], ids[1]].map(|id| example(id).kind),
            [DifferenceKind::Missing, DifferenceKind::Extra]
        );
        assert_eq!(example(ids[3]).fields, ["Name", "Price__c"]);
        assert_eq!(
            (repair.outcome, repair.repaired.unwrap().rows()),
            (Outcome::Complete, 4)
        );
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn edits_since_the_last_sync_or_during_the_check_are_not_faults() {
    for delete_moves_stamp in [true, false] {
        let (world, ids) = things(50, Api::Rest);
        small_pages(&world, 10);
        world.org.set_quirks(|quirks| {
            (quirks.delete_moves_stamp, quirks.later_pages_are_live) = (delete_moves_stamp, true)
        });
        let mut ids = ids;
        ids.sort();
        let late = world.org.begin_update(ids[0], [("Name", "late")]);
        world.wait(hours(1)).await;
        world.sync_one().await;
        late.commit();
        world.wait(minutes(5)).await;
        world.org.insert(THING, [("Name", "new")]);
        world.org.update(ids[1], [("Name", "edited")]);
        world.org.delete(ids[2]);
        world.org.hard_delete(ids[3]);
        world
            .org
            .add_filled_field(THING, Field::text("New__c"), |_| "value");
        world.org.before(On::next_page(), move |org| {
            org.update(ids[48], [("Name", "meanwhile")]);
            org.hard_delete(ids[49]);
        });

        let verdict = world.verify(THING, Depth::Values, false).await;

        assert_eq!(
            (verdict.outcome, tally(&verdict.findings)),
            (Outcome::Complete, [0, 0, 0, 7, 0])
        );
        assert_eq!(verdict.findings.pending_fields, ["New__c"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_formula_that_moved_is_stale_not_wrong_and_repair_refreshes_it() {
    let world = World::crm(10, &["Opportunity"]);
    let rows = world.sync_one().await.rows;
    world.wait(days(1) - hours(2)).await;

    let verdict = world.verify("Opportunity", Depth::Values, false).await;
    assert_eq!(
        (verdict.outcome, tally(&verdict.findings)),
        (Outcome::Complete, [0, 0, 0, 0, rows])
    );
    assert_eq!(verdict.findings.examples[0].fields, ["Age_In_Days__c"]);

    world.verify("Opportunity", Depth::Values, true).await;
    world.assert_exact("Opportunity").await;
}

#[tokio::test(start_paused = true)]
async fn a_check_that_could_not_read_everything_is_no_pass() {
    let (world, _) = things(50, Api::Auto);
    assert_eq!(
        world.verify(THING, Depth::Values, false).await.outcome,
        Outcome::Failed
    );
    world.sync_one().await;
    world.org.inject(
        Fault::ShortResult {
            keep: 10,
            counts: Counts::Lying,
        },
        On::read().always(),
    );

    let verdict = world.verify(THING, Depth::Values, false).await;

    assert_eq!(verdict.outcome, Outcome::Failed);
    assert!(
        verdict
            .problem
            .unwrap()
            .message
            .contains("counts 50 rows but delivered 10")
    );
}

#[tokio::test(start_paused = true)]
async fn a_row_that_leaves_and_comes_back_during_the_check_is_no_fault() {
    let (world, ids) = things(3, Api::Rest);
    world.sync_one().await;
    let id = ids[0];
    world.org.hide(id);
    world
        .org
        .before(On::endpoint(Endpoint::Deleted), move |org| org.show(id));

    let verdict = world.verify(THING, Depth::Values, false).await;

    assert_eq!(verdict.outcome, Outcome::Complete);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_row_that_is_stored_twice_is_found_and_repaired() {
    let (world, ids) = things(5, Api::Auto);
    world.sync_one().await;
    world.org.hard_delete(ids[0]);
    world.wait(hours(1)).await;
    world.sync_one().await;
    let storage = &world.settings.defaults.storage;
    let mut table = world.destination().open(THING, storage).await.unwrap();
    let stored = table.stored().unwrap().clone();
    let names = Vec::from_iter(stored.schema.fields().iter().map(|it| it.name().as_str()));
    let id = arrow_array::StringArray::from(vec![ids[0].as_str()]);
    let copy = table.find(&id, &names).await.unwrap().rows;
    table.insert(copy).await.unwrap();
    table.commit(stored.checkpoint.clone()).await.unwrap();

    let verdict = world.verify(THING, Depth::Values, false).await;
    assert_eq!(
        (verdict.outcome, tally(&verdict.findings)),
        (Outcome::Failed, [0, 1, 0, 0, 0])
    );

    world.verify(THING, Depth::Values, true).await;
    assert_eq!(world.status(THING).await.rows, 5);
    world.assert_exact(THING).await;
}
