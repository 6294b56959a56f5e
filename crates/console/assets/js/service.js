// How the service stands, which every page shows some of.

import { SIGN_IN, peek } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { span } from "./lib/format.js";
import { Resource } from "./lib/resource.js";
import { notice, problem } from "./ui/parts.js";

export const overview = new Resource(() => peek("overview"));

/** By the service's clock, which the browser's need not agree with. */
export function secondsUntil(instant) {
  return (new Date(instant) - new Date(overview.value?.now ?? Date.now())) / 1000;
}

export function banners() {
  const { value, error } = overview;
  if (error?.status === 401) {
    const link = h("a.button", { href: SIGN_IN, target: "_blank" }, "Sign in");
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
    value.slowed_to_seconds !== null && notice(
      "warn",
      "Slowed down to stay within the API budget",
      `Passes are spaced out, up to ${span(value.slowed_to_seconds)} apart, until the org's usage falls. ` +
        "To go faster, raise `api_budget` or sync fewer objects.",
    ),
  ];
}
