// The log of what people did by hand.

import { h } from "../ui/dom.js";
import { time } from "../ui/format.js";
import { card, empty, hash, heading } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

export function actsPage() {
  const draw = (/** @type {Api.Act[]} */ rows) =>
    table(rows, [
      { name: "Time", cell: ({ acted_at }) => time(acted_at) },
      { name: "Who", cell: ({ actor }) => actor },
      { name: "Did", cell: ({ action }) => h("code", {}, action) },
      {
        name: "To",
        kind: "text",
        cell: ({ action, subject }) => (action.startsWith("deposit.") ? hash(subject, "deposit") : subject),
      },
      { name: "Reason", kind: "text", cell: ({ reason }) => reason },
    ]);
  return [
    heading("Manual acts", "Who did what, and why. Nothing in this log can be changed or removed."),
    card(
      null,
      paged("/v1/acts", {}, draw, empty("Nothing yet", "Verdicts, replays, rescans and sign-offs are listed here.")),
    ),
  ];
}
