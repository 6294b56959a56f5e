use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::time::Duration;

use serde_json::Value;

use crate::world::{Running, TestDir};

/// Starts the simulator, and saves the config that it prints.
fn serve(dir: &TestDir, flags: &str) -> Running {
    let mut simulator = dir.start(&format!("simulate --json {flags}"));
    let stdout = simulator.child().stdout.take().unwrap();
    let mut documents = serde_json::Deserializer::from_reader(stdout).into_iter::<Value>();
    let served = documents.next().unwrap().unwrap();
    let config = served["config"].as_str().unwrap();
    assert!(config.contains(served["url"].as_str().unwrap()));
    assert!(config.contains(served["credentials"]["client_secret"].as_str().unwrap()));
    dir.write("downpour.toml", config);
    simulator
}

#[test]
fn stdout_is_a_config_that_copies_the_whole_org() {
    let dir = TestDir::new();
    let mut simulator = dir.start("simulate --rows 20");
    let mut lines = BufReader::new(simulator.child().stdout.take().unwrap()).lines();
    let mut config = String::new();
    while !config.contains("objects = ") {
        config += &(lines.next().unwrap().unwrap() + "\n");
    }
    dir.write("downpour.toml", &config);

    dir.run("sync").exits(0);
    dir.run("verify").exits(0);
    assert_eq!(dir.rows("Account").len(), 20);
    #[cfg(unix)]
    {
        simulator.signal("INT");
        simulator.wait().exits(0);
    }
}

#[test]
fn a_seed_repeats_the_wide_objects_rows() {
    let ids = |seed: u8| {
        let dir = TestDir::new();
        let _simulator = serve(&dir, &format!("--wide 30 --rows 7 --seed {seed}"));
        dir.run("sync").exits(0);
        let rows = dir.rows(downpour_simulator::WIDE_OBJECT);
        assert_eq!(rows.len(), 7);
        assert!(
            rows.values()
                .all(|row| row.as_object().unwrap().len() == 30 + 2)
        );
        Vec::from_iter(rows.into_keys())
    };
    assert_eq!(ids(5), ids(5));
    assert_ne!(ids(5), ids(6));
}

#[test]
fn objects_come_from_describe_files_and_activity_keeps_changing_them() {
    let dir = TestDir::new();
    let field = |name, kind| serde_json::json!({"name": name, "type": kind, "filterable": true, "sortable": true, "createable": name == "Name", "updateable": name == "Name", "length": 18});
    let fields = [
        field("Id", "id"),
        field("SystemModstamp", "datetime"),
        field("Name", "string"),
    ];
    let describe = serde_json::json!({"name": "Kite__c", "queryable": true, "createable": true, "updateable": true, "fields": fields});
    dir.write("describes/Kite.json", &describe.to_string());
    let _simulator = serve(&dir, "--describes describes --rows 3 --activity 600");

    let rows = || dir.run("sync Kite__c --json").exits(0).json()["objects"][0]["rows"].as_u64();
    let at_first = rows();
    let grows = (0..120).any(|_| {
        std::thread::sleep(Duration::from_millis(500));
        rows() > at_first
    });
    assert!(grows);
}

#[test]
fn the_messy_org_has_its_objects_from_a_generated_list_or_a_saved_one() {
    let dir = TestDir::new();
    let list = serde_json::json!({"sobjects": [{"name": "Kite__c"}]});
    dir.write("objects.json", &list.to_string());
    for (flags, object) in [
        ("--messy", "Fleet_Plan__Share"),
        ("--messy objects.json", "Kite__c"),
    ] {
        let _simulator = serve(&dir, &format!("--rows 2 {flags}"));
        dir.run(&format!("sync {object} SetupAuditTrail")).exits(0);
        assert_eq!(dir.rows("SetupAuditTrail").len(), 20);
        std::fs::remove_dir_all(dir.path("lake")).unwrap();
    }
    dir.run("simulate --messy absent")
        .exits(2)
        .says("cannot read absent");
}

#[test]
fn a_taken_port_and_a_missing_folder_are_explained() {
    let dir = TestDir::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    dir.run(&format!("simulate --rows 1 --port {port}"))
        .exits(2)
        .says("choose another --port");
    dir.run("simulate --describes absent")
        .exits(2)
        .says("cannot read absent");
}
