//! A whole messy org, with `objects = ["*"]`.

use downpour_simulator::{Org, Value};

use super::*;

#[cfg(feature = "recorded")]
pub fn of_the_recorded_list() -> World {
    let folder = std::env::var_os("DOWNPOUR_RECORDED");
    let folder = folder.expect("DOWNPOUR_RECORDED must name the folder of recorded responses");
    World::new(Org::builder().messy().describe_global(folder).rows(20))
}

fn has_null_ids(org: &Org, object: &str) -> bool {
    let null = Value::from(Id::NULL);
    org.records(object)
        .iter()
        .any(|record| record["Id"] == null)
}

/// Every object is equal to the org, or skipped for a reason that the org's own records confirm.
async fn assert_copied(world: &World) {
    let report = world.try_sync().await;
    let objects = report.objects.iter();
    let failed = Vec::from_iter(objects.filter(|it| it.outcome > Outcome::Skipped));
    let names = Vec::from_iter(failed.iter().map(|it| &it.object));
    assert!(
        failed.is_empty(),
        "{} failed: {names:?}\n{:#?}",
        failed.len(),
        failed[0]
    );

    let readable = world.org.plainly_readable_objects();
    let by_folder = ["ContentFolderMember", "ContentFolderItem"].map(String::from);
    for name in readable.iter().chain(&by_folder) {
        let object = of(&report, name);
        match (has_null_ids(&world.org, name), object.outcome) {
            (true, Outcome::Skipped) => {}
            (true, _) => assert_eq!(live_rows(world, name).await, world.org.ids(name).len()),
            (false, outcome) => {
                assert_eq!(outcome, Outcome::Complete, "{object:#?}");
                world.assert_exact(name).await;
            }
        }
    }
    for object in &report.objects {
        if object.outcome == Outcome::Complete && !readable.contains(&object.object) {
            world.assert_exact(&object.object).await;
        }
    }
}

async fn assert_sync_sync_and_verify_succeed(world: World) {
    world.engine().await.validate().await.unwrap();
    assert_copied(&world).await;

    // Within the hour, so that no row has aged out of the org while its copy rightly stays.
    world.org.stamped_activity(200);
    world.wait(hours(1)).await;
    assert_copied(&world).await;

    let verified = world.engine().await.verify(&[], Depth::Values, false).await;
    for verdict in verified.unwrap().objects {
        assert!(verdict.outcome <= Outcome::Skipped, "{verdict:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_object_of_a_messy_org_is_copied_or_skipped_for_a_true_reason() {
    assert_sync_sync_and_verify_succeed(World::new(Org::builder().messy().rows(20))).await;
}

#[cfg(feature = "recorded")]
#[tokio::test(start_paused = true)]
async fn each_object_of_a_messy_org_with_a_real_list_is_copied_or_skipped_for_a_true_reason() {
    assert_sync_sync_and_verify_succeed(of_the_recorded_list()).await;
}
