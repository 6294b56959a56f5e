//! `check --live`.

use std::time::Duration;

use chrono::Timelike;
use downpour_simulator::{Counts, Fault, Field, Id, Object, On, Permission, Quirks, Value};

use crate::world::{World, entry, small_org};

/// Accounts on three pages. An hour ago some were deleted, as was a History row; one is edited now.
fn lived_in(quirks: Quirks) -> World {
    let world = World::of(
        small_org()
            .object(Object::new("AccountHistory"))
            .object(Object::new("ContactHistory"))
            .quirks(quirks)
            .configure(|org| org.rest_page_rows = 100),
    );
    let ids = world.org.generate("Account", 250);
    let history = world.org.generate("ContactHistory", 2);
    world.org.grant(Permission::ViewAllData);
    world.org.advance(Duration::from_secs(600));
    world.org.hard_delete(history[0]);
    world.org.update(ids[20], [("Name", "Edited earlier")]);
    ids[..5].iter().for_each(|id| world.org.delete(*id));
    // Early in a minute, so that the check runs within it.
    let to_next_minute = 70 - u64::from(world.org.now().second());
    world
        .org
        .advance(Duration::from_secs(3600 + to_next_minute));
    world.org.update(ids[10], [("Name", "Edited now")]);
    world
}

/// The assumptions that do not hold, and those that could not be tested.
#[track_caller]
fn doubts(world: &World, status: i32) -> [Vec<String>; 2] {
    let report = world.run("check --live --json").exits(status).json();
    ["does_not_hold", "untested"].map(|result| {
        let all = report["live"]["assumptions"].as_array().unwrap().iter();
        let these = all.filter(|found| found["result"] == result);
        these
            .map(|found| found["name"].as_str().unwrap().to_owned())
            .collect()
    })
}

#[test]
fn every_assumption_holds_on_the_usual_org_for_few_calls_and_no_writes() {
    let world = lived_in(Quirks::default());
    assert_eq!(doubts(&world, 0), [[""; 0]; 2]);
    let stats = world.org.stats();
    assert!(
        stats.api_calls < 70 && stats.bulk_jobs == 2 && stats.writes_refused == 0,
        "{stats:?}"
    );
    assert!(!world.path("lake").exists());

    let manual = include_str!("../../../../docs/commands.md");
    for found in world.run("check --live --json").json()["live"]["assumptions"]
        .as_array()
        .unwrap()
    {
        let row = manual
            .lines()
            .find(|line| line.starts_with(&format!("| `{}` |", found["name"].as_str().unwrap())));
        assert_eq!(
            row.unwrap().ends_with("| Yes |"),
            found["essential"],
            "{found}"
        );
    }
}

#[test]
fn quirks_that_downpour_copes_with_raise_no_false_alarm() {
    for seed in 0..6 {
        let quirks = Quirks::from_seed(seed);
        let [refuted, _] = doubts(&lived_in(quirks), 0);
        let expected = if quirks.delete_moves_stamp {
            &[][..]
        } else {
            &["delete_stamp"]
        };
        assert_eq!(refuted, expected, "seed {seed}");
    }
}

#[test]
fn a_delete_that_moves_no_stamp_is_reported_with_its_meaning() {
    let world = lived_in(Quirks {
        delete_moves_stamp: false,
        ..Quirks::default()
    });
    world
        .run("check --live")
        .exits(0)
        .says("does not hold  Deleting a row moves its SystemModstamp")
        .says("so: deletes come from the delete log instead");
}

#[test]
fn clocks_that_disagree_and_an_old_api_are_reported() {
    let world = lived_in(Quirks::default());
    world.configure("api_version = 57");
    let _open = world
        .org
        .begin_update(world.org.ids("Account")[0], [("Name", "Slow")]);
    world.org.advance(Duration::from_secs(3600));
    world.org.insert_at(
        "Account",
        world.org.now() + Duration::from_secs(600),
        [("Name", "Early")],
    );
    assert_eq!(
        doubts(&world, 0)[0],
        ["clock", "latest_covered", "result_pages"]
    );
}

#[test]
fn lost_rows_refute_paging_and_the_counts() {
    let lose = || Fault::LosePageRows {
        keep: 10,
        counts: Counts::Honest,
    };
    let world = lived_in(Quirks::default());
    world
        .org
        .inject(lose(), On::next_page().soql_containing("LIMIT 2500").nth(2));
    world.org.inject(lose(), On::bulk_results());
    let is_unsorted_range = |request: &downpour_simulator::Request| {
        let soql = request.soql.as_deref().unwrap_or_default();
        soql.contains("Id <=") && !soql.contains("ORDER BY")
    };
    let short = Fault::ShortResult {
        keep: 150,
        counts: Counts::Lying,
    };
    world
        .org
        .inject(short, On::query().when(is_unsorted_range).times(2));
    assert_eq!(doubts(&world, 1)[0], ["paging", "count", "bulk_counts"]);
}

