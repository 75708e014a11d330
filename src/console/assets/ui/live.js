// A part of a page that loads itself and stays current. Old figures never pass for new ones.

import { h, update } from "./dom.js";
import { time } from "./format.js";
import { describe, failure, notice } from "./parts.js";

/** @type {WeakMap<Element, () => void>} */
const reloads = new WeakMap();

document.addEventListener("visibilitychange", reloadAll);

/**
 * Parts do not nest.
 *
 * @param {(reload: () => void) => Promise<Child>} draw
 * @param {{ everySeconds?: number, quiet?: boolean }} [options] 0 seconds is never; a quiet part shows no loading or failure
 */
export function live(draw, { everySeconds = 5, quiet = false } = {}) {
  const warning = h("div", { role: "alert" });
  const content = h("div.stack", {}, !quiet && h("div.loading", { "aria-label": "Loading", role: "progressbar" }));
  const part = h("div.live", {}, warning, content);
  let [turn, timer, loadedAt] = [0, 0, 0];

  async function reload() {
    const mine = ++turn;
    clearTimeout(timer);
    try {
      const drawn = await draw(reload);
      if (mine !== turn) return;
      update(content, h("div", {}, drawn));
      warning.replaceChildren();
      loadedAt = Date.now();
    } catch (error) {
      if (mine !== turn) return;
      if (quiet) content.replaceChildren();
      else if (loadedAt)
        update(
          warning,
          h("div", {}, notice("bad", h("strong", {}, `Not updated since ${time(loadedAt)}. `), describe(error))),
        );
      else update(content, h("div", {}, failure(error, reload)));
    }
    if (everySeconds > 0)
      timer = setTimeout(() => part.isConnected && !document.hidden && reload(), everySeconds * 1000);
  }

  reloads.set(part, reload);
  reload();
  return part;
}

/** After something was changed, or the tab comes back into view. */
export function reloadAll() {
  if (!document.hidden) for (const part of document.querySelectorAll(".live")) reloads.get(part)?.();
}
