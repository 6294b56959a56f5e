//! Values that change with no stamp.

use downpour_simulator::{FieldType, Formula, Value, values};

use super::*;

fn contact_and_dependants() -> (World, Id) {
    let shown = |name, kind, field| Field::derived(name, kind, Formula::parent("ContactId", field));
    let child = |name, field| named(name).fields([Field::lookup("ContactId", "Contact"), field]);
    const OPTED_OUT: &str = "HasOptedOutOfEmail";
    let world = World::of([
        named("Contact").fields([Field::email("Email"), Field::boolean(OPTED_OUT)]),
        child("Case", shown("ContactEmail", FieldType::Email, "Email")),
        child(
            "CampaignMember",
            shown(OPTED_OUT, FieldType::Boolean, OPTED_OUT),
        ),
    ]);
    let long_ago = at("2025-01-01");
    let contact = world
        .org
        .insert_at("Contact", long_ago, [("Email", "old@example.com")]);
    for child in ["Case", "CampaignMember"] {
        world
            .org
            .insert_at(child, long_ago, [("ContactId", contact)]);
    }
    (world, contact)
}

#[tokio::test(start_paused = true)]
async fn h49_standard_fields_that_show_another_record_arrive_within_refresh() {
    let (world, contact) = contact_and_dependants();
    world.sync().await;

    world.org.update(
        contact,
        values! {"Email" => "new@example.com", "HasOptedOutOfEmail" => true},
    );
    cost_after(&world, A_DAY).await;

    world.assert_exact("Case").await;
    world.assert_exact("CampaignMember").await;
}

#[tokio::test(start_paused = true)]
async fn h49_verify_calls_no_change_a_fault_that_only_waits_for_refresh() {
    let (world, contact) = contact_and_dependants();
    world.sync().await;
    world.org.update(contact, [("Email", "new@example.com")]);
    cost_after(&world, hours(1)).await;

    let verdict = world.verify("Case", Depth::Values, false).await;

    assert_eq!(verdict.outcome, Outcome::Complete, "{verdict:#?}");
}

#[tokio::test(start_paused = true)]
async fn h49_standard_fields_that_read_the_clock_arrive_within_refresh() {
    let age = |name| Field::derived(name, FieldType::Int, Formula::days_since("CreatedDate"));
    let status = Formula::new("Status", |row| match row.now() < at("2026-06-02") {
        true => "Activated",
        false => "Expired",
    });
    let world = filled([
        (named("Opportunity").field(age("AgeInDays")), 5),
        (named("ProcessInstance").field(age("ElapsedTimeInDays")), 5),
        (
            named("Contract").field(Field::derived("Status", FieldType::Picklist, status)),
            5,
        ),
    ]);
    world.sync().await;

    cost_after(&world, A_DAY).await;

    for name in world.org.objects() {
        world.assert_exact(&name).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h49_any_field_of_users_profiles_roles_and_groups_arrives_within_refresh() {
    const NAMES: [&str; 5] = ["User", "Profile", "UserRole", "Group", "GroupMember"];
    let world = filled(NAMES.map(|name| (named(name).without("IsDeleted"), 5)));
    world.sync().await;

    for name in NAMES {
        assert_eq!(world.org.update_scattered_silently(name, 2).len(), 2);
    }
    cost_after(&world, A_DAY).await;

    for name in NAMES {
        world.assert_exact(name).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h50_a_field_on_no_list_arrives_within_audit_and_from_then_on_within_refresh() {
    let (world, ids) = things(300, Api::Auto);
    world.sync_one().await;

    world
        .org
        .update_silently(ids[0], [("Price__c", Value::from(1))]);
    sync_for_a_week(&world).await;
    world.assert_exact(THING).await;

    // Twice, so that the next audit cannot pass for a refresh.
    for id in &ids[1..3] {
        world
            .org
            .update_silently(*id, [("Price__c", Value::from(2))]);
        cost_after(&world, A_DAY).await;
        world.assert_exact(THING).await;
    }
}

#[tokio::test(start_paused = true)]
async fn silent_changes_to_fields_of_every_type_are_gone_within_a_week() {
    const NAMES: [&str; 3] = ["Specimen__c", "Lead", "Task"];
    let world = World::crm(200, &NAMES);
    world.sync().await;

    for name in NAMES {
        assert_ne!(world.org.update_scattered_silently(name, 50), []);
    }
    sync_for_a_week(&world).await;

    for name in NAMES {
        world.assert_exact(name).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_meets_a_second_edit_of_one_second_stores_all_of_it() {
    let (mut world, ids) = things(3, Api::Rest);
    world.settings.defaults.refresh_fields = rules(&["Name"]);
    world.sync_one().await;
    world.wait(A_DAY).await;
    let (id, second) = (ids[0], world.org.now());
    let edit = |price: i32| values! {"Name" => format!("at {price}"), "Price__c" => price};
    world.org.update_at(id, second, edit(1));
    let refresh = On::query().soql_containing("Name FROM");
    let edited = world
        .org
        .before(refresh, move |org| org.update_at(id, second, edit(2)));

    world.sync_one().await;

    assert_eq!(edited.fired(), 1);
    world.assert_exact(THING).await;
}
