//! Each way to log in, from the config to a copied row.

use aws_lc_rs::encoding::{AsDer, Pkcs8V1Der, PublicKeyX509Der};
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::world::{Finished, World, small_org};

#[test]
fn client_credentials_come_from_a_variable_and_a_file() {
    let world = World::new();
    world.account("Acme");
    world.write("secret.txt", "\u{feff}simulator-secret\r\n");
    world.edit_config("'simulator-secret'", "{ file = 'secret.txt' }");
    world.edit_config("'simulator-client'", "{ env = 'APP' }");
    Finished::of(world.command("sync").env("APP", "simulator-client")).exits(0);
    world.assert_copied("Account");
}

#[test]
fn a_jwt_is_signed_with_the_key_in_a_file() {
    let key = KeyPair::generate(KeySize::Rsa2048).unwrap();
    let (private, public): (Pkcs8V1Der, PublicKeyX509Der) =
        (key.as_der().unwrap(), key.public_key().as_der().unwrap());
    let world = World::of(small_org().jwt_key(public.as_ref()));
    world.account("Acme");
    let body = BASE64_STANDARD.encode(private.as_ref());
    world.write(
        "server.key",
        &format!("-----BEGIN PRIVATE KEY-----\r\n{body}\r\n-----END PRIVATE KEY-----\r\n"),
    );
    let credentials = world.org.credentials();
    let (url, id, user) = (world.url(), credentials.client_id, credentials.username);

    let init = format!(
        "init --force --url {url} --client-id {id} --username {user} --private-key server.key --objects Account"
    );
    world.run(&init).exits(0);
    world.run("sync").exits(0);
    world.assert_copied("Account");
}

#[test]
fn an_sfdx_auth_url_needs_no_other_key() {
    let world = World::new();
    world.account("Acme");
    let (token, host) = (
        world.org.credentials().refresh_token,
        world.url().replace("http://", ""),
    );
    world.log_in_with(&format!(
        "sfdx_auth_url = 'force://PlatformCLI::{token}@{host}'\ntoken_file = 'state/tokens.json'"
    ));
    world.run("sync").exits(0);
    world.assert_copied("Account");
    assert!(world.path("state/tokens.json").is_file());
}

#[cfg(unix)]
#[test]
fn the_salesforce_cli_lends_its_session() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::new();
    world.account("Acme");
    let result = serde_json::json!({"result": {
        "id": world.org.id().to_string(),
        "instanceUrl": world.url(),
        "accessToken": world.org.access_token(),
    }});
    world.write("display.json", &result.to_string());
    // Copied by another process: a file that this one has open for writing cannot be executed.
    world.write("sf.txt", "#!/bin/sh\n[ \"$*\" = 'org display --json -o dev' ] && read -r line < display.json\necho \"$line\"\n");
    let copy = std::process::Command::new("cp")
        .args([world.path("sf.txt"), world.path("sf")])
        .status();
    assert!(copy.unwrap().success());
    std::fs::set_permissions(world.path("sf"), PermissionsExt::from_mode(0o700)).unwrap();
    world.log_in_with("sf_cli = 'dev'");

    Finished::of(world.command("sync").env("PATH", world.path(""))).exits(0);
    world.assert_copied("Account");
    assert_eq!(world.org.stats().logins, 0);
}

#[cfg(unix)]
#[test]
fn h29_a_rotated_token_serves_the_next_run_and_stays_private() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::of(small_org().configure(|org| org.rotate_refresh_tokens = true));
    let mut tokens = vec![world.org.credentials().refresh_token];
    world.configure(&format!("refresh_token = '{}'", tokens[0]));
    let mut runs = Vec::new();
    for name in ["Acme", "Globex"] {
        world.account(name);
        runs.push(world.run("sync -vv --json").exits(0));
        tokens.push(world.org.credentials().refresh_token);
    }
    world.assert_copied("Account");

    let holds = |bytes: &[u8], token: &str| String::from_utf8_lossy(bytes).contains(token);
    assert!(tokens[0] != tokens[1] && tokens[1] != tokens[2]);
    for token in &tokens {
        assert!(!runs.iter().any(|run| run.mentions(token)));
        assert!(
            !world
                .files("lake")
                .values()
                .any(|bytes| holds(bytes, token))
        );
    }
    let mut home = world.files("home").into_iter();
    let (file, _) = home.find(|(_, bytes)| holds(bytes, &tokens[2])).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
