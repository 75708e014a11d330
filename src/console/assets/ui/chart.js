// A line over time, which the pointer or the arrow keys read point by point.

import { h, svg } from "./dom.js";
import { time } from "./format.js";

/** @typedef {{ at: number, value: number }} Point */

const [WIDTH, HEIGHT] = [1000, 100];

/**
 * @param {string} title
 * @param {Point[]} points oldest first
 * @param {{ format: (value: number) => string, ceilings: number[] }} scale the axis ends at a ceiling, or a doubling of the last
 */
export function chart(title, points, { format, ceilings }) {
  if (points.length < 2)
    return h(
      "figure.chart",
      {},
      h("figcaption", {}, title),
      h("p.blank", {}, "No history yet: a sample is taken every ten seconds"),
    );
  const [start, end] = [points[0].at, points[points.length - 1].at];
  const peak = points.reduce((most, { value }) => Math.max(most, value), 0);
  const last = ceilings[ceilings.length - 1];
  const top = ceilings.find((ceiling) => ceiling >= peak) ?? last * 2 ** Math.ceil(Math.log2(peak / last));
  const x = (/** @type {Point} */ { at }) => (((at - start) / (end - start || 1)) * WIDTH).toFixed(1);
  const y = (/** @type {Point} */ { value }) => (HEIGHT - (value / top) * HEIGHT).toFixed(1);
  const runs = unbroken(points).map((run) => ({ run, line: run.map((point) => `${x(point)} ${y(point)}`).join("L") }));
  const summary = `peak ${format(peak)}`;

  /**
   * @param {HTMLElement} figure
   * @param {number} index outside the points for none
   */
  function read(figure, index) {
    const point = points[index];
    if (point) figure.dataset.inUse = String(index);
    else delete figure.dataset.inUse;
    figure.querySelector(".cursor")?.setAttribute("d", point ? `M${x(point)} 0V${HEIGHT}` : "");
    const output = figure.querySelector("output");
    // Spoken only while someone reads the chart, and not at each refresh.
    output?.setAttribute("aria-live", point ? "polite" : "off");
    output?.replaceChildren(point ? `${format(point.value)} at ${time(point.at).slice(5)}` : summary);
  }
  /** @typedef {{ currentTarget: HTMLElement }} On */
  const onpointermove = (/** @type {PointerEvent & On} */ { currentTarget: figure, clientX }) => {
    const { left, width } = (figure.querySelector("svg") ?? figure).getBoundingClientRect();
    const distance = (/** @type {Point} */ { at }) => Math.abs(start + ((clientX - left) / width) * (end - start) - at);
    read(
      figure,
      points.reduce((best, point, index) => (distance(point) < distance(points[best]) ? index : best), 0),
    );
  };
  const onkeydown = (/** @type {KeyboardEvent & On} */ { currentTarget: figure, key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step)
      read(figure, Math.max(0, Math.min(points.length - 1, Number(figure.dataset.inUse ?? points.length) + step)));
  };
  const leave = (/** @type {On} */ { currentTarget: figure }) => read(figure, -1);

  const clock = (/** @type {number} */ at) =>
    time(at).slice(end - start > 43_200_000 ? 5 : 11, end - start < 600_000 ? 19 : 16);
  return h(
    "figure.chart",
    {
      tabindex: 0,
      "aria-label": `${title}, ${summary}`,
      onpointermove,
      onkeydown,
      onpointerleave: leave,
      onblur: leave,
    },
    h("figcaption", {}, title, h("output", { "aria-live": "off" }, summary)),
    h(
      "div.y",
      { "aria-hidden": "true" },
      [top, top / 2, 0].map((value) => h("span", {}, format(value))),
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      svg("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join("") }),
      svg("path", { class: "area", d: runs.map(({ run, line }) => `M${line}V${HEIGHT}H${x(run[0])}z`).join("") }),
      svg("path", { class: "line", d: runs.map(({ line }) => `M${line}h0`).join("") }),
      svg("path", { class: "cursor" }),
    ),
    h(
      "div.x",
      { "aria-hidden": "true" },
      [start, (start + end) / 2, end].map((at) => h("span", {}, clock(at))),
    ),
  );
}

/**
 * Splits where samples are missing: a line across would say that all was well while nothing ran.
 * @param {Point[]} points
 */
function unbroken(points) {
  const steps = points.slice(1).map(({ at }, index) => at - points[index].at);
  const usual = steps.toSorted((a, b) => a - b)[steps.length >> 1];
  const runs = [[points[0]]];
  steps.forEach((step, index) =>
    step > 4 * usual ? runs.push([points[index + 1]]) : runs[runs.length - 1].push(points[index + 1]),
  );
  return runs;
}
