//! Odd totals, slow answers, and changes that leave no trace.

use std::time::Duration;

use chrono::{DateTime, TimeDelta};
use downpour_simulator::{Fault, Id, Object, Value};
use tokio::time::Instant;

use crate::client::{Client, V, days, encoded, ids_in, minutes};

const THING: &str = "Thing__c";
const IDS: &str = "SELECT Id FROM Thing__c";
const COUNT: &str = "SELECT COUNT() FROM Thing__c";

#[tokio::test(start_paused = true)]
async fn totals_count_phantoms_or_are_unknown() {
    let client = Client::things(15);
    let phantom = client.org.ids(THING)[3];
    client.org.make_phantom(phantom);
    let sent = ids_in(&client.rows(&format!("{IDS} ORDER BY Id")).await);
    assert_eq!((sent.len(), &sent), (14, &client.org.ids(THING)));
    assert_eq!(client.total(IDS).await, 15);
    assert_eq!(client.total(COUNT).await, 15);
    let after = format!("{COUNT} WHERE Id > '{phantom}'");
    assert_eq!(client.total(&after).await, 11);

    client.org.alter(THING, Object::without_totals);
    assert_eq!(client.total(IDS).await, -1);
    assert_eq!(client.total(COUNT).await, -1);
    assert_eq!(client.rows(IDS).await.len(), 14);
}

#[tokio::test(start_paused = true)]
async fn rows_with_the_null_id_show_it_everywhere_and_sort_first() {
    let client = Client::things(3);
    let ids = client.org.ids(THING);
    let named = ids[0];
    let habit = |object: Object| object.null_ids_where(move |row| row.id() != named);
    client.org.alter(THING, habit);

    let rows = client.rows(&format!("{IDS} ORDER BY Id")).await;
    assert_eq!(ids_in(&rows), [Id::NULL, Id::NULL, named]);
    let url = rows[0]["attributes"]["url"].as_str().unwrap();
    assert!(url.ends_with("/000000000000000AAA"));
    let after = client
        .rows(&format!("{IDS} WHERE Id > '{}'", Id::NULL))
        .await;
    assert_eq!(ids_in(&after), [named]);
    assert_eq!(client.org.ids(THING), ids);
}

#[tokio::test(start_paused = true)]
async fn a_job_takes_its_objects_time_and_only_its_large_pages_break() {
    let client = Client::things(8);
    client.org.alter(THING, |object| {
        object
            .jobs_take(minutes(1))
            .result_pages_break_over(4, Fault::ResetBody)
    });
    let job = client.start_job(IDS).await;
    for (seconds, state) in [(59, "InProgress"), (1, "JobComplete")] {
        client.org.advance(Duration::from_secs(seconds));
        assert_eq!(client.get(&job).await.json()["state"], state);
    }
    assert!(client.try_get(&format!("{job}/results")).await.is_err());
    client.org.clear_log();
    let page = client.get(&format!("{job}/results?maxRecords=4")).await;
    assert_eq!(page.rows().len(), 4);
    assert_eq!(client.org.stats().bytes_served, page.body.len() as u64);
}

#[tokio::test(start_paused = true)]
async fn a_composite_of_25_mixed_parts_costs_one_call_and_takes_their_sum() {
    let client = Client::things(2);
    let slow = |object: Object| object.describe_takes(minutes(1));
    client.org.alter(THING, slow);
    let window = encoded(&[
        ("start", "2026-03-01T09:00:00Z"),
        ("end", "2026-03-01T10:01:00Z"),
    ]);
    let mut paths = vec![format!("query?{}", encoded(&[("q", COUNT)])); 5];
    paths.extend(vec!["sobjects/Thing__c/describe".to_owned(); 4]);
    for log in ["updated", "deleted"] {
        paths.extend(vec![format!("sobjects/Thing__c/{log}/?{window}"); 8]);
    }
    let start = Instant::now();
    let answer = client.get_together(&paths).await.json();
    let parts = answer["compositeResponse"].as_array().unwrap().iter();
    assert!(parts.map(|part| &part["httpStatusCode"]).eq(&[200; 25]));
    assert_eq!(start.elapsed(), minutes(4));
    assert_eq!(client.org.stats().api_calls, 1);

    paths[24] = paths[0].clone();
    assert_eq!(client.get_together(&paths).await.status, 400);
}

