use std::collections::BTreeSet;
use std::fs;

use chrono::Datelike;
use downpour_simulator::{ChangeKind, Org, Quirks, Record, Value, WIDE_OBJECT};
use serde_json::Value as Json;

use crate::client::{Client, builder, minutes};

fn everything(org: &Org) -> Vec<Record> {
    org.objects()
        .iter()
        .flat_map(|object| org.records(object))
        .collect()
}

/// Reads a value's text with other parsers than the simulator's own.
fn spells(text: &str, value: &Value) -> bool {
    match value {
        Value::Null => text.is_empty(),
        Value::Bool(value) => text.parse() == Ok(*value),
        Value::Number(number) => text
            .parse::<f64>()
            .is_ok_and(|read| (read - number.to_f64()).abs() <= read.abs() * 1e-15),
        Value::Text(own) | Value::Raw(own) => text == own,
        Value::Date(date) => text.parse() == Ok(*date),
        Value::DateTime(time) => text.parse::<chrono::DateTime<chrono::Utc>>() == Ok(*time),
        Value::Time(time) => text.trim_end_matches('Z').parse() == Ok(*time),
        Value::Bytes(_) => text.starts_with("/services/data/"),
        Value::Json(json) => text.parse::<Json>().is_ok_and(|read| read == *json),
    }
}

