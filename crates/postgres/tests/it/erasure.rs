//! What the server's own files hold of a removed row.

use downpour_conformance::rows::*;

use crate::*;

#[tokio::test]
async fn a_removed_row_leaves_the_file_once_no_transaction_can_see_it() {
    let scratch = Scratch::default();
    let is_in_file = || {
        let file = r#"pg_read_binary_file(pg_relation_filepath('"Account"'))"#;
        scratch.sql(&format!(
            "CHECKPOINT; SELECT position('{}' IN {file}) > 0",
            id(7)
        )) == "t"
    };
    let mut table = open(&scratch).await;
    upsert(&mut *table, &rows(0..8, 1), "first").await;
    let older = Session::begin(
        &scratch,
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1",
    );
    let found = table.find(&ids([7]), &[]).await.unwrap();
    table.remove(&found.refs);
    table.commit("removed".into()).await.unwrap();
    let refusal = said(table.erase_past().await.unwrap_err());
    assert!(refusal.contains("an older transaction"), "{refusal}");
    assert!(is_in_file());

    drop(older);
    // Other tests' transactions on this server hold it up too.
    while let Err(error) = table.erase_past().await {
        assert!(said(error).contains("an older transaction"));
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    assert!(!is_in_file());
    assert_eq!(contents(&*table).await, rows(0..7, 1));
    assert_eq!(checkpoint(&*table), Some("removed"));
    assert!(!table.stored().unwrap().disturbed);
}

#[tokio::test]
async fn the_statistics_of_a_table_that_is_emptied_quote_no_row() {
    let scratch = Scratch::default();
    let is_quoted = || {
        let sql =
            "SELECT count(*) > 0 FROM pg_stats s WHERE schemaname = current_schema() AND s::text ~";
        scratch.sql(&format!("{sql} '{}'", id(7))) == "t"
    };
    let mut table = open(&scratch).await;
    upsert(&mut *table, &rows(0..8, 1), "first").await;
    scratch.sql(r#"ANALYZE "Account""#);
    assert!(is_quoted());
    table.clear();
    table.commit("emptied".into()).await.unwrap();

    while let Err(error) = table.erase_past().await {
        assert!(said(error).contains("an older transaction"));
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }

    assert!(!is_quoted());
    let table = open(&scratch).await;
    assert!(contents(&*table).await.is_empty() && !table.stored().unwrap().disturbed);
}
