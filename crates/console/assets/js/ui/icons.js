// Line icons on a grid of 16.

import { h } from "../lib/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  overview: "M1.5 8h3l2-5 3 10 2-5h3",
  objects: "M8 1.75l6.25 3.25L8 8.25 1.75 5zM1.75 8L8 11.25 14.25 8M1.75 11L8 14.25 14.25 11",
  defaults: "M2 4.5h6M11.5 4.5H14M2 11.5h2.5M8 11.5h6M11 2.5v4M5 9.5v4",
  light: "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5zM8 1.25v1.25M8 13.5v1.25M1.25 8H2.5M13.5 8h1.25" +
    "M3.2 3.2l.9.9M11.9 11.9l.9.9M3.2 12.8l.9-.9M11.9 4.1l.9-.9",
  dark: "M13.75 9.5A6 6 0 1 1 6.5 2.25a5 5 0 0 0 7.25 7.25z",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  close: "M4 4l8 8M12 4l-8 8",
  sync: "M2.5 7a5.6 5.6 0 0 1 10.4-1.8M13.5 2v3.5H10M13.5 9a5.6 5.6 0 0 1-10.4 1.8M2.5 14v-3.5H6",
  verify: "M8 1.75l5.25 2v4c0 3-2 5.25-5.25 6.5C4.75 13 2.75 10.75 2.75 7.75v-4zM5.75 8l1.6 1.6 2.9-3.2",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  good: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  info: `${RING}M8 7.5V11M8 5v.1`,
  bad: `${RING}M8 4.75V8.5M8 11v.1`,
  warn: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
