//! What single objects refuse, and in which words.

use downpour_simulator::{Fault, Field, Language, Object, On};
use serde_json::json;
use tokio::time::Instant;

use crate::client::{Client, minutes};

const IDS: &str = "SELECT Id FROM Thing__c";
const COUNT: &str = "SELECT COUNT() FROM Thing__c";
const MALFORMED: &str = "400 MALFORMED_QUERY";

fn things(rows: usize, habit: impl FnOnce(Object) -> Object) -> Client {
    let client = Client::things(rows);
    client.org.alter("Thing__c", habit);
    client
}

#[tokio::test(start_paused = true)]
async fn a_queryable_object_refuses_every_query_until_it_loses_the_habit() {
    let client = things(3, |object| object.refusing_queries("ANY_CODE", "拒否"));
    let refusal = json!([{"errorCode": "ANY_CODE", "message": "拒否"}]);
    for soql in [IDS, COUNT, "SELECT Id FROM Thing__c LIMIT 1"] {
        let answer = client.query(soql).await;
        assert_eq!((answer.status, answer.json()), (400, refusal.clone()));
    }
    assert_eq!(client.create_job(IDS).await.json(), refusal);
    let described = client.get("sobjects/Thing__c/describe").await.json();
    assert_eq!(described["queryable"], true);

    client.org.alter("Thing__c", Object::without_habits);
    assert_eq!(client.rows(IDS).await.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_demanded_limit_holds_for_reads_and_counts_in_any_wording() {
    let client = things(8, |object| object.needs_limit(5));
    for soql in [IDS, COUNT, &format!("{IDS} LIMIT 6")] {
        assert_eq!(client.outcome(soql).await, MALFORMED, "{soql}");
    }
    assert_eq!(client.rows(&format!("{IDS} LIMIT 5")).await.len(), 5);

    client.org.configure(|s| s.language = Language::German);
    let said = client.query(IDS).await.text().to_owned();
    assert!(said.contains("höchstens 5") && !said.contains("restriction"));
    let worded = |object: Object| object.restriction_worded("Non.");
    client.org.alter("Thing__c", worded);
    assert_eq!(client.query(IDS).await.json()[0]["message"], "Non.");
}

#[tokio::test(start_paused = true)]
async fn a_filter_that_needs_equals_takes_neither_in_nor_or() {
    let client = things(3, |object| object.needs_equals_on(&["Id"]));
    let id = client.org.ids("Thing__c")[0];
    for (condition, outcome) in [
        (format!("Id = '{id}'"), "200"),
        (format!("Id = '{id}' AND Size__c != 1"), "200"),
        (format!("Id IN ('{id}')"), MALFORMED),
        (format!("Id = '{id}' OR Id = '{id}'"), MALFORMED),
        (format!("Id >= '{id}'"), MALFORMED),
    ] {
        let soql = format!("{IDS} WHERE {condition}");
        assert_eq!(client.outcome(&soql).await, outcome, "{soql}");
    }
}

#[tokio::test(start_paused = true)]
async fn counting_filtering_ordering_and_retrieving_are_refused_apart() {
    let client = things(3, |object| {
        object
            .refusing_aggregates()
            .not_retrieveable()
            .with_field("Size__c", Field::refusing_where)
            .with_field("Day__c", Field::refusing_order)
            .with_field("Name", Field::unsortable)
    });
    for soql in [COUNT, "SELECT MAX(Size__c) FROM Thing__c"] {
        assert_eq!(client.outcome(soql).await, MALFORMED);
    }
    for (clause, outcome) in [
        ("WHERE Size__c = 1", "400 INVALID_QUERY_FILTER_OPERATOR"),
        ("ORDER BY Size__c DESC", "200"),
        ("WHERE Day__c = null", "200"),
        ("ORDER BY Day__c", "400 INVALID_FIELD"),
        ("WHERE Name = null", "200"),
        ("ORDER BY Name", "400 INVALID_FIELD"),
    ] {
        assert_eq!(client.outcome(&format!("{IDS} {clause}")).await, outcome);
    }
    let id = client.org.ids("Thing__c")[0];
    let by_id = format!("composite/sobjects/Thing__c?ids={id}&fields=Name");
    let refused = client.get(&by_id).await.outcome();
    assert_eq!(refused, "400 INVALID_TYPE_FOR_OPERATION");

    let described = client.get("sobjects/Thing__c/describe").await.json();
    assert_eq!(described["retrieveable"], false);
    let fields = described["fields"].as_array().unwrap().iter();
    let unsortable = fields.filter(|field| field["sortable"] == false);
    assert!(unsortable.map(|field| &field["name"]).eq(["Name"]));
}

#[tokio::test(start_paused = true)]
async fn a_slow_count_times_out_after_two_minutes_unless_it_has_a_limit() {
    let (client, start) = (things(8, Object::slow_to_count), Instant::now());
    assert_eq!(client.total(&format!("{COUNT} LIMIT 5")).await, 5);
    assert_eq!(client.total(&format!("{COUNT} LIMIT 50")).await, 8);
    assert_eq!(client.rows(IDS).await.len(), 8);
    assert!(start.elapsed().is_zero());

    assert_eq!(client.outcome(COUNT).await, "400 QUERY_TIMEOUT");
    assert_eq!(start.elapsed(), minutes(2));
}

#[tokio::test(start_paused = true)]
async fn jobs_that_are_too_large_fail_late_while_rest_and_narrower_jobs_work() {
    let client = things(8, |object| {
        object
            .jobs_fail_over(5, "Retried more than 15 times")
            .jobs_too_complicated_over(2)
    });
    let range = format!("WHERE Id <= '{}'", client.org.ids("Thing__c")[4]);
    let wide = format!("SELECT Id, Name, Size__c FROM Thing__c {range}");
    let failure = async |soql: &str| {
        let job = client.run_job(soql).await;
        client.get(&job).await.json()["errorMessage"].to_string()
    };
    assert_eq!(failure(IDS).await, r#""Retried more than 15 times""#);
    assert!(failure(&wide).await.contains("QUERY_TOO_COMPLICATED"));

    let narrow = client.run_job(&format!("{IDS} {range}")).await;
    assert_eq!(client.download(&narrow).await.len(), 5);
    assert_eq!(client.rows(IDS).await.len(), 8);
    assert_eq!(client.rows(&wide).await.len(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_fault_sticks_to_one_jobs_results_or_to_one_objects_queries() {
    let client = Client::crm(2);
    let org = &client.org;
    org.inject(Fault::html(500), On::bulk_results().one_job().always());
    org.inject(Fault::html(503), On::soql().object("Lead").always());
    let first = client.run_job("SELECT Id FROM Account").await;
    let second = client.run_job("SELECT Id FROM Account").await;
    for (job, status) in [(&first, 500), (&second, 200), (&first, 500)] {
        assert_eq!(client.get(&format!("{job}/results")).await.status, status);
    }
    assert_eq!(client.outcome("SELECT COUNT() FROM Lead").await, "503");
    assert_eq!(client.create_job("SELECT Id FROM Lead").await.status, 503);
    assert_eq!(client.get("sobjects/Lead/describe").await.status, 200);
}
