//! A scratch folder to run the program in, and an org for it to read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use downpour_simulator::{Builder, Field, Id, Object, Org, Server};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub struct TestDir(TempDir);

impl TestDir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Spaces separate the arguments. Nothing of the developer's environment reaches the program.
    pub fn command(&self, arguments: &str) -> Command {
        let built = || env!("CARGO_BIN_EXE_downpour").into();
        let mut command = Command::new(std::env::var_os("DOWNPOUR_BIN").unwrap_or_else(built));
        let needed = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "SystemRoot");
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env_clear()
            .envs(needed)
            .env("HOME", self.path("home"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::of(&mut self.command(arguments))
    }

    /// Every folder and file below `name`, with its contents.
    pub fn files(&self, name: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        fn visit(folder: &Path, found: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for entry in fs::read_dir(folder).into_iter().flatten() {
                let path = entry.unwrap().path();
                visit(&path, found);
                found.insert(path.clone(), fs::read(path).unwrap_or_default());
            }
        }
        let mut found = BTreeMap::new();
        visit(&self.path(name), &mut found);
        found
    }

    /// A table's rows by Id.
    pub fn rows(&self, table: &str) -> BTreeMap<String, Value> {
        let shown = self
            .run(&format!("show {table} --limit 0 --format jsonl"))
            .exits(0);
        let rows = shown
            .out
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        rows.map(|row| (row["Id"].as_str().unwrap().to_owned(), row))
            .collect()
    }
}

#[derive(Debug)]
pub struct Finished {
    status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.mentions(text),
            "no {text:?} in\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.out.contains(text) || self.err.contains(text)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let json: Value = serde_json::from_str(&self.out).expect(&self.out);
        assert_eq!(json["exit_status"], self.status.unwrap());
        json
    }
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// A child process that ends with the test, even one that fails.
pub struct Running(Option<Child>);

impl Running {
    pub fn of(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    #[cfg(unix)]
    pub fn signal(&mut self, name: &str) {
        let kill = format!("kill -{name} {}", self.child().id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn wait(mut self) -> Finished {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// A test folder whose `downpour.toml` copies all of an org into `lake`.
pub struct World {
    dir: TestDir,
    pub org: Org,
    server: Server,
    _runtime: Runtime,
}

impl std::ops::Deref for World {
    type Target = TestDir;

    fn deref(&self) -> &TestDir {
        &self.dir
    }
}

impl World {
    pub fn new() -> Self {
        Self::of(small_org())
    }

    pub fn of(org: Builder) -> Self {
        let org = org
            .configure(|org| org.bulk_job_time = Duration::ZERO)
            .build()
            .unwrap();
        let runtime = Runtime::new().unwrap();
        let world = Self {
            dir: TestDir::new(),
            server: runtime.block_on(org.listen(0)).unwrap(),
            org,
            _runtime: runtime,
        };
        world.configure("");
        world
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// `more` follows the keys of `[salesforce]`.
    pub fn configure(&self, more: &str) {
        let credentials = self.org.credentials();
        let (url, id, secret) = (self.url(), credentials.client_id, credentials.client_secret);
        self.log_in_with(&format!(
            "url = '{url}'\nclient_id = '{id}'\nclient_secret = '{secret}'\n{more}"
        ));
    }

    pub fn log_in_with(&self, keys: &str) {
        let config = format!(
            "[destination]\nurl = 'lake'\n[select]\nobjects = ['*']\n[salesforce]\n{keys}\n"
        );
        self.write("downpour.toml", &config);
    }

    pub fn edit_config(&self, old: &str, new: &str) {
        let config = self.read("downpour.toml");
        assert!(config.contains(old), "no {old:?} in {config}");
        self.write("downpour.toml", &config.replace(old, new));
    }

    pub fn store_in(&self, site: &downpour_bucket::testing::Site) {
        self.edit_config("url = 'lake'\n", &site.config());
    }

    pub fn account(&self, name: &str) -> Id {
        self.org.insert("Account", [("Name", name)])
    }

    /// Compares the live rows, by Id and name, with the org's own records.
    #[track_caller]
    pub fn assert_copied(&self, object: &str) {
        let live = self
            .rows(object)
            .into_iter()
            .filter(|(_, row)| row["_deleted"] == false);
        let stored: Vec<_> = live
            .map(|(id, row)| (id, row["Name"].as_str().map(String::from)))
            .collect();
        let records = self.org.live_records(object).into_iter();
        let name = |record: &downpour_simulator::Record| record["Name"].as_str().map(String::from);
        assert_eq!(
            stored,
            Vec::from_iter(records.map(|record| (record.id.to_string(), name(&record))))
        );
    }
}

/// Account and Contact, with a few fields and no rows.
pub fn small_org() -> Builder {
    let account = [
        Field::text("Name"),
        Field::currency("Revenue"),
        Field::int("Staff"),
    ];
    let contact = [
        Field::text("Name"),
        Field::date("Birthdate"),
        Field::datetime("Met"),
    ];
    Org::builder()
        .object(Object::new("Account").key_prefix("001").fields(account))
        .object(Object::new("Contact").key_prefix("003").fields(contact))
}

/// The entry of a JSON list whose `key` is `name`.
#[track_caller]
pub fn entry<'a>(list: &'a Value, key: &str, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry[key] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}
