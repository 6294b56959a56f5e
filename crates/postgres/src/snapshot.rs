//! A table as the bookkeeping and the server's catalog describe it.

use downpour_destination::{Error, Format, ID_COLUMN, Layout, Stored, arrow_schema};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use crate::books::Place;
use crate::failure::{Failure, Outcome, unusable};
use crate::shape::{Shape, column_type, sql_type};
use crate::sql::{literal, shorten};

pub const EDIT_TRIGGER: &str = "_downpour_note_edit";
/// The comment of a column that was added ahead of a commit, until that commit stands.
pub const UNFINISHED_COMMENT: &str = "downpour is adding this column";

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub stored: Stored,
    /// With our columns as they really are, which someone else may have changed.
    pub shape: Shape,
    /// Every column of the table, the user's own included.
    pub physical: Vec<Physical>,
    pub is_behind_view: bool,
    pub lacks_view: bool,
    pub primary_key: Option<String>,
    pub is_watched: bool,
    pub edits: u64,
    /// Changes with anything that could move a row.
    version: String,
}

#[derive(Clone, Debug)]
pub struct Physical {
    pub name: String,
    pub sql_type: String,
    pub is_unfinished: bool,
}

/// The bookkeeping's row `b`, if its table is still there, and the count `e.edits`.
fn entry(place: &Place) -> String {
    let (tables, edits) = (&place.books.tables, &place.books.edits);
    format!(
        "{tables} b, LATERAL (SELECT count(*) AS edits FROM {edits} WHERE relation = b.relation) e
         WHERE b.name = {} AND b.relation IN (to_regclass({}), to_regclass({}))",
        literal(&place.key),
        literal(&place.shown),
        literal(&place.storage(true)),
    )
}

const VERSION: &str = "concat_ws(' ', b.revision, e.edits, pg_relation_filenode(b.relation))";

/// Fails as stale unless the table is as `snapshot` has it, or is absent as that is.
pub async fn ensure_current(
    client: &Client,
    place: &Place,
    snapshot: Option<&Snapshot>,
) -> Outcome {
    let sql = format!("SELECT {VERSION} FROM {}", entry(place));
    let now = client.query_typed_opt(&sql, &[]).await?;
    let is_same = now.as_ref().map(|row| row.get(0)) == snapshot.map(|it| it.version.as_str());
    is_same.then_some(()).ok_or(Failure::Stale)
}

impl Snapshot {
    /// `None` if there is no such table. Fails if the name is another's.
    pub async fn open(place: &Place) -> Outcome<Option<Self>> {
        let pool = &place.books.pool;
        let _turn = pool.turn().await;
        let connection = place.books.begin_opening().await?;
        let opened = Self::open_on(&connection, place).await;
        pool.release(connection).await;
        opened
    }

    async fn open_on(client: &Client, place: &Place) -> Outcome<Option<Self>> {
        let books = &place.books;
        let sql = "SELECT coalesce(bool_or(c.relname = '_downpour_tables'), false),
                          coalesce(bool_or(c.relname = $2), false)
                   FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                   WHERE n.nspname = $1::name AND c.relname IN ('_downpour_tables', $2::name)";
        let name = shorten(&place.key);
        let parameters = [
            (&books.schema_name as _, Type::TEXT),
            (&name as _, Type::TEXT),
        ];
        let found = client.query_typed_one(sql, &parameters).await?;
        let (has_books, is_taken): (bool, bool) = (found.get(0), found.get(1));
        if has_books && let Some(snapshot) = Self::load(client, place).await? {
            return Ok(Some(snapshot));
        }
        // Asked again, since a table of ours may have been discarded in between.
        if is_taken && client.query_typed_one(sql, &parameters).await?.get(1) {
            return Err(foreign(place));
        }
        if has_books {
            refuse_namesake(client, place).await?;
        }
        Ok(None)
    }

    pub async fn load(client: &Client, place: &Place) -> Outcome<Option<Self>> {
        let sql = format!(
            "SELECT b.revision, b.commits, b.rows, b.shape, b.checkpoint, e.edits,
                {VERSION} AS version,
                pg_total_relation_size(b.relation) AS bytes,
                b.relation IS DISTINCT FROM to_regclass($1) AS is_behind_view,
                (SELECT relkind::text FROM pg_class WHERE oid = to_regclass($1)) AS shown_kind,
                (SELECT conname::text FROM pg_constraint
                 WHERE conrelid = b.relation AND contype = 'p') AS primary_key,
                EXISTS (SELECT FROM pg_trigger WHERE tgrelid = b.relation
                        AND tgname = '{EDIT_TRIGGER}' AND tgenabled <> 'D') AS is_watched,
                (SELECT json_agg(json_build_array(attname, format_type(atttypid, atttypmod),
                            d.description IS NOT DISTINCT FROM '{UNFINISHED_COMMENT}') ORDER BY attnum)
                 FROM pg_attribute LEFT JOIN pg_description d
                    ON (d.objoid, d.classoid, d.objsubid) = (attrelid, 'pg_class'::regclass, attnum)
                 WHERE attrelid = b.relation AND attnum > 0 AND NOT attisdropped)::text AS columns
             FROM {}",
            entry(place)
        );
        let Some(row) = client
            .query_typed_opt(&sql, &[(&place.shown, Type::TEXT)])
            .await?
        else {
            return Ok(None);
        };
        let mut snapshot = Self::of(&row, place)?;
        if snapshot.stored.disturbed {
            let sql = format!(
                "SELECT count(*) FROM {}",
                place.storage(snapshot.is_behind_view)
            );
            snapshot.stored.rows = client.query_typed_one(&sql, &[]).await?.get::<_, i64>(0) as u64;
        }
        Ok(Some(snapshot))
    }

