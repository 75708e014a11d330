// Figures, times and words as people read them. Amounts stay strings: no float touches them.

import { session } from "../api.js";

export const NONE = "–";

/**
 * Groups the thousands, and drops no digit.
 * @param {string} decimal
 */
export function amount(decimal) {
  const [whole, ...fraction] = decimal.split(".");
  return [whole.replace(/\B(?=(\d{3})+$)/g, ",").replace("-", "−"), ...fraction].join(".");
}

/** @param {number | null | undefined} whole */
export const number = (whole) => (whole == null ? NONE : amount(String(whole)));

/**
 * @param {number} count
 * @param {string} noun
 */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * In its two largest units.
 * @param {number | null} seconds
 */
export function duration(seconds) {
  if (seconds == null) return NONE;
  const parts = [seconds / 86_400, (seconds / 3_600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const first = parts.findIndex((part) => part > 0);
  const named = parts.map((part, index) => part > 0 && `${part} ${["d", "h", "min", "s"][index]}`);
  return first < 0
    ? "0 s"
    : named
        .slice(first, first + 2)
        .filter(Boolean)
        .join(" ");
}

/**
 * Making a formatter costs far more than using one.
 * @type {Map<string | undefined, Intl.DateTimeFormat>}
 */
const clocks = new Map();

/**
 * "2026-05-22 13:04:05", in the configuration's time zone.
 * @param {string | number} instant
 */
export function time(instant) {
  const timeZone = session?.time_zone;
  // Swedish writes dates as ISO 8601 does.
  const clock =
    clocks.get(timeZone) ?? new Intl.DateTimeFormat("sv-SE", { timeZone, dateStyle: "short", timeStyle: "medium" });
  clocks.set(timeZone, clock);
  return clock.format(new Date(instant));
}

/** @param {string | number} instant */
export const date = (instant) => time(instant).slice(0, 10);

/**
 * @param {string} day such as 2026-05-22
 * @param {number} days
 */
export const addDays = (day, days) => new Date(Date.parse(day) + days * 86_400_000).toISOString().slice(0, 10);

/**
 * The first and last day of a window, which may be of another time zone than ours.
 * @param {string} from
 * @param {string} to
 */
export function daysOf(from, to) {
  const [start, end] = [Date.parse(from), Date.parse(to)];
  const inset = Math.min((end - start) / 2, 43_200_000);
  return [date(start + inset), date(end - inset)];
}

/** @param {string} text */
export const sentence = (text) =>
  text.replace(/^[a-z]+(?= |$)/, (word) => (word === "chaintally" ? word : capital(word)));

/**
 * "missing_on_chain" as "Missing on chain".
 * @param {string} name
 */
export const words = (name) => capital(name.replaceAll("_", " "));

/** @param {string} hashOrAddress */
export const short = (hashOrAddress) =>
  hashOrAddress.length > 20 ? `${hashOrAddress.slice(0, 8)}…${hashOrAddress.slice(-6)}` : hashOrAddress;

/** @param {string} text */
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
