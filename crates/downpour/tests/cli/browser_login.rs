//! `login`, with the test playing the browser.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use downpour_simulator::Endpoint;

use crate::http::call;
use crate::world::{Running, World, small_org};

/// Gives the address that the org sends the browser back to.
fn begin(world: &World) -> (Running, String) {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let mut login = world.start(&format!(
        "login --no-browser --callback http://localhost:{port}/back"
    ));
    let mut lines = BufReader::new(login.child().stderr.as_mut().unwrap()).lines();
    let address = lines.find(|line| line.as_ref().unwrap().contains("/authorize?"));
    let consent = call(
        &format!("GET {}", address.unwrap().unwrap().trim()),
        &[],
        "",
    )
    .is(302);
    (
        login,
        consent.header("location").replace("localhost", "127.0.0.1"),
    )
}

#[test]
fn a_login_through_the_browser_serves_later_commands_and_can_be_repeated() {
    let world = World::of(small_org().configure(|org| org.rotate_refresh_tokens = true));
    world.log_in_with(&format!(
        "url = '{}' # ours\nclient_id = 'PlatformCLI'",
        world.url()
    ));
    world.account("Acme");
    world.run("sync").exits(2).says("downpour login");

    let mut configs = Vec::new();
    for _ in 0..2 {
        let (login, callback) = begin(&world);
        call(&format!("GET {callback}forged"), &[], "").is(400);
        call(&format!("GET {callback}"), &[], "").is(200);
        let (ran, token) = (login.wait().exits(0), world.org.credentials().refresh_token);
        configs.push(world.read("downpour.toml"));
        assert!(!ran.mentions(&token) && !configs[0].contains(&token));
        world.run("sync").exits(0);
        world.run("sync").exits(0);
        world.org.revoke_refresh_token();
        world.run("sync").exits(2);
    }
    world.assert_copied("Account");
    assert!(configs[0].contains("# ours") && configs[0] == configs[1]);
    #[cfg(unix)]
    for file in world.files("home").into_keys() {
        let mode = std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap());
        assert_eq!(mode & 0o077, 0, "{file:?}");
    }
}

#[test]
fn a_refusal_says_why_and_changes_nothing() {
    let world = World::new();
    let before = world.read("downpour.toml");
    for (answer, cause) in [
        (
            "error=access_denied&error_description=end-user+denied&x=",
            "access_denied: end-user denied",
        ),
        ("code=stolen", "expired authorization code"),
    ] {
        let (login, callback) = begin(&world);
        call(
            &format!("GET {}", callback.replace("code=", answer)),
            &[],
            "",
        )
        .is(200);
        login.wait().exits(1).says(cause);
    }
    assert_eq!(world.read("downpour.toml"), before);
    assert!(world.files("home").values().all(Vec::is_empty));
}

#[test]
fn what_would_fail_after_signing_in_fails_before() {
    let world = World::new();
    for (keys, flags, cause) in [
        ("refresh_token = { env = 'TOKEN' }", "", "cannot write to"),
        (
            "refresh_token = { file = 'lake/token' }",
            "",
            "inside the destination",
        ),
        ("username = 'me'", "", "another way of logging in"),
        (
            "",
            "--callback https://example.com:7879/",
            "not an address on this machine",
        ),
    ] {
        world.configure(keys);
        world
            .run(&format!("login --no-browser {flags}"))
            .exits(2)
            .says(cause);
    }
    assert!(
        !world
            .org
            .stats()
            .by_endpoint
            .contains_key(&Endpoint::Authorize)
    );
}
