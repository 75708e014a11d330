// Which page an address names. It is all after the #, so that user ids stay out of proxies' logs.

import { actsPage } from "./pages/acts.js";
import { calendarPage } from "./pages/calendar.js";
import { dayPage } from "./pages/day.js";
import { deliveryPage } from "./pages/delivery.js";
import { depositPage } from "./pages/deposit.js";
import { depositsPage, reviewPage } from "./pages/deposits.js";
import { overviewPage } from "./pages/overview.js";
import { rescansPage } from "./pages/rescans.js";
import { addressPage, searchPage, transactionPage } from "./pages/search.js";
import { sweepsPage } from "./pages/sweeps.js";
import { transfersPage } from "./pages/transfers.js";
import { taskPage } from "./pages/upload.js";
import { userPage } from "./pages/user.js";
import { empty, heading } from "./ui/parts.js";

/** @typedef {{ section: string, title: string, content: Child }} Shown */

/**
 * Each page's section in the menu, its title, and what draws it.
 * @type {Record<string, [string, string, (query: Query) => Child]>}
 */
const PAGES = {
  overview: ["overview", "Overview", overviewPage],
  search: ["deposits", "Search", searchPage],
  deposits: ["deposits", "Deposits", depositsPage],
  deposit: ["deposits", "Deposit", depositPage],
  transaction: ["deposits", "Transaction", transactionPage],
  address: ["deposits", "Address", addressPage],
  user: ["deposits", "User", userPage],
  review: ["review", "Review", reviewPage],
  delivery: ["delivery", "Delivery", deliveryPage],
  rescans: ["rescans", "Rescans", rescansPage],
  sweeps: ["sweeps", "Sweeps", sweepsPage],
  transfers: ["transfers", "Transfers", transfersPage],
  reconciliation: ["reconciliation", "Reconciliation", calendarPage],
  day: ["reconciliation", "Day", dayPage],
  task: ["reconciliation", "Task", taskPage],
  acts: ["acts", "Manual acts", actsPage],
};

/** @returns {Shown} */
export function currentPage() {
  const [, name, query] = /^#?\/?([^?]*)(.*)/s.exec(location.hash) ?? [];
  if (name && !Object.hasOwn(PAGES, name)) {
    return {
      section: "",
      title: "Not found",
      content: [heading("Not found"), empty("There is no such page", "Choose one from the menu.")],
    };
  }
  const [section, title, draw] = PAGES[name || "overview"];
  return { section, title, content: draw(Object.fromEntries(new URLSearchParams(query))) };
}
