// Starts the console, and shows the page that the address names.

import { draft } from "./draft/draft.js";
import { rememberPlace, takeKey } from "./lib/api.js";
import { h, mount, redraw } from "./lib/dom.js";
import { poll } from "./lib/resource.js";
import { defaultsPage } from "./objects/defaults-page.js";
import { objectPage } from "./objects/object-page.js";
import { objectsPage } from "./objects/objects-page.js";
import { overviewPage } from "./overview/page.js";
import { overview } from "./service.js";
import { shell } from "./shell.js";
import { tablePage } from "./table/page.js";
import { closeDialog } from "./ui/dialog.js";
import { empty, heading } from "./ui/parts.js";

/** A page is `{ title, section, view(tab) }`. It lasts, through its tabs, until its signal aborts. */
let current = null;

function open(kind, name, signal) {
  if (!kind) return overviewPage(signal);
  if (kind === "tables" && name) return tablePage(name, signal);
  if (kind === "objects") return name ? objectPage(name, signal) : objectsPage(signal);
  if (kind === "defaults") return defaultsPage(signal);
  const home = h("a.button", { href: "#/" }, "Go to the overview");
  return {
    title: "Not found",
    view: () => [heading("Not found"), empty("There is no page at this address", "", home)],
  };
}

function route() {
  rememberPlace();
  // API names need no escaping in an address.
  const [kind, name, tab] = location.hash.split("/").slice(1);
  const [key, previous] = [`${kind ?? ""}/${name ?? ""}`, current];
  if (key === previous?.key) {
    current.tab = tab;
    return redraw();
  }
  previous?.life.abort();
  const life = new AbortController();
  current = { key, tab, life, page: open(kind, name, life.signal) };
  document.title = `${current.page.title} · downpour`;
  closeDialog();
  redraw();
  if (previous) document.querySelector("h1")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function focusSearch(event) {
  const search = document.querySelector("main input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  event.preventDefault();
  search.focus();
}

if (takeKey()) {
  mount(document.getElementById("app"), () =>
    shell(current.page.section, h("div.page", { key: current.key }, current.page.view(current.tab))));
  addEventListener("hashchange", route);
  addEventListener("keydown", focusSearch);
  addEventListener("beforeunload", (event) => {
    if (draft.changes()) event.preventDefault();
  });
  route();
  poll(overview.load, 1500);
}
