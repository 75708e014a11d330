// One user: balances, addresses and deposits.

import { get, list, path, post } from "../api.js";
import { actButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { live } from "../ui/live.js";
import { card, empty, hash, heading, notice } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { depositList } from "./deposits.js";
import { origin } from "./search.js";

/** @param {Query} query */
export function userPage({ id = "" }) {
  const draw = async () => {
    const user = path`/v1/users/${id}`;
    /** @type {[Api.Account, Api.Balance[], Api.Address[]]} */
    const [account, balances, addresses] = await Promise.all([
      get(user),
      list(`${user}/balances`),
      list(`${user}/addresses`),
    ]);
    return [
      heading(h("bdi", {}, id), "User", freezeButton(id, account.frozen)),
      account.frozen && notice("warn", h("strong", {}, "This account is frozen"), h("p", {}, account.reason)),
      h("div.columns", {}, card("Balances", balanceTable(balances)), card("Addresses", addressTable(addresses))),
    ];
  };
  return [live(draw), card("Deposits", depositList({ user_id: id }))];
}

/** @param {Api.Balance[]} rows */
function balanceTable(rows) {
  if (rows.length === 0) return empty("No balance", "Nothing has been credited to this user.");
  return table(rows, [
    { name: "Asset", cell: ({ asset, chain }) => [asset, " ", h("small", {}, chain)] },
    { name: "Available", amount: ({ available }) => available },
    { name: "Frozen", amount: ({ frozen }) => frozen },
    { name: "Total", amount: ({ total }) => total },
  ]);
}

/** @param {Api.Address[]} rows */
function addressTable(rows) {
  if (rows.length === 0) return empty("No address", "None was issued to this user, or imported.");
  return table(rows, [
    { name: "Address", cell: ({ address }) => hash(address, "address") },
    { name: "Chain", cell: ({ chain }) => chain },
    { name: "Origin", cell: origin },
  ]);
}

/**
 * @param {string} id
 * @param {boolean} frozen
 */
function freezeButton(id, frozen) {
  const [verb, effect] = frozen
    ? ["Unfreeze", "The user can spend again. Deposits that were held meanwhile still need a verdict."]
    : ["Freeze", "Debits are declined, and new deposits are held for review."];
  return actButton(`post /v1/users/{user_id}/${verb.toLowerCase()}`, `${verb} account`, {
    title: `${verb} ${id}`,
    body: h("p", {}, effect),
    confirm: verb,
    grave: !frozen,
    send: (why) =>
      post(path`/v1/users/${id}/${verb.toLowerCase()}`, why).then(
        () => `${id} is ${frozen ? "no longer " : ""}frozen.`,
      ),
  });
}
