// Every option of an object that the console may set, as docs/configuration.md has them.
//
// `usual` is what applies when nothing is set. `part` is a key inside an inline table. `holds`
// says what is left of the defaults' value, where an object's own does not simply replace it.

const text = (key, label, usual, help, more) => ({ kind: "text", key, label, usual, help, ...more });
const whole = (...given) => ({ ...text(...given), kind: "number" });
const names = (...given) => ({ ...text(...given), kind: "names" });
const flag = (key, label, usual, help) => choice(key, label, [usual, !usual], help);

/** The first of `choices` is the usual one. */
function choice(key, label, choices, help, more) {
  return { kind: "choice", key, label, usual: String(choices[0]), choices, help, ...more };
}

/** A list of tables or, with `isMap`, one table. `cells` are each row's keys and examples. */
function rows(key, label, cells, help, more) {
  return { kind: "rows", key, label, usual: "none", cells, help, ...more };
}

const FROM_DESTINATION = { usual: "as in [destination]" };

export const GROUPS = [
  {
    title: "Common",
    options: [
      text("schedule", "Schedule", "5m", "An interval such as `30s`, or a cron expression in UTC."),
      whole("priority", "Priority", "0", "Higher goes first. A negative one runs only when nothing else waits."),
      text("table", "Table name", "the object's name", "Letters, digits, `_` and `-`.", { isOwnOnly: true }),
      choice("mode", "Mode", ["merge", "append", "replace"], "One row for each key, one for each version seen, or all rows read on each pass."),
      choice("deletes", "Deleted rows", ["mark", "remove"], "Keep a deleted row with `_deleted` set, or drop it."),
      text("where", "Row filter", "all rows", "A SOQL condition, such as `Type = 'Customer'`."),
      flag("history", "Keep history", false, "Also keep `<table>_history`, with a row for each version seen."),
    ],
  },
  {
    title: "The table",
    about: "Key, partitions and format",
    options: [
      text("description", "Description", "none", "Text stored with the table."),
      names("key", "Key", "Id", "Fields of a natural key to merge by."),
      names("partition_by", "Partition by", "none", "Columns to partition the files by."),
      flag("json", "Store as JSON", false, "Keep each record as JSON text in the column `record`."),
      choice("format", "Format", ["delta", "avro"], "To change it for a stored table, first move that table away.", FROM_DESTINATION),
      choice("deletion_vectors", "Deletion vectors", ["auto", "on", "off"], "They make changes cheap, but some readers refuse such tables.", FROM_DESTINATION),
    ],
  },
  {
    title: "Which rows",
    about: "Time range, first load and recycle bin",
    options: [
      text("start", "Start", "all history", "Copy versions from this date or instant, such as `2024-01-31`."),
      text("end", "End", "no end", "Copy versions before this date or instant."),
      flag("initial_load", "First load", true, "Without it, only changes are copied."),
      flag("include_deleted", "Include deleted", true, "The first load takes rows in the recycle bin, and archived ones."),
      text("chunk_start", "Least Id", "none", "The least Id to copy; with `chunk_parent`, that of a parent."),
    ],
  },
  {
    title: "Columns and values",
    about: "Fields, hashing, types and added columns",
    options: [
      names("fields", "Field rules", "all", "Rules with commas between, such as `*, !Description`.",
        { holds: "Their exclusions hold, except for a field that you name here." }),
      names("hash", "Hashed fields", "none", "Rules for fields to store as HMAC-SHA256. Needs `hash_key` in the config file.",
        { holds: "They stay hashed, except for a field that you name here after a `!`." }),
      flag("base64", "File bodies", false, "Download them into binary columns, at one API call each."),
      text("base64_max", "Largest file body", "7MB", "A larger one is stored as null and listed as an error row."),
      rows("trim", "Trim spaces", { fields: "*Name", side: "both" }, "The side is `left`, `right` or `both`. The first row that matches applies."),
      rows("types", "Column types", { field: "Score__c", type: "decimal(9,2)" }, "`string`, `boolean`, `int`, `bigint`, `double`, `decimal(P,S)`, `date` or `timestamp`.",
        { isMap: true, holds: "They apply to the fields that have no type here." }),
      rows("columns", "Added columns", { name: "Born", type: "int", sql: "year(Birthdate)" }, "Computed by a Spark SQL expression when a row is written."),
    ],
  },
  {
    title: "How rows are read",
    about: "API, cursor, slices and page sizes",
    options: [
      choice("api", "API", ["auto", "rest", "bulk", "bulk1"], "`auto` picks REST or Bulk 2.0 by volume. `bulk1` uses PK chunking."),
      names("cursor", "Cursor", "SystemModstamp, or the next best", "The watermark fields. Any one moving is a change."),
      choice("changes", "Find changes by", ["auto", "query", "updated"], "SOQL on the cursor, or getUpdated. `auto` asks getUpdated whether to query."),
      text("lookback", "Lookback", "10m", "The least overlap that each pass reads again, for late commits."),
      choice("split", "Split the first load", ["auto", "none", "id", "month"], "How it is cut into saved slices."),
      whole("chunk_size", "Rows a slice", "50000, or 100000 with bulk1", "From 100 to 250,000."),
      text("chunk_parent", "Chunk parent", "none", "For `bulk1`, the parent of a Share or History object."),
      whole("fetch_size", "Rows a page, first load", "50000", "REST keeps it between 200 and 2,000.", { part: "initial" }),
      whole("fetch_size", "Rows a page, changes", "2000", "REST keeps it between 200 and 2,000.", { part: "incremental" }),
    ],
  },
  {
    title: "Upkeep",
    about: "Formulas, reconciling, audit and schema drift",
    options: [
      text("refresh", "Refresh formulas", "24h", "How often fields that change with no timestamp are read again, or `never`."),
      names("refresh_fields", "Also refresh", "none", "Rules for more fields to treat so."),
      text("reconcile", "Reconcile", "24h", "How often Ids and timestamps are compared with the org, or `never`."),
      text("audit", "Audit", "7d", "The time in which every value is compared with the org and mended, or `never`."),
      choice("absent", "When a row vanishes", ["auto", "guard", "delete", "keep"], "For a row in no delete log: delete it unless very many go, always delete it, or keep it live. `auto` goes by the kind of object."),
      choice("drift", "When a field is added", ["backfill", "ignore", "stop"], "Fill its column for old rows, leave it out, or fail the object.", { part: "added" }),
      choice("drift", "When a field is dropped", ["keep", "drop", "stop"], "Keep its column, remove it, or fail the object.", { part: "dropped" }),
      choice("drift", "When a field is retyped", ["convert", "stop"], "Change its column's type, or fail the object.", { part: "retyped" }),
    ],
  },
];
