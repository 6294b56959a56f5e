//! The schema as a whole: listing, opening and discarding tables, and their notes.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use downpour_destination::rules::{check_hidden_name, check_table_name};
use downpour_destination::{Column, Destination, Error, Result, Table, TableOptions};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::books::{self, Books, HIDDEN_PREFIX, Place};
use crate::connect::{Address, Pool};
use crate::dependents;
use crate::failure::{Failure, Outcome, unusable};
use crate::sql::{LONGEST_NAME, literal};
use crate::table::PostgresTable;

pub const DEFAULT_SCHEMA: &str = "salesforce";

pub fn check_schema(schema: &str) -> Result<()> {
    let is_reserved = schema.starts_with("pg_") || schema == "information_schema";
    if !(1..=LONGEST_NAME).contains(&schema.len()) || schema.contains('\0') || is_reserved {
        return Err(unusable(
            format!("`{}` cannot name a schema", schema.escape_debug()),
            format!("use 1 to {LONGEST_NAME} bytes, and none of the server's own names"),
        ));
    }
    Ok(())
}

pub struct Postgres(Arc<Books>);

impl Postgres {
    /// Connects when it is first used.
    pub fn new(address: Address, schema: &str) -> Result<Self> {
        check_schema(schema)?;
        Ok(Self(Arc::new(Books::new(Pool::new(address), schema))))
    }

    /// The server, the database and the schema, for messages.
    pub fn label(&self) -> String {
        format!("{}/{}", self.0.pool.address, self.0.schema_name)
    }

    fn cannot(&self, verb: &str, failure: Failure) -> Error {
        failure.into_error(verb, &self.label())
    }

    fn hidden(&self, name: &str) -> Result<Place> {
        check_hidden_name(name)?;
        Ok(Place::new(&self.0, format!("{HIDDEN_PREFIX}{name}")))
    }

    /// Before the first write there is no bookkeeping, and so no rows.
    async fn ask_books(&self, sql: &str) -> Result<Vec<Row>> {
        let pool = &self.0.pool;
        let _turn = pool.turn().await;
        let connection = self
            .0
            .begin_reading()
            .await
            .map_err(|it| self.cannot("read", it))?;
        let rows = connection.query_typed(sql, &[]).await;
        pool.release(connection).await;
        match rows.map_err(Failure::from) {
            Err(failure) if failure.is_missing_table() => Ok(Vec::new()),
            rows => rows.map_err(|it| self.cannot("read", it)),
        }
    }

    async fn try_writing(&self) -> Outcome {
        let Books {
            pool,
            schema,
            tables,
            ..
        } = &*self.0;
        let connection = pool.begin_writing().await?;
        books::lock(&connection, schema).await?;
        self.0.create_if_missing(&connection).await?;
        let sql = format!(
            "CREATE TABLE {schema}._downpour_probe (); CREATE TEMPORARY TABLE _downpour_probe ();
             DELETE FROM {tables} WHERE false"
        );
        connection.batch_execute(&sql).await?;
        pool.release(connection).await;
        Ok(())
    }

    async fn discard(&self, place: &Place) -> Outcome {
        let Books {
            pool,
            tables,
            edits,
            ..
        } = &*self.0;
        let connection = pool.begin_writing().await?;
        books::lock(&connection, &place.shown).await?;
        let (key, table) = (literal(&place.key), &place.shown);
        let sql = format!(
            "DELETE FROM {edits} WHERE relation = to_regclass({});
             DELETE FROM {tables} WHERE name = {key}; DROP TABLE IF EXISTS {table}",
            literal(table)
        );
        connection.batch_execute(&sql).await?;
        Ok(pool.commit(connection).await?)
    }

    async fn replace_note(&self, table: &str, note: &[u8]) -> Outcome {
        let _turn = self.0.pool.turn().await;
        let connection = self.0.begin_creating().await?;
        let sql = format!(
            "INSERT INTO {} VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET note = excluded.note",
            self.0.notes
        );
        connection
            .execute_typed(&sql, &[(&table, Type::TEXT), (&note, Type::BYTEA)])
            .await?;
        Ok(self.0.pool.commit(connection).await?)
    }
}

#[async_trait]
impl Destination for Postgres {
    fn location(&self, table: &str) -> String {
        self.0.location(table)
    }

    async fn probe(&self) -> Result<()> {
        self.try_writing()
            .await
            .map_err(|it| self.cannot("write to", it))
    }

    async fn tables(&self) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT name, relname::text FROM {} b JOIN pg_class c ON c.oid = b.relation
             WHERE NOT starts_with(name, '{HIDDEN_PREFIX}') ORDER BY name",
            self.0.tables
        );
        // One that the user has renamed is theirs.
        let in_place = |row: Row| {
            let place = Place::new(&self.0, row.get(0));
            let names = [false, true].map(|is_behind_view| place.storage_name(is_behind_view));
            names.contains(&row.get(1)).then_some(place.key)
        };
        Ok(self
            .ask_books(&sql)
            .await?
            .into_iter()
            .filter_map(in_place)
            .collect())
    }

    async fn open(&self, table: &str, _: &TableOptions) -> Result<Box<dyn Table>> {
        check_table_name(table)?;
        PostgresTable::open(Place::new(&self.0, table.into())).await
    }

    async fn open_hidden(&self, name: &str) -> Result<Box<dyn Table>> {
        PostgresTable::open(self.hidden(name)?).await
    }

    async fn discard_hidden(&self, name: &str) -> Result<()> {
        let place = self.hidden(name)?;
        match self.discard(&place).await {
            Err(failure) if !failure.is_missing_table() => Err(place.cannot("drop", failure)),
            _ => Ok(()),
        }
    }

    async fn write_note(&self, table: &str, note: Bytes) -> Result<()> {
        check_table_name(table)?;
        self.replace_note(table, &note)
            .await
            .map_err(|it| self.cannot("write to", it))
    }

    async fn read_note(&self, table: &str) -> Result<Option<Bytes>> {
        check_table_name(table)?;
        let sql = format!(
            "SELECT note FROM {} WHERE name = {}",
            self.0.notes,
            literal(table)
        );
        let rows = self.ask_books(&sql).await?;
        Ok(rows.first().map(|row| row.get::<_, Vec<u8>>(0).into()))
    }

    async fn pinned(&self) -> Result<Option<Arc<dyn Destination>>> {
        let books = self
            .0
            .pinned()
            .await
            .map_err(|it| self.cannot("read", it))?;
        Ok(Some(Arc::new(Self(Arc::new(books)))))
    }

    async fn check_change(&self, table: &str, columns: &[Column]) -> Result<()> {
        check_table_name(table)?;
        let place = Place::new(&self.0, table.into());
        let checked = dependents::check_change(&place, columns).await;
        checked.map_err(|it| place.cannot("read", it))
    }

    async fn notes(&self) -> Result<Vec<String>> {
        let sql = format!("SELECT name FROM {} ORDER BY name", self.0.notes);
        Ok(self
            .ask_books(&sql)
            .await?
            .iter()
            .map(|row| row.get(0))
            .collect())
    }
}
