// A table's tabs: passes, batches, partitions, schema changes and error rows.

import { h } from "../lib/dom.js";
import { NONE, capital, compact, number, took } from "../lib/format.js";
import { List, valueColumn } from "../ui/list.js";
import { badge, empty, loaded, prose, sentence, tabs, time } from "../ui/parts.js";
import { ACTIVITIES, OUTCOMES } from "./state.js";

const tally = (name, key, extra = "") => ({
  name,
  class: `number ${extra}`,
  cell: (it) => (it[key] ? number(it[key]) : h("span.muted", "0")),
});
const COUNTS = [tally("Added", "added"), tally("Changed", "changed"), tally("Deleted", "deleted")];

const PASS_COLUMNS = [
  { name: "Ended", class: "tight", cell: (it) => time(it.at) },
  {
    name: "Kind",
    class: "tight",
    cell: (it) => [
      capital(it.kind),
      it.times > 1 && h("span.aside", { title: "Passes in a row that ended like this" }, `× ${number(it.times)}`),
    ],
  },
  { name: "Outcome", cell: (it) => badge(...OUTCOMES[it.outcome]) },
  ...COUNTS,
  tally("Own calls", "api_calls", "optional"),
  { name: "Took", class: "number optional", cell: (it) => took(it.seconds) },
  {
    name: "Notes",
    class: "remark",
    cell: (it) => [
      it.problem && h("p", { class: it.outcome === "failed" && "bad-text" }, sentence(it.problem.message)),
      it.notices.map((text) => h("p.muted", sentence(text))),
    ],
  },
];

const BATCH_COLUMNS = [
  { name: "Batch", class: "tight", cell: (it) => number(it.number) },
  { name: "Saved", class: "tight", cell: (it) => time(it.saved_at) },
  { name: "Kind", cell: (it) => ACTIVITIES[it.activity] },
  { name: "Slice", cell: (it) => it.slice ?? h("span.muted", NONE) },
  ...COUNTS,
  tally("Value errors", "value_errors"),
];

const MONTH_COLUMNS = [
  { name: "Month", cell: (it) => it.month },
  { name: "State", cell: (it) => (it.is_closed ? badge("", "Closed") : badge("info", "Open")) },
  tally("Rows", "rows"),
];

const SCHEMA_COLUMNS = [
  { name: "Found", class: "tight fixed", cell: (it) => time(it.at) },
  { name: "Change", cell: (it) => prose(it.change) },
];

export function recordsSection(name, stored) {
  const [passes, batches, months, changes, errors] =
    ["passes", "batches", "months", "changes", "error rows"].map((noun) => new List(noun, 10));

  const ofStored = (view) => () => loaded(stored, "Reading the destination…", view);
  const panels = {
    passes: (table) => (table.passes.length
      ? passes.table(table.passes, PASS_COLUMNS, { key: (it) => `${it.kind} ${it.at}` })
      : empty("No pass has ended yet", "Passes are listed from when the service started.")),
    batches: ofStored((it) => (it.batches.length
      ? batches.table(it.batches.toReversed(), BATCH_COLUMNS, { key: (batch) => batch.number })
      : empty("No batches yet", "Each commit of rows is listed here."))),
    partitions: ofStored((it) => (it.months.length
      ? months.table(it.months.toReversed(), MONTH_COLUMNS)
      : empty("No monthly partitions", 'With `split = "month"`, each month and its rows are listed here.'))),
    schema: ofStored((it) => (it.schema_changes.length
      ? changes.table(it.schema_changes.toReversed(), SCHEMA_COLUMNS)
      : empty("No schema changes", "Fields that come, go or change their type in the org are listed here."))),
    errors: ofStored(({ error_rows: { columns, rows }, value_errors: total, table }) => (rows.length
      ? [
        total > rows.length && h("p.inset.muted", prose(`The first ${rows.length} of ${number(total)}. \`${table}_error\` has them all.`)),
        errors.table(rows, columns.map(valueColumn)),
      ]
      : empty("No error rows", "A value that does not fit its column is listed here, and its row is kept."))),
  };

  return (table, tab) => {
    const chosen = Object.hasOwn(panels, tab) ? tab : "passes";
    const { months, schema_changes: schema, value_errors: valueErrors } = stored.value ?? {};
    return h("section.card", { "aria-label": "History" },
      tabs(`#/tables/${name}`, [
        ["passes", "Recent passes"],
        ["batches", "Batches"],
        ["partitions", "Partitions", months?.length],
        ["schema", "Schema changes", schema?.length],
        ["errors", "Error rows", valueErrors && compact(valueErrors)],
      ], chosen),
      h("div", { key: chosen }, panels[chosen](table)));
  };
}
