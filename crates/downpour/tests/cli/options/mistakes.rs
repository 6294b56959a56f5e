//! A wrong option is refused with its line and a remedy, before the org or the lake is touched.

use crate::world::{Finished, World};

/// The keys start on line 10.
#[track_caller]
fn refusal(world: &World, keys: &str) -> Finished {
    world.set("Account", keys);
    let refused = world.run("sync").exits(2).says("hint: ");
    assert_eq!(world.org.requests(), [], "{keys}");
    assert!(!world.path("lake").exists());
    refused
}

#[test]
fn each_key_refuses_a_bad_value() {
    let world = World::new();
    for (keys, said) in [
        ("api = 'bulk2'", "\"bulk1\""),
        ("format = 'orc'", "\"delta\", \"avro\""),
        ("fields = 3", "must be a list"),
        ("fields = 'Id, Name'", "holds a comma"),
        ("where = ''", "is empty"),
        ("where = ['Staff > 1']", "must be text"),
        ("mode = 'upsert'", "\"merge\", \"append\", \"replace\""),
        ("key = 'Account Name'", "not the label"),
        ("key = ['Name', 'name']", "twice"),
        ("cursor = 'Met FROM User'", "not the name of a field"),
        ("cursor = [1]", "text in quotes"),
        ("changes = 'cdc'", "\"query\", \"updated\""),
        ("start = '01/02/2024'", "ambiguous"),
        ("start = 10:00:00", "2024-01-31"),
        ("end = '2024-02-30'", "2024-01-31"),
        ("end = 9999-12-31", "1700 to 4000"),
        ("initial_load = 'sometimes'", "true or false"),
        ("include_deleted = 1", "true or false"),
        ("split = 'week'", "\"month\""),
        ("chunk_size = 99", "100 to 250000"),
        ("chunk_size = 250_001", "100 to 250000"),
        ("chunk_start = \"001' OR Id != '\"", "15 or 18"),
        ("chunk_parent = 'Account; startRow=1'", "API name"),
        ("fetch_size = { initial = 0 }", "whole number"),
        ("fetch_size = { inital = 500 }", "did you mean `initial`?"),
        ("fetch_size = [500]", "must be a table"),
        ("history = 'yes please'", "true or false"),
        ("json = []", "true or false"),
        ("base64 = 7", "true or false"),
        ("base64_max = '7 elephants'", "\"7MB\""),
        ("base64_max = -1", "\"7MB\""),
        ("trim = ['*Name']", "must be a table"),
        ("trim = [{ side = 'left' }]", "has no `fields`"),
        ("trim = [{ fields = '*', side = 'up' }]", "\"both\""),
        ("columns = [{ name = 'A' }]", "has no `type`"),
        (
            "columns = [{ name = 'A B', type = 'int' }]",
            "letters, digits",
        ),
        ("columns = [{ name = 'A', type = 'array<int>' }]", "array"),
        (
            "columns = [{ name = 'A', type = 'int', sql = '1 +' }]",
            "`sql` of `A`",
        ),
        (
            "columns = [{ name = 'A', type = 'int', sql = 'reflect(1)' }]",
            "reflect",
        ),
        (
            "columns = [{ name = 'A', type = 'int' }, { name = 'a', type = 'int' }]",
            "two columns",
        ),
        ("types = ['Staff']", "must be a table"),
        ("types = { Staff = 'decimal(99,2)' }", "38"),
        ("types = { 'Staff*' = 'int' }", "no mask"),
        ("hash = ['Name']", "needs `hash_key`"),
        ("hash_key = 12345", "text or a source"),
        ("partition_by = '../x'", "not the name of a field"),
        (
            "table = 'contact_History'\n[objects.Contact]",
            "would share",
        ),
    ] {
        refusal(&world, keys)
            .says("downpour.toml, line 10: ")
            .says(said);
    }
}

#[test]
fn keys_that_cannot_work_together_point_at_a_line_even_when_one_is_inherited() {
    let world = World::new();
    for keys in [
        "start = 2024-02-01\nend = 2024-01-01",
        "mode = 'append'\nkey = 'Name'",
        "json = true\ncolumns = { name = 'record', type = 'int' }",
        "start = 2024-02-01\n[defaults]\nend = 2024-01-01",
        "end = 2024-01-01\n[defaults]\nstart = 2024-02-01",
    ] {
        let refused = refusal(&world, keys);
        let lines = ["line 10: ", "line 11: ", "line 12: "];
        assert!(
            lines.iter().any(|line| refused.mentions(line)),
            "{refused:?}"
        );
    }
}

#[test]
fn where_cannot_break_out_of_its_parentheses() {
    let world = World::new();
    for condition in [
        "Staff = 1) OR (Staff != 1",
        "Staff = 1) OR (Name = ')'",
        "(Staff = 1",
        r"Name = 'a\'') OR (Name != 'b'",
        r"Name = 'a\\') OR (Name != 'b'",
        "Name = 'open",
        "Staff = 1 LIMIT 1",
        "Staff = 1 ORDER BY Name",
        "Staff = 1 FOR UPDATE",
    ] {
        let keys = format!("where = {}", toml::Value::from(condition));
        refusal(&world, &keys).says("line 10: the `where` condition");
        world.configure("");
        let mut export = world.command("export Account --where");
        Finished::of(export.arg(condition))
            .exits(2)
            .says("condition");
        assert_eq!(world.org.requests(), []);
    }
}

#[test]
fn an_or_in_where_does_not_widen_the_other_bounds() {
    let world = World::in_march();
    world.account_at("Old", "2026-01-01T00:00:00Z");
    world.account_at("New", "2026-03-01T00:00:00Z");
    let keys = "where = \"Name = 'Old' OR Name = 'New' OR Name = 'Old'\"\nstart = 2026-02-01";
    world.set("Account", keys);
    world.sync("Account");
    assert_eq!(world.column("Account", "Name"), ["New"]);
}

#[test]
fn a_misspelt_field_name_is_a_mistake_in_the_config() {
    let world = World::new();
    for keys in [
        "fields = ['Nmae']",
        "key = 'Nmae'",
        "cursor = 'Nmae'",
        "partition_by = 'Nmae'",
        "types = { Nmae = 'string' }",
        "hash = 'Nmae'\nhash_key = 'pepper'",
        "trim = { fields = 'Nmae' }",
        "columns = { name = 'A', type = 'string', sql = 'upper(Nmae)' }",
    ] {
        world.set("Account", keys);
        world.run("sync").exits(2).says("Nmae");
        assert!(!world.path("lake/Contact").exists(), "{keys}");
    }
}

#[test]
fn password_keys_that_do_not_add_up_are_explained() {
    let world = World::new();
    for (keys, said) in [
        ("password = 'p'", "also needs `username`"),
        (
            "username = 'u'\nsecurity_token = 't'",
            "also needs `password`",
        ),
        (
            "username = 'u'\npassword = 'p'\nclient_id = 'c'",
            "together",
        ),
    ] {
        world.log_in_with(&format!("url = '{}'\n{keys}", world.url()));
        world.run("sync").exits(2).says(said);
    }
}
