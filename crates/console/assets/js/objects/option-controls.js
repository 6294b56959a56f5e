// The control for each kind of option. Each takes `{ option, value, inherited, set, props }`, where
// `inherited` is text and a value of `undefined` is not set.

import { asList } from "../draft/rules.js";
import { h } from "../lib/dom.js";
import { tool } from "../ui/parts.js";

const NO_NAMES = "[]";

export function asText(value) {
  if (value === undefined) return "";
  if (Array.isArray(value)) return value.map(asText).join(", ") || NO_NAMES;
  if (typeof value !== "object") return String(value);
  return `{ ${Object.entries(value).map(([key, item]) => `${key} = ${asText(item)}`).join(", ")} }`;
}

const parseNames = (text) => (text === NO_NAMES ? [] : text.split(",").map((it) => it.trim()).filter(Boolean));

/** What is not a number goes as it was typed, so that the service says what is wrong with it. */
const parseNumber = (text) => (/^[-+]?\d{1,15}$/.test(text) ? Number(text) : text);

function input(parse) {
  return ({ value, inherited, set, props }) => h("input", {
    ...props,
    value: asText(value),
    placeholder: inherited,
    autocomplete: "off",
    spellcheck: "false",
    oninput: ({ target }) => set(target.value.trim() ? parse(target.value.trim()) : undefined),
  });
}

function choice({ option, value, inherited, set, props }) {
  const onchange = ({ target }) => set(option.choices.find((it) => String(it) === target.value));
  return h("select", { ...props, value: asText(value).toLowerCase(), class: value === undefined && "unset", onchange },
    h("option", { value: "" }, `Not set (${inherited})`),
    option.choices.map((it) => h("option", { value: String(it) }, String(it))));
}

/** Rows of text boxes, with a blank one at the end to add to them. */
function rows({ option, value, set, props }) {
  const keys = Object.keys(option.cells);
  const entries = option.isMap
    ? Object.entries(value ?? {})
    : asList(value).map((entry) => keys.map((key) => asText(entry[key])));

  function store(changed) {
    const filled = changed.filter((cells) => cells.some(Boolean));
    const parse = (key, text) => (key === "fields" && text.includes(",") ? parseNames(text) : text);
    const entry = (cells) => Object.fromEntries(keys.flatMap((key, at) => (cells[at] ? [[key, parse(key, cells[at])]] : [])));
    if (!filled.length) set(undefined);
    else set(option.isMap ? Object.fromEntries(filled) : filled.map(entry));
  }

  const row = (cells, index) => h("div.entry",
    keys.map((key, at) => h("input.mono", {
      id: index + at === 0 ? props.id : null,
      "aria-label": `${option.label}: ${key} ${index + 1}`,
      placeholder: option.cells[key],
      spellcheck: "false",
      value: cells[at],
      onchange: ({ target }) => store(entries.toSpliced(index, 1, cells.with(at, target.value.trim()))),
    })),
    tool("close", `${option.label}: remove row ${index + 1}`, () => store(entries.toSpliced(index, 1)), index === entries.length));

  return h("div.entries", { role: "group", "aria-describedby": props["aria-describedby"] },
    h("div.entry", { "aria-hidden": true }, keys.map((key) => h("span.unit", key))),
    [...entries, keys.map(() => "")].map(row));
}

export const CONTROLS = { text: input(String), number: input(parseNumber), names: input(parseNames), choice, rows };
