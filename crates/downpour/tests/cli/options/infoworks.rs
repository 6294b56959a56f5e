//! Infoworks. Ascend adds columns in the same way.

use aws_lc_rs::hmac;
use downpour_simulator::{Field, Object, values};
use serde_json::{Value, json};

use super::{at, texts};
use crate::world::{Finished, World, entry, small_org};

#[test]
fn a_full_refresh_sees_changes_that_leave_no_trace() {
    let world = World::in_march();
    let [edited, hidden] = ["A", "B"].map(|name| world.account_at(name, "2026-01-01T00:00:00Z"));
    world.set("Account", "mode = 'replace'");
    world.sync("Account");
    world.org.update_silently(edited, [("Name", "Edited")]);
    world.org.hide(hidden);
    world.sync("Account");
    assert_eq!(world.column("Account", "Name"), ["Edited"]);
}

#[test]
fn append_keeps_a_row_for_each_version_and_merge_only_the_newest() {
    for (mode, names) in [("append", &["One", "Two"][..]), ("merge", &["Two"])] {
        let world = World::new();
        let id = world.account("One");
        world.set("Account", &format!("mode = '{mode}'"));
        world.sync("Account");
        world.org.update(id, [("Name", "Two")]);
        world.sync("Account");
        world.sync("Account");
        assert_eq!(world.column("Account", "Name"), names);
        world.assert_verified("Account");
    }
}

#[test]
fn by_a_natural_key_the_newest_live_row_wins_and_null_keys_never_merge() {
    let world = World::in_march();
    let older = world.account_at("Acme", "2026-01-01T00:00:00Z");
    let newer = world.account_at("Acme", "2026-02-01T00:00:00Z");
    let [a, b] = [1, 2].map(|staff| world.org.insert("Account", [("Staff", staff)]));
    world.set("Account", "key = 'Name'");
    world.sync("Account");
    assert_eq!(world.live_ids("Account"), texts([newer, a, b]));
    world.org.delete(newer);
    world.sync("Account");
    assert_eq!(world.live_ids("Account"), texts([older, a, b]));
    world.assert_verified("Account");
}

#[test]
fn any_of_several_watermark_columns_moving_is_a_change() {
    let world = World::in_march();
    let long_ago = at("2026-01-01T00:00:00Z");
    let [a, b] = ["A", "B"].map(|name| world.org.insert_at("Contact", long_ago, [("Name", name)]));
    world.set("Contact", "cursor = ['LastModifiedDate', 'Met']");
    world.sync("Contact");
    world.org.update(a, [("Name", "Stamped")]);
    let met = values! { "Name" => "Met", "Met" => world.org.now() };
    world.org.update_silently(b, met);
    world.sync("Contact");
    assert_eq!(world.column("Contact", "Name"), ["Met", "Stamped"]);
}

#[test]
fn the_history_table_has_each_version_with_the_time_it_was_valid() {
    let world = World::in_march();
    let id = world.account_at("One", "2026-01-01T00:00:00Z");
    world.set("Account", "table = 'firms'\nhistory = true");
    world.sync("Account");
    world.org.update(id, [("Name", "Two")]);
    world.sync("Account");

    let versions = Value::from(world.all_rows("account_HISTORY"));
    assert_eq!(versions.as_array().unwrap().len(), 2);
    let [one, two] = ["One", "Two"].map(|name| entry(&versions, "Name", name));
    let edited = world.org.record(id).unwrap().stamp;
    assert_eq!(one["_valid_from"], "2026-01-01T00:00:00Z");
    assert_eq!(at(one["_valid_to"].as_str().unwrap()), edited);
    assert_eq!(
        (&two["_valid_from"], &two["_valid_to"]),
        (&one["_valid_to"], &Value::Null)
    );
    let found = world.run(&format!("show firms_history --id {id} --format csv"));
    assert_eq!(found.exits(0).out.lines().count(), 3);
    let status = world.run("status --json").exits(0).json();
    assert_eq!(status["tables"].as_array().unwrap().len(), 1);
}

#[test]
fn delta_or_avro_tables_have_a_name_a_partition_column_and_an_error_table() {
    for (format, extension, magic) in [("delta", "parquet", b"PAR1"), ("avro", "avro", b"Obj\x01")]
    {
        let world = World::new();
        let insert = |name: &str, staff: &str| {
            let staff = downpour_simulator::Value::raw(staff);
            world
                .org
                .insert("Account", values! { "Name" => name, "Staff" => staff })
        };
        let [acme, _, odd] = [("Acme", "1"), ("Globex", "2"), ("Odd", "many")]
            .map(|(name, staff)| insert(name, staff));
        world.set("Account", "table = 'firms'\npartition_by = 'Staff'");
        world.edit_config(
            "url = 'lake'",
            &format!("url = 'lake'\nformat = '{format}'"),
        );
        world.sync("Account");
        world.org.update(acme, [("Staff", 2)]);
        world.sync("Account");

        world.assert_copied("Account");
        assert_eq!(world.rows("firms")[acme.as_str()]["Staff"], 2);
        let mut files = world.files("lake/firms").into_iter();
        assert!(files.any(|(path, bytes)| {
            path.parent().unwrap().ends_with("Staff=2")
                && path.extension().is_some_and(|it| it == extension)
                && bytes.starts_with(magic)
        }));
        assert_eq!(world.rows("firms_error")[odd.as_str()]["value"], "many");
        world.assert_verified("Account");
    }
}

