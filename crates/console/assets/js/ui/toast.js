// A passing word on what an action did, which screen readers also announce.

import { h, mount, redraw } from "../lib/dom.js";
import { recoveries } from "../service.js";
import { icon } from "./icons.js";
import { sentence, tool } from "./parts.js";

const LIFE = 7000;

let shown = null;
let timer;

mount(document.getElementById("toasts"), () => shown && (shown.tone !== "bad" || shown.recoveries === recoveries) &&
  h("div.toast", { class: shown.tone }, icon(shown.tone), h("div", sentence(shown.text)), tool("close", "Dismiss", dismiss)));

function dismiss() {
  shown = null;
  redraw();
}

/** A failure stays until it is dismissed, or the service has recovered. */
export function toast(text, tone = "good") {
  shown = { text, tone, recoveries };
  clearTimeout(timer);
  if (tone !== "bad") timer = setTimeout(dismiss, LIFE);
  redraw();
}

export function toastFailure({ message, hint }) {
  toast(hint ? `${message}; ${hint}` : message, "bad");
}
