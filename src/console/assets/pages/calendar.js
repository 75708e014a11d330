// A month of reconciled days, and the tasks that make them.

import { list } from "../api.js";
import { h } from "../ui/dom.js";
import { addDays, date, daysOf, number, plural, time } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";
import { badge, card, empty, heading, href } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";
import { breakList } from "./breaks.js";
import { standing } from "./day.js";
import { taskBadge, taskMessage, uploadButton } from "./upload.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/** @type {Tone[]} */
const GRAVEST_FIRST = ["bad", "info", "good"];

/** @param {Query} query */
export function calendarPage({ month: asked = "", day: chosen }) {
  const today = date(Date.now());
  // The day to close is yesterday, which on the first is in the month before.
  const month = /^2\d{3}-(0[1-9]|1[0-2])$/.test(asked) ? asked : addDays(today, -1).slice(0, 7);
  const days = weeksOf(month);
  const draw = async () => {
    /** @type {Api.Day[]} */
    const runs = await list("/v1/days", { from: days[0], to: days[days.length - 1] });
    const placed = runs.map((run) => ({ run, span: daysOf(run.from, run.to) }));
    const runsOf = (/** @type {string} */ day) =>
      placed.filter(({ span }) => span[0] <= day && day <= span[1]).map(({ run }) => run);
    const cells = days.map((day) => cell(day, runsOf(day), month, today));
    const grid = h(
      "div.calendar",
      {},
      WEEKDAYS.map((name) => h("div.weekday", { "aria-hidden": "true" }, name)),
      cells,
    );
    return [
      chosen && card(`Runs of ${chosen}`, runTable(runsOf(chosen))),
      card(monthName(month), grid, turn(month, "previous"), turn(month, "next")),
    ];
  };
  return [
    heading(
      "Reconciliation",
      "Upload a day's ledger, resolve its breaks, and sign it off.",
      uploadButton("Upload a ledger", { look: "primary" }),
    ),
    live(draw),
    card("Open breaks, oldest first", breakList({ status: "open" })),
    card("Tasks", tasks()),
  ];
}

/**
 * The days of the whole weeks that hold the month.
 * @param {string} month
 */
function weeksOf(month) {
  const first = `${month}-01`;
  const monday = addDays(first, -((new Date(first).getUTCDay() + 6) % 7));
  const days = Array.from({ length: 42 }, (_, index) => addDays(monday, index));
  return days.filter((_, index) => days[index - (index % 7)].slice(0, 7) <= month);
}

/** @param {string} month */
const monthName = (month) =>
  new Date(`${month}-01`).toLocaleDateString("en", { month: "long", year: "numeric", timeZone: "UTC" });

/**
 * @param {string} month
 * @param {"previous" | "next"} way
 */
function turn(month, way) {
  const to = addDays(`${month}-01`, way === "next" ? 31 : -1).slice(0, 7);
  return h(
    "a.button.plain",
    { href: href("reconciliation", { month: to }), "aria-label": `The ${way} month` },
    icon(way),
  );
}

/**
 * @param {string} day
 * @param {Api.Day[]} runs
 * @param {string} month
 * @param {string} today
 */
function cell(day, runs, month, today) {
  const attributes = { class: day.startsWith(month) ? null : "outside", "aria-current": day === today && "date" };
  const numeral = h("time", { datetime: day }, String(Number(day.slice(8))));
  const current = runs.filter(({ status }) => status !== "superseded");
  const [gravest] = GRAVEST_FIRST.flatMap((tone) => current.map(standing).filter((state) => state.tone === tone));
  if (!gravest) return h("div.day", attributes, numeral, day < today && uploadButton("Upload", { day, look: "plain" }));
  const to = current.length === 1 ? href("day", { id: current[0].id }) : href("reconciliation", { month, day });
  const source = current.length === 1 ? current[0].source : plural(current.length, "run");
  const link = { ...attributes, href: to, "aria-label": `${day}: ${gravest.label}` };
  return h(
    `a.day.${gravest.tone}`,
    link,
    numeral,
    h("strong", {}, icon(gravest.tone), h("span", {}, gravest.label)),
    h("small", {}, source),
  );
}

/** @param {Api.Day[]} runs */
function runTable(runs) {
  if (runs.length === 0) return empty("Not reconciled", "No run covers this day.");
  return table(runs, [
    { name: "Window", cell: ({ id, name }) => h("a", { href: href("day", { id }) }, name) },
    { name: "Source", cell: ({ source }) => source },
    { name: "Ran", cell: ({ ran_at }) => time(ran_at) },
    { name: "In transit", kind: "number", cell: ({ in_transit }) => number(in_transit) },
    { name: "Status", cell: (run) => badge(standing(run).label, standing(run).tone) },
  ]);
}

function tasks() {
  const draw = (/** @type {Api.Task[]} */ rows) =>
    table(rows, [
      { name: "Created", cell: ({ id, created_at }) => h("a", { href: href("task", { id }) }, time(created_at)) },
      { name: "Job", cell: ({ job }) => job },
      { name: "Day", cell: ({ window_start, window_end }) => daysOf(window_start, window_end)[0] },
      { name: "File", cell: ({ file_name }) => file_name },
      { name: "State", cell: taskBadge },
      { name: "Note", kind: "text", cell: taskMessage },
    ]);
  return paged(
    "/v1/tasks",
    { limit: 10 },
    draw,
    empty("No tasks yet", "Each upload and each scheduled run is listed here."),
  );
}
