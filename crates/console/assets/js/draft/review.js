// The step before saving: what changes in the file, which objects that touches, and what it costs.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { Resource } from "../lib/resource.js";
import { cancelButton, closeDialog, openDialog } from "../ui/dialog.js";
import { List } from "../ui/list.js";
import { badge, loading, notice, problem, retry, sentence } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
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
  // A text box hands over its value when it loses focus.
  const opener = document.activeElement;
  opener.blur();
  opener.focus({ preventScroll: true });

  const review = new Resource(() => post("draft/review", draft.patch()));
  const steps = new List("objects", 8);
  let isSaving = false;

  const attempt = (work) => () => work().catch((error) => (review.error = error));
  const rebase = attempt(async () => {
    await draft.rebase();
    Object.assign(review, { value: null, error: null });
    await review.load();
  });
  const save = attempt(async () => {
    isSaving = true;
    await draft.save().finally(() => (isSaving = false));
    closeDialog();
    toast("Saved. The service is taking up the new config.");
  });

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

  review.load();
  openDialog(() => ({
    title: "Review changes",
    isWide: true,
    body: [
      review.error && failure(review.error),
      !review.error && (review.value
        ? [revealed(review.value.forecast), diff(review.value.changes), objects(review.value), cost(review.value.forecast, steps)]
        : loading("Checking the changes against the org…")),
    ],
    actions: [
      cancelButton("Keep editing"),
      h("button.button.primary", { onclick: save, "aria-disabled": isSaving || !review.value || Boolean(review.error) },
        isSaving ? "Saving…" : "Save"),
    ],
  }));
}

function revealed(forecast) {
  const names = (forecast?.objects ?? []).flatMap((it) => it.becomes_plain.map((field) => `${it.object}.${field}`));
  return names.length > 0 && notice("warn", "These fields will be stored in plain text", `No longer hashed or left out: ${names.join(", ")}.`);
}

function diff(changes) {
  const line = (tag, sign, key, value, other = null) =>
    value !== null && h(tag, h("span.sign", sign), h("span", key && `${key} = `, marked(value, other)));
  const lines = changes.map(({ table, key, before, after }, index) => [
    key === null ? line("del", "−", null, `[${table}]`) : table !== changes[index - 1]?.table && h("div.context", `[${table}]`),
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
      names.slice(0, NAMES_SHOWN).join(", "),
      names.length > NAMES_SHOWN && ` and ${number(names.length - NAMES_SHOWN)} more`,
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
