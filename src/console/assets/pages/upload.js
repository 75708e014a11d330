// Uploading a ledger, and waiting for the task that reconciles it.

import { get, list, may, path, post, withQuery } from "../api.js";
import { actButton, ask, choice, field, toast } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { addDays, date, daysOf, sentence, time } from "../ui/format.js";
import { live } from "../ui/live.js";
import { badge, card, describe, facts, heading, href, notice, prose, toneOf } from "../ui/parts.js";

/** @type {Record<string, string>} */
const DOING = {
  waiting: "Waiting to start",
  running: "Comparing the file with the chain",
  done: "The file was compared",
  failed: "The file could not be reconciled",
  terminated: "The task has ended without a result",
};

/**
 * @param {string} label
 * @param {{ day?: string, look?: string }} options
 */
export function uploadButton(label, { day, look }) {
  const onclick = () => askForFile(day ?? addDays(date(Date.now()), -1)).catch((error) => toast(describe(error)));
  return (
    may("post /v1/uploads") &&
    h("button", { class: look, onclick, "aria-label": look === "plain" && `Upload a ledger for ${day}` }, label)
  );
}

/**
 * For the very job and window of an earlier file.
 * @param {string} label
 * @param {string} job
 * @param {string} from
 * @param {string} to
 * @param {string} [look]
 */
export function correctionButton(label, job, from, to, look) {
  const onclick = () => askFor(facts({ Job: job, Window: `${time(from)} to ${time(to)}` }), () => ({ job, from, to }));
  return may("post /v1/uploads") && h("button", { class: look, onclick }, label);
}

/** @param {string} day */
async function askForFile(day) {
  /** @type {Api.Job[]} */
  const jobs = await list("/v1/jobs");
  if (jobs.length === 0)
    return toast("A file is uploaded to a job, and there is none: add the line [jobs.ledger] to the configuration.");
  const names = jobs.map(({ name }) => name);
  const fields = h(
    "div.pair",
    {},
    field("Day", h("input", { type: "date", name: "date", value: day, max: date(Date.now()), required: true })),
    field("Job", choice("job", names.length > 1 ? ["", ...names] : names)),
  );
  askFor(fields, ({ job, date }) => ({ job, date }));
}

/**
 * @param {Child} details
 * @param {(values: Record<string, string>) => Record<string, string>} target
 */
function askFor(details, target) {
  ask({
    title: "Upload a ledger",
    body: [
      field(
        "File",
        h("input", { type: "file", name: "file", required: true }),
        "CSV, Excel or JSON, as your system writes it. It replaces any earlier run of that window.",
      ),
      details,
    ],
    confirm: "Reconcile",
    async send(values, form) {
      const file = /** @type {File} */ (form.get("file"));
      if (file.size === 0) throw new Error(`${file.name} is empty: a day without bookings still needs its header.`);
      /** @type {Api.Task} */
      const { id } = await post(withQuery("/v1/uploads", { ...target(values), file_name: file.name }), file);
      location.hash = href("task", { id });
      return `${file.name} is uploaded.`;
    },
  });
}

/**
 * Gives way to the task's report once there is one.
 * @param {Query} query
 */
export function taskPage({ id = "" }) {
  const here = location.hash;
  const draw = async () => {
    /** @type {Api.Task} */
    const task = await get(path`/v1/tasks/${id}`);
    const { state, job, report } = task;
    if (report?.run && may("get /v1/days/{run}") && location.hash === here)
      location.replace(href("day", { id: report.run }));
    const [day] = daysOf(task.window_start, task.window_end);
    const next =
      state === "terminated"
        ? correctionButton("Upload another file", job, task.window_start, task.window_end, "primary")
        : state !== "done" && cancelButton(task);
    const advice =
      state === "failed" && h("p", {}, "It will be tried again. To upload a corrected file, cancel this task first.");
    return [
      heading([h("bdi", {}, task.file_name), " ", taskBadge(task)], `The ledger of ${day}`, next),
      notice(toneOf(state), h("strong", {}, DOING[state]), h("p", {}, taskMessage(task)), advice),
      card(
        "Task",
        facts({
          Job: job,
          From: time(task.window_start),
          Until: time(task.window_end),
          Created: time(task.created_at),
          Id: h("span.mono", {}, id),
        }),
      ),
    ];
  };
  return live(draw, { everySeconds: 1 });
}

/**
 * Without the archive's folders before the file's name.
 * @param {Api.Task} task
 */
export const taskMessage = ({ id, message }) =>
  message && prose(sentence(message.replace(new RegExp(`\\S*${id}/\\d+/\\w+/`), "")));

/** @param {Api.Task} task */
export function taskBadge({ state, balanced, report }) {
  if (state !== "done") return badge(state);
  if (report?.verdict === "no_activity") return badge("no_activity", "calm");
  return balanced ? badge("balanced") : badge("found_breaks", "warn");
}

/** @param {Api.Task} task */
function cancelButton({ id }) {
  return actButton("post /v1/tasks/{id}/cancel", "Cancel the task", {
    title: "Cancel this task",
    body: h("p", {}, "It is stopped, and not tried again."),
    confirm: "Cancel the task",
    grave: true,
    send: (why) => post(path`/v1/tasks/${id}/cancel`, why).then(() => "The task is cancelled."),
  });
}
