// The form that exchanges a key for a session.

import { signIn } from "../api.js";
import { field } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { describe, notice, prose } from "../ui/parts.js";

/**
 * @param {() => void} signedIn
 * @param {string} [why]
 */
export function signInPage(signedIn, why) {
  const message = h("div", { role: "alert" }, why && notice("warn", why));
  const key = h("input", {
    type: "password",
    name: "key",
    autocomplete: "current-password",
    placeholder: "ct_…",
    required: true,
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    signIn(key.value.trim()).then(signedIn, (error) => {
      message.replaceChildren(notice("bad", prose(describe(error))));
      key.select();
    });
  };
  return h(
    "main.sign-in",
    {},
    h("p.brand", {}, h("img", { src: "logo.svg", alt: "" }), "chaintally"),
    h(
      "form.card.stack",
      { onsubmit },
      h("h1", {}, "Sign in"),
      message,
      field("Your key", key),
      h("button.primary", {}, "Sign in"),
    ),
    h("small", {}, "No key yet? On the server, run ", h("code", {}, "chaintally key create NAME --role finance")),
  );
}
