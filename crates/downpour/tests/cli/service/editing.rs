//! Saving the config through the API.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::*;
use crate::world::World;

#[test]
fn a_save_is_reviewed_checked_against_the_org_and_put_to_work() {
    let world = World::new();
    world.edit_config("['*']", "['Account'] # for now");
    fs::rename(world.path("downpour.toml"), world.path("real.toml")).unwrap();
    symlink("real.toml", world.path("downpour.toml")).unwrap();
    fs::set_permissions(world.path("real.toml"), Permissions::from_mode(0o640)).unwrap();
    world.org.generate("Contact", 3);
    let service = Service::start(&world, "run");
    service.wait_for_rows("Account", 0);
    let (before, revision) = (
        world.read("real.toml"),
        &service.ask("GET /api/config").json()["revision"],
    );

    let wrong =
        json!({ "revision": revision, "objects": { "Contact": { "where": "Nothing = 1" } } });
    service
        .send("POST /api/draft/save", &wrong)
        .is(422)
        .says("does not accept the `where`");
    let patch = json!({ "revision": revision, "rules": ["Contact"] });
    let review = service
        .send("POST /api/draft/review", &patch)
        .is(200)
        .json();
    assert_eq!(
        [&review["added"], &review["removed"]],
        [&json!(["Contact"]), &json!(["Account"])]
    );
    assert_eq!(review["forecast"]["rows"], 3);
    assert_eq!(world.read("real.toml"), before);

    service.send("POST /api/draft/save", &patch).is(200);
    service.wait_for_rows("Contact", 3);
    assert_eq!(
        world.read("real.toml"),
        before.replace("['Account']", r#"["Contact"]"#)
    );
    assert_eq!(
        world
            .path("real.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}

#[test]
fn a_save_overwrites_neither_someone_elses_edit_nor_a_read_only_file() {
    let world = World::new();
    let service = Service::start(&world, "run");
    service.wait_for_rows("Account", 0);
    let patch = || json!({ "revision": service.ask("GET /api/config").json()["revision"], "rules": ["Contact"] });
    let outdated = patch();
    world.configure("# theirs");
    let theirs = world.read("downpour.toml");
    service.send("POST /api/draft/save", &outdated).is(409);

    fs::set_permissions(world.path("downpour.toml"), Permissions::from_mode(0o400)).unwrap();
    service
        .send("POST /api/draft/save", &patch())
        .is(422)
        .says("read-only");
    assert_eq!(world.read("downpour.toml"), theirs);
}
