//! The messy org.

use std::collections::BTreeSet;

use downpour_simulator::{Permission, Value};

use crate::client::{Client, builder, days};

pub async fn assert_messy(client: &Client) {
    let org = &client.org;
    let list = client.get("sobjects").await.json();
    let list = list["sobjects"].as_array().unwrap();
    let histories = list
        .iter()
        .filter(|entry| entry["associateEntityType"] == "History");
    assert!(list.len() > 1_000 && histories.count() > 100);

    let readable = org.plainly_readable_objects();
    let (mut refusals, mut larger) = (Vec::new(), 0);
    for entry in list.iter().filter(|entry| entry["queryable"] == true) {
        let name = entry["name"].as_str().unwrap().to_owned();
        let answer = client.query(&format!("SELECT Id FROM {name}")).await;
        if readable.contains(&name) {
            let rows = client.follow(answer).await.len();
            assert_eq!(rows, org.ids(&name).len(), "{name}");
            larger += usize::from(rows > 10);
        } else {
            refusals.push(answer.outcome());
        }
    }
    assert!(
        (25..40).contains(&refusals.len()) && larger < 30,
        "{refusals:?} {larger}"
    );
    let codes = BTreeSet::from_iter(refusals);
    assert!(codes.len() == 5 && !codes.contains("200"), "{codes:?}");

    assert_eq!(client.total("SELECT Id FROM FieldPermissions").await, 500);
    assert_eq!(org.ids("FieldPermissions").len(), 497);
    let mut members = 0;
    for folder in org.records("ContentFolder") {
        let soql = format!(
            "SELECT Id FROM ContentFolderMember WHERE ParentContentFolderId = '{}'",
            folder.id
        );
        members += client.rows(&soql).await.len();
    }
    assert_eq!(members, 12);
    assert_eq!(org.ids("UserPermissionAccess").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_generated_list_has_a_real_orgs_make_up() {
    assert_messy(&Client::of(builder().messy().rows(10))).await;
}

#[tokio::test(start_paused = true)]
async fn its_habits_show_with_time_activity_and_lost_permissions() {
    let client = Client::of(builder().messy().rows(60));
    let org = &client.org;
    let mut cases = org.live_records("Case").into_iter();
    let case = cases.find(|case| !case["ContactId"].is_null()).unwrap();
    org.update(
        case["ContactId"].as_id().unwrap(),
        [("Email", "new@example.com")],
    );
    let after = org.record(case.id).unwrap();
    assert_eq!(
        (&after["ContactEmail"], after.stamp),
        (&Value::from("new@example.com"), case.stamp)
    );

    let files = org.records("ContentDocument").len();
    org.revoke(Permission::QueryAllFiles);
    org.revoke(Permission::ViewAllData);
    assert_eq!(org.records("ContentDocument").len(), files / 2);
    let refused = client.outcome("SELECT Id FROM EntitySubscription").await;
    assert_eq!(refused, "400 MALFORMED_QUERY");

    assert_eq!(org.activity(100).len(), 100);
    assert_eq!(org.ids("AuthSession").len(), 20);
    org.advance(days(1));
    assert_eq!(org.gone("AuthSession").len(), 20);
}
