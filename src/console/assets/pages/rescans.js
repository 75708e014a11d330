// Scanning blocks again, for deposits that were missed.

import { list, path, post } from "../api.js";
import { actButton, choice, field } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { number, short } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, empty, heading } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

const ROUTE = "post /v1/chains/{chain}/rescans";

export function rescansPage() {
  const draw = (/** @type {Api.Rescan[]} */ rows) =>
    table(rows, [
      { name: "Rescan", cell: ({ id }) => `No. ${id}` },
      { name: "Chain", cell: ({ chain }) => chain },
      { name: "From block", kind: "number", cell: ({ from_block }) => number(from_block) },
      { name: "To block", kind: "number", cell: ({ to_block }) => number(to_block) },
      { name: "Scope", cell: ({ limited }) => (limited ? "Limited" : "Everything") },
      { name: "Progress", cell: progress },
      { name: "New deposits", kind: "number", cell: ({ deposits_found }) => number(deposits_found) },
      { name: "Cancel", kind: "actions", cell: (rescan) => !rescan.done && cancelButton(rescan) },
    ]);
  const none = empty(
    "No rescans",
    "Start one after listing a token or importing an address, or when a user's payment was passed over.",
  );
  const start = live(async () => newRescanButton(await list("/v1/status")), { quiet: true, everySeconds: 30 });
  return [
    heading("Rescans", "A rescan credits what was missed, and nothing twice.", start),
    card(null, paged("/v1/rescans", {}, draw, none)),
  ];
}

/**
 * @param {string} chain
 * @param {string} tx_hash
 */
export function rescanTransactionButton(chain, tx_hash) {
  const body = h("p", {}, "Its block is read again, and what it paid to our addresses becomes a deposit.");
  return actButton(ROUTE, "Rescan", {
    title: `Rescan ${short(tx_hash)}`,
    body,
    confirm: "Rescan",
    send: ({ reason }) => request(chain, { tx_hash, reason }),
  });
}

/** @param {Api.Chain[]} chains */
function newRescanButton(chains) {
  const block = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
    h("input", { name, placeholder, type: "number", min: 0 });
  const text = (/** @type {string} */ name) => h("input.mono", { name, spellcheck: "false", autocomplete: "off" });
  const body = [
    field(
      "Chain",
      choice(
        "chain",
        chains.map(({ chain }) => chain),
      ),
    ),
    h(
      "div.pair",
      {},
      field("From block", block("from_block", "The first followed")),
      field("To block", block("to_block", "The last followed")),
    ),
    field("Or one transaction", text("tx_hash")),
    field("Only this address", text("address")),
  ];
  const send = (/** @type {Record<string, string>} */ { chain, ...fields }) => {
    const given = Object.entries(fields).filter(([name, value]) => value || name === "reason");
    return request(
      chain,
      Object.fromEntries(given.map(([name, value]) => [name, name.endsWith("_block") ? Number(value) : value])),
    );
  };
  return (
    chains.length > 0 &&
    actButton(ROUTE, "New rescan", { title: "New rescan", body, confirm: "Rescan", send }, "primary")
  );
}

/**
 * @param {string} chain
 * @param {object} order
 */
async function request(chain, order) {
  /** @type {{ id: number }} */
  const { id } = await post(path`/v1/chains/${chain}/rescans`, order);
  return `Rescan ${id} is queued.`;
}

/** @param {Api.Rescan} rescan */
function progress({ done, from_block, to_block, next_block }) {
  const [value, max] = [next_block - from_block, to_block + 1 - from_block];
  return done
    ? badge("done")
    : h("span", {}, h("progress", { value, max, "aria-label": "Progress" }), ` ${Math.floor((100 * value) / max)}%`);
}

/** @param {Api.Rescan} rescan */
function cancelButton({ id, chain }) {
  return actButton("post /v1/chains/{chain}/rescans/{id}/cancel", "Cancel", {
    title: `Cancel rescan ${id}`,
    body: h("p", {}, "What it has not read stays unseen, by reconciliation too, until it is rescanned."),
    confirm: "Cancel the rescan",
    grave: true,
    send: (why) => post(path`/v1/chains/${chain}/rescans/${id}/cancel`, why).then(() => `Rescan ${id} is cancelled.`),
  });
}
