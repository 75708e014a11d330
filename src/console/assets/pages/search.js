// Search, and the pages of a transaction and an address. The service says what a text names, in any chain's spelling.

import { get, list, path } from "../api.js";
import { h } from "../ui/dom.js";
import { number, sentence, words } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, empty, heading, href, notice, prose, toneOf, userLink } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { depositList } from "./deposits.js";
import { rescanTransactionButton } from "./rescans.js";

const ONCE = { everySeconds: 0 };

/** @param {Query} query */
export function searchPage({ q = "" }) {
  const here = location.hash;
  const draw = async () => {
    /** @type {Api.Hit[]} */
    const hits = q ? await list("/v1/search", { q }) : [];
    if (hits.length === 1 && location.hash === here) location.replace(href(hits[0].kind, { id: hits[0].id }));
    const advice =
      "Give a whole transaction hash, deposit address, deposit id or user id. An address that is not found is not ours, or is mistyped.";
    if (hits.length === 0) return empty("Nothing found", advice);
    return table(hits, [
      { name: "Kind", cell: ({ kind }) => words(kind) },
      { name: "Match", kind: "text", cell: ({ kind, id }) => h("a", { href: href(kind, { id }) }, id) },
    ]);
  };
  return [heading("Search", h("bdi", {}, q)), card(null, live(draw, ONCE))];
}

/** @param {Query} query */
export function transactionPage({ id = "" }) {
  // Asked once, as it spends the endpoints' quota. The books below answer when no endpoint does.
  const draw = async () => {
    /** @type {Api.Lookup} */
    const { outcome, explanation, findings, unchecked_chains } = await get(path`/v1/transactions/${id}`);
    const others = findings.filter((finding) => !finding.deposit);
    return [
      notice(toneOf(outcome), h("strong", {}, words(outcome)), h("p", {}, prose(sentence(explanation)))),
      unchecked_chains.length > 0 &&
        notice("warn", `It may have done more on ${unchecked_chains.join(", ")}, which did not answer.`),
      others.length > 0 && card("What the chain shows", findingsTable(id, others)),
    ];
  };
  return [
    heading("Transaction", h("span.mono", {}, id)),
    live(draw, ONCE),
    card("Deposits", depositList({ tx_hash: id })),
  ];
}

/**
 * @param {string} hash
 * @param {Api.Finding[]} findings
 */
function findingsTable(hash, findings) {
  return table(findings, [
    { name: "Chain", cell: ({ chain }) => chain },
    { name: "Block", kind: "number", cell: ({ block_number }) => number(block_number) },
    { name: "Outcome", cell: ({ outcome }) => badge(outcome) },
    { name: "Why", kind: "text", cell: ({ explanation }) => prose(explanation) },
    {
      name: "Rescan",
      kind: "actions",
      cell: ({ chain, outcome }) => outcome === "not_scanned" && rescanTransactionButton(chain, hash),
    },
  ]);
}

/** @param {Query} query */
export function addressPage({ id = "" }) {
  const draw = async () => {
    /** @type {Api.Address[]} */
    const rows = await list(path`/v1/addresses/${id}`);
    if (rows.length === 0) return empty("Not ours", "No chain watches this address.");
    return table(rows, [
      { name: "Owner", cell: ({ user_id }) => userLink(user_id) },
      { name: "Chain", cell: ({ chain }) => chain },
      { name: "Origin", cell: origin },
    ]);
  };
  return [
    heading("Address", h("span.mono", {}, id)),
    card(null, live(draw, ONCE)),
    card("Deposits", depositList({ address: id })),
  ];
}

/** @param {Api.Address} address */
export const origin = ({ index }) => (index == null ? "Imported" : `Issued, index ${number(index)}`);
