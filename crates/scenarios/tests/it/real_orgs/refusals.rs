//! Objects that describe calls queryable, and that refuse every query.

use downpour_model::listing::Selected;

use super::*;

/// Names and words that no list can know.
const REFUSALS: [(&str, &str, &str); 6] = [
    (
        "Reified",
        "MALFORMED_QUERY",
        "a filter on a reified column is required [DurableId]",
    ),
    (
        "Queue",
        "EXTERNAL_OBJECT_UNSUPPORTED_EXCEPTION",
        "Le champ JobType est obligatoire",
    ),
    (
        "Outside",
        "EXTERNAL_OBJECT_EXCEPTION",
        "Solche Abfragen sind nicht vorgesehen",
    ),
    (
        "Licensed",
        "DATACLOUD_API_DISABLED_EXCEPTION",
        "ライセンスがありません",
    ),
    ("Access", "INVALID_FIELD", "Only RecordId can be selected"),
    ("Novel", "A_CODE_OF_THE_NEXT_RELEASE", "No."),
];

fn refusing_org() -> World {
    let refusing = REFUSALS.map(|(name, code, words)| {
        let object = named(name).not_replicateable();
        (object.refusing_queries(code, words), 2)
    });
    filled(refusing.into_iter().chain([(thing(), 3)]))
}

fn assert_skipped(report: &SyncReport) {
    for (name, _, words) in REFUSALS {
        let object = of(report, name);
        assert_eq!(object.outcome, Outcome::Skipped, "{object:#?}");
        assert!(problem(object).contains(words), "{object:#?}");
    }
    assert_eq!(of(report, THING).outcome, Outcome::Complete);
}

#[tokio::test(start_paused = true)]
async fn h35_an_object_that_refuses_every_query_is_skipped_in_the_orgs_own_words() {
    let world = refusing_org();
    assert_skipped(&world.try_sync().await);
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn h35_a_skipped_object_is_asked_again_daily_and_not_in_every_pass() {
    let world = refusing_org();
    world.try_sync().await;
    world.org.alter("Queue", Object::without_habits);

    let report = pass_after(&world, minutes(5)).await;
    for (name, ..) in REFUSALS {
        assert_eq!(queries_on(&world, name), [], "{name}");
    }
    assert_skipped(&report);

    let report = pass_after(&world, A_DAY).await;
    assert_eq!(of(&report, "Queue").outcome, Outcome::Complete);
    assert_eq!(of(&report, "Reified").outcome, Outcome::Skipped);
    world.assert_exact("Queue").await;
}

#[tokio::test(start_paused = true)]
async fn h35_objects_plan_and_verify_agree_with_sync_about_what_is_skipped() {
    let world = refusing_org();
    let forecast = world.engine().await.plan(&[]).await.unwrap();
    world.try_sync().await;
    let listing = world.engine().await.objects(None, false).await.unwrap();
    let verified = world.engine().await.verify(&[], Depth::Values, false).await;

    for verdict in verified.unwrap().objects {
        assert!(verdict.outcome <= Outcome::Skipped, "{verdict:#?}");
    }
    for (name, ..) in REFUSALS {
        let planned = forecast.objects.iter().find(|it| it.object == name);
        assert_eq!(planned.unwrap().outcome, Outcome::Skipped, "{name}");
        let listed = listing.entries.iter().find(|it| it.object == name);
        assert_eq!(listed.unwrap().status, Selected::Unsupported, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn h36_a_copied_object_that_begins_to_refuse_fails_sync_and_verify_until_it_answers() {
    let restriction = (
        "",
        "MALFORMED_QUERY",
        "Implementation restriction: not for this user",
    );
    for (_, code, words) in [restriction, REFUSALS[0], REFUSALS[2]] {
        let (world, ids) = things(20, Api::Auto);
        world.sync_one().await;
        let refusing = |object: Object| object.refusing_queries(code, words);
        world.org.alter(THING, refusing);
        rename(&world, ids[0]);

        for wait in [minutes(5), minutes(5), A_DAY] {
            let report = pass_after(&world, wait).await;
            assert_eq!(report.objects[0].outcome, Outcome::Failed, "{report:#?}");
            assert!(problem(&report.objects[0]).contains(words), "{report:#?}");
        }
        let verdict = world.verify(THING, Depth::Values, false).await;
        assert_eq!(verdict.outcome, Outcome::Failed, "{verdict:#?}");
        assert_eq!(live_rows(&world, THING).await, 20);

        world.org.alter(THING, Object::without_habits);
        cost_after(&world, A_DAY).await;
        world.assert_exact(THING).await;
    }
}
