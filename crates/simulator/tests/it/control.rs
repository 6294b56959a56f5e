use serde_json::{Value as Json, json};

use crate::client::Client;

#[tokio::test(start_paused = true)]
async fn the_control_api_drives_the_org_for_free() {
    let client = Client::things(5);
    let post = async |path| client.send("POST", path, Json::Null).await.json();
    assert_eq!(
        post("/simulator/advance?seconds=86400").await,
        json!({"now": "2026-03-02T10:00:00.000Z"})
    );
    assert_eq!(
        post("/simulator/update/Thing__c?rows=2").await["changes"][1]["kind"],
        "update"
    );
    assert_eq!(
        post("/simulator/activity?changes=4&stamped=True").await["changes"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    client.get("limits").await;
    let stats = client.get("/simulator/stats").await.json();
    assert_eq!(
        (&stats["api_calls"], &stats["by_endpoint"]),
        (&json!(1), &json!({"limits": 1}))
    );
}

#[tokio::test(start_paused = true)]
async fn records_are_json_lines_with_exact_numbers() {
    let client = Client::crm(0);
    let [kept, gone] = [(); 2].map(|()| {
        client
            .org
            .insert("Opportunity", [("Amount", "9999999999999999.99")])
    });
    client.org.hard_delete(gone);
    let dump = client.get("/simulator/records/Opportunity").await;
    let [head, row] = &dump
        .text()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect::<Vec<Json>>()[..]
    else {
        panic!("{}", dump.text())
    };
    assert!(
        head["fields"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": "Amount", "type": "currency", "calculated": false}))
    );
    assert_eq!(
        (&head["gone"], &row["id"], &row["values"]["Amount"]),
        (
            &json!([gone.as_str()]),
            &json!(kept.as_str()),
            &json!("9999999999999999.99")
        )
    );
}

#[tokio::test(start_paused = true)]
async fn the_control_api_needs_a_token_and_sane_input() {
    let client = Client::things(0);
    for path in [
        "/simulator/activity",
        "/simulator/activity?changes=-1",
        "/simulator/advance?seconds=999999999999",
        "/simulator/update/Nope?rows=1",
    ] {
        assert_eq!(
            client.send("POST", path, Json::Null).await.status,
            400,
            "{path}"
        );
    }
    client.org.expire_tokens();
    assert_eq!(client.get("/simulator/stats").await.status, 401);
}

#[tokio::test(start_paused = true)]
async fn a_slow_network_takes_its_latency_and_the_time_of_the_bytes() {
    let client = Client::things(200);
    let slow = "/simulator/network?latency_ms=500&bytes_per_second=1000";
    client.send("POST", slow, Json::Null).await;
    let started = tokio::time::Instant::now();
    let bytes = client
        .get("query?q=SELECT+Id+FROM+Thing__c")
        .await
        .body
        .len();
    let expected = 0.5 + bytes as f64 / 1000.0;
    assert!((started.elapsed().as_secs_f64() - expected).abs() < 0.05);
}

#[tokio::test(start_paused = true)]
async fn an_added_formula_shows_its_field() {
    let client = Client::things(1);
    let added = client
        .send("POST", "/simulator/formula/Thing__c?of=name", Json::Null)
        .await;
    assert_eq!(added.json()["field"], "Shown_Name__c");
    let record = client.org.records("Thing__c").remove(0);
    assert_eq!(record["Shown_Name__c"], record["Name"]);
}
