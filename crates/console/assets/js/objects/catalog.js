// The org's objects as the draft would have them. Asking for them also checks the draft's values.

import { draft } from "../draft/draft.js";
import { includes, ticked } from "../draft/rules.js";
import { post, send } from "../lib/api.js";
import { Resource } from "../lib/resource.js";
import { overview } from "../service.js";
import { loaded, problem, retry } from "../ui/parts.js";
import { toast } from "../ui/toast.js";

let refreshes = 0;

export const catalog = new Resource(() => post("draft/objects", draft.patch()));

/** What a listing depends on. The org's Id makes it load once the service has logged in. */
export const listingInput = (patch = draft.patch()) => [patch, refreshes, overview.value?.org_id];

/** Shows `view` once the config is known, and keeps the catalog in step with the draft. */
export function withDraft(view) {
  if (draft.saved) catalog.follow(listingInput());
  return loaded(draft.file, "Reading the config…", view);
}

/** What is wrong with a listing that still shows its last good value. */
export function staleness(resource) {
  const { value, error } = resource;
  if (!value || !error) return null;
  return error.status === 422
    ? problem(error, { title: "The config has a mistake" })
    : problem(error, { action: retry(resource) });
}

export async function refreshCatalog() {
  await send("catalog/refresh", { method: "POST" });
  refreshes += 1;
}

/** Known at once, so that a tick does not wait for the service. */
export const isSelected = (name) => Boolean(draft.own(name)) || includes(draft.wanted.rules, name);

export function select(name, isWanted) {
  if (isWanted) {
    draft.restoreTable(name);
  } else if (draft.own(name)) {
    draft.removeTable(name);
    toast(`\`[objects.${name}]\` would select ${name}, so it is removed with its options. Tick again to bring them back.`, "info");
  }
  const { rules } = draft.wanted;
  const needsRule = isSelected(name) !== isWanted || (isWanted && includes(draft.saved.rules, name));
  if (needsRule) draft.wanted.rules = ticked(rules, name, isWanted, draft.saved.rules);
}