#[test]
fn values_that_differ_between_rest_and_bulk_are_named() {
    let world = lived_in(Quirks::default());
    let id = world.org.ids("Account")[0];
    world.org.after(On::bulk_results(), move |org| {
        org.update_silently(id, [("Revenue", Value::from(7))])
    });
    world
        .run("check --live")
        .exits(1)
        .says(&format!("they differ in Revenue, first on {id}"));
}

#[test]
fn what_cannot_be_tested_is_not_said_to_hold() {
    let world = World::new();
    world.org.grant(Permission::ViewAllData);
    world.edit_config("['*']", "['Account', 'Contact']");
    let report = world.run("check --live --json").exits(0).json();
    for found in report["live"]["assumptions"].as_array().unwrap() {
        let needs_no_row = found["name"] == "permissions" || found["name"] == "usage_header";
        assert_eq!(
            found["result"],
            if needs_no_row { "holds" } else { "untested" }
        );
    }
    world.org.generate("Account", 10);
    world.org.advance(Duration::from_secs(30 * 86_400));
    world.org.alter("Account", Object::refused_by_bulk);
    let untested = [
        "paging",
        "updated_now",
        "updated_rows",
        "delete_stamp",
        "delete_log",
        "bulk_values",
        "bulk_counts",
        "result_pages",
        "smaller_page",
        "empty_job",
        "history_log",
    ];
    assert_eq!(doubts(&world, 0), [&[][..], &untested]);
}

#[test]
fn the_live_check_keeps_to_max_calls() {
    let world = lived_in(Quirks::default());
    world.configure("max_calls = 15");
    world
        .run("check --live")
        .exits(75)
        .says("could not be tested")
        .says("`max_calls`");
    assert_eq!(world.org.stats().api_calls, 15);
}

/// In an org that `differs` so, just these assumptions do not hold.
#[track_caller]
fn refutes(names: &[&str], status: i32, differs: impl FnOnce(&World)) {
    let world = lived_in(Quirks::default());
    differs(&world);
    assert_eq!(doubts(&world, status)[0], names);
}

fn refuse(world: &World, code: &str, on: On) {
    world
        .org
        .inject(Fault::error(400, code, "so nicht"), on.always());
}

fn hide_from_get_updated(world: &World, id: Id) {
    world
        .org
        .before(On::get_updated().always(), move |org| org.hide(id));
    world
        .org
        .after(On::get_updated().always(), move |org| org.show(id));
}

#[test]
fn refused_forms_of_query_are_reported() {
    refutes(
        &[
            "id_descending",
            "count_limit",
            "retrieveable",
            "permissions",
        ],
        0,
        |world| {
            refuse(
                world,
                "MALFORMED_QUERY",
                On::query().soql_containing("Id DESC"),
            );
            refuse(
                world,
                "MALFORMED_QUERY",
                On::count().soql_containing("LIMIT 100").when(|it| {
                    it.soql
                        .as_ref()
                        .is_some_and(|soql| soql.ends_with("LIMIT 100"))
                }),
            );
            refuse(
                world,
                "MALFORMED_QUERY",
                On::query()
                    .object("ContactHistory")
                    .soql_containing("Id IN"),
            );
            world.edit_config("['*']", "['Account*', 'Contact*']");
            world.org.hide_object("UserPermissionAccess");
        },
    );
}

#[test]
fn logs_that_refuse_an_end_ahead_are_reported_and_still_tested() {
    let world = lived_in(Quirks::default());
    world
        .org
        .configure(|org| org.deleted_end_may_be_ahead = false);
    let is_ahead = |request: &downpour_simulator::Request| {
        let mut parameters = url::form_urlencoded::parse(request.path.as_bytes());
        let (_, end) = parameters.find(|(name, _)| name == "end").unwrap();
        chrono::DateTime::parse_from_rfc3339(&end).unwrap() > request.at
    };
    refuse(
        &world,
        "INVALID_REPLICATION_DATE",
        On::get_updated().when(is_ahead),
    );
    assert_eq!(
        doubts(&world, 0),
        [&["updated_end", "deleted_end"][..], &["updated_now"]]
    );
}

#[test]
fn a_listing_without_the_current_minute_is_reported() {
    refutes(&["updated_now"], 0, |world| {
        hide_from_get_updated(world, account(world, "Edited now"))
    });
}

fn account(world: &World, name: &str) -> Id {
    let mut records = world.org.records("Account").into_iter();
    records
        .find(|it| it["Name"].as_str() == Some(name))
        .unwrap()
        .id
}

#[test]
fn a_listing_that_differs_from_the_query_either_way_fails_the_check() {
    refutes(&["updated_rows"], 1, |world| {
        hide_from_get_updated(world, account(world, "Edited earlier"))
    });
    refutes(&["updated_rows"], 1, |world| {
        let id = account(world, "Edited earlier");
        world.org.hide(id);
        world
            .org
            .before(On::get_updated().always(), move |org| org.show(id));
        world
            .org
            .after(On::get_updated().always(), move |org| org.hide(id));
    });
}

