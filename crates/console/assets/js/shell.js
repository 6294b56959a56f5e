// What surrounds every page: navigation, the theme, banners and the bar of unsaved changes.

import { draftBar } from "./draft/bar.js";
import { h, redraw } from "./lib/dom.js";
import { span } from "./lib/format.js";
import { banners, overview } from "./service.js";
import { icon } from "./ui/icons.js";

const SECTIONS = [
  ["overview", "#/", "Overview"],
  ["objects", "#/objects", "Objects"],
  ["defaults", "#/defaults", "Defaults"],
];
const THEME = "downpour-theme";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
systemIsDark.addEventListener("change", redraw);

export function shell(section, page) {
  const link = ([name, href, label]) =>
    h("a", { href, "aria-current": name === section ? "page" : null }, icon(name), label);
  return [
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to content"),
    h("header.side",
      h("div.brand", h("img", { src: "/icon.svg", alt: "", width: 26, height: 26 }), h("span", "downpour")),
      h("nav", { "aria-label": "Main" }, SECTIONS.map(link)),
      about(overview.value),
      h("div.side-foot", connection(), themeToggle())),
    h("div.stage", h("main", { tabindex: -1 }, h("div.banners", banners()), page), draftBar()),
  ];
}

function about(service) {
  const item = (name, value) => value && [h("dt", name), h("dd", value)];
  return h("dl.about", service && [
    item("Org", service.org_id),
    item("Destination", service.destination),
    item("Version", `${service.version} · up ${span(service.uptime_seconds)}`),
  ]);
}

function connection() {
  const { value, error } = overview;
  if (error) return h("span.state.bad", "Offline");
  if (value?.connection_problem) return h("span.state.warn", "Reconnecting");
  return value?.org_id ? h("span.state.good", "Running") : h("span.state", "Starting");
}

/** Choosing the system's own theme goes back to following the system. */
function themeToggle() {
  const { dataset } = document.documentElement;
  const system = systemIsDark.matches ? "dark" : "light";
  const other = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  const onclick = () => {
    if (other === system) {
      delete dataset.theme;
      localStorage.removeItem(THEME);
    } else {
      dataset.theme = other;
      localStorage.setItem(THEME, other);
    }
  };
  const label = `Switch to the ${other} theme`;
  return h("button.tool", { onclick, "aria-label": label, title: label }, icon(other));
}
