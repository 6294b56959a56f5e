// The one modal dialog. The browser keeps focus inside it, and gives focus back when it closes.

import { h, mount, redraw } from "../lib/dom.js";
import { prose, tool } from "./parts.js";

const element = document.getElementById("dialog");
let describe = null;

mount(element, () => {
  if (!describe) return null;
  const { title, body, actions, isWide } = describe();
  return h("div.sheet", { class: isWide && "wide" },
    h("div.sheet-head", h("h2", { id: "dialog-title", tabindex: -1 }, title), tool("close", "Close", closeDialog)),
    h("div.sheet-body", body),
    h("div.sheet-foot", actions));
});

element.addEventListener("close", () => {
  if (element.open) return;
  describe = null;
  redraw();
});

/** `view` gives `{ title, body, actions, isWide }` on each redraw. */
export function openDialog(view) {
  describe = view;
  redraw();
  element.showModal();
  element.querySelector("h2").focus();
}

export const isOpen = (view) => element.open && describe === view;

export function closeDialog() {
  element.close();
}

export const cancelButton = (label = "Cancel") => h("button.button", { onclick: closeDialog }, label);

/** Asks before something that is costly or cannot be undone. */
export function confirm({ title, paragraphs, label, act }) {
  const onclick = () => {
    closeDialog();
    return act();
  };
  openDialog(() => ({
    title,
    body: paragraphs.map((text) => h("p", prose(text))),
    actions: [cancelButton(), h("button.button.danger", { onclick }, label)],
  }));
}
