use crate::world::{World, entry};

#[test]
fn verify_names_what_differs_and_repair_mends_it() {
    let world = World::new();
    let ids = world.org.generate("Account", 5);
    world.run("sync").exits(0);
    world
        .run("verify")
        .exits(0)
        .says("2 objects equal to the org");

    world
        .org
        .update_silently(ids[0], [("Name", "Changed with no stamp")]);
    let before = world.files("");
    world.run("verify account --depth IDS").exits(0);
    world
        .run("verify")
        .exits(1)
        .says(&format!("{} differs in Name", ids[0]));
    let report = world.run("verify --json").exits(1).json();
    assert_eq!(
        entry(&report["objects"], "object", "Account")["different"],
        1
    );
    assert_eq!(world.files(""), before);

    world.run("verify --repair").exits(0).says("repaired");
    world.assert_copied("Account");
}

#[test]
fn an_edit_since_the_last_sync_is_no_fault() {
    let world = World::new();
    let ids = world.org.generate("Account", 2);
    world.run("sync").exits(0);
    world.org.update(ids[0], [("Name", "Edited")]);
    world
        .run("verify")
        .exits(0)
        .says("1 row changed in the org since the last sync");
}

#[test]
fn rows_that_aged_out_of_the_org_are_told_as_kept() {
    let world = World::new();
    world.configure("[defaults]\nabsent = 'keep'");
    let ids = world.org.generate("Account", 5);
    world.run("sync").exits(0);
    ids[..2].iter().for_each(|id| world.org.vanish(*id));
    world
        .run("verify")
        .exits(0)
        .says("keeps 2 rows that aged out of the org");
}
