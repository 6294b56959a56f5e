// Words for how a table stands, which the overview and the table's own page share.

import { h } from "../lib/dom.js";
import { NONE, count, number, span } from "../lib/format.js";
import { isCutOff, secondsUntil } from "../service.js";
import { badge, meter } from "../ui/parts.js";

export const ACTIVITIES = {
  load: "Load",
  changes: "Changes",
  deletes: "Deletes",
  compare: "Comparison",
  rewrite: "Rewrite",
  swap: "Swap",
  derive: "Derived table",
  verify: "Verification",
};

export const OUTCOMES = {
  complete: ["good", "Complete"],
  skipped: ["", "Skipped"],
  stopped: ["warn", "Out of budget"],
  interrupted: ["warn", "Interrupted"],
  failed: ["bad", "Failed"],
};

const PHASES = { loading: "Loading", syncing: "Syncing", resyncing: "Resyncing", verifying: "Verifying" };

const isStuck = (table) => ["failed", "stopped"].includes(table.outcome);

export const needsAttention = (table) => isStuck(table) || table.differing_rows > 0;

/** A tone and a label. An ordinary pass does not hide what is wrong. */
export function stateOf(table) {
  const isOrdinary = table.phase === "idle" || table.phase === "syncing";
  if (isCutOff() && table.outcome !== "skipped") return ["warn", "Cut off"];
  if (isOrdinary && isStuck(table)) return OUTCOMES[table.outcome];
  if (isOrdinary && table.differing_rows) return ["bad", "Differs"];
  if (table.phase !== "idle") return ["info", PHASES[table.phase]];
  if (table.outcome === "complete") return ["good", "Up to date"];
  return OUTCOMES[table.outcome] ?? ["", "Waiting"];
}

export const stateBadge = (table) => badge(...stateOf(table));

export const differs = (rows) => `${count(rows, "row differs", "rows differ")} from the org`;

export function nextPass(table) {
  if (isCutOff()) return NONE;
  if (table.phase !== "idle") return "now";
  if (!table.next_at) return NONE;
  const seconds = secondsUntil(table.next_at);
  return seconds < 0.5 ? "due" : `in ${span(seconds)}`;
}

/** An ordinary pass ends too soon for a bar to be of use. */
export function progressOf({ progress, phase, object }) {
  if (!progress || (phase === "syncing" && secondsUntil(progress.since) > -3)) return null;
  const { activity, rows, expected_rows: expected, since } = progress;
  const elapsed = -secondsUntil(since);
  const isPredictable = rows > 0 && expected > rows && elapsed > 3;
  return h("div.progress",
    meter(`Progress of ${object}`, expected ? rows / expected : null),
    h("span.muted",
      `${ACTIVITIES[activity]}: ${expected ? `${number(rows)} of ${count(expected, "row")}` : count(rows, "row")}`,
      isPredictable && `, about ${span((elapsed * (expected - rows)) / rows)} left`));
}
