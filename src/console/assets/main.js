// Starts the console: the sign-in form without a session, and with one, the page that the address names.

import { onSessionEnd, resumeSession, session } from "./api.js";
import { signInPage } from "./pages/sign-in.js";
import { currentPage } from "./routes.js";
import { restoreTheme, shell, showPage } from "./shell.js";
import { failure } from "./ui/parts.js";

/** @param {string} [notice] why the form is shown */
function showSignIn(notice) {
  document.title = "Sign in · chaintally";
  document.body.replaceChildren(signInPage(showConsole, notice));
  document.querySelector("input")?.focus();
}

function showConsole() {
  document.body.replaceChildren(shell(showSignIn));
  showPage(currentPage());
}

restoreTheme();
onSessionEnd(() => showSignIn("Your session has ended. Sign in again."));
addEventListener("hashchange", () => session && showPage(currentPage()));
try {
  (await resumeSession()) ? showConsole() : showSignIn();
} catch (error) {
  document.body.replaceChildren(failure(error, () => location.reload()));
}
