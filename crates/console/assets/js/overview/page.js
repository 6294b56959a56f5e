// The overview: the whole copy at a glance, then each table.

import { h } from "../lib/dom.js";
import { NONE, count, number, span, sum } from "../lib/format.js";
import { overview } from "../service.js";
import { needsAttention, nextPass, progressOf, stateBadge, stateOf } from "../table/state.js";
import { List } from "../ui/list.js";
import { card, empty, figure, heading, loading, meter, sentence } from "../ui/parts.js";
import { activitySection } from "./activity.js";

const list = new List("tables", 25);

const FILTERS = {
  all: () => true,
  working: (table) => table.phase !== "idle",
  attention: needsAttention,
};
const WORST_FIRST = ["bad", "warn", "info", "", "good"];

const COLUMNS = [
  {
    name: "Object",
    isHeader: true,
    sort: (it) => it.object,
    cell: (it) => [
      h("a", { href: `#/tables/${it.object}` }, it.object),
      it.table !== it.object && h("span.aside", ` as ${it.table}`),
    ],
  },
  { name: "State", class: "fixed", sort: (it) => WORST_FIRST.indexOf(stateOf(it)[0]), cell: stateBadge },
  { name: "Rows", class: "number", sort: (it) => it.rows, cell: (it) => number(it.rows) },
  { name: "Lag", class: "number fixed", sort: (it) => it.lag_seconds ?? -1, cell: (it) => span(it.lag_seconds) },
  { name: "Next pass", class: "number fixed optional", sort: (it) => Date.parse(it.next_at) || 0, cell: nextPass },
  { name: "Progress or last error", class: "remark optional", cell: remark },
];

export function overviewPage(signal) {
  const activity = activitySection(signal);
  const view = () => [
    heading("Overview", { text: overview.value && summary(overview.value), actions: activity.rangeButtons() }),
    overview.value
      ? [figures(overview.value), activity.view(overview.value), tables(overview.value)]
      : !overview.error && loading("Asking the service…"),
  ];
  return { title: "Overview", section: "overview", view };
}

function summary({ tables, org_id: org, connection_problem: isCutOff }) {
  const troubled = tables.filter(needsAttention).length;
  const waiting = tables.filter((table) => !table.complete_to && table.outcome !== "skipped").length;
  if (!tables.length) return org ? "Nothing is being copied yet." : "Waiting for the first login to the org.";
  if (overview.error) return "This is how the tables stood when the service last answered.";
  if (isCutOff) return "Nothing is synced until downpour can connect.";
  if (troubled) return `${count(troubled, "table needs", "tables need")} attention.`;
  return waiting ? `${count(waiting, "table is", "tables are")} still to be loaded.` : "Every table is following the org.";
}

function figures({ tables, allowance }) {
  const tally = (test) => tables.filter(test).length;
  const [troubled, healthy] = [tally(needsAttention), tally((it) => it.outcome === "complete")];
  const [slowest] = tables.filter((it) => it.lag_seconds !== null).sort((a, b) => b.lag_seconds - a.lag_seconds);
  const changes = sum(tables, ({ totals }) => totals.added + totals.changed + totals.deleted);
  return h("dl.figures",
    figure("Tables", number(tables.length), troubled
      ? h("span.state.bad", count(troubled, "needs attention", "need attention"))
      : h("span.state", { class: healthy > 0 && "good" }, `${number(healthy)} healthy`)),
    figure("Rows stored", number(sum(tables, (it) => it.rows)), `${number(changes)} written since the start`),
    figure("Longest lag", span(slowest?.lag_seconds), slowest?.object ?? "No table is loaded"),
    budget(allowance));
}

function budget(allowance) {
  if (!allowance) return figure("API budget used", NONE, "Known after the first call");
  const share = allowance.used / Math.max(allowance.budget, 1);
  const tone = share >= 1 ? "bad" : share >= 0.85 && "warn";
  return figure("API budget used",
    [`${Math.round(share * 100)}%`, meter("API budget used", share, { role: "meter", tone })],
    `${number(allowance.used)} of ${number(allowance.budget)} calls`);
}

function tables({ tables, org_id: org }) {
  if (!tables.length) {
    const choose = h("a.button.primary", { href: "#/objects" }, "Choose objects");
    return card("Tables", {}, org
      ? empty("No tables yet", "Tick the objects to copy, and their first load starts when you save.", choose)
      : empty("Not connected yet", "The tables appear once downpour has logged in to the org."));
  }
  const troubledFirst = tables.toSorted((a, b) => needsAttention(b) - needsAttention(a));
  const shown = list.found(troubledFirst.filter(FILTERS[list.filter]), (it) => [it.object, it.table]);
  const filters = list.filterButtons([["all", "All"], ["working", "At work"], ["attention", "Need attention"]]);
  return card("Tables", { aside: h("div.actions", list.searchBox(), filters) },
    list.table(shown, COLUMNS, { key: (it) => it.object }));
}

function remark(table) {
  const { problem } = table;
  const tone = table.outcome === "failed" ? "bad-text" : "muted";
  return progressOf(table) ?? (problem
    ? h("span.clamped", { class: tone, title: problem.message }, sentence(problem.message))
    : h("span.muted", NONE));
}
