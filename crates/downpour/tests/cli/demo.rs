use crate::world::TestDir;

#[test]
fn the_demo_runs_twice_and_leaves_tables_to_look_at() {
    let dir = TestDir::new();
    dir.run("demo")
        .exits(0)
        .says("Acme Ltd")
        .says("6 objects equal to the org")
        .says("What to try next");
    dir.write("downpour-demo/notes.txt", "mine");

    let again = dir.run("demo --json").exits(0).json();
    let (loaded, changed) = (
        &again["load"]["objects"][0],
        &again["changes"]["objects"][0],
    );
    assert_eq!(loaded["added"], loaded["rows"]);
    assert_ne!(changed["deleted"], 0);
    assert_eq!(dir.read("downpour-demo/notes.txt"), "mine");
    dir.run("status -c downpour-demo/downpour.toml")
        .exits(0)
        .says("following");
    dir.run("show Account --limit 0 -c downpour-demo/downpour.toml")
        .exits(0)
        .says("Acme Ltd");
}

#[test]
fn the_demo_leaves_a_folder_of_someone_elses_alone() {
    let dir = TestDir::new();
    dir.write("downpour-demo/downpour.toml", "[destination]\nurl = '.'");
    dir.write("downpour-demo/Account/precious", "mine");
    let before = dir.files("");
    dir.run("demo").exits(2).says("hint: move it away");
    assert_eq!(dir.files(""), before);
}
