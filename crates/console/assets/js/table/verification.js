// The latest comparison of a table with the org.

import { h } from "../lib/dom.js";
import { NONE, capital, count, number } from "../lib/format.js";
import { List } from "../ui/list.js";
import { card, empty, loading, notice, problem, sentence, time } from "../ui/parts.js";
import { differs } from "./state.js";

const FINDINGS = [
  ["org_rows", "In the org", "Rows that are not deleted"],
  ["table_rows", "In the table", "Rows that are not deleted"],
  ["missing", "Missing", "Rows that the table lacks"],
  ["extra", "Extra", "Rows that the table has in excess"],
  ["different", "Different", "Rows that the table holds with other values"],
];

/** What is no fault, though it may make the counts differ. */
const EXCUSES = [
  ["pending", "changed in the org since the last pass. The next one brings the table level."],
  ["kept", "aged out of the org. The table keeps such rows."],
  ["stale", "changed with no stamp. The next refresh brings the new values."],
];

const EXAMPLE_COLUMNS = [
  { name: "Id", cell: (it) => h("code", it.id) },
  { name: "Finding", cell: (it) => capital(it.kind) },
  { name: "Fields", cell: (it) => it.fields.join(", ") || NONE },
];

export function verificationSection(repair) {
  const examples = new List("examples", 5);
  return ({ verification: found, phase, asked, passes }) => {
    const isRunning = phase === "verifying" || asked.includes("verify") || asked.includes("repair");
    if (isRunning) return card("Verification", {}, loading("Comparing the table with the org…"));
    // One that could not begin leaves no verdict. Its cause stands until a pass has got through.
    const cause = passes.find((pass) => pass.kind === "verify" || pass.kind === "repair" || pass.outcome === "complete")?.problem;
    if (cause && cause.message !== found?.problem?.message) {
      return card("Verification", {}, h("div.inset", problem(cause, { title: "The comparison could not begin", tone: "warn" })));
    }
    if (!found) {
      return card("Verification", {},
        empty("Not verified since the start or the last reload", "Verify compares every value in the table with the org."));
    }
    const faults = found.missing + found.extra + found.different;
    // The findings are from before any repair.
    const isCurrent = found.outcome === "complete" ? !found.repaired : faults > 0;
    return card("Verification", { aside: h("span.unit", time(found.at)) },
      h("div.inset.stack",
        verdict(found, faults, repair),
        found.outcome !== "complete" && faults > 0 && found.blind_spots.length > 0 && notice("warn", "Not all is visible", unseen(found.blind_spots)),
        isCurrent && h("dl.tallies", FINDINGS.map(([key, label, title]) =>
          h("div", { title }, h("dt", label), h("dd", number(found[key]))))),
        isCurrent && EXCUSES.map(([key, text]) => found[key] > 0 && h("p.muted", `${count(found[key], "row has", "rows have")} ${text}`)),
        found.pending_fields.length > 0 &&
          h("p.muted", `Not compared, since they changed after the last pass: ${found.pending_fields.join(", ")}`)),
      isCurrent && found.examples.length > 0 && examples.table(found.examples, EXAMPLE_COLUMNS));
  };
}

const unseen = (spots) => spots.map((spot) => h("p", sentence(spot)));

function verdict({ outcome, repaired, problem: cause, blind_spots: spots, pending }, faults, repair) {
  if (outcome === "complete") {
    const mended = repaired && `The repair added ${number(repaired.added)}, changed ${number(repaired.changed)} ` +
      `and deleted ${count(repaired.deleted, "row")}.`;
    if (spots.length) return notice("warn", "The table equals only what the org shows this user", [unseen(spots), mended && h("p", mended)]);
    return notice("good", `The table equals the org${pending ? ", as of its last pass" : ""}`, mended);
  }
  if (!faults) return problem(cause ?? { message: "it was interrupted" }, { title: "The comparison did not finish", tone: "warn" });
  return notice("bad", differs(faults),
    repaired && cause ? `The repair did not finish: ${cause.message}; ${cause.hint}` : "Repair mends only what differs.",
    h("button.button", { onclick: repair }, "Repair"));
}
