// One run of a day: its report, its breaks, and signing it off.

import { get, path, post, url } from "../api.js";
import { actButton } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { daysOf, number, plural, time, words } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { badge, card, facts, figures, hash, heading, href, notice, prose } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { breakList } from "./breaks.js";
import { correctionButton } from "./upload.js";

const OUTCOMES = ["matched", "missing_in_ledger", "missing_on_chain", "mismatch", "duplicate", "in_transit"];

/** @param {Query} query */
export function dayPage({ id = "" }) {
  const [breaks, evidence] = [h("div"), h("div")];
  const draw = async () => {
    /** @type {Api.Report} */
    const run = await get(path`/v1/days/${id}`);
    if (!evidence.hasChildNodes()) {
      breaks.append(card("Breaks", breakList({ run: id })));
      evidence.append(card("What was compared", compared(run)));
    }
    const { label, tone } = standing(run);
    const correct = run.job != null && correctionButton("Upload a correction", run.job, run.from, run.to);
    return [
      heading(
        [run.name, " ", badge(label, tone)],
        `Run ${run.id} of ${run.source}, at ${time(run.ran_at)}`,
        correct,
        signButton(run),
      ),
      nextStep(run),
      card(
        "Report",
        report(run.summary),
        run.reports.map((name) => reportLink(run, name)),
      ),
    ];
  };
  return [live(draw, { everySeconds: 15 }), breaks, evidence];
}

/**
 * @param {Api.Day} run
 * @returns {{ label: string, tone: Tone }}
 */
export function standing({ status, open_breaks }) {
  if (status === "superseded") return { label: "Superseded", tone: "calm" };
  if (status === "signed") return { label: "Signed off", tone: "good" };
  if (status === "reopened") return { label: "Reopened", tone: "bad" };
  return open_breaks
    ? { label: plural(open_breaks, "open break"), tone: "bad" }
    : { label: "To sign off", tone: "info" };
}

/** @param {Api.Day} run */
function nextStep({ status, from, to, signed_by, reopened_because, open_breaks, in_transit }) {
  const [day] = daysOf(from, to);
  const others = h("a", { href: href("reconciliation", { month: day.slice(0, 7), day }) }, "See the day's runs");
  if (status === "superseded") return notice("calm", "A later run has replaced this one. ", others);
  if (status === "signed") return notice("good", `Signed off by ${signed_by}.`);
  const reopened = reopened_because && [
    h("strong", {}, "It was signed off, and is reopened: "),
    `${reopened_because}. `,
  ];
  if (open_breaks)
    return notice(
      "bad",
      reopened,
      "Resolve each open break, or upload a corrected file. Then the day can be signed off.",
    );
  return notice(
    reopened ? "bad" : "info",
    reopened,
    "No break is open.",
    in_transit ? ` The ${plural(in_transit, "item")} in transit will be followed into the next day.` : "",
  );
}

/** @param {Api.Summary} summary */
function report(summary) {
  const { counts, notes } = summary;
  const tone = (/** @type {string} */ name) =>
    counts[name] === 0 ? "calm" : name === "matched" || name === "in_transit" ? undefined : "bad";
  return [
    summary.verdict === "no_activity" && notice("warn", "Nothing was compared: both sides are empty in this window."),
    figures(OUTCOMES.map((name) => [words(name), number(counts[name]), tone(name)])),
    summary.totals.length > 0 && totals(summary),
    notes.map((note) => h("p.remark.warn", {}, icon("warn"), prose(note))),
  ];
}

/** @param {Api.Summary} summary */
function totals(summary) {
  return table(summary.totals, [
    { name: "Asset", cell: ({ asset }) => asset || "All" },
    { name: "Deposits", kind: "number", cell: ({ chain }) => number(chain.count) },
    { name: "On chain", amount: ({ chain }) => chain.sum },
    { name: "Carried in", amount: ({ carried }) => carried.sum },
    { name: "Bookings", kind: "number", cell: ({ ledger }) => number(ledger.count) },
    { name: "In the ledger", amount: ({ ledger }) => ledger.sum },
    { name: "Difference", amount: ({ difference }) => difference },
  ]);
}

/**
 * @param {Api.Report} run
 * @param {string} name
 */
function reportLink({ id }, name) {
  const isPage = name.endsWith(".html");
  return h(
    "a.file",
    { href: url(path`/v1/days/${id}/reports/${name}`), target: isPage && "_blank", download: !isPage && name },
    isPage ? "Full report" : name,
  );
}

/** @param {Api.Report} run */
function compared({ summary: { inputs, mapping }, from, to }) {
  const columns = (/** @type {boolean} */ key) =>
    mapping
      .filter((pair) => pair.key === key)
      .map(({ chain, ledger }) => (chain === ledger ? chain : `${chain} = ${ledger}`))
      .join(", ");
  return [
    facts({ Window: `${time(from)} to ${time(to)}`, "Matched by": columns(true), Compared: columns(false) }),
    table(inputs, [
      { name: "Side", cell: ({ side }) => words(side) },
      { name: "Input", kind: "text", cell: ({ name }) => name.split("/").pop() },
      { name: "Rows", kind: "number", cell: ({ rows }) => number(rows) },
      { name: "Left out by rules", kind: "number", cell: ({ excluded }) => number(excluded) },
      { name: "Outside the window", kind: "number", cell: ({ outside_window }) => number(outside_window) },
      { name: "BLAKE3", cell: ({ blake3 }) => hash(blake3) },
    ]),
  ];
}

/** @param {Api.Report} run */
function signButton({ id, name, source, status, open_breaks, summary }) {
  if (status === "signed" || status === "superseded" || open_breaks) return null;
  const question = {
    title: `Sign off ${name}`,
    body: h(
      "p",
      {},
      `You sign run ${id} of ${source}, with ${plural(summary.counts.matched, "matched row")}. The day is reopened if one of its deposits changes.`,
    ),
    confirm: "Sign off",
    send: (/** @type {object} */ why) => post(path`/v1/days/${id}/sign-off`, why).then(() => `${name} is signed off.`),
  };
  return actButton("post /v1/days/{run}/sign-off", "Sign off", question, "primary");
}
