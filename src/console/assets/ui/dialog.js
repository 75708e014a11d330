// Asking before an act, and telling of its outcome.

import { may } from "../api.js";
import { h } from "./dom.js";
import { reloadAll } from "./live.js";
import { describe, notice, prose } from "./parts.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} body what will happen, and any fields
 * @property {string} confirm
 * @property {boolean} [grave]
 * @property {(fields: Record<string, string>, form: FormData) => Promise<string>} send says what happened
 */

const TOAST_MS = 6_000;

/**
 * A button for a manual act, which asks for the reason. It is absent unless the session's role may call the route.
 *
 * @param {string} route such as "post /v1/events/replay"
 * @param {string} label
 * @param {Question} question
 * @param {"primary"} [look]
 */
export function actButton(route, label, question, look) {
  const reason = () =>
    field(
      "Reason",
      h("textarea", { name: "reason", rows: 2, maxlength: 2000, required: true }),
      "Kept with your name in the log of manual acts.",
    );
  const onclick = () => ask({ ...question, body: [h("div.stack", {}, question.body).cloneNode(true), reason()] });
  return may(route) && h("button", { class: look, onclick }, label);
}

/**
 * A refusal leaves the dialog open, with what was typed.
 * @param {Question} question
 */
export function ask({ title, body, confirm, grave, send }) {
  const refusal = h("div", { role: "alert" });
  const button = h(grave ? "button.grave" : "button.primary", {}, confirm);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    refusal.replaceChildren();
    try {
      const data = new FormData(form);
      const outcome = await send(
        Object.fromEntries([...data].map(([name, value]) => [name, String(value).trim()])),
        data,
      );
      dialog.close();
      toast(outcome);
    } catch (error) {
      refusal.replaceChildren(notice("bad", prose(describe(error))));
    }
    button.ariaDisabled = null;
    reloadAll();
  };
  const back = h("button", { type: "button" }, "Back");
  const form = h(
    "form.stack",
    { onsubmit },
    h("h2", { id: "question" }, title),
    body,
    refusal,
    h("div.actions", {}, back, button),
  );
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);
  back.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {Element} input
 * @param {string} [hint]
 */
export const field = (label, input, hint) =>
  h("label.field", {}, h("span", {}, label), input, hint && h("small", {}, hint));

/**
 * @param {string} name
 * @param {string[]} values
 */
export const choice = (name, values) =>
  h(
    "select",
    { name, required: true },
    values.map((value) => h("option", { value }, value)),
  );

/** @param {string} message */
export function toast(message) {
  const shown = h("p", {}, message);
  document.querySelector(".toasts")?.replaceChildren(shown);
  setTimeout(() => shown.remove(), TOAST_MS);
}
