// How far a table's values have been audited, and what that mended.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { card, facts, time } from "../ui/parts.js";

export function auditSection(audit) {
  if (!audit) return null;
  const { audited_to: auditedTo, last_at: lastAt, through_id: throughId, mended, mended_at: mendedAt, caught } = audit;
  return card("Audit", { text: "Compares every value with the org once in each `audit` period, and mends what differs." }, facts([
    ["Audited to", auditedTo ? time(auditedTo) : "Not every row yet"],
    ["Latest part", throughId && ["Up to ", h("code", throughId), ", ", time(lastAt)]],
    ["Mended", mendedAt ? [`${count(mended, "row")}, last at `, time(mendedAt)] : "Nothing"],
    ["Refreshed", caught.length > 0 && `${caught.join(", ")}: seen to change with no stamp`],
  ]));
}
