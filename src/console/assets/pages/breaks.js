// Breaks, each with both sides' cells, and resolving them.

import { path, post } from "../api.js";
import { actButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { NONE, daysOf, short, words } from "../ui/format.js";
import { badge, empty, hash, href } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

/** @param {{ run?: string, status?: string }} filter */
export function breakList(filter) {
  const draw = (/** @type {Api.Break[]} */ rows) =>
    table(rows, [
      filter.run
        ? { name: "Status", cell: ({ status }) => badge(status) }
        : { name: "Day", cell: ({ from, to, source }) => [dayLink(daysOf(from, to)[0]), " ", h("small", {}, source)] },
      {
        name: "Break",
        kind: "text",
        cell: ({ outcome, explanation, note }) => [
          h("strong", {}, words(outcome)),
          h("p", {}, explanation),
          note && h("p.note", {}, note),
        ],
      },
      { name: "Transaction", cell: subject },
      { name: "On chain", amount: ({ chain }) => chain?.amount ?? null },
      { name: "In the ledger", amount: ({ ledger }) => ledger?.amount ?? null },
      { name: "Asset", cell: ({ chain, ledger }) => (chain ?? ledger)?.asset },
      { name: "Resolve", kind: "actions", cell: resolveButton },
    ]);
  const none = empty(
    filter.run ? "No breaks" : "No open breaks",
    "A row on which the chain and the ledger disagree is listed here.",
    "good",
  );
  return paged("/v1/breaks", { ...filter, order: "asc", limit: filter.run ? 25 : 10 }, draw, none);
}

/** @param {string} day */
const dayLink = (day) => h("a", { href: href("reconciliation", { month: day.slice(0, 7), day }) }, day);

/** @param {Api.Break} item */
function subject({ deposit_id, chain, ledger }) {
  const row = chain ?? ledger;
  if (deposit_id) return h("a.mono", { href: href("deposit", { id: deposit_id }) }, short(row?.tx_hash ?? deposit_id));
  return row?.tx_hash ? hash(row.tx_hash, "transaction") : short(row?.cells[0]?.[1] || NONE);
}

/** @param {Api.Break} item */
function sideBySide({ chain, ledger }) {
  const value = (/** @type {Api.Row | null} */ row, /** @type {number} */ at) => (row ? row.cells[at][1] : NONE);
  const fields = (chain ?? ledger)?.cells.map(([name], at) => ({ name, at })) ?? [];
  return table(fields, [
    { name: "Column", cell: ({ name }) => name },
    { name: "On chain", kind: "text", cell: ({ at }) => h("span.mono", {}, value(chain, at)) },
    { name: "In the ledger", kind: "text", cell: ({ at }) => h("span.mono", {}, value(ledger, at)) },
  ]);
}

/** @param {Api.Break} item */
function resolveButton(item) {
  if (item.status !== "open" && item.status !== "in_transit") return null;
  return actButton("post /v1/breaks/{id}/resolve", "Resolve", {
    title: `Resolve break ${item.id}`,
    body: [
      h("p", {}, item.explanation),
      sideBySide(item),
      h("p", {}, "This records how it was accounted for. It moves no money."),
    ],
    confirm: "Resolve",
    send: (why) => post(path`/v1/breaks/${item.id}/resolve`, why).then(() => `Break ${item.id} is resolved.`),
  });
}
