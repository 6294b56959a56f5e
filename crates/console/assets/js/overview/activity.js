// The overview's charts: changes, downpour's calls, and the org's usage against the budget.

import { peek } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { span, sum } from "../lib/format.js";
import { Resource, poll } from "../lib/resource.js";
import { overview } from "../service.js";
import { Chart, legend } from "../ui/chart.js";
import { card, empty, loaded, segments } from "../ui/parts.js";

const RANGES = [[600, "10 min"], [3600, "1 h"], [86400, "24 h"]];

let range = RANGES[0][0];

export function activitySection(signal) {
  const activity = new Resource(() => peek(`activity?seconds=${range}`));
  const changes = new Chart("Changes", [
    { key: "added", label: "Added", tone: "added" },
    { key: "changed", label: "Changed", tone: "changed" },
    { key: "deleted", label: "Deleted", tone: "deleted" },
  ]);
  const calls = new Chart("API calls", [{ key: "api_calls", label: "By downpour", tone: "calls" }]);
  const usage = new Chart("API usage", [{ key: "used", label: "By the whole org", tone: "changed" }], true);
  poll(activity.load, 3000, signal);

  const panel = (chart, unit, options) => {
    const points = activity.value;
    // A banner already says why.
    if (!points && activity.error && overview.error) return card(chart.label, {}, empty("Not available"));
    const width = points && (Date.parse(points[1].at) - Date.parse(points[0].at)) / 1000;
    const total = (key) => (chart.isLine ? points.findLast((it) => it[key] !== null)?.[key] : sum(points, (it) => it[key]));
    return card(chart.label, { aside: points && h("span.unit", chart.isLine ? unit : `${unit} every ${span(width)}`) },
      loaded(activity, "Loading…", () => [
        h("div.legends", chart.series.map(({ key, label, tone }) => legend(tone, label, total(key)))),
        chart.view(points, options),
      ]));
  };

  return {
    rangeButtons: () => segments("Range of the charts", RANGES, range, (seconds) => {
      range = seconds;
      activity.load();
    }),
    view: ({ allowance }) => h("div.charts",
      panel(changes, "rows", { blank: "No changes in this range" }),
      panel(calls, "calls", { blank: "No calls in this range" }),
      panel(usage, "calls in 24 h", {
        blank: "Not reported yet",
        limit: allowance && { label: "Budget", value: allowance.budget },
      })),
  };
}
