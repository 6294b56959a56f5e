// The small pieces that pages are made of. A tone is "good", "info", "warn", "bad" or "".

import { h } from "../lib/dom.js";
import { capital, moment } from "../lib/format.js";
import { icon } from "./icons.js";

/** Shows what is between backticks as code, as the service's messages intend. */
export function prose(text) {
  if (typeof text !== "string") return text;
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

/** The first word of a message may be a path, whose letter case matters. */
export const sentence = (text) => prose(/^[a-z]+[ ,]/.test(text) ? capital(text) : text);

export function heading(title, { parent, beside, text, actions } = {}) {
  return h("div.heading",
    h("div",
      parent && h("a.back", { href: parent[0] }, icon("left"), parent[1]),
      h("div.title", h("h1", { tabindex: -1 }, title), beside),
      text && h("p.muted", prose(text))),
    actions && h("div.actions", actions));
}

export function card(title, { aside, text } = {}, ...body) {
  return h("section.card", { "aria-label": title },
    h("div.card-head", h("div", h("h2", title), text && h("p.muted", prose(text))), aside),
    body);
}

export function figure(label, value, note) {
  return h("div.figure", h("dt", label), h("dd.value", value), h("dd.note", note));
}

/** Pairs of a name and a value. One with no value is left out. */
export function facts(pairs) {
  return h("dl.facts", pairs.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))));
}

export const badge = (tone, text) => h("span.badge", { class: tone }, text);
export const time = (instant) => h("time", { datetime: instant, title: instant }, moment(instant));

/** With no share, it shows only that work goes on. */
export function meter(label, share, { role = "progressbar", tone } = {}) {
  const percent = share === null ? null : Math.min(100, Math.round(share * 100));
  const props = { role, "aria-label": label, "aria-valuenow": percent, class: tone };
  return h("div.meter", props, h("div", { class: percent === null && "endless", "--share": `${percent ?? 30}%` }));
}

export function notice(tone, title, text, action) {
  return h("div.notice", { class: tone, role: tone === "bad" ? "alert" : "status" },
    icon(tone),
    h("div", title && h("strong", title), text && h("div", prose(text))),
    action);
}

/** A cause and its remedy. */
export function problem({ message, hint }, { title, tone = "bad", action } = {}) {
  const remedy = hint && h("p", sentence(hint));
  if (!title) return notice(tone, sentence(message), remedy, action);
  return notice(tone, title, [h("p", sentence(message)), remedy], action);
}

export function empty(title, text, action) {
  return h("div.empty", h("strong", title), text && h("p.muted", prose(text)), action);
}

export const loading = (text) => h("div.loading", { role: "status" }, h("span.spinner"), text);

export function retry(resource) {
  return h("button.button", { onclick: resource.load, "aria-disabled": resource.isLoading }, "Try again");
}

/** The view of a resource's value, or else why there is none yet. */
export function loaded(resource, waiting, view) {
  if (resource.value) return view(resource.value);
  return resource.error ? h("div.inset", problem(resource.error, { action: retry(resource) })) : loading(waiting);
}

/** `choices` are pairs of a value and its label. */
export function segments(label, choices, chosen, choose) {
  return h("div.segments", { role: "group", "aria-label": label }, choices.map(([value, text]) =>
    h("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, text)));
}

/** Each of `items` is a name for the address, a label and perhaps a count. */
export function tabs(base, items, chosen) {
  return h("nav.tabs", { "aria-label": "Sections" }, items.map(([name, label, total]) =>
    h("a", { href: `${base}/${name}`, "aria-current": name === chosen ? "page" : null },
      label, total ? h("span.tally", total) : null)));
}

export function tool(name, label, onclick, isOff = false) {
  return h("button.tool", { type: "button", "aria-label": label, title: label, "aria-disabled": isOff, onclick }, icon(name));
}
