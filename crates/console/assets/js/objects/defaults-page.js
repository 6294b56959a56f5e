// The options that every object inherits.

import { draft } from "../draft/draft.js";
import { heading } from "../ui/parts.js";
import { withDraft } from "./catalog.js";
import { optionsForm } from "./options-form.js";

export function defaultsPage(signal) {
  const form = optionsForm(null);
  draft.watch(signal);
  const view = () => [
    heading("Defaults", {
      text: "Options for every object, kept under `[defaults]`. An object's own option wins, " +
        "but a field that is hashed or excluded here stays so until the object names it.",
    }),
    withDraft(form),
  ];
  return { title: "Defaults", section: "defaults", view };
}