#[test]
fn avro_serves_every_mode() {
    for (mode, names) in [
        ("merge", &["Two"][..]),
        ("append", &["One", "Two"]),
        ("replace", &["Two"]),
    ] {
        let world = World::new();
        let id = world.account("One");
        world.set("Account", &format!("format = 'avro'\nmode = '{mode}'"));
        world.sync("Account");
        world.org.update(id, [("Name", "Two")]);
        world.sync("Account");
        assert_eq!(world.column("Account", "Name"), names);
        assert!(!world.path("lake/Account/_delta_log").exists());
    }
}

#[test]
fn a_username_and_password_log_in_by_soap_or_through_an_app() {
    let world = World::new();
    let credentials = world.org.credentials();
    let variables = [
        ("SF_PASSWORD", &credentials.password),
        ("SF_SECURITY_TOKEN", &credentials.security_token),
        ("SF_CLIENT_SECRET", &credentials.client_secret),
    ];
    let run = |arguments: &str| Finished::of(world.command(arguments).envs(variables));
    let (url, user) = (world.url(), &credentials.username);
    for app in ["", &format!("--client-id {}", credentials.client_id)] {
        world.account("Acme");
        let init = "init --force --login password --objects Account";
        run(&format!("{init} --url {url} --username {user} {app}")).exits(0);
        run("check").exits(0).says("by password").says("retiring");
        let synced = run("sync -vv").exits(0);
        assert!(variables.iter().all(|(_, secret)| !synced.mentions(secret)));
        world.assert_copied("Account");

        let mut wrong = world.command("sync");
        wrong.envs(variables).env("SF_PASSWORD", "hunter2");
        assert!(
            !Finished::of(&mut wrong)
                .exits(2)
                .says("2027")
                .mentions("hunter2")
        );
    }
}

#[test]
fn added_columns_are_empty_or_computed_and_a_value_that_fails_is_listed() {
    let world = World::new();
    let insert = |name: &str| {
        let values = values! { "Name" => name, "Birthdate" => "1990-03-01" };
        world.org.insert("Contact", values).to_string()
    };
    let (number, word) = (insert(" 42"), insert("ann"));
    world.sync("Contact");
    world.set(
        "Contact",
        r#"columns = [
            { name = "Note", type = "string" },
            { name = "Loud", type = "string", sql = "upper(trim(name))" },
            { name = "Born", type = "int", sql = "year(Birthdate)" },
            { name = "Day", type = "string", sql = "date_format(Birthdate, 'dd/MM/yyyy')" },
            { name = "Number", type = "bigint", sql = "cast(Name as bigint)" },
        ]"#,
    );
    world.sync("Contact");

    let rows = world.rows("Contact");
    let added =
        |id: &str| json!(["Note", "Loud", "Born", "Day", "Number"].map(|name| &rows[id][name]));
    assert_eq!(added(&number), json!([null, "42", 1990, "01/03/1990", 42]));
    assert_eq!(added(&word), json!([null, "ANN", 1990, "01/03/1990", null]));
    assert_eq!(world.rows("Contact_error")[&word]["field"], "Number");
    let shown = world.run("show Contact --fields Born --format csv");
    assert_eq!(shown.out, "Born\n1990\n1990\n");
}

#[test]
fn types_merge_over_the_defaults_field_by_field() {
    let world = World::new();
    world
        .org
        .insert("Account", values! { "Revenue" => 12.25, "Staff" => 7 });
    world.configure(
        "[defaults]\ntypes = { Revenue = 'string', Staff = 'string' }\n\
         [objects.Account]\ntypes.revenue = 'DECIMAL(10, 1)'",
    );
    world.sync("Account");
    let shown = world.run("show Account --fields Revenue,Staff --format jsonl");
    assert_eq!(shown.out, "{\"Revenue\":12.2,\"Staff\":\"7\"}\n");
}

#[test]
fn hashing_a_field_takes_its_plain_values_out_of_the_table_and_its_history() {
    let lead = Object::new("Lead").fields([Field::email("Email")]);
    let world = World::of(small_org().object(lead));
    let id = world.org.insert("Lead", [("Email", "old@example.com")]);
    world.set("Lead", "history = true");
    world.sync("Lead");
    world.org.update(id, [("Email", "new@example.com")]);
    world.sync("Lead");

    world.configure(
        "[defaults]\nhash_key = { env = 'HASH_KEY' }\n[objects.Lead]\nhistory = true\nhash = 'Email'",
    );
    world.org.clear_log();
    world.run("sync").exits(2).says("HASH_KEY");
    assert_eq!(world.org.requests(), []);
    let mut sync = world.command("sync Lead -vv");
    let synced = Finished::of(sync.env("HASH_KEY", "pepper-and-salt")).exits(0);

    assert!(!synced.says("retention").mentions("pepper"));
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"pepper-and-salt");
    let tag = hmac::sign(&key, b"new@example.com");
    let hex: String = tag
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert_eq!(world.column("Lead", "Email"), [hex]);
    assert!(
        !world
            .run("show Lead_history")
            .exits(0)
            .mentions("example.com")
    );
    let mut files = world.files("lake").into_values();
    assert!(!files.any(|bytes| String::from_utf8_lossy(&bytes).contains("pepper")));
}
