//! Every store here has static keys or a loopback metadata address, and a loopback endpoint.

#[cfg(feature = "servers")]
mod commits;
mod failures;
#[cfg(feature = "servers")]
mod transfers;

use downpour_bucket::testing::Site;
use downpour_destination::{Destination, Error};
use downpour_files::Folder;
use downpour_lake::Lake;

fn lake(site: &Site) -> Lake {
    Lake::remote(site.store(), site.address().root, site.url.clone())
}

fn folder(site: &Site) -> Folder {
    Folder {
        store: site.store(),
        path: site.address().root,
        label: site.url.clone(),
    }
}

/// What `check` would print.
async fn refusal(site: &Site) -> String {
    match lake(site).probe().await {
        Err(Error::Unusable { problem, remedy } | Error::Unreachable { problem, remedy }) => {
            format!("{problem}; {remedy}")
        }
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}
