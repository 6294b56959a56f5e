// The latest comparison of a table with the org.

import { h } from "../lib/dom.js";
import { NONE, capital, count, number } from "../lib/format.js";
import { List } from "../ui/list.js";
import { card, empty, loading, notice, problem, sentence, time } from "../ui/parts.js";

const FINDINGS = [
  ["org_rows", "In the org", "Rows that are not deleted"],
  ["table_rows", "In the table", "Rows that are not deleted"],
  ["missing", "Missing", "Rows that the table lacks"],
  ["extra", "Extra", "Rows that the table has in excess"],
  ["different", "Different", "Rows that the table holds with other values"],
  ["pending", "Pending", "No fault: changed since the last pass, and fetched by the next"],
  ["stale", "Stale", "No fault: differ only in values that change with no stamp, and wait for the next refresh"],
  ["kept", "Kept", "No fault: aged out of the org, and kept in the table"],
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
    // One that could not begin leaves no verdict, and an older one must not stand in for it.
    const cause = passes.find((pass) => pass.kind === "verify" || pass.kind === "repair")?.problem;
    if (cause && cause.message !== found?.problem?.message) {
      return card("Verification", {}, h("div.inset", problem(cause, { title: "The comparison could not begin", tone: "warn" })));
    }
    if (!found) {
      return card("Verification", {},
        empty("Not verified since the service started", "Verify compares every value in the table with the org."));
    }
    const faults = found.missing + found.extra + found.different;
    const wasCompared = found.outcome === "complete" || faults > 0;
    return card("Verification", { aside: h("span.unit", time(found.at)) },
      h("div.inset.stack",
        verdict(found, faults, repair),
        found.outcome !== "complete" && faults > 0 && found.blind_spots.length > 0 && notice("warn", "Not all is visible", unseen(found.blind_spots)),
        wasCompared && h("dl.tallies", FINDINGS.map(([key, label, title]) =>
          h("div", { title }, h("dt", label), h("dd", number(found[key]))))),
        found.pending_fields.length > 0 &&
          h("p.muted", `Not compared, since they changed after the last pass: ${found.pending_fields.join(", ")}`)),
      found.examples.length > 0 && examples.table(found.examples, EXAMPLE_COLUMNS));
  };
}

const unseen = (spots) => spots.map((spot) => h("p", sentence(spot)));

function verdict({ outcome, repaired, problem: cause, blind_spots: spots }, faults, repair) {
  if (outcome === "complete") {
    const mended = repaired && `The repair added ${number(repaired.added)}, changed ${number(repaired.changed)} ` +
      `and deleted ${count(repaired.deleted, "row")}.`;
    if (spots.length) return notice("warn", "The table equals only what the org shows this user", [unseen(spots), mended && h("p", mended)]);
    return notice("good", "The table equals the org", mended);
  }
  if (!faults) return problem(cause ?? { message: "it was interrupted" }, { title: "The comparison did not finish", tone: "warn" });
  return notice("bad", `${count(faults, "row differs", "rows differ")} from the org`, "Repair mends only what differs.",
    h("button.button", { onclick: repair }, "Repair"));
}
