// One deposit, and its timeline from block to delivery.

import { get, list, path } from "../api.js";
import { h } from "../ui/dom.js";
import { amount, number, sentence, time, words } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { badge, card, facts, heading, href, prose, toneOf, userLink } from "../ui/parts.js";
import { replayButton } from "./delivery.js";
import { verdictButtons } from "./deposits.js";

/** @param {Query} query */
export function depositPage({ id = "" }) {
  return live(async () => {
    /** @type {[Api.Deposit & { history: Api.Change[] }, Api.Event[]]} */
    const [deposit, events] = await Promise.all([get(path`/v1/deposits/${id}`), list(path`/v1/deposits/${id}/events`)]);
    const title = [`${amount(deposit.amount)} ${deposit.asset} `, badge(deposit.status)];
    return [
      heading(title, ["Deposit for ", userLink(deposit.user_id), ` on ${deposit.chain}`], verdictButtons(deposit)),
      h("div.columns", {}, card("Timeline", timeline(deposit, events)), card("Details", details(deposit))),
    ];
  });
}

/**
 * @param {Api.Deposit & { history: Api.Change[] }} deposit
 * @param {Api.Event[]} events
 */
function timeline({ id, history, block_number, block_time }, events) {
  // The deposit has the time of its latest block, and one that came back after a reorg has had several.
  const { block_number: first } = history[0];
  const mined = step("info", `Mined in block ${number(first)}`, first === block_number ? block_time : null);
  const changes = history.map(({ version, status, reason, changed_at }, index) => {
    const told = events.filter((event) => event.id === `${id}_v${version}`);
    const title = status === "pending" ? "Detected" : words(status);
    return [
      step(toneOf(status), title, changed_at, index > 0 && h("p", {}, prose(sentence(reason)))),
      told.map(eventStep),
    ];
  });
  return h("ol.timeline", {}, mined, changes);
}

/** @param {Api.Event} event */
function eventStep({ seq, type, timestamp, deliveries }) {
  const delivery = (/** @type {Api.Delivery} */ { destination, state, last_error }) =>
    h(
      "p.delivery",
      {},
      badge(state === "dead" ? "dead_letter" : state, toneOf(state)),
      destination,
      last_error && h("small", {}, last_error),
      state === "dead" && replayButton(destination, seq),
    );
  const tone = /** @type {const} */ (["bad", "info", "good"]).find((tone) =>
    deliveries.some(({ state }) => toneOf(state) === tone),
  );
  const inFeed = deliveries.length === 0 && h("p", {}, "In the feed. No webhook or broker is configured.");
  return step(tone ?? "calm", ["Event ", h("code", {}, type)], timestamp, inFeed, deliveries.map(delivery));
}

/**
 * @param {Tone} tone
 * @param {Child} title
 * @param {string | null} at
 * @param {Child[]} detail
 */
function step(tone, title, at, ...detail) {
  return h(`li.${tone}`, {}, icon(tone), h("strong", {}, title), h("time", {}, at && time(at)), h("div", {}, detail));
}

/** @param {Api.Deposit} deposit */
function details({ id, asset, tx_hash, from, address, ...deposit }) {
  const whole = (/** @type {string} */ text, /** @type {string} */ page = "") =>
    h(page ? "a.mono" : "span.mono", { href: page ? href(page, { id: text }) : null }, text);
  return facts({
    Fee: `${amount(deposit.fee)} ${asset}`,
    Net: `${amount(deposit.net)} ${asset}`,
    Kind: words(deposit.kind),
    Confirmations: number(deposit.confirmations),
    Block: number(deposit.block_number),
    Transaction: tx_hash && whole(tx_hash, "transaction"),
    Output: deposit.vout != null && number(deposit.vout),
    From: from && whole(from),
    To: whole(address, "address"),
    "Block hash": whole(deposit.block_hash),
    Id: whole(id),
  });
}
