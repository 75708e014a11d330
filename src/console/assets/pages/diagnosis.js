// Says whether the chain, a provider, chaintally or a receiver is at fault. It only reads the values that it is given.

import { duration, plural } from "../ui/format.js";

/** @typedef {{ tone: Tone, headline: string, detail: string }} Finding */
/** @typedef {Finding & { name: string, page?: string }} Verdict */

/** Blocks and events are handled within seconds, so one that has waited this long is not merely under way. */
const LATE_SECONDS = 60;

/**
 * @param {Api.Chain[]} chains
 * @param {Api.Destination[]} destinations
 * @returns {Verdict[]}
 */
export function diagnose(chains, destinations) {
  const endpoints = chains.flatMap((chain) => chain.endpoints);
  const fine = (/** @type {number} */ count, /** @type {string} */ headline, /** @type {string} */ detail) =>
    count > 0 ? finding("good", headline, detail) : finding("calm", "None", "None is configured.");
  return [
    {
      name: "Chains",
      ...worst(
        chains.map(ofChain),
        fine(chains.length, "Producing blocks", `${plural(chains.length, "chain")}, none stalled.`),
      ),
    },
    {
      name: "Providers",
      ...worst(
        chains.map(ofProviders),
        fine(chains.length, "Answering", `${plural(endpoints.length, "endpoint")}, all healthy.`),
      ),
    },
    {
      name: "chaintally",
      ...worst(chains.map(ofFollower), finding("good", "Keeping up", "It reads what the providers serve.")),
    },
    {
      name: "Receivers",
      page: "delivery",
      ...worst(
        destinations.map(ofReceiver),
        fine(destinations.length, "Acknowledging", `${plural(destinations.length, "destination")}, none behind.`),
      ),
    },
  ];
}

/**
 * In a word.
 * @param {Api.Chain} status
 */
export function chainState(status) {
  if (status.halted) return "halted";
  if (isPaused(status)) return "paused";
  if (!status.following) return "not_followed";
  return isBlind(status) ? "out_of_sight" : "following";
}

/** @param {Api.Chain} status */
function ofChain(status) {
  const { chain, endpoints, lag_estimated, head_age_seconds } = status;
  if (status.halted && !has(status, "halted", "restore"))
    return finding("bad", "Reorg past finality", `${chain} is halted until someone resumes it.`);
  if (chainState(status) !== "following") return finding("calm", "Unknown", `${chain} cannot be seen from here.`);
  // While endpoints answer, the lag is estimated only once the head has stood still for longer than this chain's does.
  if (!lag_estimated || unread(status) > 0) return null;
  const doubt = endpoints.filter(isUsable).length === 1 ? ", unless its one endpoint is stuck" : "";
  return finding("bad", "No new blocks", `${chain} has made none for ${duration(head_age_seconds)}${doubt}.`);
}

/** @param {Api.Chain} status */
function ofProviders(status) {
  const { chain, endpoints } = status;
  // It is the follower that probes them.
  const isToBlame = has(status, "paused", "");
  if (!status.following && !isToBlame) return finding("calm", "Unknown", `Nothing probes those of ${chain}.`);
  if (isBlind(status)) return finding("bad", "Not answering", `No endpoint of ${chain} is usable.`);
  if (has(status, "disagreement"))
    return finding(isToBlame ? "bad" : "warn", "Disagreeing", `The endpoints of ${chain} contradict each other.`);
  if (isToBlame) return finding("bad", "Not serving", `${chain} is paused: see its alert.`);
  const sick = endpoints
    .filter(({ state }) => state !== "healthy")
    .map(({ name, state }) => `${name} (${state.replace("_", " ")})`);
  return sick.length > 0 ? finding("warn", "Degraded", `${chain} goes on without ${sick.join(", ")}.`) : null;
}

/** @param {Api.Chain} status */
function ofFollower(status) {
  const { chain, lag_seconds, head_age_seconds } = status;
  if (has(status, "audit_drift")) return finding("bad", "Books differ", `An audit found ${chain} and the books apart.`);
  if (has(status, "halted", "restore"))
    return finding("bad", "Restored", `${chain} waits for the steps after a restore.`);
  if (has(status, "paused", "chaintally")) return finding("bad", "Failing", `${chain} is paused: see its alert.`);
  if (status.halted || isPaused(status) || (status.following && isBlind(status)))
    return finding("calm", "Waiting", `It cannot go on with ${chain} for now.`);
  if (!status.following) return finding("bad", "Not following", `No instance follows ${chain}.`);
  // On a slow chain the last block read is old even when the next has only just come.
  const blocks = unread(status);
  const isLate = blocks > 0 && ((blocks > 2 ? lag_seconds : head_age_seconds) ?? 0) > LATE_SECONDS;
  return isLate ? finding("bad", "Behind", `${plural(blocks, "block")} of ${chain} to read.`) : null;
}

/** @param {Api.Destination} destination */
export function ofReceiver({ name, backlog, oldest_seconds, dead_letters, failing_since }) {
  if (failing_since && backlog > 0)
    return finding("bad", "Failing", `${name} takes no events, and is owed ${plural(backlog, "event")}.`);
  if (oldest_seconds > LATE_SECONDS) return finding("warn", "Behind", `${name} is ${duration(oldest_seconds)} behind.`);
  return dead_letters > 0
    ? finding("warn", "Dead letters", `${name} never got ${plural(dead_letters, "event")}.`)
    : null;
}

/**
 * The gravest finding, with the details of all that are as grave.
 * @param {(Finding | null)[]} findings
 * @param {Finding} otherwise
 */
function worst(findings, otherwise) {
  for (const tone of ["bad", "warn", "calm"]) {
    const alike = findings.filter((found) => found?.tone === tone);
    if (alike[0]) return { ...alike[0], detail: alike.map((found) => found?.detail).join(" ") };
  }
  return otherwise;
}

/**
 * @param {Tone} tone
 * @param {string} headline
 * @param {string} detail
 * @returns {Finding}
 */
const finding = (tone, headline, detail) => ({ tone, headline, detail });

/** @param {Api.Endpoint} endpoint */
const isUsable = ({ state }) => state === "healthy" || state === "benched";

/** @param {Api.Chain} status */
const isBlind = ({ endpoints }) => !endpoints.some(isUsable);

/**
 * The chain itself, and not only a rescan.
 * @param {Api.Chain} status
 */
const isPaused = (status) => has(status, "paused", "") || has(status, "paused", "chaintally");

/**
 * Blocks that are known to exist.
 * @param {Api.Chain} status
 */
const unread = ({ head, cursor }) => (head ?? 0) - (cursor ?? head ?? 0);

/**
 * @param {Api.Chain} status
 * @param {string} kind
 * @param {string} [subject]
 */
const has = ({ alerts }, kind, subject) =>
  alerts.some((alert) => alert.kind === kind && alert.subject === (subject ?? alert.subject));
