// Tables, with amounts aligned on the decimal point, and lists that are read a page at a time.

import { get } from "../api.js";
import { h } from "./dom.js";
import { NONE, amount } from "./format.js";
import { live } from "./live.js";

/**
 * @template T
 * @typedef {{ name: string, cell: (row: T) => Child, kind?: "number" | "text" | "actions" }
 *   | { name: string, amount: (row: T) => string | null, unit?: (row: T) => string }} Column
 */

const PAGE_ROWS = 25;

/**
 * @template T
 * @param {T[]} rows
 * @param {Column<T>[]} columns
 */
export function table(rows, columns) {
  const kinds = columns.map((column) => ("amount" in column ? "number" : column.kind));
  const cells = columns.map((column) => ("amount" in column ? amounts(rows, column) : rows.map(column.cell)));
  const header = columns.map(({ name }, at) => h("th", { scope: "col", class: kinds[at] }, h("span", {}, name)));
  const row = (/** @type {T} */ _, /** @type {number} */ index) =>
    h(
      "tr",
      {},
      columns.map(({ name }, at) => h("td", { class: kinds[at], "data-label": name }, cells[at][index])),
    );
  return h("div.table", {}, h("table", {}, h("thead", {}, h("tr", {}, header)), h("tbody", {}, rows.map(row))));
}

/**
 * A list of the API's, kept current. It moves by cursor, so a late page costs what the first does.
 *
 * @template T
 * @param {string} route
 * @param {import("../api.js").Parameters} parameters
 * @param {(rows: T[]) => Child} draw
 * @param {Element} whenEmpty
 */
export function paged(route, parameters, draw, whenEmpty) {
  /** @type {string[]} */
  let cursors = [];
  return live(async (reload) => {
    const shown = cursors;
    /** @type {Api.Page<T>} */
    const { data, next } = await get(route, { limit: PAGE_ROWS, order: "desc", ...parameters, after: shown.at(-1) });
    const turn = (/** @type {string} */ label, /** @type {string[] | false} */ to) =>
      h("button", { "aria-disabled": String(!to), onclick: () => to && ((cursors = to), reload()) }, label);
    const pager = h(
      "div.pager",
      {},
      h("small", {}, `Page ${shown.length + 1}`),
      turn("Previous", shown.length > 0 && shown.slice(0, -1)),
      turn("Next", next != null && [...shown, next]),
    );
    // A copy, as an update takes apart what it is given.
    const rows = data.length > 0 ? draw(data) : whenEmpty.cloneNode(true);
    return h("div", {}, rows, (shown.length > 0 || next != null) && pager);
  });
}

/**
 * @template T
 * @param {T[]} rows
 * @param {{ amount: (row: T) => string | null, unit?: (row: T) => string }} column
 */
function amounts(rows, column) {
  const fractions = rows.map((row) => /\..*/.exec(column.amount(row) ?? "")?.[0].length ?? 0);
  const longest = ".".padEnd(Math.max(...fractions), "0").slice(0, Math.max(...fractions));
  const unitLength = Math.max(...rows.map((row) => column.unit?.(row).length ?? 0));
  return rows.map((row, index) => {
    const value = column.amount(row);
    // The style sheet draws the missing digits, invisibly.
    const figure = h(
      "span.amount",
      { "data-pad": longest.slice(fractions[index]) },
      value == null ? NONE : amount(value),
    );
    return h(
      "span",
      {},
      figure,
      column.unit && [" ", h("span.unit", { "data-pad": "0".repeat(unitLength) }, h("span", {}, column.unit(row)))],
    );
  });
}
