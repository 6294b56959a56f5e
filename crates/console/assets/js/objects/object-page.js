// One of the org's objects: its fields, its options and a preview.

import { draft } from "../draft/draft.js";
import { excludesByName } from "../draft/rules.js";
import { h } from "../lib/dom.js";
import { overview } from "../service.js";
import { empty, heading, notice, sentence, tabs } from "../ui/parts.js";
import { catalog, isSelected, select, withDraft } from "./catalog.js";
import { fieldsSection } from "./fields.js";
import { optionsForm } from "./options-form.js";
import { previewSection } from "./preview.js";

export function objectPage(name, signal) {
  const panels = { fields: fieldsSection(name), options: optionsForm(name), preview: previewSection(name) };
  const isIt = (it) => it.object.toLowerCase() === name.toLowerCase();
  draft.watch(signal);

  function body(entry, tab) {
    if (catalog.value && !entry) {
      const back = h("a.button", { href: "#/objects" }, "Browse the objects");
      return h("div.card", empty("The org has no such object", "It may be gone, or hidden from the user that downpour logs in as.", back));
    }
    const chosen = Object.hasOwn(panels, tab) ? tab : "fields";
    const options = Object.keys(draft.own(name) ?? {}).length;
    return [
      tabs(`#/objects/${name}`, [["fields", "Fields"], ["options", "Options", options], ["preview", "Preview"]], chosen),
      entry?.status === "unsupported" && notice("warn", "This object cannot be copied", sentence(entry.comment)),
      !isSelected(name) && chosen !== "preview" && notice("info", "This object is not selected",
        excludesByName(draft.wanted.rules, name)
          ? "Its fields and options are kept, and apply once you tick it."
          : `Changing a field or an option writes \`[objects.${name}]\`, which also selects it.`),
      h("div.page", { key: chosen }, panels[chosen]()),
    ];
  }

  function view(tab) {
    const entry = catalog.value?.entries.find(isIt);
    const onchange = (event) => select(entry.object, event.target.checked);
    return [
      heading(entry?.object ?? name, {
        parent: ["#/objects", "Objects"],
        beside: entry && entry.label !== entry.object && h("span.muted", entry.label),
        actions: entry && [
          overview.value?.tables.some(isIt) && h("a.button", { href: `#/tables/${name}` }, "Open its table"),
          h("label.button", h("input", { type: "checkbox", checked: isSelected(name), onchange }), "Copy this object"),
        ],
      }),
      withDraft(() => body(entry, tab)),
    ];
  }

  return { title: name, section: "objects", view };
}
