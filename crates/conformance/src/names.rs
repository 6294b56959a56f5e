use downpour_destination::Error;

use super::Subject;
use crate::rows::*;

pub async fn tables_are_listed_once_committed(subject: &Subject<'_>) {
    let (destination, options) = (subject.destination, &subject.options);
    destination.probe().await.unwrap();
    assert!(destination.tables().await.unwrap().is_empty());
    for name in ["Lead", "Account_error", "Account"] {
        let mut table = destination.open(name, options).await.unwrap();
        upsert(&mut *table, &rows([1], 1), "first").await;
    }
    let mut unfinished = destination.open("Case", options).await.unwrap();
    stage(&mut *unfinished, &rows([1], 1)).await.unwrap();
    assert_eq!(
        destination.tables().await.unwrap(),
        ["Account", "Account_error", "Lead"]
    );
    assert!(destination.location("Lead").ends_with("Lead"));
}

pub async fn a_hidden_table_is_out_of_sight_and_can_be_discarded(subject: &Subject<'_>) {
    let destination = subject.destination;
    destination.discard_hidden("Account").await.unwrap();
    let mut hidden = destination.open_hidden("Account").await.unwrap();
    upsert(&mut *hidden, &rows(0..3, 1), "hidden").await;
    assert!(destination.tables().await.unwrap().is_empty());
    let mut table = subject.open().await;
    upsert(&mut *table, &rows([7], 2), "table").await;
    let reopened = destination.open_hidden("Account").await.unwrap();
    assert_eq!(contents(&*reopened).await, rows(0..3, 1));

    destination.discard_hidden("Account").await.unwrap();
    assert!(matches!(
        hidden.commit("late".into()).await,
        Err(Error::Stale { .. })
    ));
    hidden.reload().await.unwrap();
    assert!(hidden.stored().is_none());
    assert_eq!(contents(&*subject.open().await).await, rows([7], 2));
}

pub async fn a_note_is_replaced_whole_and_adds_no_version(subject: &Subject<'_>) {
    let destination = subject.destination;
    assert_eq!(destination.read_note("Account").await.unwrap(), None);
    let mut table = subject.open().await;
    upsert(&mut *table, &rows([1], 1), "first").await;
    for (name, note) in [
        ("Lead", "no table"),
        ("Account", "a long note"),
        ("Account", "short"),
    ] {
        destination.write_note(name, note.into()).await.unwrap();
    }
    assert_eq!(
        destination.read_note("Account").await.unwrap().unwrap(),
        "short"
    );
    assert_eq!(destination.notes().await.unwrap(), ["Account", "Lead"]);
    assert_eq!(destination.tables().await.unwrap(), ["Account"]);
    table.commit("not stale".into()).await.unwrap();
}

pub async fn names_that_could_leave_the_folder_are_refused(subject: &Subject<'_>) {
    let (destination, options) = (subject.destination, &subject.options);
    for name in [
        "",
        "..",
        "../x",
        "a/b",
        "a\\b",
        "_downpour",
        "a\0",
        "a b",
        &"a".repeat(300),
    ] {
        let errors = [
            destination.open(name, options).await.err(),
            destination.open_hidden(name).await.err(),
            destination.discard_hidden(name).await.err(),
            destination.write_note(name, "note".into()).await.err(),
            destination.read_note(name).await.err(),
        ];
        for error in errors {
            assert!(
                matches!(error, Some(Error::Unusable { .. })),
                "{name:?}: {error:?}"
            );
        }
    }
}

pub async fn names_that_differ_only_in_case_are_not_confused(subject: &Subject<'_>) {
    let (destination, options) = (subject.destination, &subject.options);
    upsert(&mut *subject.open().await, &rows([1], 1), "first").await;
    destination
        .write_note("Account", "note".into())
        .await
        .unwrap();
    let error = destination.open("ACCOUNT", options).await.err().unwrap();
    assert!(error.hint().contains("`Account`"), "{error}");
    assert_eq!(destination.read_note("ACCOUNT").await.unwrap(), None);
}

pub async fn a_hidden_table_may_extend_the_longest_name(subject: &Subject<'_>) {
    let (destination, table) = (subject.destination, "a".repeat(200));
    let (rows_name, reload_name) = (format!("{table}.rows"), format!("{table}.reload"));
    for (name, value) in [(&rows_name, 1), (&reload_name, 2)] {
        let mut hidden = destination.open_hidden(name).await.unwrap();
        upsert(&mut *hidden, &rows(0..3, value), "first").await;
        hidden.maintain().await.unwrap();
    }
    destination.discard_hidden(&reload_name).await.unwrap();
    let kept = destination.open_hidden(&rows_name).await.unwrap();
    assert_eq!(contents(&*kept).await, rows(0..3, 1));
}
