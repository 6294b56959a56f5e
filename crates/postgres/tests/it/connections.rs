//! Logins, TLS, and connections that are few or that break.

use downpour_conformance::Breakable;
use downpour_conformance::rows::*;
use downpour_delta::testing::Fault;
use futures::future::join_all;

use crate::network::Network;
use crate::*;

/// The URL of a new role that has these attributes and no rights.
fn role(scratch: &Scratch, name: &str, attributes: &str) -> String {
    scratch.sql(&format!(
        "DROP ROLE IF EXISTS {name}; CREATE ROLE {name} LOGIN PASSWORD 'hunter2' {attributes}"
    ));
    format!(
        "postgres://{name}:hunter2@{}",
        scratch.url.split_once('@').unwrap().1
    )
}

fn file(name: &str) -> String {
    let folder = std::env::var("DOWNPOUR_POSTGRES_CERTIFICATES");
    format!(
        "{}/{name}",
        folder.expect("scripts/test sets DOWNPOUR_POSTGRES_CERTIFICATES")
    )
}

/// Whether the server sees TLS, or why there is no connection.
async fn is_encrypted(scratch: &Scratch, url: &str, parameters: &str) -> Result<bool, String> {
    let name = format!("test{}", fastrand::u64(..));
    let destination = scratch.connect_by(&format!("{url}?application_name={name}&{parameters}"));
    destination.tables().await.map_err(said)?;
    let sql = format!(
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = '{name}'"
    );
    Ok(scratch.sql(&sql) == "t")
}

#[tokio::test]
async fn sslmode_encrypts_and_verifies_as_libpq_does() {
    let scratch = Scratch::default();
    let (by_address, by_name) = (&scratch.url, &scratch.url.replace("127.0.0.1", "localhost"));
    for (url, mode, root, expected) in [
        (by_address, "", "", Ok(true)),
        (by_address, "disable", "", Ok(false)),
        (by_address, "require", "", Ok(true)),
        (by_address, "require", "stranger.crt", Err("UnknownIssuer")),
        (by_address, "verify-ca", "authority.crt", Ok(true)),
        (
            by_address,
            "verify-ca",
            "stranger.crt",
            Err("UnknownIssuer"),
        ),
        (
            by_address,
            "verify-full",
            "authority.crt",
            Err("not valid for name"),
        ),
        (by_name, "verify-full", "authority.crt", Ok(true)),
        (by_name, "verify-full", "localhost.crt", Ok(true)),
        (by_name, "", "system", Err("UnknownIssuer")),
    ] {
        let root = if root.ends_with(".crt") {
            file(root)
        } else {
            root.into()
        };
        let outcome =
            is_encrypted(&scratch, url, &format!("sslmode={mode}&sslrootcert={root}")).await;
        match expected {
            Ok(expected) => assert_eq!(outcome, Ok(expected), "{mode} {root}"),
            Err(cause) => assert!(
                outcome.as_ref().is_err_and(|it| it.contains(cause)),
                "{outcome:?}"
            ),
        }
    }
    let url = role(&scratch, &scratch.schema, "");
    assert_eq!(
        is_encrypted(&scratch, &url, "channel_binding=require").await,
        Ok(true)
    );

    let url = role(&scratch, "only_plain", "");
    assert_eq!(
        is_encrypted(&scratch, &url, "sslmode=prefer").await,
        Ok(false)
    );
    assert!(
        is_encrypted(&scratch, &url, "sslmode=require")
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_client_certificate_logs_in() {
    let scratch = Scratch::default();
    let url = role(&scratch, "by_certificate", "").replace(":hunter2", "");
    let files = format!(
        "sslcert={}&sslkey={}",
        file("by_certificate.crt"),
        file("by_certificate.key")
    );
    assert_eq!(is_encrypted(&scratch, &url, &files).await, Ok(true));
    assert!(
        is_encrypted(&scratch, &url, "")
            .await
            .unwrap_err()
            .contains("certificate")
    );
}

#[tokio::test]
async fn a_refused_login_names_its_remedy_and_never_the_password() {
    let scratch = Scratch::default();
    let name = &scratch.schema;
    let url = role(&scratch, name, "");
    scratch.sql(&format!(
        "CREATE DATABASE {name} ENCODING 'LATIN1' TEMPLATE template0"
    ));
    for (url, remedy) in [
        (url.replace("hunter2", "hunter22"), "PGPASSWORD"),
        (url.replace(":hunter2", ""), "PGPASSWORD"),
        (format!("{url}?dbname=absent"), "create the database"),
        (format!("{url}?dbname={name}"), "UTF8"),
        (url, "CREATE on the database"),
    ] {
        let said = said(scratch.connect_by(&url).probe().await.unwrap_err());
        assert!(said.contains(remedy) && !said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn many_tables_share_few_connections_of_a_role_that_has_only_its_schema() {
    let (scratch, options) = (Scratch::default(), TableOptions::default());
    let name = &scratch.schema;
    let destination = scratch.connect_by(&role(&scratch, name, "CONNECTION LIMIT 3"));
    scratch.sql(&format!(
        "CREATE SCHEMA {name}; GRANT USAGE, CREATE ON SCHEMA {name} TO {name}"
    ));
    destination.probe().await.unwrap();
    assert_eq!(scratch.sql(r"\dt"), "");

    let names = Vec::from_iter((0..1000).map(|number| format!("T{number}")));
    let mut tables = join_all(names.iter().map(|name| destination.open(name, &options))).await;
    let some = rows(0..3, 1);
    let writes = tables[..8]
        .iter_mut()
        .map(|table| upsert(&mut **table.as_mut().unwrap(), &some, "first"));
    join_all(writes).await;
    assert!(tables.iter().all(Result::is_ok));
    assert_eq!(destination.tables().await.unwrap(), names[..8]);
}

#[tokio::test]
async fn a_backend_that_is_killed_costs_only_what_was_staged() {
    let scratch = Scratch::default();
    let destination = scratch.connect_by(&format!(
        "{}?application_name={}",
        scratch.url, scratch.schema
    ));
    let kill = format!(
        "SELECT bool_and(pg_terminate_backend(pid, 60000)) FROM pg_stat_activity WHERE application_name = '{}'",
        scratch.schema
    );
    let mut table = destination
        .open("Account", &TableOptions::default())
        .await
        .unwrap();
    assert_eq!(scratch.sql(&kill), "t");
    upsert(&mut *table, &rows(0..3, 1), "first").await;

    stage(&mut *table, &rows(MANY, 2)).await.unwrap();
    assert_eq!(scratch.sql(&kill), "t");
    let error = table.commit("lost".into()).await.unwrap_err();
    assert!(matches!(error, Error::Storage { .. }));
    assert!(error.hint().contains("that the server is running"));
    table.reload().await.unwrap();
    assert_eq!(contents(&*table).await, rows(0..3, 1));
    upsert(&mut *table, &rows(MANY, 2), "second").await;
}

#[tokio::test]
async fn a_connection_that_drops_in_the_middle_of_a_copy_commits_nothing() {
    let network = Network::new();
    let mut table = network
        .connect()
        .open("Account", &network.options())
        .await
        .unwrap();
    upsert(&mut *table, &rows(0..3, 1), "first").await;
    stage(&mut *table, &rows(MANY, 2)).await.unwrap();

    network.strike_after(0, Fault::FailBefore);
    let more = table.insert(batch(&rows(50_000..90_000, 2))).await;
    assert!(more.and(table.commit("lost".into()).await).is_err() && network.mend());
    assert_eq!(
        network.scratch.sql(r#"SELECT count(*) FROM "Account""#),
        "3"
    );
}
