// The step before saving: what changes in the file, which objects that touches, and what it costs.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { Resource } from "../lib/resource.js";
import { cancelButton, closeDialog, isOpen, openDialog } from "../ui/dialog.js";
import { List } from "../ui/list.js";
import { badge, loading, notice, problem, prose, retry, sentence } from "../ui/parts.js";
import { toast, toastFailure } from "../ui/toast.js";
import { draft } from "./draft.js";

const NAMES_SHOWN = 30;

const FORECAST_COLUMNS = [
  { name: "Object", isHeader: true, cell: (it) => it.object },
  {
    name: "Work",
    cell: (it) => [
      it.steps.map((step) => h("p", sentence(step.description))),
      it.problem && h("p.bad-text", sentence(`${it.problem.message}; ${it.problem.hint}`)),
      !it.steps.length && !it.problem && h("span.muted", "Nothing to do"),
    ],
  },
  { name: "Rows", class: "number", cell: (it) => it.steps.map((step) => h("p", number(step.rows))) },
  { name: "API calls", class: "number", cell: (it) => it.steps.map((step) => h("p", number(step.api_calls))) },
];

export function openReview() {
  const review = new Resource(() => post("draft/review", draft.patch()));
  const steps = new List("objects", 8);

  const attempt = (work) => () => work().catch((error) => {
    review.error = error;
    if (!isOpen(view)) toastFailure(error);
  });
  const rebase = attempt(async () => {
    await draft.rebase();
    Object.assign(review, { value: null, error: null });
    await review.load();
  });
  const save = attempt(async () => {
    await draft.save();
    if (isOpen(view)) closeDialog();
    toast("Saved. The service is taking up the new config.");
  });
  const canSave = () => !draft.isSaving && !review.error && review.value?.broken.length === 0;

  function failure(error) {
    if (error.status === 409) {
      return notice("warn", "The config file has changed since these edits began",
        "Nothing was written. Your edits can be put on top of the new file, and reviewed against it.",
        h("button.button", { onclick: rebase }, "Review against the new file"));
    }
    return error.status === 422
      ? problem(error, { title: "These changes cannot be saved" })
      : problem(error, { action: retry(review) });
  }

  const view = () => ({
    title: "Review changes",
    isWide: true,
    body: [
      review.error && failure(review.error),
      !review.error && (review.value
        ? [revealed(review.value), failing(review.value), diff(review.value.changes), objects(review.value), cost(review.value.forecast, steps)]
        : loading("Checking the changes against the org…")),
    ],
    actions: [
      cancelButton("Keep editing"),
      h("button.button.primary", { onclick: save, "aria-disabled": !canSave() }, draft.isSaving ? "Saving…" : "Save"),
    ],
  });
  review.load();
  openDialog(view);
}

/** A table that already fails does not stand in the way of other changes. */
function failing({ forecast, broken }) {
  const failed = (forecast?.objects ?? []).filter((it) => it.outcome === "failed");
  const group = (tone, title, items) => items.length > 0 && notice(tone, title, [
    items.length > 1 && h("p", some(items.map((it) => it.object))),
    h("p", prose(`${items[0].object}: ${items[0].problem.message}`)),
    h("p", sentence(items[0].problem.hint)),
  ]);
  const already = failed.filter((it) => !broken.includes(it.object));
  return [
    group("bad", `These changes cannot be saved: ${count(broken.length, "table")} would fail`, failed.filter((it) => !already.includes(it))),
    group("warn", `${count(already.length, "table")} would go on failing`, already),
  ];
}

function some(names) {
  const rest = names.length - NAMES_SHOWN;
  return `${names.slice(0, NAMES_SHOWN).join(", ")}${rest > 0 ? ` and ${number(rest)} more` : ""}`;
}

function revealed({ becomes_plain: names }) {
  return names.length > 0 && notice("warn", "These fields will be stored in plain text", `No longer hashed or left out: ${names.join(", ")}.`);
}

function diff(changes) {
  const line = (tag, sign, key, value, other = null) =>
    value !== null && h(tag, h("span.sign", sign), h("span", `${key} = `, marked(value, other)));
  const lines = changes.map(({ table, key, before, after }, index) => [
    table !== changes[index - 1]?.table && h("div.context", `[${table}]`),
    line("del", "−", key, before, after),
    line("ins", "+", key, after, before),
  ]);
  return h("section", h("h3", "In the config file"),
    h("div.diff", h("div.diff-file", draft.saved.file), changes.length ? lines : h("div.context", "The file already has these changes.")));
}

/** Marks the strings that the other side lacks, since one name is hard to find in a long list. */
function marked(value, other) {
  if (other === null || !value.startsWith("[")) return value;
  const strings = /("(?:[^"\\]|\\.)*")/;
  const known = new Set(other.split(strings));
  return value.split(strings).map((part, index) => (index % 2 && !known.has(part) ? h("mark", part) : part));
}

function objects({ added, removed, changed }) {
  const group = (tone, label, names, note) => names.length > 0 && h("div",
    h("dt", badge(tone, `${number(names.length)} ${label}`)),
    h("dd",
      some(names),
      note && h("p.muted", note)));
  return h("section", h("h3", "Objects"),
    added.length + removed.length + changed.length === 0
      ? h("p.muted", "No object is added, removed or changed.")
      : h("dl.affected",
        group("good", "added", added),
        group("bad", "removed", removed, "What is stored stays, and is no longer updated."),
        group("info", "changed", changed)));
}

function cost(forecast, steps) {
  if (!forecast) return null;
  const total = (label, value) => h("div", h("dt", label), h("dd", number(value)));
  return h("section", h("h3", "Forecast for the next pass"),
    h("div.card",
      h("dl.tallies.inset",
        total("Rows", forecast.rows),
        total("API calls", forecast.api_calls),
        total("Shared calls", forecast.shared_api_calls),
        total("Bulk jobs", forecast.bulk_jobs)),
      forecast.objects.length > 0 && steps.table(forecast.objects, FORECAST_COLUMNS)));
}
