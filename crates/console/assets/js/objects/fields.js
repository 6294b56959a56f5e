// An object's fields. A tick is an edit to its `fields` rules.

import { draft, isSame } from "../draft/draft.js";
import { asList, excludes, hasMask, matches, ticked } from "../draft/rules.js";
import { objectPath, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { Resource } from "../lib/resource.js";
import { List } from "../ui/list.js";
import { loaded, prose, sentence } from "../ui/parts.js";
import { listingInput, staleness } from "./catalog.js";
import { ruleEditor } from "./rule-editor.js";

const FILTERS = {
  all: () => true,
  copied: (entry) => entry.status === "included",
  others: (entry) => entry.status !== "included",
};

/** No rules mean all fields. */
const orAll = (rules) => (rules.length ? rules : ["*"]);

export function fieldsSection(name) {
  const list = new List("fields");
  const editor = ruleEditor("field", "!*__c");
  const listing = new Resource(() => post(`draft/${objectPath(name)}/fields`, draft.patch()));
  /** The fields that are left when all are excluded are the key and the cursor. */
  const kept = new Resource(() => post(`draft/${objectPath(name)}/fields`, patchWithNoFields(name)));
  /** Ticks that the listing does not show yet. */
  const pending = new Map();

  const rulesIn = (selection) => asList(draft.own(name, selection)?.fields ?? selection.defaults.fields);
  const isCopied = (entry) => pending.get(entry.field) ?? entry.status === "included";
  const isKept = ({ field }) => field === "Id" ||
    Boolean(kept.value?.entries.some((it) => it.field === field && it.status === "included"));
  const isFree = (entry) => entry.status !== "unsupported" && !isKept(entry);

  function change(rules) {
    const saved = draft.own(name, draft.saved)?.fields;
    const isLike = (value) => isSame(orAll(rules), orAll(asList(value)));
    if (saved !== undefined && isLike(saved)) draft.set(name, "fields", saved);
    else draft.set(name, "fields", isLike(draft.wanted.defaults.fields) ? undefined : orAll(rules));
  }

  /** What the defaults exclude comes back only by its own name. */
  function lifting(rules, field) {
    const last = asList(draft.wanted.defaults.fields).findLast((rule) => matches(rule, field));
    return last && excludes(last) && !rules.includes(field) ? [...rules, field] : rules;
  }

  function tick(entries, isWanted) {
    let rules = orAll(rulesIn(draft.wanted));
    for (const entry of entries.filter((it) => isFree(it) && isCopied(it) !== isWanted)) {
      rules = ticked(rules, entry.field, isWanted, orAll(rulesIn(draft.saved)), { isForced: true });
      if (isWanted) rules = lifting(rules, entry.field);
      pending.set(entry.field, isWanted);
    }
    change(rules.length ? rules : ["Id"]);
  }

  function tickAll(shown, isWanted) {
    if (shown.length < listing.value.entries.length) return tick(shown, isWanted);
    const free = shown.filter(isFree).map((entry) => entry.field);
    for (const field of free) pending.set(field, isWanted);
    change(isWanted ? free.reduce(lifting, ["*"]) : ["Id"]);
  }

  /** The same fields, said the other way. */
  function follow(isFollowing) {
    const { entries } = listing.value;
    const leftOut = entries.filter((it) => isFree(it) && !isCopied(it)).map((it) => `!${it.field}`);
    const copied = entries.filter(isCopied).map((it) => it.field);
    change(isFollowing ? copied.reduce(lifting, ["*", ...leftOut]) : copied);
  }

  const columns = [
    {
      name: "Copy",
      class: "tick",
      cell: (entry) => h("input", {
        type: "checkbox",
        "aria-label": `Copy ${entry.field}`,
        checked: isCopied(entry),
        disabled: !isFree(entry),
        onchange: (event) => tick([entry], event.target.checked),
      }),
    },
    { name: "Field", isHeader: true, sort: (it) => it.field, cell: (it) => it.field },
    { name: "Label", class: "optional", sort: (it) => it.label, cell: (it) => it.label },
    { name: "Type", sort: (it) => it.kind, cell: (it) => h("span.mono.muted", it.kind) },
    {
      name: "Note",
      class: "remark optional",
      cell: (it) => h("span.muted", isKept(it) ? "Key or cursor: always copied" : sentence(it.comment)),
    },
  ];

  function browser({ entries }) {
    const shown = list.found(entries.filter(FILTERS[list.filter]), (it) => [it.field, it.label, it.kind]);
    const which = shown.length < entries.length ? `these ${number(shown.length)}` : "all";
    const bulk = (label, isWanted) =>
      h("button.link", { onclick: () => tickAll(shown, isWanted), "aria-disabled": !shown.length }, `${label} ${which}`);
    return [
      h("div.toolbar",
        list.searchBox(),
        list.filterButtons([["all", "All"], ["copied", "Copied"], ["others", "Left out"]]),
        bulk("Tick", true),
        bulk("Untick", false),
        h("span.unit", { role: "status" }, `${number(entries.filter(isCopied).length)} of ${number(entries.length)} copied`)),
      list.table(shown, columns, { key: (it) => it.field }),
    ];
  }

  function followChoice(rules) {
    const isFollowing = hasMask(orAll(rules));
    const onchange = (event) => follow(event.target.checked);
    return h("label.choice.follow",
      h("input", { type: "checkbox", checked: isFollowing, disabled: !listing.value, onchange }),
      h("span", h("strong", "Follow new fields"), h("span.muted", isFollowing
        ? "A field that the org gains is copied if a mask matches it."
        : "This is a list of plain names, so it stays fixed.")));
  }

  return () => {
    listing.follow(listingInput());
    kept.follow(listingInput(patchWithNoFields(name)));
    if (!listing.isLoading && !listing.error) pending.clear();
    const rules = rulesIn(draft.wanted);
    const isInherited = rules.length > 0 && draft.own(name)?.fields === undefined;
    const held = asList(draft.wanted.defaults.fields).filter(excludes);
    return [
      staleness(listing),
      h("div.split",
        editor({ rules: orAll(rules), listing: withStar(listing.value), change },
          isInherited && h("p.rules-note", "These come from the defaults. An edit gives this object its own."),
          held.length > 0 && h("p.rules-note",
            prose(`From the defaults, \`${held.join("`, `")}\` holds whatever the masks here say. Tick a field to bring it back.`)),
          followChoice(rules)),
        h("section.card", { "aria-label": "Fields", "aria-busy": listing.isLoading },
          loaded(listing, "Asking the org for the fields…", browser))),
    ];
  };
}

/** The service counts written rules only, and the `*` of an empty list is not one. */
function withStar(listing) {
  return listing && { ...listing, rules: [...listing.rules, { rule: "*", matched: listing.entries.length }] };
}

function patchWithNoFields(name) {
  const patch = draft.patch();
  const table = Object.keys(patch.objects).find((it) => it.toLowerCase() === name.toLowerCase()) ?? name;
  return { ...patch, objects: { ...patch.objects, [table]: { ...patch.objects[table], fields: ["Id"] } } };
}
