//! What a query and its count both leave out.

use downpour_simulator::{FieldType, Permission};

use super::*;

/// Two passes and `verify` all name what the copy of the object may lack.
async fn assert_warned(world: &World, object: &str, about: &str) {
    for wait in [Duration::ZERO, minutes(5)] {
        let report = pass_after(world, wait).await;
        let report = of(&report, object);
        assert_eq!(report.outcome, Outcome::Complete, "{report:#?}");
        assert!(notices(report).contains(about), "{report:#?}");
    }
    let verdict = format!("{:?}", world.verify(object, Depth::Values, false).await);
    assert!(verdict.contains(about), "{verdict}");
}

/// Once the user has the permission the warning stops, and what was left out arrives.
async fn assert_mended_by(world: &World, permission: Permission, about: &str, objects: &[&str]) {
    world.org.grant(permission);
    for _ in 0..7 {
        pass_after(world, A_DAY).await;
    }
    let report = world.sync().await;
    for object in objects {
        assert!(!notices(of(&report, object)).contains(about), "{report:#?}");
        world.assert_exact(object).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h54_files_warn_of_query_all_files() {
    const FILES: [&str; 3] = ["ContentDocument", "ContentVersion", "ContentDocumentLink"];
    let of_a_file = |name| named(name).field(Field::master_detail("ContentDocumentId", FILES[0]));
    let link = of_a_file(FILES[2])
        .needs_filter_on(&["Id", "ContentDocumentId"])
        .unless_permitted(Permission::QueryAllFiles);
    let objects = [named(FILES[0]), of_a_file(FILES[1]), link];
    let world = filled(objects.map(|object| (object.not_replicateable(), 6)));
    world.org.revoke(Permission::QueryAllFiles);
    let file = world
        .org
        .insert_at(FILES[0], at("2025-01-01"), [("Name", "on a record")]);
    let child = |name| {
        world
            .org
            .insert_at(name, at("2025-01-01"), [("ContentDocumentId", file)])
    };
    for id in [file, child(FILES[1]), child(FILES[2])] {
        world.org.guard(id, Permission::QueryAllFiles);
    }

    for object in FILES {
        assert_warned(&world, object, "Query All Files").await;
    }
    assert_mended_by(&world, Permission::QueryAllFiles, "Query All Files", &FILES).await;
}

#[tokio::test(start_paused = true)]
async fn h54_an_encrypted_field_warns_of_view_encrypted_data() {
    let pin = Field::new("Pin__c", FieldType::EncryptedString).required();
    let world = filled([(thing().field(pin), 5), (named("Plain__c"), 5)]);
    world.org.revoke(Permission::ViewEncryptedData);

    assert_warned(&world, THING, "View Encrypted Data").await;
    assert_eq!(notices(of(&world.sync().await, "Plain__c")), "");
    assert_mended_by(
        &world,
        Permission::ViewEncryptedData,
        "View Encrypted Data",
        &[THING],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn h54_attachments_warn_of_modify_all_data_though_the_org_lacks_another_feature() {
    let (world, ids) = world_of(named("Attachment"), 5, Api::Auto);
    world.org.guard(ids[0], Permission::ModifyAllData);
    world.org.revoke(Permission::ModifyAllData);
    world.org.remove_feature(Permission::ViewEncryptedData);

    assert_warned(&world, "Attachment", "Modify All Data").await;
    assert_mended_by(
        &world,
        Permission::ModifyAllData,
        "Modify All Data",
        &["Attachment"],
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn h54_earlier_versions_of_articles_and_private_reports_are_read_or_warned_of() {
    let article = named("Knowledge__kav").field(Field::boolean("IsLatestVersion"));
    let objects = [
        (
            article.implying_filter_on("IsLatestVersion"),
            "IsLatestVersion",
            "version",
        ),
        (named("Report").with_private_rows(), "IsPrivate", "private"),
        (
            named("Dashboard").with_private_rows(),
            "IsPrivate",
            "private",
        ),
    ];
    for (object, checkbox, about) in objects {
        let (world, _) = world_of(object.not_replicateable(), 0, Api::Auto);
        let name = &world.org.objects()[0];
        for value in [true, false] {
            world
                .org
                .insert_at(name, at("2025-01-01"), [(checkbox, value)]);
        }
        world.org.grant(Permission::QueryAllFiles);
        world.sync().await;

        match live_rows(&world, name).await {
            2 => world.assert_exact(name).await,
            _ => assert_warned(&world, name, about).await,
        }
    }
}
