//! `sync`, `resync`, `plan` and `status`.

use std::time::Duration;

use downpour_simulator::{Fault, Field, Object, On, Value};

use crate::world::{Finished, World, entry, small_org};

/// Calls and times vary, so the columns and the clause that hold them are cut off.
fn steady_part(summary: &str) -> Vec<&str> {
    let width = summary.find("  API calls").unwrap();
    let (table, rest) = summary.split_once("\n\n").unwrap();
    let table = table.lines().map(|line| &line[..width]);
    let (rest, _) = rest.rsplit_once("; ").unwrap();
    table.chain(rest.lines()).collect()
}

#[test]
fn a_second_sync_applies_the_changes_and_sums_them_up() {
    let world = World::new();
    let [acme, initech] = ["Acme", "Initech"].map(|name| world.account(name));
    world.run("sync").exits(0);

    world.org.update(acme, [("Name", "Acme Ltd")]);
    world.org.delete(initech);
    world.org.insert("Account", [("Staff", Value::raw("many"))]);
    let synced = world.run("sync").exits(0);

    world.assert_copied("Account");
    assert_eq!(
        steady_part(&synced.out),
        [
            "Object   Result    Added  Changed  Deleted  Rows",
            "Account  complete      1        1        1     3",
            "Contact  complete      0        0        0     0",
            "note: Account: 1 value error; see `downpour show Account_error`",
            "",
            "2 objects complete: 1 row added, 1 changed, 1 deleted",
        ]
    );
    assert_eq!(synced.err, "");
    world.run("show account_ERROR").exits(0).says("many");
}

#[test]
fn flags_stand_anywhere_names_take_any_case_and_paths_start_at_the_config() {
    let world = World::new();
    world.account("Acme");
    world.configure("[objects.account]\ntable = 'firms'");
    world.write("etc/prod.toml", &world.read("downpour.toml"));

    let report = world
        .run("--json --config etc/prod.toml sync ACCOUNT")
        .exits(0)
        .json();

    assert_eq!(report["org_id"], world.org.id().to_string());
    assert_eq!(report["objects"].as_array().unwrap().len(), 1);
    assert_eq!(report["objects"][0]["added"], 1);
    assert!(world.path("etc/lake/firms/_delta_log").is_dir());
    for name in ["FIRMS", "account"] {
        world
            .run(&format!("show {name} --config=etc/prod.toml"))
            .exits(0)
            .says("Acme");
    }
}

#[test]
fn h21_dates_and_instants_are_the_same_in_every_time_zone() {
    // POSIX counts westwards, so these are UTC+13 and UTC-8.
    for (zone, api) in [
        ("EAST-13", "rest"),
        ("EAST-13", "bulk"),
        ("WEST8", "rest"),
        ("WEST8", "bulk"),
    ] {
        let world = World::new();
        world.configure(&format!("[defaults]\napi = '{api}'"));
        world.org.insert(
            "Contact",
            [("Birthdate", "1990-03-01"), ("Met", "2020-01-01T23:30:00Z")],
        );
        let run = |arguments| Finished::of(world.command(arguments).env("TZ", zone)).exits(0);
        run("sync Contact");
        let shown = run("show Contact --fields Birthdate,Met --format csv");
        assert_eq!(
            shown.out,
            "Birthdate,Met\n1990-03-01,2020-01-01T23:30:00Z\n"
        );
    }
}

#[test]
fn h30_a_spent_allowance_exits_75_and_a_later_run_finishes() {
    let world = World::of(small_org().configure(|org| org.rest_page_rows = 50));
    world.org.generate("Account", 500);
    world
        .org
        .before(On::next_page().nth(4), |org| org.leave_api_calls(0));

    let stopped = world.run("sync Account --json").exits(75).json();
    assert_eq!(stopped["objects"][0]["outcome"], "stopped");
    let status = world.run("status Account --json").exits(0).json();
    assert_eq!(status["tables"][0]["state"], "loading");
    assert_eq!(
        status["tables"][0]["problem"],
        stopped["objects"][0]["problem"]
    );
    let saved = status["tables"][0]["rows"].as_u64().unwrap();
    assert!((1..500).contains(&saved), "{saved}");
    world.run("sync Account").exits(75);

    world.org.configure(|org| org.calls_by_others = 0);
    let resumed = world.run("sync Account --json").exits(0).json();
    assert_eq!(resumed["objects"][0]["added"], 500 - saved);
    world.assert_copied("Account");
}

#[test]
fn the_budget_and_max_calls_stop_a_run_before_the_org_does() {
    let world = World::new();
    world.configure("max_calls = 1");
    world.run("sync").exits(75).says("`max_calls`");
    assert_eq!(world.org.stats().api_calls, 1);

    world.configure("api_budget = '50%'");
    world
        .org
        .configure(|org| org.calls_by_others = org.daily_api_calls / 2);
    world.run("sync").exits(75).says("`api_budget` of 50%");
}

#[test]
fn a_failed_object_stops_no_other_and_outranks_the_budget() {
    let world = World::of(small_org().configure(|org| org.rest_page_rows = 50));
    world.org.generate("Account", 200);
    world.write("lake/Contact/theirs.parquet", "someone else's");
    world
        .org
        .before(On::next_page().nth(2), |org| org.leave_api_calls(0));

    let report = world.run("sync --json").exits(1).json();
    assert_eq!(
        entry(&report["objects"], "object", "Account")["outcome"],
        "stopped"
    );

    world.org.configure(|org| org.calls_by_others = 0);
    world
        .run("sync")
        .exits(1)
        .says("failed: Contact:")
        .says("  hint: move it away");
    world.assert_copied("Account");
    assert_eq!(world.read("lake/Contact/theirs.parquet"), "someone else's");
}

