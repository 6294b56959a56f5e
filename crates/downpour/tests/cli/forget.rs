//! `forget`, with no org to log in to.

use crate::world::World;

#[test]
fn a_row_is_erased_from_every_file_and_only_its_id_is_printed() {
    let world = World::new();
    world.configure("[defaults]\nhistory = true");
    let name = "Qzx-7c1f-Vwk";
    let (id, other) = (world.account(name), world.account("Acme"));
    world.run("sync").exits(0);
    let holds_name = || {
        let mut files = world.files("lake").into_values();
        files.any(|bytes| bytes.windows(name.len()).any(|it| it == name.as_bytes()))
    };
    assert!(holds_name());
    let config = world.read("downpour.toml");
    world.edit_config(&world.org.credentials().client_secret, "unused");

    let ran = world.run(&format!("forget {}", &id.as_str()[..15]));

    assert!(!ran.exits(0).says("1 Id forgotten").mentions(name));
    world.write("downpour.toml", &config);
    world.run("verify").exits(0);
    world.run("resync Account").exits(0);
    assert!(!holds_name());
    assert!(world.rows("Account").into_keys().eq([other.to_string()]));

    world.run(&format!("forget --undo {id}")).exits(0);
    world.run("sync").exits(0);
    world.assert_copied("Account");
}

#[test]
fn text_that_is_no_id_is_refused() {
    let world = World::new();
    world.run("forget Acme").exits(2).says("Id");
}
