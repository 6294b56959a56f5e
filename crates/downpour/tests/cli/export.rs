use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use downpour_simulator::{Field, Object, On, Value, values};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::json;

use crate::options::texts;
use crate::world::{Finished, World, small_org};

/// Its temporary files are where a test can see them.
fn export(world: &World, flags: &str) -> Finished {
    std::fs::create_dir_all(world.path("tmp")).unwrap();
    let mut command = world.command(&format!("export {flags}"));
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let ran = Finished::of(command.env(variable, world.path("tmp")));
    assert!(world.files("tmp").is_empty() && !world.path("lake").exists());
    ran
}

fn lines_below_heading(ran: Finished) -> BTreeSet<String> {
    let out = ran.exits(0).out;
    let lines: BTreeSet<String> = out.lines().skip(1).map(String::from).collect();
    assert_eq!(lines.len() + 1, out.lines().count(), "a line is repeated");
    lines
}

#[test]
fn every_api_gives_each_live_row_once_and_deleted_rows_on_request() {
    let world = World::of(small_org().configure(|org| org.rest_page_rows = 50));
    let ids = world.org.generate("Account", 120);
    world.org.delete(ids[0]);
    world.edit_config(
        "[destination]\nurl = 'lake'\n[select]\nobjects = ['*']\n",
        "",
    );
    for api in ["auto", "rest", "bulk", "bulk1"] {
        let flags = format!("Account --api {api} --fields Id");
        assert_eq!(
            lines_below_heading(export(&world, &flags)),
            texts(ids[1..].to_vec())
        );
        let all = export(&world, &format!("{flags} --include-deleted")).says("Id,_deleted\n");
        let flagged = ids.iter().map(|id| format!("{id},{}", *id == ids[0]));
        assert_eq!(lines_below_heading(all), flagged.collect());
        let some = lines_below_heading(export(&world, &format!("{flags} --limit 70")));
        assert!(some.len() == 70 && some.is_subset(&texts(ids[1..].to_vec())));
    }
}

#[test]
fn all_fields_are_the_default_without_the_columns_of_a_lasting_table() {
    let world = World::new();
    let fields = world.org.fields("Account");
    let names: Vec<_> = fields.iter().map(Field::name).collect();
    assert_eq!(
        export(&world, "account").exits(0).out,
        names.join(",") + "\n"
    );
}

#[test]
fn named_fields_come_alone_and_in_order_and_a_compound_as_its_parts() {
    let site = Object::new("Site__c").fields([Field::text("Name"), Field::location("Spot__c")]);
    let world = World::of(small_org().object(site));
    world.org.insert("Site__c", [("Name", " Dock ")]);
    world.set(
        "Site__c",
        "trim = { fields = 'Name' }\ncolumns = { name = 'Loud', type = 'string', sql = 'upper(Name)' }",
    );
    let written = |fields: &str| {
        export(&world, &format!("Site__c --fields {fields}"))
            .exits(0)
            .out
    };
    assert_eq!(
        written("isdeleted,NAME,Name"),
        "IsDeleted,Name\nfalse,Dock\n"
    );
    assert_eq!(written("Loud"), "Loud\nDOCK\n");
    assert_eq!(
        written("Spot__c,Name"),
        "Spot__Latitude__s,Spot__Longitude__s,Name\n,,Dock\n"
    );
    assert!(written("Lo*").starts_with("Id,SystemModstamp,Loud\n"));
    let without_name = written("!Name");
    assert!(without_name.ends_with(",DOCK\n") && !without_name.contains("Dock"));
    export(&world, "Site__c --fields Nmae")
        .exits(2)
        .says("Nmae");
}

#[test]
fn flags_replace_the_configs_filter_but_hashing_stays() {
    let world = World::new();
    for (name, staff) in [("Small", 1), ("Large", 900)] {
        world
            .org
            .insert("Account", values! { "Name" => name, "Staff" => staff });
    }
    world.set(
        "Account",
        "where = 'Staff < 10'\nfields = ['Name']\nhash = 'Name'\nhash_key = 'pepper'\n\
         initial_load = false\nformat = 'avro'\nmode = 'append'",
    );
    assert_eq!(
        export(&world, "Account --fields Staff").exits(0).out,
        "Staff\n1\n"
    );
    let large = export(&world, "Account --where Staff>10 --fields Staff,Name").exits(0);
    assert!(!large.says("\n900,").mentions("Large"));
}

