// The small pieces that pages are made of.

import { ApiError, withQuery } from "../api.js";
import { h } from "./dom.js";
import { sentence, short, words } from "./format.js";
import { icon } from "./icons.js";

/**
 * The states and outcomes that are not neutral.
 * @type {[Tone, string][]}
 */
const TONES = [
  ["good", "credited healthy acknowledged done succeeded approved signed cleared resolved balanced delivering"],
  ["info", "pending running waiting in_transit not_indexed_yet"],
  ["warn", "held benched stale unapproved not_scanned unlisted_token"],
  ["bad", "rejected reversed down wrong_chain dead failed failing terminated refused open"],
];

/**
 * The address of one of the console's pages.
 * @param {string} page
 * @param {import("../api.js").Parameters} [query]
 */
export const href = (page, query = {}) => withQuery(`#/${page}`, query);

/**
 * @param {string} state
 * @returns {Tone}
 */
export const toneOf = (state) => TONES.find(([, states]) => states.split(" ").includes(state))?.[0] ?? "calm";

/**
 * @param {string} state
 * @param {Tone} [tone]
 */
export const badge = (state, tone = toneOf(state)) => h(`span.badge.${tone}`, {}, words(state));

/**
 * @param {Child} title
 * @param {Child} [lead]
 * @param {Child[]} actions
 */
export function heading(title, lead, ...actions) {
  return h(
    "div.heading",
    {},
    h("div", {}, h("h1", {}, title), lead && h("p", {}, lead)),
    h("div.actions", {}, actions),
  );
}

/**
 * @param {Child} title
 * @param {Child} content
 * @param {Child[]} actions
 */
export function card(title, content, ...actions) {
  return h("section.card", {}, title && h("header", {}, h("h2", {}, title), h("div.actions", {}, actions)), content);
}

/**
 * Terms beside their values. Those without one are left out.
 * @param {Record<string, Child>} values
 */
export const facts = (values) =>
  h(
    "dl.facts",
    {},
    Object.entries(values).map(([term, value]) => value && pair(term, value)),
  );

/**
 * A row of large figures.
 * @param {[string, string, Tone?][]} values
 */
export const figures = (values) =>
  h(
    "dl.figures",
    {},
    values.map(([term, value, tone]) => pair(term, value, tone)),
  );

/**
 * @param {string} term
 * @param {Child} value
 * @param {Tone} [tone]
 */
const pair = (term, value, tone) => h("div", { class: tone }, h("dt", {}, term), h("dd", {}, value));

/**
 * @param {Tone} tone
 * @param {Child[]} content
 */
export const notice = (tone, ...content) => h(`div.notice.${tone}`, {}, icon(tone), h("div", {}, content));

/**
 * @param {string} title
 * @param {Child} advice
 * @param {Tone} [tone]
 */
export function empty(title, advice, tone = "calm") {
  return h(`div.empty.${tone}`, {}, icon(tone), h("strong", {}, title), h("p", {}, advice));
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
export function failure(error, retry) {
  const status = error instanceof ApiError ? error.status : 0;
  const title = { 400: "That is not valid", 403: "Not for your role", 404: "Not found" }[status];
  const again = !title && h("button", { onclick: retry }, "Try again");
  return h(
    "div",
    { role: "alert" },
    empty(title ?? "This could not be loaded", [prose(describe(error)), again], "bad"),
  );
}

/** @param {unknown} error */
export const describe = (error) => sentence(error instanceof Error ? error.message : String(error));

/**
 * A message of the service's, with its `commands` set apart and its hashes cut short.
 * @param {string} text
 */
export function prose(text) {
  const plain = (/** @type {string} */ part) =>
    part.split(/\b((?:0x)?[0-9a-f]{64})\b/).map((piece, index) => (index % 2 ? hash(piece) : piece));
  return h(
    "span",
    {},
    text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : plain(part))),
  );
}

/**
 * A hash or an address, cut short.
 * @param {string} text
 * @param {string} [page] the page that shows it
 */
export const hash = (text, page) =>
  h(page ? "a.mono" : "span.mono", { title: text, href: page && href(page, { id: text }) }, short(text));

/** @param {string} id */
export const userLink = (id) => h("a.user", { href: href("user", { id }) }, h("bdi", {}, id));

/**
 * Links of which one is the present page.
 * @param {string} name
 * @param {[string, string, boolean][]} choices label, address, chosen
 */
export function tabs(name, choices) {
  const link = (/** @type {[string, string, boolean]} */ [label, to, chosen], /** @type {number} */ index) =>
    h("a", { href: to, id: `tab-${index}`, "aria-current": chosen && "true" }, label);
  return h("nav.tabs", { "aria-label": name }, choices.map(link));
}

/**
 * @param {string} page
 * @param {string[]} states
 * @param {string | undefined} chosen
 */
export function statusTabs(page, states, chosen = "") {
  return tabs(
    "Status",
    ["", ...states].map((status) => [words(status || "all"), href(page, { status }), status === chosen]),
  );
}