#[test]
fn logs_that_disagree_on_what_is_covered_are_reported() {
    refutes(&["covered_agrees"], 0, |world| {
        let a_minute_passes = |org: &downpour_simulator::Org| org.advance(Duration::from_secs(60));
        world.org.after(
            On::get_updated().when(|it| it.nested).always(),
            a_minute_passes,
        );
    });
}

#[test]
fn a_smaller_composite_limit_fails_the_check() {
    refutes(&["full_composite"], 1, |world| {
        refuse(
            world,
            "LIMIT_EXCEEDED",
            On::get_deleted().object("Account").skip(15),
        );
    });
}

#[test]
fn history_objects_with_logs_of_their_own_fail_the_check() {
    refutes(&["history_log"], 1, |world| {
        let of_accounts = || On::get_deleted().object("AccountHistory").always();
        world
            .org
            .before(of_accounts(), |org| org.hide_object("ContactHistory"));
        world
            .org
            .after(of_accounts(), |org| org.show_object("ContactHistory"));
    });
}

#[test]
fn a_page_that_cannot_shrink_and_a_slow_empty_job_are_reported() {
    refutes(&["smaller_page", "empty_job"], 0, |world| {
        let is_resized = |it: &downpour_simulator::Request| it.path.ends_with("maxRecords=50");
        refuse(world, "API_ERROR", On::bulk_results().when(is_resized));
        let is_empty = On::bulk_status().soql_containing("Id > ");
        world
            .org
            .before(is_empty, |org| org.advance(Duration::from_secs(90)));
    });
}

#[test]
fn a_negative_total_is_unknown_and_not_zero() {
    let world = lived_in(Quirks::default());
    world.edit_config("['*']", "['Account']");
    world.org.alter("Account", Object::without_totals);
    assert_eq!(
        doubts(&world, 0),
        [&[][..], &["paging", "count", "count_limit"]]
    );
}

#[test]
fn the_report_has_verdicts_measures_and_codes_but_none_of_the_orgs_data() {
    let object = Object::new("Zebra__c").field(Field::text("ZebraStripe__c"));
    let world = World::of(small_org().object(object));
    let insert = |_| {
        world
            .org
            .insert("Zebra__c", [("ZebraStripe__c", "zebra value")])
    };
    let ids: Vec<Id> = (0..8).map(insert).collect();
    let first = ids[0];
    world.org.after(On::bulk_results(), move |org| {
        org.update_silently(first, [("ZebraStripe__c", "another zebra")])
    });
    let refusal = |code| Fault::error(400, code, "zebra words");
    world.org.inject(
        refusal("MALFORMED_QUERY"),
        On::query().soql_containing("Id DESC").always(),
    );
    world
        .org
        .inject(refusal("ZEBRA_CODE"), On::get_updated().always());

    let checked = world
        .run("check --live --report findings.json --json")
        .exits(1);
    let shown = checked.json();
    let login = entry(&shown["checks"], "name", "login")["message"]
        .as_str()
        .unwrap();
    let user = login.split(", as ").nth(1).unwrap()[..15].to_owned();
    let org = world.org.id().to_string()[..15].to_owned();
    let marks = [
        "Zebra__c",
        "ZebraStripe__c",
        "zebra words",
        "ZEBRA_CODE",
        "127.0.0.1",
        first.as_str(),
        &org,
        &user,
    ];
    let text = world.read("findings.json");
    for mark in marks {
        assert!(
            checked.mentions(mark) && !text.contains(mark),
            "{mark} in {text}"
        );
    }
    assert!(!text.to_lowercase().contains("zebra"), "{text}");

    let report: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(
        report["api_version"],
        entry(&shown["checks"], "name", "api_version")["message"]
    );
    let found = |name| entry(&report["assumptions"], "name", name);
    for own in shown["live"]["assumptions"].as_array().unwrap() {
        assert_eq!(
            found(own["name"].as_str().unwrap())["result"],
            own["result"]
        );
    }
    assert_eq!(found("id_form")["measures"]["rows"], ids.len());
    assert_eq!(found("empty_job")["measures"]["polls"], 1);
    assert_eq!(found("id_descending")["error"]["code"], "MALFORMED_QUERY");
    assert_eq!(found("updated_end")["error"]["code"], "OTHER");
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_any_call() {
    let world = World::new();
    world.write("folder/file", "");
    for path in ["nowhere/findings.json", "folder"] {
        world
            .run(&format!("check --live --report {path}"))
            .exits(2)
            .says("cannot write the report");
    }
    world
        .run("check --report findings.json")
        .exits(2)
        .says("--live");
    assert_eq!(world.org.stats().requests, 0);
}
