// How the service stands, which every page shows some of.

import { get, peek, signInAddress } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { span } from "./lib/format.js";
import { Resource } from "./lib/resource.js";
import { notice, problem, sentence } from "./ui/parts.js";

/** How often the service, or its way to the org, has come back. What failed meanwhile may now work. */
export let recoveries = 0;

export const overview = new Resource(async () => {
  const value = await peek("overview");
  if (overview.error || (isCutOff() && !value.connection_problem)) recoveries += 1;
  return value;
});

export const isCutOff = () => Boolean(overview.value?.connection_problem);

const deselected = new Resource(() => get("deselected"));

/** The stored tables that the config no longer selects. */
export function deselectedTables() {
  const { destination, tables } = overview.value ?? {};
  if (destination) deselected.follow([destination, recoveries, tables.map((it) => it.table)]);
  return deselected.value ?? [];
}

/** By the service's clock, which the browser's need not agree with. */
export function secondsUntil(instant) {
  return (new Date(instant) - new Date(overview.value?.now ?? Date.now())) / 1000;
}

export function banners() {
  const { value, error } = overview;
  if (error?.status === 401) {
    const link = h("a.button", { href: signInAddress(), target: "_blank" }, "Sign in");
    return notice("bad", "You are signed out", "Sign in on a new tab, and this one keeps its unsaved changes.", link);
  }
  if (error) {
    const text = "What you see may be out of date. Check that `downpour run` is still running; this page keeps trying.";
    return error.status ? problem(error) : notice("bad", "The service is unreachable", text);
  }
  return value && [
    value.connection_problem && problem(value.connection_problem, { title: "downpour cannot connect, and keeps trying" }),
    value.config_problem && problem(value.config_problem, {
      title: "The config file cannot be used, so the last good one is in force",
      tone: "warn",
    }),
    value.config_delay && notice("info", "The changed config waits to be checked", [
      !value.connection_problem && h("p", sentence(value.config_delay.message)),
      h("p", "The one before it stays in force until then."),
    ]),
    value.slowed_to_seconds !== null && notice(
      "warn",
      "Slowed down to stay within the API budget",
      `Passes are spaced out, up to ${span(value.slowed_to_seconds)} apart, until the org's usage falls. ` +
        "To go faster, raise `api_budget` or sync fewer objects.",
    ),
  ];
}
