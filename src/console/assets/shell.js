// What surrounds every page: the menu with its counts, the search box, the theme and the account.

import { list, may, session, signOut } from "./api.js";
import { h } from "./ui/dom.js";
import { toast } from "./ui/dialog.js";
import { icon } from "./ui/icons.js";
import { live } from "./ui/live.js";
import { describe, href } from "./ui/parts.js";

/** @typedef {{ page: keyof typeof import("./ui/icons.js").ICONS, label: string, needs?: string, count?: () => Promise<number> }} Entry */

const MAX_COUNT = 99;

/** @type {Record<string, Entry[]>} */
const MENU = {
  Operations: [
    { page: "overview", label: "Overview" },
    { page: "deposits", label: "Deposits" },
    { page: "review", label: "Review", count: () => countOf("/v1/deposits", "held") },
    { page: "delivery", label: "Delivery", count: deadLetters },
    { page: "rescans", label: "Rescans" },
  ],
  Finance: [
    {
      page: "reconciliation",
      label: "Reconciliation",
      needs: "get /v1/days",
      count: () => countOf("/v1/breaks", "open"),
    },
    { page: "sweeps", label: "Sweeps", needs: "get /v1/sweeps" },
    { page: "transfers", label: "Transfers" },
    { page: "acts", label: "Manual acts", needs: "get /v1/acts" },
  ],
};

const main = h("main", { tabindex: -1 });
const search = h("input", {
  type: "search",
  "aria-label": "Search",
  "aria-keyshortcuts": "/",
  placeholder: "Hash, address or user",
  autocomplete: "off",
  autocapitalize: "off",
  spellcheck: "false",
  maxlength: 512,
  required: true,
});
const menuButton = h("button.plain.menu", { "aria-label": "Menu" }, icon("menu"));
menuButton.onclick = () => (menuButton.ariaExpanded = String(menuButton.ariaExpanded !== "true"));

addEventListener("keydown", (event) => {
  if (event.key === "/" && search.isConnected && !document.activeElement?.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    search.select();
  }
});

/** @param {() => void} signedOut */
export function shell(signedOut) {
  const leave = () =>
    signOut().then(
      () => signedOut(),
      (error) => toast(describe(error)),
    );
  const find = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = href("search", { q: search.value.trim() });
    search.value = "";
  };
  return h(
    "div.shell",
    {},
    h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
    h(
      "aside",
      {},
      h("a.brand", { href: href("overview") }, h("img", { src: "logo.svg", alt: "" }), "chaintally"),
      menuButton,
      h("nav", { "aria-label": "Sections" }, Object.entries(MENU).map(group)),
      h(
        "div.account",
        {},
        h("div", {}, h("strong", {}, session?.name), h("small", {}, `${session?.role} role`)),
        h(
          "button.plain",
          { "aria-label": "Switch between light and dark", title: "Light or dark", onclick: switchTheme },
          icon("theme"),
        ),
        h("button.plain", { "aria-label": "Sign out", title: "Sign out", onclick: leave }, icon("leave")),
      ),
    ),
    h(
      "div.work",
      {},
      h(
        "header.top",
        {},
        h("form", { role: "search", onsubmit: find }, icon("search"), search, h("kbd", { "aria-hidden": "true" }, "/")),
        h("small", {}, `Times in ${session?.time_zone}`),
      ),
      main,
    ),
    h("div.toasts", { role: "status" }),
  );
}

/** @param {import("./routes.js").Shown} page */
export function showPage({ section, title, content }) {
  // A filter redraws its page, and keeps the focus.
  const filter = main.contains(document.activeElement) && document.activeElement?.id;
  document.title = `${title} · chaintally`;
  document.querySelector("dialog")?.close();
  menuButton.ariaExpanded = "false";
  for (const link of document.querySelectorAll("aside nav a")) {
    link.ariaCurrent = link.getAttribute("href") === href(section) ? "page" : null;
  }
  main.replaceChildren(h("div.stack", {}, content));
  scrollTo(0, 0);
  ((filter && document.getElementById(filter)) || main).focus({ preventScroll: true });
}

export function restoreTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

/** A choice that equals the system's is not kept, so the console follows the system again. */
function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem("theme", localStorage.getItem("theme") === opposite ? "" : opposite);
  restoreTheme();
}

/** @param {[string, Entry[]]} group */
function group([name, entries]) {
  const link = (/** @type {Entry} */ { page, label, count }) =>
    h(
      "a",
      { href: href(page) },
      icon(page),
      label,
      count && live(() => count().then(pill), { everySeconds: 15, quiet: true }),
    );
  return [h("p", {}, name), entries.filter(({ needs }) => !needs || may(needs)).map(link)];
}

/** @param {number} count */
const pill = (count) => count > 0 && h("span.pill", {}, count > MAX_COUNT ? `${MAX_COUNT}+` : String(count));

/**
 * @param {string} route
 * @param {string} status
 */
const countOf = async (route, status) => (await list(route, { status, limit: MAX_COUNT + 1 })).length;

async function deadLetters() {
  /** @type {Api.Destination[]} */
  const destinations = await list("/v1/destinations");
  return destinations.reduce((sum, { dead_letters }) => sum + dead_letters, 0);
}