#[test]
fn csv_defuses_formulas_unless_raw() {
    let world = World::new();
    world
        .org
        .insert("Account", values! { "Name" => "=1+1", "Staff" => -3 });
    let flags = "Account --fields Name,Staff";
    assert_eq!(export(&world, flags).out, "Name,Staff\n'=1+1,-3\n");
    assert_eq!(
        export(&world, &format!("{flags} --raw")).out,
        "Name,Staff\n=1+1,-3\n"
    );
    export(&world, &format!("{flags} --output a.csv")).exits(0);
    assert_eq!(world.read("a.csv"), "Name,Staff\n'=1+1,-3\n");
}

#[test]
fn the_extension_picks_the_format() {
    let world = World::new();
    world
        .org
        .insert("Account", values! { "Name" => "=Acme", "Revenue" => 12.5 });
    let flags = "Account --fields Name,Revenue --output";
    for file in ["a.jsonl", "a.PARQUET", "a.avro"] {
        let said = export(&world, &format!("{flags} {file}")).exits(0).out;
        assert_eq!(said, format!("Wrote 1 row of Account to {file}.\n"));
    }
    assert_eq!(
        world.read("a.jsonl"),
        "{\"Name\":\"=Acme\",\"Revenue\":12.5}\n"
    );
    export(&world, &format!("{flags} a.JSON"))
        .exits(2)
        .says("`.json` is not a format");
    assert!(!world.path("a.JSON").exists());
    let avro = std::fs::read(world.path("a.avro")).unwrap();
    assert!(avro.starts_with(b"Obj\x01") && String::from_utf8_lossy(&avro).contains("\"Revenue\""));
    let parquet =
        ParquetRecordBatchReaderBuilder::try_new(File::open(world.path("a.PARQUET")).unwrap());
    let rows = parquet.unwrap().build().unwrap().next().unwrap().unwrap();
    assert_eq!(rows["Name"].as_string::<i32>().value(0), "=Acme");
    assert_eq!(
        rows["Revenue"].as_primitive::<Decimal128Type>().value(0),
        125 * 10_i128.pow(17)
    );

    let report = export(&world, &format!("{flags} a.csv --format jsonl --json"))
        .exits(0)
        .json();
    assert_eq!(
        (&report["rows"], &report["format"]),
        (&json!(1), &json!("jsonl"))
    );
    assert_eq!(world.read("a.csv"), world.read("a.jsonl"));
    let document = export(&world, &format!("{flags} - --json")).exits(0).json();
    assert_eq!(
        document["rows"],
        json!([{ "Name": "=Acme", "Revenue": 12.5 }])
    );
}

#[test]
fn standard_output_gets_the_rows_alone_by_any_name() {
    let world = World::new();
    world.org.insert("Account", [("Name", "Acme")]);
    for name in ["-", "/dev/stdout", "/dev/fd/1"] {
        let exported = export(&world, &format!("Account --fields Name --output {name}"));
        assert_eq!(exported.exits(0).out, "Name\nAcme\n");
    }
    export(&world, "Account --output none/a.csv")
        .exits(2)
        .says("its folder does not exist");
}

#[test]
fn a_value_that_does_not_fit_is_reported_with_its_text() {
    let world = World::new();
    let id = world.org.insert("Account", [("Staff", Value::raw("many"))]);
    let exported = export(&world, "Account --fields Id,Staff --quiet").exits(0);
    assert_eq!(exported.out, format!("Id,Staff\n{id},\n"));
    exported.says(&format!("Staff of {id} is \"many\" in the org"));
    assert!(
        !export(&world, "Account --fields Id")
            .exits(0)
            .mentions("many")
    );
}

