// The bar that shows on every page while there are unsaved changes.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { confirm } from "../ui/dialog.js";
import { draft } from "./draft.js";
import { openReview } from "./review.js";

export function draftBar() {
  const changes = draft.changes();
  if (!changes) return null;
  const discard = () => confirm({
    title: `Discard ${count(changes, "unsaved change")}?`,
    paragraphs: ["The config file stays as it is."],
    label: "Discard",
    act: () => {
      draft.reset();
      return draft.file.load();
    },
  });
  return h("section.draft-bar", { "aria-label": "Unsaved changes" },
    h("span.state.warn", { role: "status" }, count(changes, "unsaved change")),
    h("div.actions",
      h("button.button", { onclick: discard }, "Discard"),
      h("button.button.primary", { onclick: openReview, "aria-keyshortcuts": "Control+S Meta+S" }, "Review and save")));
}

addEventListener("keydown", (event) => {
  const isSave = event.key === "s" && (event.ctrlKey || event.metaKey);
  if (!isSave || !draft.changes() || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  openReview();
});
