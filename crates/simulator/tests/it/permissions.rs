//! What the user's permissions leave out, from queries and counts alike.

use downpour_simulator::{Field, FieldType, Permission, values};
use serde_json::json;

use crate::client::{Client, ids_in};

const THING: &str = "Thing__c";
const IDS: &str = "SELECT Id FROM Thing__c";
const ACCESS: &str = "SELECT PermissionsViewAllData, PermissionsModifyAllData, PermissionsQueryAllFiles, \
    PermissionsViewEncryptedData FROM UserPermissionAccess";

#[tokio::test(start_paused = true)]
async fn one_row_tells_the_permissions_and_a_missing_feature_has_no_field() {
    let client = Client::things(0);
    let path = "/simulator/permission/ModifyAllData?held=false";
    assert_eq!(client.send("POST", path, json!({})).await.status, 200);
    let [row] = client.rows(ACCESS).await.try_into().unwrap();
    let held = Permission::ALL.map(|permission| row[format!("Permissions{permission:?}")].clone());
    assert_eq!(held, [true, false, false, true]);

    client.org.remove_feature(Permission::ViewEncryptedData);
    assert_eq!(client.outcome(ACCESS).await, "400 INVALID_FIELD");
    let described = client.get("sobjects/UserPermissionAccess/describe").await;
    assert!(
        described.text().contains("QueryAllFiles")
            && !described.text().contains("ViewEncryptedData")
    );
}

#[tokio::test(start_paused = true)]
async fn guarded_rows_and_masked_values_follow_the_permission_with_no_stamp() {
    let client = Client::things(2);
    let org = &client.org;
    let [open, guarded] = org.ids(THING).try_into().unwrap();
    org.add_field(THING, Field::new("Pin__c", FieldType::EncryptedString));
    org.update_silently(open, [("Pin__c", "1234")]);
    org.guard(guarded, Permission::ViewAllData);
    let before = org.records(THING);

    org.revoke(Permission::ViewAllData);
    org.revoke(Permission::ViewEncryptedData);
    let rows = client.rows("SELECT Id, Pin__c FROM Thing__c").await;
    assert_eq!(
        (ids_in(&rows), &rows[0]["Pin__c"]),
        (vec![open], &json!("****"))
    );
    assert_eq!(client.total("SELECT COUNT() FROM Thing__c").await, 1);

    org.grant(Permission::ViewAllData);
    org.grant(Permission::ViewEncryptedData);
    assert_eq!((before.len(), org.records(THING)), (2, before));
}

#[tokio::test(start_paused = true)]
async fn query_all_files_lifts_the_filter_on_links() {
    let (client, links) = (Client::crm(10), "SELECT Id FROM ContentDocumentLink");
    assert_eq!(client.outcome(links).await, "400 MALFORMED_QUERY");
    client.org.grant(Permission::QueryAllFiles);
    assert_eq!(client.outcome(links).await, "200");
}

#[tokio::test(start_paused = true)]
async fn earlier_versions_and_private_rows_need_a_query_of_their_own() {
    let client = Client::things(0);
    let org = &client.org;
    let scoped = format!("{IDS} USING SCOPE allPrivate");
    assert_eq!(client.outcome(&scoped).await, "400 INVALID_QUERY_SCOPE");
    org.alter(THING, |object| {
        object.implying_filter_on("Done__c").with_private_rows()
    });
    let [plain, earlier, private] =
        [(true, false), (false, false), (true, true)].map(|(done, private)| {
            org.insert(THING, values! {"Done__c" => done, "IsPrivate" => private})
        });
    for (soql, id) in [
        (IDS.to_owned(), plain),
        (format!("{IDS} WHERE Done__c = false"), earlier),
        (scoped, private),
    ] {
        assert_eq!(ids_in(&client.rows(&soql).await), [id], "{soql}");
    }
    assert_eq!(client.total("SELECT COUNT() FROM Thing__c").await, 1);
}
