// Webhooks and brokers, and the events that they never got.

import { list, path, post } from "../api.js";
import { actButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { NONE, duration, number, plural } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, empty, heading, href, prose } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

/** @param {Query} query */
export function deliveryPage({ destination }) {
  const letters = h("div");
  const draw = async () => {
    /** @type {Api.Destination[]} */
    const rows = await list("/v1/destinations");
    if (rows.length === 0) {
      return empty(
        "No destination",
        prose(
          "Events are in the feed only. Add `[[webhooks]]` or `[[brokers]]` to the configuration to have them delivered.",
        ),
      );
    }
    if (!letters.hasChildNodes())
      letters.append(deadLetters(destination ?? (rows.find((row) => row.dead_letters > 0) ?? rows[0]).name));
    return table(rows, [
      { name: "Destination", cell: ({ name }) => h("a", { href: href("delivery", { destination: name }) }, name) },
      { name: "State", cell: state },
      { name: "Backlog", kind: "number", cell: ({ backlog }) => number(backlog) },
      {
        name: "Oldest",
        kind: "number",
        cell: ({ backlog, oldest_seconds }) => (backlog > 0 ? duration(oldest_seconds) : NONE),
      },
      { name: "Dead letters", kind: "number", cell: ({ dead_letters }) => number(dead_letters) },
      { name: "Last error", kind: "text", cell: ({ last_error }) => last_error ?? NONE },
      { name: "Replay", kind: "actions", cell: ({ name, dead_letters }) => dead_letters > 0 && replayButton(name) },
    ]);
  };
  return [
    heading(
      "Delivery",
      "An event is retried until its time is up. Then it is a dead letter, until someone replays it.",
    ),
    card(null, live(draw)),
    letters,
  ];
}

/**
 * Without a backlog nothing is tried, so an old failure may have passed.
 * @param {Api.Destination} destination
 */
const state = ({ failing_since, backlog }) =>
  !failing_since ? badge("delivering") : backlog > 0 ? badge("failing") : badge("last_attempt_failed", "warn");

/** @param {string} destination */
function deadLetters(destination) {
  const draw = (/** @type {Api.DeadLetter[]} */ rows) =>
    table(rows, [
      { name: "Event", cell: ({ type }) => h("code", {}, type) },
      { name: "About", cell: ({ id }) => about(id) },
      { name: "Seq", kind: "number", cell: ({ seq }) => number(seq) },
      { name: "Attempts", kind: "number", cell: ({ attempts }) => number(attempts) },
      { name: "Last error", kind: "text", cell: ({ last_error }) => last_error ?? NONE },
      { name: "Replay", kind: "actions", cell: ({ seq }) => replayButton(destination, seq) },
    ]);
  const none = empty("No dead letters", "Every event was acknowledged, or is still being tried.", "good");
  return card(
    `Dead letters of ${destination}`,
    paged(path`/v1/destinations/${destination}/dead-letters`, {}, draw, none),
  );
}

/**
 * An event's id begins with that of its subject.
 * @param {string} eventId
 */
function about(eventId) {
  const id = /^dep_[0-9a-f]{32}/.exec(eventId)?.[0];
  return h(
    id ? "a.mono" : "span.mono",
    { href: id && href("deposit", { id }), title: eventId },
    `${eventId.slice(0, 16)}…`,
  );
}

/**
 * @param {string} destination
 * @param {number} [seq] all dead letters without it
 */
export function replayButton(destination, seq) {
  return actButton("post /v1/events/replay", seq ? "Replay" : "Replay all", {
    title: seq ? `Replay event ${seq}` : "Replay all dead letters",
    body: h("p", {}, `${destination} is tried afresh. Events keep their ids, so it can tell any that it has had.`),
    confirm: "Replay",
    async send({ reason }) {
      /** @type {{ queued: number }} */
      const { queued } = await post("/v1/events/replay", { destination, first: seq, only_dead: true, reason });
      return `Queued ${plural(queued, "event")} for ${destination}.`;
    },
  });
}
