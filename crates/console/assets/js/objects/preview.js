// An object's schema and first rows as the draft would store them.

import { draft } from "../draft/draft.js";
import { objectPath, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { Resource } from "../lib/resource.js";
import { List, table, valueColumn } from "../ui/list.js";
import { empty, loading, problem, prose, retry, segments } from "../ui/parts.js";
import { isSelected, listingInput } from "./catalog.js";

const SCHEMA_COLUMNS = [
  { name: "Column", isHeader: true, cell: (it) => it.name },
  { name: "Type", cell: (it) => h("span.mono.muted", it.type) },
  { name: "Comment", cell: (it) => it.comment },
];

export function previewSection(name) {
  const list = new List("columns", 25);
  let mode = "rows";

  /** An object can be looked at before it is chosen. */
  const patch = () => ({ ...draft.patch(), ...(isSelected(name) ? {} : { rules: [...draft.wanted.rules, name] }) });
  const preview = new Resource(() => post(`draft/${objectPath(name)}/preview`, patch()));

  function rows(sample, schema) {
    if (!sample.rows.length) return empty("No rows", "The org has none, or `where`, `start` and `end` leave none.");
    if (!schema.length) return list.nothingFound();
    const column = (it) => ({
      ...valueColumn(it.name, sample.columns.indexOf(it.name)),
      name: [it.name, h("span.column-type", it.type)],
    });
    return [table("Sample rows", sample.rows, list.pageOf(schema).map(column)), list.pager(schema.length)];
  }

  function result({ table: tableName, schema, sample }) {
    const found = list.found(schema, (it) => [it.name, it.type, it.comment]);
    return [
      h("div.toolbar",
        list.searchBox(),
        segments("View", [["rows", "Rows"], ["schema", "Schema"]], mode, (choice) => (mode = choice)),
        h("span.unit", prose(`\`${tableName}\` · ${count(schema.length, "column")} · a sample of ${count(sample.rows.length, "row")}`))),
      h("div", { key: mode }, mode === "rows" ? rows(sample, found) : list.table(found, SCHEMA_COLUMNS)),
    ];
  }

  return () => {
    preview.follow(listingInput(patch()));
    const { isLoading, error, value } = preview;
    if (error && !isLoading) return problem(error, { title: "No preview can be made", action: retry(preview) });
    return h("section.card", { "aria-label": "Preview" }, isLoading ? loading("Reading a few rows from the org…") : result(value));
  };
}