#[test]
fn many_objects_with_one_problem_make_a_short_summary() {
    let world = World::new();
    world.account("Acme");
    for number in 0..60 {
        world
            .org
            .add_object(Object::new(&format!("Closed{number}")).not_queryable());
    }
    let synced = world
        .run("sync")
        .exits(0)
        .says("skipped: 60 objects: ")
        .says("and 40 more");
    assert!(synced.out.lines().count() < 12, "{}", synced.out);
    world.run("check").exits(0).says("Closed59");
}

#[test]
fn status_needs_no_login_and_shows_a_sync_that_could_not_begin() {
    let world = World::new();
    world.run("status").exits(0).says("No tables");
    assert!(!world.path("lake").exists());
    world.account("Acme");
    world.run("sync").exits(0);
    world
        .org
        .inject(Fault::ConnectionLost, On::login().always());
    world.run("sync").exits(1).says("hint: ");

    world.log_in_with("sfdx_auth_url = { env = 'NOT_SET' }");
    let status = world
        .run("status account --partitions --json")
        .exits(0)
        .json();
    let table = &status["tables"][0];
    assert_eq!(
        (&table["rows"], &table["batches"][0]["added"]),
        (&1.into(), &1.into())
    );
    assert_eq!(table["last_run"]["outcome"], "failed");
    world
        .run("status --partitions")
        .exits(0)
        .says(table["complete_to"].as_str().unwrap())
        .says("load slice")
        .says("failed: 2 objects: ");
}

#[test]
fn plan_forecasts_the_rows_and_writes_nothing() {
    let world = World::new();
    world.org.generate("Account", 30);
    let before = world.files("");
    let forecast = world.run("plan --json").exits(0).json();
    assert_eq!(
        entry(&forecast["objects"], "object", "Account")["steps"][0]["rows"],
        30
    );
    world
        .run("plan account")
        .exits(0)
        .says("A sync would read about 30 rows");
    assert_eq!(world.files(""), before);
}

#[test]
fn a_mass_delete_waits_for_its_flag() {
    let world = World::new();
    world.configure("[defaults]\nreconcile = '0s'\ndeletes = 'remove'");
    let ids = world.org.generate("Account", 1200);
    world.run("sync Account").exits(0);
    ids[..1100].iter().for_each(|id| world.org.hide(*id));

    world
        .run("sync Account")
        .exits(1)
        .says("--allow-mass-delete");
    assert_eq!(world.rows("Account").len(), 1200);
    world.run("sync Account --allow-mass-delete").exits(0);
    assert_eq!(world.rows("Account").len(), 100);
}

#[test]
fn resync_keeps_deleted_rows_and_only_fresh_takes_another_org() {
    let world = World::new();
    let gone = world.account("Initech");
    world.run("sync Account").exits(0);
    world.org.advance(Duration::from_secs(120));
    world.org.hard_delete(gone);
    world.run("resync account").exits(0);
    assert_eq!(world.rows("Account")[&gone.to_string()]["_deleted"], true);

    world.org.refresh_sandbox();
    world.account("Globex");
    world.run("sync Account").exits(1).says("--fresh");
    world.run("resync Account --fresh").exits(0);
    assert_eq!(world.rows("Account").len(), 1);
    world.assert_copied("Account");
}

#[test]
fn a_drift_setting_reaches_the_engine() {
    let world = World::new();
    world.configure("[objects.Account]\ndrift = { added = 'stop' }");
    world.run("sync").exits(0);
    for object in ["Account", "Contact"] {
        world.org.add_field(object, Field::text("Tier__c"));
    }
    let report = world.run("sync --json").exits(1).json();
    let outcomes =
        ["Account", "Contact"].map(|name| &entry(&report["objects"], "object", name)["outcome"]);
    assert_eq!(outcomes, ["failed", "complete"]);
}

#[test]
fn retries_are_logged_and_no_verbosity_shows_a_credential() {
    let world = World::new();
    world.org.inject(Fault::unavailable(), On::describe());
    let synced = world
        .run("sync -vv")
        .exits(0)
        .says("SERVER_UNAVAILABLE")
        .says("debug: logged in");
    // Access tokens start with the org's Id and an exclamation mark.
    let token = format!("{}!", &world.org.id().to_string()[..15]);
    assert!(world.org.access_token().starts_with(&token));
    assert!(!synced.mentions(&token) && !synced.mentions(&world.org.credentials().client_secret));
}

#[test]
fn an_excluded_partition_value_leaves_every_name_and_byte_of_the_folder() {
    for format in ["delta", "avro"] {
        let world = World::new();
        world.account("qZ7xK2vW9j");
        world.edit_config(
            "[select]",
            &format!("format = '{format}'\nretention = '0s'\n[select]"),
        );
        let plain = "[objects.Account]\nhistory = true\npartition_by = ['Name']\n[select]";
        world.edit_config("[select]", plain);
        let traces = || {
            let mut files = world.files("lake");
            files.retain(|path, bytes| {
                format!("{path:?}{}", String::from_utf8_lossy(bytes)).contains("qZ7xK2vW9j")
            });
            Vec::from_iter(files.into_keys())
        };
        world.run("sync").exits(0);
        assert!(!traces().is_empty());

        world.edit_config(
            "history = true\npartition_by = ['Name']",
            "fields = ['!Name']",
        );
        world.run("sync").exits(0).says("plain values of `Name`");
        world.run("sync").exits(0);

        assert!(traces().is_empty(), "{format}: {:#?}", traces());
    }
}
