// A chart over time. The SVG stretches with the page, so its labels are HTML.

import { h } from "../lib/dom.js";
import { clock, compact, number, sum } from "../lib/format.js";

const HEIGHT = 100;

/**
 * `series` are `{ key, label, tone }`: stacked bars, or with `isLine` one line.
 * The pointer or the arrow keys read out a point.
 */
export class Chart {
  #at = null;

  constructor(label, series, isLine = false) {
    Object.assign(this, { label, series, isLine });
  }

  /** `limit` is `{ label, value }`, drawn as a dashed line. `blank` is said when there is no data. */
  view(points, { limit, blank }) {
    const peak = Math.max(...points.map((point) => sum(this.series, ({ key }) => point[key] ?? 0)));
    const top = roundUp(Math.max(peak, (limit?.value ?? 0) * 1.15));
    const y = (value) => HEIGHT * (1 - value / top);
    const across = (name, value) => h("line", { class: name, x1: 0, x2: points.length, y1: y(value), y2: y(value) });
    const ticks = [top, top / 2, 0];
    return h("div.chart",
      h("div.y-axis", { "aria-hidden": true }, ticks.map((tick) => h("span", compact(tick)))),
      h("div.plot", this.#controls(points),
        h("svg", { viewBox: `0 0 ${points.length} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
          this.#at !== null && h("rect.cursor", { x: this.#at, y: 0, width: 1, height: HEIGHT }),
          ticks.map((tick) => across("rule", tick)),
          this.isLine ? this.#line(points, y) : this.#bars(points, y),
          limit && across("limit", limit.value)),
        limit && h("span.limit-label", { "--y": `${y(limit.value)}%` }, `${limit.label} ${compact(limit.value)}`),
        peak === 0 && h("span.blank", blank),
        this.#at !== null && this.#readout(points)),
      h("div.x-axis", { "aria-hidden": true },
        h("span", clock(points[0].at)), h("span", clock(points[points.length >> 1].at)), h("span", "now")));
  }

  #bars(points, y) {
    return this.series.map(({ key, tone }, level) => {
      const bar = (point, x) => {
        const base = sum(this.series.slice(0, level), (below) => point[below.key]);
        // One row beside a million is still to be seen.
        const height = Math.max(0.8, y(base) - y(base + point[key]));
        return point[key] ? `M${x + 0.15} ${y(base)}h0.7v${-height}h-0.7z` : "";
      };
      return h("path.bars", { class: tone, d: points.map(bar).join("") });
    });
  }

  #line(points, y) {
    const [{ key, tone }] = this.series;
    const known = [...points.entries()].filter(([, point]) => point[key] !== null);
    if (!known.length) return null;
    const line = `M${known.map(([x, point]) => `${x} ${y(point[key])}h1`).join("L")}`;
    return [h("path.area", { class: tone, d: `${line}V${HEIGHT}H${known[0][0]}z` }), h("path.line", { class: tone, d: line })];
  }

  /** A slider over time, so that a screen reader speaks each point. */
  #controls(points) {
    const last = points.length - 1;
    const at = this.#at ?? last;
    const moveTo = (index) => (this.#at = Math.max(0, Math.min(last, index)));
    const values = this.series.map(({ key, label }) => `${label} ${number(points[at][key])}`);
    return {
      role: "slider",
      tabindex: 0,
      "aria-label": this.label,
      "aria-valuemin": 0,
      "aria-valuemax": last,
      "aria-valuenow": at,
      "aria-valuetext": `${clock(points[at].at, true)}: ${values.join(", ")}`,
      onpointermove: (event) => {
        const box = event.currentTarget.getBoundingClientRect();
        moveTo(Math.floor(((event.clientX - box.left) / box.width) * points.length));
      },
      onpointerleave: () => (this.#at = null),
      onfocus: () => moveTo(at),
      onblur: () => (this.#at = null),
      onkeydown: (event) => {
        const target = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
        if (target === undefined) return;
        event.preventDefault();
        moveTo(target);
      },
    };
  }

  #readout(points) {
    const [point, share] = [points[this.#at], (this.#at + 0.5) / points.length];
    return h("div.readout", { class: share > 0.5 && "flipped", "--x": `${share * 100}%` },
      h("strong", clock(point.at, true)),
      this.series.map(({ key, label, tone }) => legend(tone, label, point[key])));
  }
}

export function legend(tone, label, value) {
  return h("span.legend", h("i", { class: tone }), label, h("b", number(value)));
}

/** To a number whose half is round too. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [1, 2, 3, 4, 5, 6, 8, 10].map((step) => step * power).find((top) => top >= Math.max(value, 2) && top % 2 === 0);
}
