// The org's objects, to be chosen by rule or by tick.

import { draft } from "../draft/draft.js";
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { cancelButton, closeDialog, openDialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { List } from "../ui/list.js";
import { badge, heading, loaded, problem, sentence } from "../ui/parts.js";
import { toast, toastFailure } from "../ui/toast.js";
import { catalog, isSelected, refreshCatalog, select, staleness, withDraft } from "./catalog.js";
import { ruleEditor } from "./rule-editor.js";

const list = new List("objects");

const FILTERS = {
  all: () => true,
  selected: (entry) => entry.status !== "excluded",
  others: (entry) => entry.status === "excluded",
  custom: (entry) => entry.object.includes("__"),
};

const COLUMNS = [
  {
    name: "Copy",
    class: "tick",
    cell: ({ object }) => h("input", {
      type: "checkbox",
      "aria-label": `Copy ${object}`,
      checked: isSelected(object),
      onchange: (event) => select(object, event.target.checked),
    }),
  },
  { name: "Object", isHeader: true, sort: (it) => it.object, cell: (it) => h("a", { href: `#/objects/${it.object}` }, it.object) },
  { name: "Label", class: "optional", sort: (it) => it.label, cell: (it) => it.label },
  { name: "Status", class: "remark", cell: status },
];

export function objectsPage(signal) {
  const editor = ruleEditor("object", "*__c");
  draft.watch(signal);
  const refresh = () => refreshCatalog().then(() => toast("Asking the org for its objects again."), toastFailure);
  const view = () => [
    heading("Objects", {
      text: "Choose what to copy. Open an object for its fields, options and a preview.",
      actions: draft.saved && [
        h("button.button", { onclick: refresh }, icon("sync"), "Refresh"),
        h("button.button", { onclick: openDownload }, icon("download"), "Download list…"),
      ],
    }),
    withDraft(() => [
      staleness(catalog),
      h("div.split",
        editor({
          rules: draft.wanted.rules,
          listing: catalog.value,
          change: (rules) => (draft.wanted.rules = rules),
          whenEmpty: "No rules yet. Add one, or tick an object.",
        }),
        h("section.card", { "aria-label": "The org's objects", "aria-busy": catalog.isLoading },
          loaded(catalog, "Asking the org for its objects…", browser))),
    ]),
  ];
  return { title: "Objects", section: "objects", view };
}

function browser({ entries }) {
  const copied = entries.filter((entry) => entry.status === "included").length;
  const shown = list.found(entries.filter(FILTERS[list.filter]), (it) => [it.object, it.label]);
  return [
    h("div.toolbar",
      list.searchBox(),
      list.filterButtons([["all", "All"], ["selected", "Selected"], ["others", "Not selected"], ["custom", "Custom"]]),
      h("span.unit", { role: "status" }, `${number(copied)} of ${number(entries.length)} copied`)),
    list.table(shown, COLUMNS, { key: (it) => it.object }),
  ];
}

function status({ object, status, comment }) {
  if (status === "excluded") return h("span.muted", sentence(comment));
  if (status === "unsupported") return [badge("warn", "Cannot be copied"), h("p.muted", comment)];
  const own = draft.own(object);
  return [badge("good", "Copied"), own && h("span.aside", count(Object.keys(own).length, "option"))];
}

function openDownload() {
  let [withFields, isBusy, failure] = [false, false, null];
  async function download() {
    [isBusy, failure] = [true, null];
    try {
      const response = await send(`draft/list?fields=${withFields}`, { method: "POST", body: draft.patch() });
      saveFile(withFields ? "fields.csv" : "objects.csv", await response.blob());
      closeDialog();
    } catch (error) {
      failure = error;
    }
    isBusy = false;
  }
  const choice = (value, label, text) => h("label.choice",
    h("input", { type: "radio", name: "depth", checked: withFields === value, onchange: () => (withFields = value) }),
    h("span", h("strong", label), h("span.muted", text)));
  openDialog(() => ({
    title: "Download the list",
    body: [
      h("div.stack", { role: "radiogroup", "aria-label": "What to list" },
        choice(false, "Objects", "Each of the org's objects, and what the rules make of it."),
        choice(true, "Objects and fields", "Also each field of the selected objects. Describing them costs API calls.")),
      draft.changes() > 0 && h("p.muted", "The list follows your unsaved changes."),
      failure && problem(failure),
    ],
    actions: [
      cancelButton(),
      h("button.button.primary", { onclick: download, "aria-disabled": isBusy }, isBusy ? "Preparing…" : "Download CSV"),
    ],
  }));
}

function saveFile(name, blob) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
