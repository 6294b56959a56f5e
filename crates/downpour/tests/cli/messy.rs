//! The commands on part of the messy org.

use std::collections::BTreeSet;

use downpour_simulator::{Object, Org};
use serde_json::Value;

use crate::world::World;

/// Objects that refuse every query, are not queryable, need a filter or have blind spots, among plain ones.
const MASKS: &str = "['Data*', 'Entity*', 'Content*', 'Outgoing*', 'User*', 'Field*s', 'Report', 'Fleet_*', 'Case*']";

fn names(report: &Value, name: &str, (key, value): (&str, &str)) -> BTreeSet<String> {
    let objects = report["objects"].as_array().unwrap().iter();
    let these = objects.filter(|object| object[key] == value);
    these
        .map(|it| it[name].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn five_commands_agree_on_what_is_skipped_and_exit_0() {
    let world = World::of(Org::builder().messy().rows(5));
    for object in world.org.objects() {
        world.org.alter(&object, |it: Object| {
            it.jobs_take(std::time::Duration::ZERO)
        });
    }
    world.edit_config("['*']", MASKS);
    let json = |command: &str| world.run(&format!("{command} --json")).exits(0).json();
    let skipped = |command| names(&json(command), "object", ("outcome", "skipped"));

    let listing = json("objects");
    let unsupported = names(&listing, "object_name", ("status", "X"));
    let included = names(&listing, "object_name", ("status", "I"));
    assert!(
        (51..80).contains(&(unsupported.len() + included.len())),
        "{included:?} {unsupported:?}"
    );
    for refusing in [
        "DatacloudContact",
        "EntityParticle",
        "OutgoingEmail",
        "UserRecordAccess",
    ] {
        assert!(unsupported.contains(refusing), "{unsupported:?}");
    }
    world
        .run("check")
        .exits(0)
        .says("この組織には Data.com のライセンスがありません");
    for command in ["check", "plan", "sync", "verify", "check", "plan", "sync"] {
        assert_eq!(skipped(command), unsupported, "{command}");
    }

    let shortfall = "the org counts 500 rows but gives 497";
    world
        .run("status")
        .exits(0)
        .says(shortfall)
        .says(&format!("{} objects following", included.len()));
    world
        .run("verify")
        .exits(0)
        .says(shortfall)
        .says("equal where visible");
}
