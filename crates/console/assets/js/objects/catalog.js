// The org's objects as the draft would have them. Asking for them also checks the draft's values.

import { draft } from "../draft/draft.js";
import { excluding, excludesByName, includes, ticked } from "../draft/rules.js";
import { post, send } from "../lib/api.js";
import { Resource } from "../lib/resource.js";
import { overview, recoveries } from "../service.js";
import { loaded, problem, retry } from "../ui/parts.js";

let refreshes = 0;

export const catalog = new Resource(() => post("draft/objects", draft.patch()));

/** What a listing depends on. The org's Id makes it load once the service has logged in. */
export const listingInput = (patch = draft.patch()) => [patch, refreshes, recoveries, overview.value?.org_id];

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

/** An `[objects.NAME]` table selects its object too, unless a rule excludes it by name. */
const selects = (rules, name) => includes(rules, name) || (Boolean(draft.own(name)) && !excludesByName(rules, name));

/** Known at once, so that a tick does not wait for the service. */
export const isSelected = (name) => selects(draft.wanted.rules, name);

/** A tick changes only the rules, so an object keeps its options while it is left out. */
export function select(name, isWanted) {
  const { rules, objects } = draft.wanted;
  const leftOut = Object.keys(objects).filter((it) => it.toLowerCase() !== name.toLowerCase() && !isSelected(it));
  const next = ticked(rules, name, isWanted, draft.saved.rules, { selects });
  // An exclusion that has come to stand first is dropped, and a table may still need its own.
  draft.wanted.rules = leftOut.filter((it) => selects(next, it)).reduce(excluding, next);
}