#[tokio::test(start_paused = true)]
async fn get_updated_leaves_out_archived_rows_and_get_deleted_may_refuse_a_future_end() {
    let client = Client::things(0);
    let ids = client.org.generate_at(THING, client.org.now(), 2);
    client.org.archive(ids[0]);
    client.org.configure(|s| s.deleted_end_may_be_ahead = false);
    let (start, end) = ("2026-03-01T09:00:00Z", "2026-03-01T10:01:00Z");
    let updated = client.changes("Thing__c/updated", start, end).await.json();
    assert_eq!(updated["ids"], serde_json::json!([ids[1].as_str()]));
    let deleted = client.changes("Thing__c/deleted", start, end).await;
    assert_eq!(deleted.outcome(), "400 INVALID_REPLICATION_DATE");
}

#[tokio::test(start_paused = true)]
async fn rows_age_out_and_vanish_in_no_log() {
    let mut client = Client::things(0);
    let org = client.org.clone();
    org.alter(THING, |object| object.keeps_rows_for(days(30)));
    let [old, young, removed] =
        [29, 28, 1].map(|age| org.generate_at(THING, org.now() - days(age), 1)[0]);
    org.vanish(removed);
    assert_eq!(client.total(COUNT).await, 2);

    org.advance(days(1));
    client.log_in_again();
    assert_eq!(ids_in(&client.all_rows(IDS).await), [young]);
    assert_eq!(org.gone(THING), [old, removed].into());
    let (start, end) = ("2026-03-01T09:00:00Z", "2026-03-02T10:00:00Z");
    let log = client.changes("Thing__c/deleted", start, end).await.json();
    assert_eq!(log["deletedRecords"], serde_json::json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_silent_change_alters_one_field_and_no_stamp() {
    let org = Client::things(40).org;
    let before = org.records(THING);
    let changed: Vec<_> = org.update_scattered_silently(THING, 30);
    assert_eq!(changed.len(), 30);
    for (old, new) in before.iter().zip(org.records(THING)) {
        let differing = old.values().filter(|(name, value)| new[*name] != **value);
        let is_changed = changed.iter().any(|change| change.id == old.id);
        assert_eq!(differing.count(), usize::from(is_changed));
        assert_eq!(new["SystemModstamp"], Value::from(old.stamp));
    }
}

#[tokio::test(start_paused = true)]
async fn the_date_header_can_be_far_off() {
    let client = Client::things(0);
    let ahead = TimeDelta::days(30);
    client.org.configure(|s| s.date_header_offset = ahead);
    let date = DateTime::parse_from_rfc2822(client.get("limits").await.header("date"));
    assert_eq!(date.unwrap(), client.org.now() + ahead);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_is_refused_while_another_is_processed_and_the_token_survives() {
    let client = Client::things(0);
    client.org.configure(|s| s.refresh_time = minutes(1));
    let token = client.org.credentials().refresh_token;
    let form = [
        ("grant_type", "refresh_token"),
        ("client_id", "PlatformCLI"),
        ("refresh_token", &token),
    ];
    let refresh = async || client.login_at("", &form).await.outcome();
    let (first, second) = futures::join!(refresh(), refresh());
    assert_eq!([first, second], ["200", "400 invalid_grant"]);

    client.org.occupy_refresh_token(minutes(5));
    assert_eq!(refresh().await, "400 invalid_grant");
    client.org.advance(minutes(5));
    assert_eq!(refresh().await, "200");
}

#[tokio::test(start_paused = true)]
async fn the_old_host_of_a_moved_org_redirects_and_its_login_names_the_new_one() {
    let (mut client, new) = (Client::things(0), "https://new.example.com");
    client.org.move_to(new);
    let (answer, there) = (client.get("limits").await, format!("{new}{V}/limits"));
    assert_eq!((answer.status, answer.header("location")), (302, &*there));

    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", "simulator-client"),
        ("client_secret", "simulator-secret"),
    ];
    let login = client.login_at("", &form).await.json();
    assert_eq!(login["instance_url"], new);
    for status in [401, 200] {
        let request = client.request("GET", "limits").uri(&there);
        let answer = client.try_send(request, String::new()).await.unwrap();
        assert_eq!(answer.status, status);
        client.token = login["access_token"].as_str().unwrap().to_owned();
    }
}
