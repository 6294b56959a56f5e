//! Wrong settings are named, and keys never are.

use std::sync::{Arc, Mutex};

use downpour_bucket::testing::{Proxy, Site, Verdict};
use downpour_bucket::{Address, Cloud, connect};
use downpour_destination::Destination;
use tokio::net::TcpListener;

use crate::{assert_says, folder, lake, refusal};

async fn answering(status: u16, body: &'static str) -> Proxy {
    Proxy::start(move |_| Verdict::Answer(status, body.into())).await
}

#[test]
fn the_usual_spellings_of_a_url_name_the_same_folder() {
    for (url, cloud) in [
        ("s3://acme/my lake/crm", Cloud::S3),
        (" S3A://acme/my lake/crm/ ", Cloud::S3),
        ("gs://acme/my lake/crm", Cloud::Google),
        ("gcs://acme/my lake/crm", Cloud::Google),
        ("az://acme/my lake/crm", Cloud::Azure),
        (
            "abfss://acme@corp.dfs.core.windows.net/my lake/crm",
            Cloud::Azure,
        ),
        (
            "wasbs://acme@corp.blob.core.windows.net/my lake/crm",
            Cloud::Azure,
        ),
    ] {
        let address = Address::parse(url).unwrap();
        assert_eq!(
            (address.cloud, address.root.as_ref()),
            (cloud, "my lake/crm")
        );
    }
    assert_eq!(
        Address::parse("s3://acme/").unwrap().to_string(),
        "s3://acme"
    );
}

#[test]
fn a_url_with_a_key_or_without_a_bucket_is_refused_and_not_quoted() {
    for url in [
        "s3://id:hunter2@acme/lake",
        "az://acme/lake?sig=hunter2",
        "abfss://acme:hunter2@corp.dfs.core.windows.net",
        "abfss://acme@hunter2/lake",
        "s3:///hunter2",
        "s3:/acme/hunter2",
        "gs://acme/../hunter2",
    ] {
        let mistake = Address::parse(url).unwrap_err();
        assert!(!format!("{mistake:?}").contains("hunter2"), "{url}");
    }
}

#[test]
fn a_value_that_cannot_work_is_refused_before_any_request_and_not_quoted() {
    let s3 = [("access_key_id", "id"), ("secret_access_key", "key")];
    let azure = [("account_name", "corp"), ("endpoint", "http://127.0.0.1:1")];
    for (url, others, name, value, expected) in [
        (
            "s3://b",
            &s3[..],
            "endpoint",
            "hunter2:9000",
            "is not a URL",
        ),
        (
            "s3://b",
            &s3,
            "endpoint",
            "https://a:hunter2@s3.test",
            "is not a URL",
        ),
        (
            "s3://b",
            &s3,
            "endpoint",
            "http://hunter2.test",
            "unencrypted",
        ),
        ("s3://b", &s3, "region", "hunter2 east", "`region`"),
        ("s3://b", &s3, "session_token", "hunter2\nx", "line break"),
        ("s3://b", &[], "access_key_id", "hunter2", "SecretAccessKey"),
        ("az://b", &azure, "account_key", "hunter2!", "not usable"),
        (
            "gs://b",
            &[],
            "service_account_key",
            "\"hunter2\"",
            "not usable",
        ),
        (
            "gs://b",
            &[],
            "service_account_path",
            "{\"private_key\": \"hunter2\"}",
            "not usable",
        ),
    ] {
        let address = Address::parse(url).unwrap();
        let given = others.iter().copied().chain([(name, value)]);
        let given = given.map(|(name, value)| (address.cloud.option(name).unwrap(), value.into()));
        let mistake = format!("{:?}", connect(&address, given.collect(), []).unwrap_err());
        assert!(
            mistake.contains(expected) && !mistake.contains("hunter2"),
            "{mistake}"
        );
    }
}

#[tokio::test]
async fn a_closed_port_and_a_silent_server_are_named_as_unreachable() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let [closed, silent] = ["127.0.0.1:1".into(), address.to_string()]
        .map(|host| Site::s3_at(format!("http://{host}")));
    let (closed, silent) = tokio::join!(refusal(&closed), refusal(&silent));
    assert_says(&closed, &["cannot reach", "refused", "check the endpoint"]);
    assert_says(
        &silent,
        &["cannot reach", "no answer", &address.to_string()],
    );
}

#[tokio::test]
async fn with_no_keys_and_no_role_the_remedy_names_the_keys() {
    let (store, metadata) = (answering(500, "").await, answering(404, "").await);
    let mut site = Site::s3_at(store.url.clone()).with("metadata_endpoint", &metadata.url);
    site.options.retain(|name, _| name.contains("endpoint"));
    assert_says(
        &refusal(&site).await,
        &["no credentials", "AWS_ACCESS_KEY_ID", "profiles"],
    );
}

