//! A loopback proxy that, like PgBouncer, serves a few clients and keeps the others waiting.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use downpour_conformance::rows::*;
use downpour_destination::{Column, ColumnType};
use futures::TryStreamExt;
use futures::future::join_all;

use crate::*;

/// For how long a client has its place in the pool.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Transaction,
    Session,
}

type FreeSlots = Arc<(Mutex<usize>, Condvar)>;

struct Slot(FreeSlots);

impl Slot {
    fn wait(free: &FreeSlots) -> Self {
        let count = free.0.lock().unwrap();
        *free.1.wait_while(count, |count| *count == 0).unwrap() -= 1;
        Self(free.clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *self.0.0.lock().unwrap() += 1;
        self.0.1.notify_one();
    }
}

/// The URL of a pool of this size before the server.
fn pooled(scratch: &Scratch, mode: Mode, size: usize) -> String {
    let (_, rest) = scratch.url.split_once('@').unwrap();
    let server = rest.split('/').next().unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let url = scratch.url.replace(&server, &address) + "?sslmode=disable";
    let free = Arc::new((Mutex::new(size), Condvar::new()));
    thread::spawn(move || {
        for client in listener.incoming() {
            let (client, server) = (client.unwrap(), TcpStream::connect(&server).unwrap());
            let [mut to, mut from] = [&client, &server].map(|end| end.try_clone().unwrap());
            let free = free.clone();
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let _closed = requests(&client, &server, mode, &free);
                server.shutdown(Shutdown::Both)
            });
        }
    });
    url
}

fn requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    mode: Mode,
    free: &FreeSlots,
) -> io::Result<()> {
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    // The first message has no tag.
    let (mut header, mut slot) = (vec![0; 4], None);
    loop {
        client.read_exact(&mut header)?;
        let mut body = vec![0; u32::from_be_bytes(*header.last_chunk().unwrap()) as usize - 4];
        client.read_exact(&mut body)?;
        let query = if header[0] == b'Q' { &body[..] } else { &[] };
        if query.starts_with(b"BEGIN") {
            slot.get_or_insert_with(|| Slot::wait(free));
        } else if mode == Mode::Transaction && matches!(query, b"COMMIT\0" | b"ROLLBACK\0") {
            slot = None;
        }
        server.write_all(&[std::mem::replace(&mut header, vec![0; 5]), body].concat())?;
    }
}

/// Runs `work` on more tables at once than a pool of two has places.
async fn crowd(work: impl AsyncFn(&mut dyn Table)) {
    for mode in [Mode::Transaction, Mode::Session] {
        let (scratch, options) = (Scratch::default(), TableOptions::default());
        let destination = scratch.connect_by(&pooled(&scratch, mode, 2));
        let each = ["A", "B", "C"].map(async |name| {
            let mut table = destination.open(name, &options).await.unwrap();
            upsert(&mut *table, &rows(0..3, 1), "first").await;
            work(&mut *table).await;
        });
        let ended = tokio::time::timeout(Duration::from_secs(300), join_all(each)).await;
        ended.expect("the pool is starved");
    }
}

#[tokio::test]
async fn tables_with_rows_staged_can_still_be_read_behind_a_small_pool() {
    let all_staged = tokio::sync::Barrier::new(3);
    crowd(async |table| {
        stage(table, &rows(MANY, 2)).await.unwrap();
        all_staged.wait().await;
        assert_eq!(table.find(&ids(0..3), &["Id"]).await.unwrap().refs.len(), 3);
        table.commit("second".into()).await.unwrap();
        assert_eq!(contents(table).await, merged(rows(0..3, 1), rows(MANY, 2)));
    })
    .await;
}

#[tokio::test]
async fn scans_that_are_under_way_make_room_and_lose_no_row() {
    let all_begun = tokio::sync::Barrier::new(3);
    crowd(async |table| {
        upsert(table, &rows(MANY, 2), "second").await;
        let columns = definition().columns;
        let mut scan = table.scan(&Vec::from_iter(columns.iter().map(|it| it.name.as_str())));
        let mut batches = vec![scan.try_next().await.unwrap().unwrap()];
        all_begun.wait().await;
        upsert(table, &rows(0..3, 3), "third").await;
        batches.extend(scan.try_collect::<Vec<_>>().await.unwrap());
        assert!(batches.len() > 1);
        assert_eq!(to_rows(&batches), merged(rows(0..3, 1), rows(MANY, 2)));
    })
    .await;
}

#[tokio::test]
async fn a_column_is_added_when_the_pool_has_no_second_connection() {
    let scratch = Scratch::default();
    let destination = scratch.connect_by(&pooled(&scratch, Mode::Transaction, 1));
    let options = TableOptions::default();
    let mut table = destination.open("Account", &options).await.unwrap();
    upsert(&mut *table, &rows(0..3, 1), "first").await;
    let mut wider = definition();
    wider
        .columns
        .push(Column::new("More", ColumnType::Text, ""));
    table.define(&wider).unwrap();
    let commit = tokio::time::timeout(Duration::from_secs(300), table.commit("second".into()));
    commit.await.expect("the pool is starved").unwrap();
    assert_eq!(
        scratch.sql(r#"SELECT count(*), count("More") FROM "Account""#),
        "3|0"
    );
}