#[test]
fn a_failure_leaves_the_old_file_and_no_other() {
    let world = World::of(small_org().configure(|org| org.rest_page_rows = 50));
    world.org.generate("Account", 200);
    world.write("out/a.csv", "yesterday's");
    let before = world.files("out");
    world
        .org
        .before(On::next_page().nth(2), |org| org.leave_api_calls(0));
    export(&world, "Account --output out/a.csv")
        .exits(75)
        .says("nothing was kept");
    assert_eq!(world.files("out"), before);
}

#[test]
fn wrong_flags_cost_no_api_call() {
    let world = World::new();
    for (flags, said) in [
        ("Account --output absent/a.csv", "cannot write absent/a.csv"),
        ("Account --output tmp", "cannot write tmp"),
        ("Account --since 01/02/2024", "ambiguous"),
        (
            "Account --since 2024-02-01 --until 2024-01-01",
            "--until later",
        ),
        ("Account --format parquet --json", "--output"),
        ("Account;", "API name"),
    ] {
        export(&world, flags).exits(2).says(said);
    }
    assert_eq!(world.org.requests(), []);
    export(&world, "Acount")
        .exits(2)
        .says("did you mean `Account`?");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let world = World::new();
    world.org.generate("Account", 2500);
    let mut export = world.start("export Account --quiet");
    let mut out = export.child().stdout.take().unwrap();
    out.read_exact(&mut [0; 10]).unwrap();
    drop(out);
    assert_eq!(export.wait().exits(0).err, "");
}

#[cfg(unix)]
#[test]
fn the_temporary_table_is_private_and_goes_on_ctrl_c() {
    use std::os::unix::fs::PermissionsExt;

    use downpour_simulator::Fault;

    use crate::world::Running;

    for signals in [&["INT"][..], &["INT", "TERM"]] {
        let world = World::of(small_org().configure(|org| org.rest_page_rows = 50));
        world.org.generate("Account", 500);
        let (arrived, arrival) = std::sync::mpsc::channel();
        world
            .org
            .before(On::next_page().nth(6), move |_| arrived.send(()).unwrap());
        world.org.inject(Fault::Hang, On::next_page().nth(6));
        std::fs::create_dir(world.path("tmp")).unwrap();
        let mut command = world.command("export Account --output tmp/a.csv");
        let mut export = Running::of(command.env("TMPDIR", world.path("tmp")));
        arrival
            .recv_timeout(std::time::Duration::from_secs(120))
            .unwrap();
        let folder = world
            .files("tmp")
            .into_keys()
            .find(|path| path.is_dir())
            .unwrap();
        assert_eq!(
            folder.metadata().unwrap().permissions().mode() & 0o777,
            0o700
        );

        signals.iter().for_each(|signal| export.signal(signal));

        export.wait().exits(130);
        assert_eq!(world.files("tmp").into_keys().next(), None);
    }
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_and_the_file_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let world = World::new();
    world.write("real.csv", "old");
    std::fs::set_permissions(world.path("real.csv"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("real.csv", world.path("link.csv")).unwrap();
    export(&world, "Account --fields Id --output link.csv").exits(0);
    assert!(world.path("link.csv").is_symlink());
    assert_eq!(world.read("real.csv"), "Id\n");
    assert_eq!(
        world
            .path("real.csv")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn an_object_that_is_read_by_its_parents_needs_no_column_for_them() {
    let world = World::of(downpour_simulator::Org::builder().crm().rows(100));
    let links = world.org.live_records("ContentDocumentLink");
    let exported = export(&world, "ContentDocumentLink --fields Id");
    assert_eq!(
        lines_below_heading(exported),
        texts(links.iter().map(|link| link.id))
    );

    let document = links[0]["ContentDocumentId"].as_str().unwrap();
    let flags = format!("ContentDocumentLink --fields Id --where ContentDocumentId='{document}'");
    let of_it = links
        .iter()
        .filter(|link| link["ContentDocumentId"] == document);
    assert_eq!(
        lines_below_heading(export(&world, &flags)),
        texts(of_it.map(|link| link.id))
    );
}
