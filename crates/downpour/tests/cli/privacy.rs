//! What the config hashes or excludes stays so, and no one is surprised when it does not.

use downpour_simulator::{Field, FieldType, Object, Org, values};
use serde_json::{Value, json};

use crate::world::{World, entry};

const EMAIL: &str = "ada@example.com";
const HASHING: &str = "[defaults]\nhash_key = 'key'\nhash = ['Email', 'MailingAddress']";
const EXCLUDING: &str = "[defaults]\nfields = ['*', '!Email', '!MailingCity']";

fn world() -> World {
    let texts = ["LastName", "Title", "Email"].map(Field::text);
    let contact = Object::new("Contact")
        .fields(texts)
        .field(Field::new("MailingAddress", FieldType::Address));
    let world = World::of(Org::builder().object(contact));
    let ada = values! { "LastName" => "King", "Title" => "Dr", "Email" => EMAIL, "MailingCity" => "Rome" };
    world.org.insert("Contact", ada);
    world
}

/// The values of the one contact that `preview` shows as they are.
fn plain_values(world: &World) -> Vec<&'static str> {
    let shown = world.run("preview Contact --json").exits(0);
    let values = ["Dr", EMAIL, "Rome"].into_iter();
    values
        .filter(|value| shown.out.contains(&json!(value).to_string()))
        .collect()
}

#[test]
fn what_the_defaults_conceal_stays_so_until_an_object_names_it() {
    let world = world();
    for (defaults, own, plain) in [
        (HASHING, "hash = ['Title']", &[][..]),
        (HASHING, "hash = []", &["Dr"]),
        (HASHING, "hash = ['LastName', '!*']", &["Dr"]),
        (HASHING, "hash = ['!Email']", &["Dr", EMAIL]),
        (HASHING, "hash = ['!MailingCity']", &["Dr", "Rome"]),
        (HASHING, "hash = ['!MailingAddress']", &["Dr", "Rome"]),
        (HASHING, "hash = ['*', '!email']", &[EMAIL]),
        (EXCLUDING, "fields = ['*', '!Title']", &[]),
        (EXCLUDING, "fields = []", &["Dr"]),
        (
            EXCLUDING,
            "fields = ['Title', 'E*', 'MailingAddress']",
            &["Dr"],
        ),
        (EXCLUDING, "fields = ['*', 'Email']", &["Dr", EMAIL]),
    ] {
        world.configure(&format!("{defaults}\n[objects.Contact]\n{own}"));
        assert_eq!(plain_values(&world), plain, "{own}");
    }
}

#[test]
fn check_plan_and_the_summary_name_a_field_that_becomes_plain() {
    for (defaults, own) in [
        (HASHING, "hash = ['!Email']"),
        (EXCLUDING, "fields = ['*', 'Email']"),
    ] {
        let world = world();
        world.configure(defaults);
        world.run("sync").exits(0);
        assert!(!world.run("check").exits(0).mentions("plain text"));

        world.configure(&format!("{defaults}\n[objects.Contact]\n{own}"));
        let plan: Value = world.run("plan --json").json();
        let contact = entry(&plan["objects"], "object", "Contact");
        assert_eq!(contact["becomes_plain"], json!(["Email"]));
        for command in ["check", "plan", "sync"] {
            world.run(command).exits(0).says("`Email` in plain text");
        }
        assert!(!world.run("plan").exits(0).mentions("plain text"));
    }
}
