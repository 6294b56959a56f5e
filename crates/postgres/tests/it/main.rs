//! The destination against a real server. What is stored is read with `psql`.

mod columns;
mod conformance;
mod connections;
mod erasure;
mod network;
mod others;
mod pooler;
mod values;
mod wide;

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use downpour_destination::{Destination, Error, Table, TableOptions};
use downpour_postgres::testing::Scratch;

async fn open(scratch: &Scratch) -> Box<dyn Table> {
    try_open(scratch).await.unwrap()
}

async fn try_open(scratch: &Scratch) -> Result<Box<dyn Table>, Error> {
    scratch
        .connect()
        .open("Account", &TableOptions::default())
        .await
}

/// With its remedy and its cause.
fn said(error: Error) -> String {
    format!("{error}; {}; {error:?}", error.hint())
}

/// Enough rows that they are sent before the commit.
const MANY: std::ops::Range<u32> = 100..40_000;

/// Someone else's transaction, open until it is dropped.
struct Session(Child);

impl Session {
    fn begin(scratch: &Scratch, sql: &str) -> Self {
        let mut psql = scratch.psql().spawn().unwrap();
        writeln!(psql.stdin.as_mut().unwrap(), "BEGIN; {sql};\n\\echo ready").unwrap();
        let mut lines = BufReader::new(psql.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "ready"));
        Self(psql)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}