#[tokio::test]
async fn a_bucket_in_another_region_asks_for_the_region() {
    let server = answering(301, "").await;
    assert_says(
        &refusal(&Site::s3_at(server.url.clone())).await,
        &["another region", "AWS_REGION"],
    );
}

#[tokio::test]
async fn keys_that_a_server_quotes_back_are_in_no_error() {
    let body = "<Error><Code>Odd</Code><Message>not hunter2</Message><Sent>hunter3</Sent></Error>";
    for status in [400, 403, 404, 409] {
        let server = answering(status, body).await;
        let s3 = Site::s3_at(server.url.clone()).with("session_token", "hunter2");
        let options = [
            ("endpoint", &*server.url),
            ("account_name", "corp"),
            ("sas_token", "sv=1&sig=hunter2"),
        ];
        let azure = Site {
            url: "az://acme".into(),
            options: options.map(|(name, value)| (name, value.into())).into(),
        };
        for site in [s3, azure] {
            let read = lake(&site).tables().await.unwrap_err();
            let delete = object_store::ObjectStoreExt::delete(&site.store(), &"x".into()).await;
            let errors = format!("{read:?} {:?}", delete.unwrap_err());
            assert!(
                errors.contains("Odd") && !errors.contains("hunter"),
                "{errors}"
            );
        }
    }
}

#[cfg(feature = "servers")]
#[tokio::test]
async fn wrong_keys_and_a_missing_bucket_are_named_and_nothing_is_made() {
    for (site, key) in [
        (Site::s3(), "secret_access_key"),
        (Site::azure(), "account_key"),
    ] {
        let message = refusal(&site.with(key, "aHVudGVyMg==")).await;
        assert_says(&message, &["credentials", &site.url]);
        assert!(!message.contains("aHVudGVyMg"));

        let mut missing = site.clone();
        missing.url = site.url.replace("//downpour/", "//absent/");
        for _ in 0..2 {
            assert_says(
                &refusal(&missing).await,
                &["there is no", "`absent`", "create the"],
            );
        }
        let opened = lake(&missing).open("Account", &Default::default()).await;
        assert!(opened.is_err(), "a missing bucket is not an empty one");

        lake(&site).probe().await.unwrap();
        assert_eq!(site.files().await, [""; 0]);
    }
}

#[tokio::test]
async fn files_are_deleted_from_a_server_that_refuses_batches_as_onelake_does() {
    let (deleted, mut is_busy) = (Arc::new(Mutex::new(Vec::new())), true);
    let log = deleted.clone();
    let server = Proxy::start(
        move |request| match (request.method.as_str(), request.uri.path()) {
            ("DELETE", _) if std::mem::take(&mut is_busy) => Verdict::Answer(503, String::new()),
            ("DELETE", path) if path.ends_with("gone") => Verdict::Answer(404, String::new()),
            ("DELETE", path) if path.ends_with("locked") => Verdict::Answer(403, String::new()),
            ("DELETE", path) => {
                assert_eq!(request.headers["authorization"], "Bearer token");
                log.lock().unwrap().push(path.to_owned());
                Verdict::Answer(202, String::new())
            }
            _ => Verdict::Answer(400, "Either WorkspaceId or ArtifactId are missing".into()),
        },
    )
    .await;
    let options = [
        ("endpoint", &*server.url),
        ("account_name", "onelake"),
        ("bearer_token", "token"),
    ];
    let site = Site {
        url: "az://workspace/sales.Lakehouse".into(),
        options: options.map(|(name, value)| (name, value.into())).into(),
    };
    let folder = folder(&site);

    let paths = ["a b", "gone"].map(|name| folder.file(name));
    folder.delete(paths.into()).await.unwrap();
    assert_eq!(
        *deleted.lock().unwrap(),
        ["/workspace/sales.Lakehouse/a%20b"]
    );
    let refused = folder.delete(vec![folder.file("locked")]).await;
    assert_says(&refused.unwrap_err().to_string(), &["denies access", "403"]);
}

#[tokio::test]
async fn a_failure_that_may_pass_gets_the_hint_of_its_status() {
    for (status, hint) in [(404, "nothing else deletes"), (400, "the store's answer")] {
        let server = answering(status, "").await;
        let folder = folder(&Site::s3_at(server.url.clone()));
        let error = folder.write(&folder.file("a"), "").await.unwrap_err();
        assert_says(&error.hint(), &[hint]);
    }
}