    fn of(row: &Row, place: &Place) -> Outcome<Self> {
        let number = |name: &str| row.get::<_, Option<i64>>(name).unwrap_or(0) as u64;
        let saved: Shape = serde_json::from_str(row.get("shape")).map_err(|_| {
            unusable(
                format!("cannot make sense of the record of `{}`", place.location()),
                "a newer downpour may have written it; upgrade this one",
            )
        })?;
        let columns: Option<Vec<(String, String, bool)>> = row
            .get::<_, Option<&str>>("columns")
            .and_then(|json| serde_json::from_str(json).ok());
        let physical = |(name, sql_type, is_unfinished)| Physical {
            name,
            sql_type,
            is_unfinished,
        };
        let physical = Vec::from_iter(columns.into_iter().flatten().map(physical));
        let shape = as_it_is(&saved, &physical, place)?;

        let (is_behind_view, is_watched): (bool, bool) =
            (row.get("is_behind_view"), row.get("is_watched"));
        let lacks_view = match row.get("shown_kind") {
            None => true,
            Some("v") => false,
            Some(_) if is_behind_view => return Err(foreign(place)),
            Some(_) => false,
        };
        let stored = Stored {
            checkpoint: row.get::<_, Vec<u8>>("checkpoint").into(),
            revision: number("revision"),
            schema: arrow_schema(&shape.columns),
            description: shape.description.clone(),
            partition_by: Vec::new(),
            rows: number("rows"),
            disturbed: number("edits") > 0 || shape != saved || !is_watched || lacks_view,
            layout: Layout {
                format: Format::Postgres,
                version: number("commits").saturating_sub(1),
                bytes: number("bytes"),
                ..Layout::default()
            },
        };
        Ok(Self {
            primary_key: row.get("primary_key"),
            edits: number("edits"),
            version: row.get("version"),
            stored,
            shape,
            physical,
            is_behind_view,
            lacks_view,
            is_watched,
        })
    }

    pub fn physical(&self, column: &str) -> Option<&Physical> {
        let name = shorten(column);
        self.physical.iter().find(|physical| physical.name == name)
    }
}

fn foreign(place: &Place) -> Failure {
    let location = place.location();
    Error::Foreign { location }.into()
}

/// Without the columns that someone else has dropped, and with the types that they have chosen.
fn as_it_is(saved: &Shape, physical: &[Physical], place: &Place) -> Outcome<Shape> {
    let mut shape = Shape {
        columns: Vec::new(),
        ..saved.clone()
    };
    for mut column in saved.columns.iter().cloned() {
        let (name, ours) = (shorten(&column.name), sql_type(column.ty));
        let Some(now) = physical
            .iter()
            .find(|it| it.name == name && !it.is_unfinished)
        else {
            continue;
        };
        if now.sql_type != ours {
            column.ty = column_type(&now.sql_type).ok_or_else(|| {
                unusable(
                    format!(
                        "someone else changed `{name}` of `{}` to {}",
                        place.location(),
                        now.sql_type
                    ),
                    format!("change it back to {ours}, or drop the column to have it filled again"),
                )
            })?;
        }
        shape.columns.push(column);
    }
    match shape.column(ID_COLUMN) {
        Some(id) if sql_type(id.ty) == "text" => Ok(shape),
        _ => Err(unusable(
            format!(
                "`{}` no longer has the text column `{ID_COLUMN}`",
                place.location()
            ),
            "restore that column, or drop the table to have it loaded again",
        )
        .into()),
    }
}

/// A change of case in the config would otherwise leave the old table behind, looking current.
async fn refuse_namesake(client: &Client, place: &Place) -> Outcome {
    let sql = format!(
        "SELECT name FROM {} b JOIN pg_class c ON c.oid = b.relation
         WHERE lower(name) = lower($1) AND name <> $1 LIMIT 1",
        place.books.tables
    );
    match client
        .query_typed_opt(&sql, &[(&place.key, Type::TEXT)])
        .await?
    {
        Some(row) if !place.is_hidden() => {
            let other: &str = row.get(0);
            Err(unusable(
                format!(
                    "`{}` differs only in case from `{}`",
                    place.key,
                    place.books.location(other)
                ),
                format!("spell the table `{other}`, or give it another name"),
            )
            .into())
        }
        _ => Ok(()),
    }
}
