// Turns ticks into edits of a list of rules. The service has the last word on what rules select.

import { isSame } from "./draft.js";

export const excludes = (rule) => rule.trim().startsWith("!");
const maskOf = (rule) => rule.trim().replace(/^!\s*/, "").toLowerCase();

/** The config takes one name alone in place of a list. */
export const asList = (value) => (value === undefined ? [] : [value].flat());

/** Backtracks to the latest `*` only, as a regular expression would not. */
export function matches(rule, name) {
  const [mask, text] = [maskOf(rule).match(/\\?./g) ?? [], name.toLowerCase()];
  let [inMask, inText, run] = [0, 0, null];
  while (inText < text.length) {
    if (mask[inMask] === "*") run = [++inMask, inText];
    else if (mask[inMask] === "?" || mask[inMask]?.at(-1) === text[inText]) [inMask, inText] = [inMask + 1, inText + 1];
    else if (run) [inMask, inText] = [run[0], ++run[1]];
    else return false;
  }
  return mask.slice(inMask).every((token) => token === "*");
}

/** Writes out the `*` that a leading exclusion implies. */
export const spelledOut = (rules) => (rules.length && excludes(rules[0]) ? ["*", ...rules] : rules);

export function includes(rules, name) {
  const last = spelledOut(rules).findLast((rule) => matches(rule, name));
  return last !== undefined && !excludes(last);
}

/** Whether the last word on `name` is `!name`, and not a mask. */
export function excludesByName(rules, name) {
  const last = rules.findLast((rule) => matches(rule, name));
  return last !== undefined && excludes(last) && maskOf(last) === name.toLowerCase();
}

/** Alone in its list, an exclusion would bring in everything else. */
export const excluding = (rules, name) => [...(rules.length ? rules : [name]), `!${name}`];

/** Whether something that the org gains later could be included. */
export const hasMask = (rules) => spelledOut(rules).some((rule) => !excludes(rule) && /[*?]/.test(rule));

function without(rules, name) {
  const rest = spelledOut(rules).filter((rule) => maskOf(rule) !== name.toLowerCase());
  // Left in front, an exclusion would bring in everything else.
  while (rest.length && excludes(rest[0])) rest.shift();
  return rest;
}

/**
 * The least edit that includes or excludes `name`. Undoing a tick gives back `saved` as written.
 * With `isForced`, a rule is added even if none seems needed, since a compound's rule may cover a field.
 */
export function ticked(rules, name, isWanted, saved, { isForced = false, selects = includes } = {}) {
  const rest = without(rules, name);
  const isNamed = rest.length !== spelledOut(rules).length;
  const isEnough = selects(rest, name) === isWanted && (isNamed || !isForced || !rest.length);
  const result = isEnough ? rest : isWanted ? [...rest, name] : excluding(rest, name);
  const isUndo = !isSame(rules, saved) && isSame(rest, without(saved, name)) && selects(saved, name) === isWanted;
  return isUndo ? saved : result;
}
