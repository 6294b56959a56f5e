// A table that is searched, sorted and paged, so that the page holds few rows however many exist.

import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { icon } from "./icons.js";
import { empty, segments, tool } from "./parts.js";

const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });

/** A column is `{ name, cell(item) }`, and perhaps `class`, `sort(item)` and `isHeader`. */
export class List {
  query = "";
  filter = "all";
  #page = 0;
  #sort = null;

  constructor(noun, pageSize = 50) {
    this.noun = noun;
    this.pageSize = pageSize;
  }

  searchBox() {
    const label = `Search ${this.noun}`;
    const oninput = (event) => {
      this.query = event.target.value;
      this.#page = 0;
    };
    return h("div.search", icon("search"),
      h("input", { type: "search", "aria-label": label, placeholder: label, value: this.query, oninput }));
  }

  filterButtons(choices) {
    return segments("Show", choices, this.filter, (filter) => {
      this.filter = filter;
      this.#page = 0;
    });
  }

  /** The items whose texts hold every word of the search. */
  found(items, texts) {
    const words = this.query.toLowerCase().split(/\s+/).filter(Boolean);
    return items.filter((item) => {
      const text = texts(item).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
  }

  reveal(index) {
    this.#page = Math.floor(index / this.pageSize);
  }

  pageOf(items) {
    this.#page = Math.max(0, Math.min(this.#page, Math.ceil(items.length / this.pageSize) - 1));
    return items.slice(this.#page * this.pageSize, (this.#page + 1) * this.pageSize);
  }

  /** `options` may give each row's `key(item)`. */
  table(items, columns, options = {}) {
    if (!items.length) return this.nothingFound();
    const header = (column) => this.#header(column);
    const rows = this.pageOf(this.#sorted(items, columns));
    return [table(this.noun, rows, columns, { ...options, header }), this.pager(items.length)];
  }

  nothingFound() {
    const onclick = () => Object.assign(this, { query: "", filter: "all" });
    return empty(`No ${this.noun} match`, "Try fewer words, or another filter.", h("button.button", { onclick }, "Show all"));
  }

  pager(total) {
    if (total <= this.pageSize) return null;
    const first = this.#page * this.pageSize;
    const last = Math.min(total, first + this.pageSize);
    return h("div.pager",
      h("span", { role: "status" }, `${number(first + 1)}–${number(last)} of ${number(total)} ${this.noun}`),
      tool("left", `Previous ${this.noun}`, () => (this.#page -= 1), first === 0),
      tool("right", `Next ${this.noun}`, () => (this.#page += 1), last === total));
  }

  #sorted(items, columns) {
    const pick = columns.find((column) => column.name === this.#sort?.name)?.sort;
    if (!pick) return items;
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    return items.toSorted((a, b) => this.#sort.sign * compare(pick(a), pick(b)));
  }

  #header(column) {
    if (!column.sort) return plainHeader(column);
    const sign = this.#sort?.name === column.name ? this.#sort.sign : 0;
    const onclick = () => {
      this.#sort = { name: column.name, sign: -sign || 1 };
      this.#page = 0;
    };
    const order = sign ? (sign > 0 ? "ascending" : "descending") : null;
    return h("th", { scope: "col", class: column.class, "aria-sort": order },
      h("button.sort", { onclick }, column.name, icon(sign < 0 ? "down" : "up")));
  }
}

const plainHeader = (column) => h("th", { scope: "col", class: column.class }, column.name);

export function table(label, items, columns, { key, header = plainHeader } = {}) {
  const row = (item) => h("tr", { key: key?.(item) }, columns.map((column) =>
    h(column.isHeader ? "th" : "td", { class: column.class, scope: column.isHeader && "row" }, column.cell(item))));
  return h("div.scroll", { role: "group", "aria-label": label, tabindex: 0 },
    h("table", { "aria-label": label }, h("thead", h("tr", columns.map(header))), h("tbody", items.map(row))));
}

/** A column of stored values, where a null must not look like text. */
export function valueColumn(name, index) {
  const cell = (row) => (row[index] === null ? h("span.null", "null") : h("span", { title: row[index] }, row[index]));
  return { name, class: "datum", cell };
}
