// An ordered list of rules, each with how many names it matches.

import { excludes, matches } from "../draft/rules.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { List } from "../ui/list.js";
import { card, prose, tool } from "../ui/parts.js";

/** `noun` is what the rules choose among, and `example` a mask for it. */
export function ruleEditor(noun, example) {
  const pages = new List("rules", 12);
  let typed = "";

  function row(rules, index, counts, change) {
    const rule = rules[index];
    const matched = counts.find((it) => it.rule === rule.trim())?.matched;
    const moveTo = (place) => () => {
      change(rules.toSpliced(index, 1).toSpliced(place, 0, rule));
      pages.reveal(place);
    };
    const remove = (event) => {
      const item = event.currentTarget.closest("li");
      const heir = (item.nextElementSibling ?? item.previousElementSibling)?.querySelector("button:last-child");
      (heir ?? document.getElementById("new-rule")).focus();
      change(rules.toSpliced(index, 1));
    };
    const repeats = rules.slice(0, index).filter((it) => it === rule).length;
    return h("li", { key: `${repeats} ${rule}`, class: excludes(rule) && "excludes" },
      h("code", rule),
      h("span.matched", { class: matched === 0 && "warn-text" }, matched === undefined ? "…" : count(matched, "match", "matches")),
      h("span.tools",
        tool("up", `Move ${rule} up`, moveTo(index - 1), index === 0),
        tool("down", `Move ${rule} down`, moveTo(index + 1), index === rules.length - 1),
        tool("close", `Remove ${rule}`, remove)));
  }

  function adder(rules, names, change) {
    const rule = typed.trim();
    const onsubmit = (event) => {
      event.preventDefault();
      if (!rule) return;
      change([...rules, rule]);
      pages.reveal(rules.length);
      event.target.reset();
      typed = "";
    };
    const found = rule ? names.filter((name) => matches(rule, name)) : [];
    const some = `${found.slice(0, 3).join(", ")}${found.length > 3 ? ` and ${number(found.length - 3)} more` : ""}`;
    return h("form.adder", { onsubmit },
      h("input.mono", {
        id: "new-rule",
        "aria-label": "New rule",
        "aria-describedby": "rule-help",
        placeholder: example,
        autocomplete: "off",
        spellcheck: "false",
        value: typed,
        oninput: (event) => (typed = event.target.value),
      }),
      h("button.button", "Add rule"),
      h("p.muted", { id: "rule-help", role: "status" }, rule
        ? `Matches ${count(found.length, noun)}${found.length ? `: ${some}` : ""}`
        : prose("`*` is any run of characters, `?` is one, and `!` in front excludes.")));
  }

  /** `listing` is the service's answer, and `change` takes the new list. */
  return ({ rules, listing, change, whenEmpty }, ...extras) => {
    const names = listing?.entries.map((entry) => entry.field ?? entry.object) ?? [];
    const shown = pages.pageOf([...rules.keys()]);
    return card("Rules", { text: "From top to bottom; the last match wins." },
      rules.length
        ? h("ol.rules", shown.map((index) => row(rules, index, listing?.rules ?? [], change)))
        : h("p.rules-note", whenEmpty),
      pages.pager(rules.length),
      rules.length > 0 && excludes(rules[0]) &&
        h("p.rules-note.warn-text", `The first rule excludes, so every other ${noun} is included.`),
      adder(rules, names, change),
      extras);
  };
}
