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

class Draft {
  saved = null;
  wanted = null;
  /** The tables of unticked objects, so that a second tick brings them back. */
  #removed = {};

  /** Edits stay tied to the revision that they began on, so that a conflict is noticed. */
  file = new Resource(async () => {
    const known = this.saved;
    const current = await get("config");
    if (known === this.saved && !this.changes() && current.revision !== known?.revision) this.reset(current);
    return current;
  });

  watch(signal) {
    poll(this.file.load, 5000, signal);
  }

  reset(saved = this.saved) {
    this.saved = saved;
    this.wanted = structuredClone(saved);
    this.#removed = {};
  }

  /** Puts the same edits on top of the file as it is now. */
  async rebase() {
    const current = await get("config");
    const { rules = current.rules, defaults, objects } = this.patch();
    this.reset(current);
    Object.assign(this.wanted, { rules, defaults: patched(current.defaults, defaults) });
    for (const [name, options] of Object.entries(objects)) {
      if (options) this.wanted.objects[this.#tableName(name)] = patched(this.own(name), options);
      else this.removeTable(name);
    }
  }

  async save() {
    this.reset(await post("draft/save", this.patch()));
  }

  patch() {
    const { saved, wanted } = this;
    const objects = {};
    for (const name of Object.keys({ ...saved.objects, ...wanted.objects })) {
      const [before, after] = [saved.objects[name], wanted.objects[name]];
      if (!isSame(before, after)) objects[name] = after ? difference(before ?? {}, after) : null;
    }
    return {
      revision: saved.revision,
      rules: isSame(saved.rules, wanted.rules) ? undefined : wanted.rules,
      defaults: difference(saved.defaults, wanted.defaults),
      objects,
    };
  }

  /** How many keys and tables differ from the file. */
  changes() {
    if (!this.saved) return 0;
    const { rules, defaults, objects } = this.patch();
    const ofObjects = Object.values(objects).flatMap((options) => (options ? Object.keys(options) : [null]));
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

  removeTable(name) {
    const table = this.#tableName(name);
    this.#removed[table] = this.wanted.objects[table];
    delete this.wanted.objects[table];
  }

  restoreTable(name) {
    const table = spelling(this.#removed, name);
    if (this.#removed[table]) this.wanted.objects[table] ??= this.#removed[table];
    delete this.#removed[table];
  }

  #tableName(name) {
    return spelling({ ...this.saved.objects, ...this.wanted.objects }, name) ?? name;
  }
}

export const draft = new Draft();
