// Transfers to and from partners, and what each partner owes.

import { list, path, post } from "../api.js";
import { actButton, choice, field } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { amount, time, words } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, empty, facts, hash, heading, notice, prose, statusTabs, userLink } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

const STATES = { resumed: "Open", paused: "Paused", applied: "Payouts paused" };

/** @param {Query} query */
export function transfersPage({ status }) {
  const draw = (/** @type {Api.Transfer[]} */ rows) =>
    table(rows, [
      { name: "Time", cell: (transfer) => time(transfer.time) },
      { name: "User", cell: ({ user_id }) => userLink(user_id) },
      {
        name: "Partner",
        cell: ({ direction, channel, partner_account }) => [
          `${direction === "out" ? "To" : "From"} ${channel} `,
          h("small", {}, h("bdi", {}, partner_account)),
        ],
      },
      { name: "Payer's serial", cell: ({ payer_serial }) => hash(payer_serial) },
      { name: "Amount", amount: (transfer) => transfer.amount, unit: ({ asset }) => asset },
      { name: "Status", cell: (transfer) => badge(transfer.status) },
      {
        name: "Note",
        kind: "text",
        cell: ({ refusal, last_error, status }) => (refusal ? words(refusal) : status === "pending" && last_error),
      },
      { name: "Settle", kind: "actions", cell: settleButton },
    ]);
  const none = empty(
    status ? `No transfer is ${status}` : "No transfers yet",
    "A transfer moves a user's balance to or from a partner.",
  );
  return [
    heading("Transfers", "A pending transfer keeps its funds frozen, and is retried until the partner answers."),
    card("Partners", live(partners)),
    card(
      "Transfers",
      paged("/v1/transfers", { status }, draw, none),
      statusTabs("transfers", ["pending", "succeeded", "refused"], status),
    ),
  ];
}

async function partners() {
  /** @type {Api.Channel[]} */
  const rows = await list("/v1/channels");
  if (rows.length === 0)
    return empty("No partner", prose("Transfers are off until the configuration has a `[channels.NAME]` section."));
  const accounts = table(rows, [
    { name: "Partner", cell: ({ channel }) => channel },
    { name: "State", cell: ({ recovery }) => badge(STATES[recovery], recovery === "resumed" ? "good" : "bad") },
    { name: "Asset", cell: ({ asset }) => asset },
    { name: "Owes us", amount: ({ owed }) => owed },
    { name: "May owe", amount: ({ max_owed }) => max_owed },
    { name: "Largest transfer", amount: ({ max_amount }) => max_amount },
  ]);
  const advice =
    "A backup was restored. Run `chaintally transfer recover` for each paused partner, and then `chaintally transfer resume`.";
  return [rows.some(({ recovery }) => recovery !== "resumed") && notice("bad", prose(advice)), accounts];
}

/** @param {Api.Transfer} transfer */
function settleButton({ id, channel, asset, ...transfer }) {
  if (id == null || transfer.status !== "pending") return null;
  return actButton("post /v1/transfers/{id}/settle", "Settle", {
    title: `Settle ${amount(transfer.amount)} ${asset} by hand`,
    body: [
      notice(
        "warn",
        `Only on the word of ${channel}, which knows this transfer by the serial below. Before you settle it as refused, have it record that serial as refused: if it credits the transfer after you release the funds, the money is doubled.`,
      ),
      facts({ "Our serial": h("span.mono", {}, transfer.payer_serial) }),
      field("The partner says that it", choice("status", ["", "succeeded", "refused"])),
      field("The partner's serial", h("input", { name: "payee_serial", autocomplete: "off" }), "Only if it succeeded."),
    ],
    confirm: "Settle",
    grave: true,
    send: ({ status, payee_serial, reason }) =>
      post(path`/v1/transfers/${id}/settle`, { status, payee_serial: payee_serial || null, reason }).then(
        () => `Transfer ${id} is settled as ${status}.`,
      ),
  });
}
