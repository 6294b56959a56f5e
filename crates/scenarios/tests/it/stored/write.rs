//! Writes the fixtures of the current format. docs/testing.md has the command.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use downpour_delta::object_store::{ObjectStore, ObjectStoreExt};
use downpour_model::error::Outcome;
use downpour_postgres::testing::Scratch;
use downpour_scenarios::{Backend, World};
use downpour_simulator::{Endpoint, Job, On, Org};
use flate2::Compression;
use flate2::write::GzEncoder;
use futures::TryStreamExt;
use serde_json::{Value as Json, json};

use super::fixture::{Files, Kind, SCHEMA, current_format, identity};
use super::story::*;
use crate::names;

#[tokio::test(start_paused = true)]
#[ignore = "writes into the checkout"]
async fn the_current_format() {
    let format = current_format().await;
    for kind in [Kind::Delta, Kind::DeltaVectors, Kind::Avro, Kind::Postgres] {
        let mut story = Story::new(kind, true);
        story.play_passes().await;
        stop_work(&story.world).await;
        let before = story.world.table(QUIET).await.stored.revision;
        story.play_quiet_pass().await;
        let after = story.world.table(QUIET).await.stored.revision;
        assert_eq!(before, after, "the quiet pass must write only a note");

        let mut about = json!({"ids": identity(&story), "jobs": jobs(&story.world.org)});
        let mut files = Files::new();
        match &story.world.backend {
            Backend::Postgres(scratch) => {
                files.extend([("schema.sql".into(), dump(scratch).into())])
            }
            _ => about["files"] = json!(copy_lake(&story.world, &mut files).await),
        }
        files.insert("about.json".into(), format!("{about:#}\n").into());
        fs::create_dir_all(&format).unwrap();
        pack(&files, &kind.file_in(&format));
    }
}

/// Leaves work unfinished, by spending the org's allowance part way through it.
async fn stop_work(world: &World) {
    let org = &world.org;
    for name in [RELOADING, COMPARING].into_iter().chain(LOADING) {
        let on = match name {
            BULK_WAIT => On::bulk_status(),
            COMPARING => On::next_page().soql_containing(ADDED).nth(2),
            _ => On::page().nth(3),
        };
        org.before(on, |org| org.leave_api_calls(0));
        let (engine, only) = (world.engine().await, names(&[name]));
        let report = match name {
            RELOADING => engine.resync(&only, false).await,
            _ => engine.sync(&only, false).await,
        };
        let report = &report.unwrap().objects[0];
        assert_eq!(report.outcome, Outcome::Stopped, "{report:#?}");
        org.configure(|org| org.calls_by_others = 0);
    }
}

/// What it takes to make the org's jobs again.
fn jobs(org: &Org) -> Json {
    let mut requests = org.requests().into_iter();
    let creation = requests.find(|request| request.endpoint == Endpoint::BulkCreate);
    let path = creation.unwrap().path;
    let job = |job: Job| json!({"id": job.id.as_str(), "path": path, "query": job.soql});
    org.jobs().into_iter().map(job).collect()
}

fn pack(files: &Files, fixture: &Path) {
    let file = GzEncoder::new(File::create(fixture).unwrap(), Compression::best());
    let mut archive = tar::Builder::new(file);
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
}

/// Gives the time of each file.
async fn copy_lake(world: &World, files: &mut Files) -> BTreeMap<String, String> {
    let mut times = BTreeMap::new();
    let listed: Vec<_> = world.store.list(None).try_collect().await.unwrap();
    for file in listed {
        let content = world.store.get(&file.location).await.unwrap();
        let path = file.location.to_string();
        files.insert(path.clone(), content.bytes().await.unwrap().into());
        times.insert(path, file.last_modified.to_rfc3339());
    }
    times
}

fn dump(scratch: &Scratch) -> String {
    let output = Command::new("pg_dump")
        .args(["--no-owner", "--schema", &scratch.schema, &scratch.url])
        .output()
        .expect("pg_dump must be on the PATH");
    assert!(output.status.success(), "{output:?}");
    let dump = String::from_utf8(output.stdout).unwrap();
    // Comments, and what older servers and clients do not know.
    let left_out = [
        "--",
        "\\restrict",
        "\\unrestrict",
        "SET transaction_timeout",
    ];
    let is_kept = |line: &&str| !line.is_empty() && !left_out.iter().any(|it| line.starts_with(it));
    let lines = Vec::from_iter(dump.lines().filter(is_kept));
    lines.join("\n").replace(&scratch.schema, SCHEMA) + "\n"
}
