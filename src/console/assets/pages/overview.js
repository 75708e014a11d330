// Who is at fault, what is alerting, and how each chain stands.

import { list, path, post } from "../api.js";
import { chart } from "../ui/chart.js";
import { actButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { NONE, duration, number, sentence, words } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { badge, card, empty, figures, heading, href, notice, prose, tabs } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { latestDeposits } from "./deposits.js";
import { chainState, diagnose, ofReceiver } from "./diagnosis.js";
import { taskMessage } from "./upload.js";

const GRAVE_ALERTS = ["halted", "paused", "audit_drift"];
const RANGES = { 1: "1 hour", 6: "6 hours", 24: "24 hours", 168: "7 days" };
/** In a history, whatever its length. */
const POINTS = 360;
const SECONDS = {
  format: duration,
  ceilings: [4, 10, 20, 30, 60, 120, 240, 600, 1_200, 3_600, 7_200, 21_600, 43_200, 86_400],
};
const BLOCKS = { format: number, ceilings: [2, 4, 10, 20, 50, 100, 200, 500, 1_000] };

/** @param {Query} query */
export function overviewPage(query) {
  const hours = Object.keys(RANGES).find((known) => known === query.hours) ?? "1";
  const ranges = tabs(
    "History",
    Object.entries(RANGES).map(([n, label]) => [label, href("overview", { hours: n }), n === hours]),
  );
  const history = lagHistory(hours);
  const draw = async () => {
    /** @type {[Api.Chain[], Api.Destination[], Api.Job[]]} */
    const [chains, destinations, jobs] = await Promise.all([
      list("/v1/status"),
      list("/v1/destinations"),
      list("/v1/jobs"),
    ]);
    return [
      h("ul.suspects", { "aria-label": "Diagnosis" }, diagnose(chains, destinations).map(suspect)),
      alerts(chains, destinations, jobs),
      await Promise.all(chains.map(async (status) => chainCard(status, await history(status.chain)))),
      chains.length === 0 && card(null, empty("No chain is configured", "This deployment only runs jobs.")),
    ];
  };
  return [heading("Overview", null, ranges), live(draw, { everySeconds: 3 }), latestDeposits()];
}

/** @param {import("./diagnosis.js").Verdict} verdict */
function suspect({ name, tone, headline, detail, page }) {
  const title = h("strong", {}, icon(tone), page ? h("a", { href: href(page) }, headline) : headline);
  return h(`li.card.${tone}`, {}, h("h2", {}, name), title, h("p", {}, detail));
}

/**
 * @param {Api.Chain[]} chains
 * @param {Api.Destination[]} destinations
 * @param {Api.Job[]} jobs
 */
function alerts(chains, destinations, jobs) {
  const alert = (/** @type {Tone} */ tone, /** @type {Child} */ title, /** @type {Child} */ detail) =>
    notice(tone, h("strong", {}, title), h("p", {}, detail));
  const link = (/** @type {string} */ to, /** @type {string} */ text) => h("a", { href: to }, text);
  const all = [
    ...chains.flatMap(({ chain, alerts }) =>
      alerts.map(({ kind, message }) =>
        alert(GRAVE_ALERTS.includes(kind) ? "bad" : "warn", `${words(kind)} on ${chain}`, prose(message)),
      ),
    ),
    ...destinations.flatMap((destination) => {
      const [found, to] = [ofReceiver(destination), href("delivery", { destination: destination.name })];
      return found
        ? [alert(found.tone, link(to, `${found.headline}: ${destination.name}`), destination.last_error)]
        : [];
    }),
    ...jobs
      .filter((job) => job.alerting)
      .map(({ name, last_task }) =>
        alert(
          "warn",
          link(href("task", { id: last_task?.id }), `Job ${name} is late or has failed`),
          last_task && taskMessage(last_task),
        ),
      ),
  ];
  return h(
    "section.alerts",
    { "aria-label": "Active alerts" },
    all.length > 0 ? all : notice("good", "No active alerts"),
  );
}

/**
 * Reads a chain's history again only once it can have gained a point.
 * @param {string} hours
 */
function lagHistory(hours) {
  /** @type {Map<string, { samples: Api.LagSample[], readAt: number }>} */
  const kept = new Map();
  return async (/** @type {string} */ chain) => {
    if (Date.now() - (kept.get(chain)?.readAt ?? 0) > (Number(hours) * 3_600_000) / POINTS) {
      // The present matters more than its history, so the card is drawn without one if need be.
      const samples = await list(path`/v1/chains/${chain}/lag`, { hours }).catch(() => null);
      if (!samples) return null;
      kept.set(chain, { samples, readAt: Date.now() });
    }
    return kept.get(chain)?.samples ?? null;
  };
}

/**
 * @param {Api.Chain} status
 * @param {Api.LagSample[] | null} samples
 */
function chainCard(status, samples) {
  const { chain, halted } = status;
  const series = (/** @type {keyof Api.Lag} */ name) =>
    (samples ?? []).flatMap(({ time, [name]: value }) => (value == null ? [] : [{ at: Date.parse(time), value }]));
  const charts = samples
    ? [
        chart("Age of the last block indexed", series("lag_seconds"), SECONDS),
        chart("Blocks behind the head", series("lag_blocks"), BLOCKS),
      ]
    : notice("bad", "The history of the lag could not be loaded.");
  const content = [
    figures([
      ["Lag", duration(status.lag_seconds)],
      status.lag_estimated
        ? ["Blocks behind, estimated", number(status.lag_blocks), "bad"]
        : ["Blocks behind", number(status.lag_blocks)],
      ["Head", number(status.head)],
      ["Confirmed through", number(status.settled)],
      ["Pending deposits", number(status.pending_deposits)],
    ]),
    h("div.charts", {}, charts),
    status.endpoints.length > 0 && endpoints(status.endpoints),
  ];
  const state = chainState(status);
  return card([chain, " ", badge(state, state === "following" ? "good" : "bad")], content, [
    status.followed_by && h("small", {}, `Followed by ${status.followed_by}`),
    halted && resumeButton(status),
  ]);
}

/** @param {Api.Endpoint[]} rows */
function endpoints(rows) {
  return table(rows, [
    { name: "Endpoint", cell: ({ name }) => name },
    { name: "State", cell: ({ state }) => badge(state) },
    { name: "Head", kind: "number", cell: ({ head }) => number(head) },
    {
      name: "Latency",
      kind: "number",
      cell: ({ latency_ms }) => (latency_ms == null ? NONE : `${number(latency_ms)} ms`),
    },
    { name: "Last error", kind: "text", cell: ({ last_error }) => last_error ?? NONE },
  ]);
}

/** @param {Api.Chain} status */
function resumeButton({ chain, alerts }) {
  const send = (/** @type {object} */ why) =>
    post(path`/v1/chains/${chain}/resume`, why).then(() => `${chain} is resumed.`);
  const body = [
    alerts.filter(({ kind }) => kind === "halted").map(({ message }) => notice("bad", prose(sentence(message)))),
    h(
      "p",
      {},
      "Deposits will be credited again. First do what the alert says, and make sure that the endpoints follow the real chain.",
    ),
  ];
  return actButton(
    "post /v1/chains/{chain}/resume",
    "Resume",
    { title: `Resume ${chain}`, body, confirm: "Resume", grave: true, send },
    "primary",
  );
}
