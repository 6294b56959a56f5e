//! What `status` tells of audits and held marks.

use std::time::Duration;

use crate::world::{World, entry};

const HOUR: Duration = Duration::from_secs(3600);

fn account_status(world: &World) -> serde_json::Value {
    let report = world.run("status --json").exits(0).json();
    entry(&report["tables"], "table", "Account").clone()
}

#[test]
fn the_audit_shows_how_far_it_got_and_what_it_mended() {
    let world = World::new();
    let ids = world.org.generate("Account", 5);
    world.org.advance(HOUR);
    world.run("sync").exits(0);
    assert_eq!(account_status(&world)["audit"]["mended"], 0);

    for id in &ids[..2] {
        world
            .org
            .update_silently(*id, [("Name", "Changed with no stamp")]);
    }
    world.org.advance(HOUR * 24 * 8);
    world.run("sync").exits(0);
    let audit = &account_status(&world)["audit"];
    let audited_to = audit["audited_to"].as_str().unwrap();
    let age = world.org.now() - audited_to.parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    assert!(age.num_hours() == 0 && audit["mended"] == 2, "{audit}");
    world
        .run("status")
        .exits(0)
        .says(audited_to)
        .says("Account: the audit has mended 2 rows")
        .says("`refresh` also reads `Name`");
}

#[test]
fn a_held_mark_is_shown_once_for_all_tables_until_it_moves_on() {
    let world = World::new();
    let id = world.account("Acme");
    world.run("sync").exits(0);
    let open = world.org.begin_update(id, [("Name", "Slow")]);
    world.org.advance(HOUR * 3);
    world.run("sync").exits(0);
    assert!(account_status(&world)["held_at"].is_string());
    world
        .run("status")
        .says("note: 2 objects: a long transaction holds");

    open.commit();
    world.run("sync").exits(0);
    assert!(account_status(&world)["held_at"].is_null());
    assert!(!world.run("status").mentions("long transaction"));
}