/// Every plainly readable object gives the org's own records by REST and, if it can, by Bulk.
pub async fn assert_the_wire_tells_the_truth(client: &Client) {
    for object in client.org.plainly_readable_objects() {
        let (records, fields) = (client.org.records(&object), client.org.fields(&object));
        let soql = |names: &[&str]| format!("SELECT {} FROM {object} ORDER BY Id", names.join(","));
        let names: Vec<_> = fields.iter().map(|field| field.name()).collect();
        let rows = client.all_rows(&soql(&names)).await;
        assert_eq!(rows.len(), records.len(), "{object}");
        for (row, record) in rows.iter().zip(&records) {
            for (name, value) in record.values() {
                let text = row[name].as_str().map_or_else(
                    || {
                        if row[name].is_null() {
                            String::new()
                        } else {
                            row[name].to_string()
                        }
                    },
                    str::to_owned,
                );
                assert!(
                    spells(&text, value),
                    "{object}.{name}: {text:?} for {value:?}"
                );
            }
        }
        let in_csv = fields.iter().filter(|field| {
            !["address", "location", "base64", "complexvalue", "json"]
                .contains(&field.field_type().name())
        });
        let names: Vec<_> = in_csv.map(|field| field.name()).collect();
        if client.create_job(&soql(&["Id"])).await.outcome() != "400 INVALIDENTITY" {
            let rows = client.download(&client.run_job(&soql(&names)).await).await;
            assert_eq!(rows.len(), records.len(), "{object}");
            for (row, record) in rows.iter().zip(&records) {
                names.iter().zip(row).for_each(|(name, text)| {
                    assert!(spells(text, &record[name]), "{object}.{name}: {text:?}")
                });
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_crm_reads_back_as_its_records_whatever_the_quirks() {
    for seed in 0..4 {
        let client = Client::of(
            builder()
                .seed(seed)
                .rows(20)
                .quirks(Quirks::from_seed(seed)),
        );
        client.org.activity(100);
        assert_the_wire_tells_the_truth(&client).await;
    }
}

#[tokio::test(start_paused = true)]
async fn h3_the_crm_has_a_past() {
    let Client { org, .. } = Client::crm(100);
    let accounts = org.records("Account");
    assert_eq!(accounts.len(), 100);
    assert!(
        accounts
            .iter()
            .map(|account| account.stamp.year())
            .collect::<BTreeSet<_>>()
            .len()
            > 10
    );
    assert!(accounts.iter().any(|account| account.deleted));
    assert!(
        everything(&org)
            .iter()
            .all(|record| record.stamp < org.now())
    );
    let tasks = org.records("Task");
    assert!(
        tasks.iter().any(|task| task.archived)
            && tasks
                .iter()
                .all(|task| !task.archived || task["Status"] == "Completed")
    );
    let deals = org.live_records("Opportunity");
    for account in accounts.iter().filter(|account| !account.deleted) {
        let own = deals
            .iter()
            .filter(|deal| deal["AccountId"].as_id() == Some(account.id));
        assert_eq!(account["Opportunity_Count__c"], Value::from(own.count()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_seed_gives_the_same_org_and_activity_whatever_a_reader_does() {
    let run = async |seed, read: bool| {
        let client = Client::of(builder().seed(seed).rows(10));
        if read {
            client.rows("SELECT Id FROM Contact").await;
            client.org.access_token();
        }
        (client.org.activity(50), everything(&client.org))
    };
    assert_eq!(run(1, false).await, run(1, true).await);
    assert_ne!(run(1, false).await, run(2, false).await);
}

#[tokio::test(start_paused = true)]
async fn activity_makes_every_kind_of_change_and_writes_history() {
    let Client { org, .. } = Client::crm(50);
    let changes = org.activity(300);
    assert_eq!(changes.len(), 300);
    assert_eq!(
        changes
            .iter()
            .map(|change| change.kind)
            .collect::<BTreeSet<ChangeKind>>()
            .len(),
        5
    );
    assert!(
        org.records("AccountHistory")
            .iter()
            .any(|entry| entry.stamp == org.now())
    );
    assert_eq!(Org::empty().activity(5), []);
}

#[tokio::test(start_paused = true)]
async fn stamped_activity_changes_no_live_row_without_moving_its_stamp() {
    let Client { org, .. } = Client::crm(30);
    for _ in 0..5 {
        let before = everything(&org);
        org.advance(minutes(1));
        assert_eq!(org.stamped_activity(60).len(), 60);
        for old in before {
            assert!(
                org.record(old.id)
                    .is_none_or(|new| new == old || new.stamp == org.now()),
                "{old:?}"
            );
        }
        assert!(org.records("AccountShare").len() >= 14);
    }
}

#[tokio::test(start_paused = true)]
async fn ongoing_activity_keeps_its_rate() {
    let (busy, other) = (Client::things(0).org, Client::things(0).org);
    let _ = tokio::time::timeout(
        minutes(10) - minutes(1) / 120,
        busy.keep_active(Org::activity, 3),
    )
    .await;
    (0..30).for_each(|_| drop(other.activity(1)));
    assert!(!busy.ids("Thing__c").is_empty());
    assert_eq!(busy.ids("Thing__c"), other.ids("Thing__c"));
}

#[tokio::test(start_paused = true)]
async fn the_wide_object_has_about_a_kilobyte_a_row_and_takes_scattered_updates() {
    let client = Client::of(builder().wide(60).rows(200));
    assert_eq!(client.org.fields(WIDE_OBJECT).len(), 60);
    let names: Vec<_> = client
        .org
        .fields(WIDE_OBJECT)
        .iter()
        .map(|field| field.name().to_owned())
        .collect();
    let job = client
        .run_job(&format!("SELECT {} FROM {WIDE_OBJECT}", names.join(",")))
        .await;
    let bytes_a_row = client.get(&format!("{job}/results")).await.body.len() / 200;
    assert!((900..1_150).contains(&bytes_a_row), "{bytes_a_row}");

    let before = client.org.records(WIDE_OBJECT);
    let changed: BTreeSet<_> = client
        .org
        .update_scattered(WIDE_OBJECT, 30)
        .iter()
        .map(|change| change.id)
        .collect();
    let differing = before.iter().filter(|old| {
        !client
            .org
            .record(old.id)
            .unwrap()
            .values()
            .skip(5)
            .eq(old.values().skip(5))
    });
    assert_eq!(
        (
            changed.len(),
            differing.map(|old| old.id).collect::<BTreeSet<_>>()
        ),
        (30, changed)
    );
    assert!(
        builder()
            .wide(2)
            .build()
            .unwrap_err()
            .to_string()
            .contains("6 to 1000 columns")
    );
}

#[tokio::test(start_paused = true)]
async fn describe_files_load_as_people_save_them() {
    let folder = tempfile::tempdir().unwrap();
    let small = r#"{"name":"Pet__c","fields":[{"name":"Name","type":"string"}]}"#;
    let large = "\u{feff}{\"name\":\"Pet__c\",\r\n\"fields\":[{\"name\":\"Name\",\"type\":\"textarea\"},{\"name\":\"Odd__c\",\"type\":\"floatarray\"}]}\r\n";
    for (name, text) in [
        ("a.json", small),
        ("b.JSON", large),
        ("c.json", small),
        ("notes.txt", "x"),
        ("._a.json", "x"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let client = Client::of(builder().describes(folder.path()).rows(60));
    assert_eq!(
        (client.org.objects(), client.org.records("Pet__c").len()),
        (vec!["Pet__c".to_owned()], 60)
    );
    assert_eq!(
        client.get("sobjects/Pet__c/describe").await.json()["fields"][6]["type"],
        "floatarray"
    );
    assert_the_wire_tells_the_truth(&client).await;
}

#[test]
fn bad_describe_files_are_named_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let error = |path: &std::path::Path| builder().describes(path).build().unwrap_err().to_string();
    assert!(error(&folder.path().join("missing")).starts_with("cannot read"));
    assert!(error(folder.path()).contains("holds no .json files"));
    for (text, reason) in [
        ("{", "line 1"),
        ("[]", "no list `fields`"),
        (r#"{"name":"A\"B","fields":[]}"#, "not an API name"),
        (
            r#"{"name":"A","fields":[{"name":"B"}]}"#,
            "`B` has no `type`",
        ),
    ] {
        fs::write(folder.path().join("bad.json"), text).unwrap();
        assert!(
            error(folder.path()).contains("bad.json") && error(folder.path()).contains(reason),
            "{}",
            error(folder.path())
        );
    }
}
