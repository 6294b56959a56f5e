// The unsaved edits. `saved` is what the config file selects, `wanted` is that with the edits, and
// the service gets their difference as a patch.

import { get, post } from "../lib/api.js";
import { Resource, poll } from "../lib/resource.js";

export function isSame(a, b) {
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSame(a[key], b[key]));
}

/** The name under which `tables` has this object, in whatever letter case. */
const spelling = (tables, name) => Object.keys(tables).find((it) => it.toLowerCase() === name.toLowerCase());

function difference(before, after) {
  const keys = Object.keys({ ...before, ...after }).filter((key) => !isSame(before[key], after[key]));
  return Object.fromEntries(keys.map((key) => [key, after[key] ?? null]));
}

function patched(options, patch) {
  return Object.fromEntries(Object.entries({ ...options, ...patch }).filter(([, value]) => value !== null));
}

/** What turns one selection into another. A null removes a key. */
function editsBetween(before, after) {
  const names = Object.keys({ ...before.objects, ...after.objects });
  const objects = names.map((name) => [name, difference(before.objects[name] ?? {}, after.objects[name] ?? {})]);
  return {
    rules: isSame(before.rules, after.rules) ? undefined : after.rules,
    defaults: difference(before.defaults, after.defaults),
    objects: Object.fromEntries(objects.filter(([, edits]) => Object.keys(edits).length)),
  };
}

class Draft {
  saved = null;
  wanted = null;
  isSaving = false;

  /** Edits stay tied to the revision that they began on, so that a conflict is noticed. */
  file = new Resource(async () => {
    const known = this.saved;
    const current = await get("config");
    const isIdle = known === this.saved && !this.changes() && !this.isSaving;
    if (isIdle && current.revision !== known?.revision) this.reset(current);
    return current;
  });

  watch(signal) {
    poll(this.file.load, 5000, signal);
  }

  reset(saved = this.saved) {
    this.saved = saved;
    this.wanted = structuredClone(saved);
  }

  /** Puts the same edits on top of the file as it is now. */
  async rebase() {
    this.#carryOver(this.saved, await get("config"));
  }

  /** Edits that are made while it is under way stay in the draft. */
  async save() {
    const sent = structuredClone(this.wanted);
    this.isSaving = true;
    this.#carryOver(sent, await post("draft/save", this.patch()).finally(() => (this.isSaving = false)));
  }

  /** Starts from `current`, with the edits that were made since `base`. */
  #carryOver(base, current) {
    const { rules = current.rules, defaults, objects } = editsBetween(base, this.wanted);
    this.reset(current);
    this.wanted.rules = rules;
    for (const [name, edits] of [[null, defaults], ...Object.entries(objects)]) {
      for (const [key, value] of Object.entries(edits)) this.set(name, key, value);
    }
  }

  patch() {
    return { revision: this.saved.revision, ...editsBetween(this.saved, this.wanted) };
  }

  /** How many keys differ from the file. */
  changes() {
    if (!this.saved) return 0;
    const { rules, defaults, objects } = this.patch();
    const ofObjects = Object.values(objects).flatMap(Object.keys);
    return (rules ? 1 : 0) + Object.keys(defaults).length + ofObjects.length;
  }

  /** The keys under `[objects.NAME]`, if there is such a table. With no name, those under `[defaults]`. */
  own(name, selection = this.wanted) {
    return name ? selection.objects[spelling(selection.objects, name)] : selection.defaults;
  }

  /** `undefined` removes the key. */
  set(name, key, value) {
    const options = patched(this.own(name), { [key]: value ?? null });
    if (!name) this.wanted.defaults = options;
    else if (Object.keys(options).length || this.own(name, this.saved)) this.wanted.objects[this.#tableName(name)] = options;
    else delete this.wanted.objects[this.#tableName(name)];
  }

  #tableName(name) {
    return spelling({ ...this.saved.objects, ...this.wanted.objects }, name) ?? name;
  }
}

export const draft = new Draft();
