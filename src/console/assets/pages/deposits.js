// Lists of deposits: all of them, and the queue of those that wait for a verdict.

import { list, path, post } from "../api.js";
import { actButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { NONE, amount, sentence, time } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, empty, facts, hash, heading, href, statusTabs, userLink } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

const STATES = ["pending", "credited", "held", "rejected", "ignored", "historical", "orphaned", "reversed"];

/** @type {import("../ui/table.js").Column<Api.Deposit>[]} */
const COLUMNS = [
  { name: "Mined", cell: ({ id, block_time }) => h("a", { href: href("deposit", { id }) }, time(block_time)) },
  { name: "User", cell: ({ user_id }) => userLink(user_id) },
  { name: "Chain", cell: ({ chain }) => chain },
  { name: "Amount", amount: (deposit) => deposit.amount, unit: ({ asset }) => asset },
];

/** @param {Query} query */
export function depositsPage({ status }) {
  return [
    heading("Deposits", "Newest first. Each opens its timeline, from block to delivery."),
    statusTabs("deposits", STATES, status),
    card(null, depositList({ status })),
  ];
}

export function reviewPage() {
  const draw = (/** @type {Api.Deposit[]} */ rows) =>
    table(rows, [
      ...COLUMNS,
      { name: "Held because", kind: "text", cell: ({ reason }) => sentence(reason) },
      { name: "Verdict", kind: "actions", cell: verdictButtons },
    ]);
  const nothing = empty("Nothing to review", "A deposit that a risk rule holds waits here for a verdict.", "good");
  return [
    heading(
      "Review",
      "Confirmed deposits that a rule has held, oldest first. None is credited until someone approves it.",
    ),
    card(null, paged("/v1/deposits", { status: "held", order: "asc" }, draw, nothing)),
  ];
}

export function latestDeposits() {
  const draw = async () => {
    /** @type {Api.Deposit[]} */
    const rows = await list("/v1/deposits", { order: "desc", limit: 5 });
    return rows.length > 0 ? depositTable(rows) : noDeposits();
  };
  return card("Latest deposits", live(draw, { everySeconds: 3 }), h("a", { href: href("deposits") }, "See all"));
}

/** @param {Query} filter */
export const depositList = (filter) => paged("/v1/deposits", filter, depositTable, noDeposits(filter.status));

/** @param {Api.Deposit[]} rows */
function depositTable(rows) {
  return table(rows, [
    ...COLUMNS,
    { name: "Status", cell: ({ status }) => badge(status) },
    { name: "Transaction", cell: ({ tx_hash }) => (tx_hash ? hash(tx_hash, "transaction") : NONE) },
  ]);
}

/** @param {string} [status] */
function noDeposits(status) {
  return empty(
    status ? `No deposit is ${status}` : "No deposits yet",
    "A payment to a user's address is listed as soon as its block is read.",
  );
}

/**
 * Those that the deposit's status allows.
 * @param {Api.Deposit} deposit
 */
export function verdictButtons(deposit) {
  const { id, status, user_id } = deposit;
  const sum = `${amount(deposit.amount)} ${deposit.asset}`;
  const button = (/** @type {string} */ verb, /** @type {string} */ effect, /** @type {string} */ outcome) =>
    actButton(`post /v1/deposits/{id}/${verb.toLowerCase()}`, verb, {
      title: `${verb} ${sum}`,
      body: [
        facts({
          User: user_id,
          Chain: deposit.chain,
          From: deposit.from && h("span.mono", {}, deposit.from),
          Why: sentence(deposit.reason),
        }),
        h("p", {}, effect),
      ],
      confirm: verb,
      grave: verb === "Reject",
      send: (why) =>
        post(path`/v1/deposits/${id}/${verb.toLowerCase()}`, why).then(() => `${sum} for ${user_id} is ${outcome}.`),
    });
  return [
    status === "held" && button("Reject", "It will never be credited. The funds stay in suspense.", "rejected"),
    ["held", "ignored", "historical"].includes(status) &&
      button("Approve", "Its block is checked again, and the user is credited at once.", "credited"),
  ];
}
