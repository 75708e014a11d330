// Sweeps to the treasury, and the mandates that allow them. Nothing here can move funds.

import { list } from "../api.js";
import { NONE, sentence, time, words } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, empty, hash, heading, prose, statusTabs } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

/** @param {Query} query */
export function sweepsPage({ status }) {
  const draw = (/** @type {Api.Sweep[]} */ rows) =>
    table(rows, [
      { name: "Changed", cell: ({ changed_at }) => time(changed_at) },
      { name: "Address", cell: ({ address }) => hash(address, "address") },
      { name: "Chain", cell: ({ chain }) => chain },
      {
        name: "Amount",
        amount: (sweep) => (sweep.status === "done" ? sweep.received : sweep.amount),
        unit: ({ asset }) => asset,
      },
      { name: "Gas, in the native coin", amount: (sweep) => (sweep.status === "open" ? null : sweep.gas) },
      { name: "Status", cell: (sweep) => badge(sweep.status, sweep.status === "open" ? "info" : undefined) },
      { name: "Note", kind: "text", cell: ({ reason }) => prose(sentence(reason)) },
    ]);
  const none = empty(
    status ? `No sweep is ${status}` : "No sweeps yet",
    prose(
      "`chaintally sweep run` moves credited funds to the treasury. On Bitcoin and Litecoin, `chaintally sweep plan` writes a PSBT.",
    ),
  );
  return [
    heading("Sweeps", "Only the sweeper holds a key, and it moves only what the approvers have signed."),
    card("Mandates", live(mandates)),
    card(
      "Sweeps",
      paged("/v1/sweeps", { status }, draw, none),
      statusTabs("sweeps", ["open", "done", "failed", "cancelled"], status),
    ),
  ];
}

async function mandates() {
  /** @type {Api.Mandate[]} */
  const rows = await list("/v1/mandates");
  if (rows.length === 0)
    return empty(
      "No mandate is in force",
      prose("Propose one with `chaintally sweep propose`, and have the approvers sign it."),
    );
  return table(rows, [
    { name: "Mandate", cell: ({ mandate }) => hash(mandate) },
    { name: "Kind", cell: ({ kind }) => words(kind) },
    { name: "Chain", cell: ({ chain }) => chain },
    { name: "Treasury", cell: ({ treasury }) => hash(treasury) },
    { name: "Expires", cell: ({ expires }) => time(expires) },
    { name: "State", cell: ({ state }) => badge(state) },
    { name: "Signed by", kind: "text", cell: ({ signers }) => signers || NONE },
  ]);
}
