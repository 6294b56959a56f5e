//! Object storage. Every config here has static keys and a loopback endpoint.

use downpour_bucket::testing::Site;

use crate::world::World;

fn unreachable() -> Site {
    Site::s3_at("http://127.0.0.1:1".into())
}

#[test]
fn a_wrong_option_points_at_its_line_and_the_nearest_name() {
    for (option, expected) in [
        ("aws_secret_acess_key", "did you mean `secret_access_key`?"),
        ("conditional_put", "no option `conditional_put`"),
        ("AWS_ENDPOINT_URL", "another name"),
    ] {
        let world = World::new();
        world.store_in(&unreachable().with(option, "hunter2"));
        let refusal = world.run("sync").exits(2).says("line 3").says(expected);
        assert!(!refusal.mentions("hunter2"));
    }
}

#[test]
fn options_beside_a_folder_are_refused() {
    let world = World::new();
    world.edit_config("[select]", "options = { region = 'eu-west-1' }\n[select]");
    world
        .run("sync")
        .exits(2)
        .says("`options` are for object storage");
}

#[test]
fn an_unreachable_store_costs_the_org_nothing() {
    let world = World::new();
    world.store_in(&unreachable());
    world.run("sync").exits(1).says("cannot reach the store");
    assert_eq!(world.org.stats().requests, 0);
}

#[cfg(feature = "servers")]
mod on_servers {
    use downpour_bucket::testing::{Proxy, Verdict};
    use tokio::runtime::Runtime;

    use super::*;
    use crate::world::Finished;

    #[test]
    fn every_command_works_on_s3_and_azure_in_both_formats() {
        let runtime = Runtime::new().unwrap();
        for format in ["delta", "avro"] {
            for site in [Site::s3(), Site::azure()] {
                let world = World::new();
                world.store_in(&site);
                world.edit_config("[select]", &format!("format = '{format}'\n[select]"));
                let [edited, deleted] = ["Acme", "Globex"].map(|name| world.account(name));
                world.run("check").exits(0).says(&site.url);
                assert_eq!(runtime.block_on(site.files()), [""; 0]);
                world.run("sync").exits(0);
                world.org.update(edited, [("Name", "Acme Ltd")]);
                world.org.delete(deleted);
                for command in ["sync", "verify", "resync Account", "status"] {
                    let ran = world
                        .run(&format!("{command} -vv"))
                        .exits(0)
                        .says("Account");
                    let mut keys = site
                        .options
                        .iter()
                        .filter(|(name, _)| name.ends_with("key"));
                    assert!(keys.all(|(_, key)| !ran.mentions(key)));
                }
                world.assert_copied("Account");
                assert!(!world.path("lake").exists());
            }
        }
    }

    #[test]
    fn keys_may_come_from_the_clouds_own_variables_or_from_a_file() {
        let (world, site) = (World::new(), Site::s3());
        world.write(
            "key.txt",
            &format!("\u{feff}{}\r\n", site.options["secret_access_key"]),
        );
        let keys = format!(
            "url = '{}'\noptions.secret_access_key = {{ file = 'key.txt' }}\n",
            site.url
        );
        world.edit_config("url = 'lake'\n", &keys);
        let mut sync = world.command("sync");
        sync.env("AWS_ENDPOINT_URL", &site.options["endpoint"]);
        sync.env("AWS_ACCESS_KEY_ID", &site.options["access_key_id"]);
        Finished::of(&mut sync).exits(0).says("2 objects complete");
    }

    #[test]
    fn check_and_sync_refuse_a_store_that_ignores_conditional_writes() {
        let (world, site, runtime) = (World::new(), Site::s3(), Runtime::new().unwrap());
        let proxy = runtime.block_on(Proxy::start(|request| {
            request.headers.remove("if-none-match");
            Verdict::Forward
        }));
        world.store_in(&proxy.before(&site));
        for command in ["check", "sync"] {
            world
                .run(command)
                .exits(2)
                .says("lets one commit overwrite another");
        }
        assert_eq!(runtime.block_on(site.files()), [""; 0]);
    }
}
