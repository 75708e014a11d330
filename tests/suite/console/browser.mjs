// Chromium, and the steps that the flows share. With CHAINTALLY_SCREENSHOTS set, each `look` saves a picture there.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";

const { CHAINTALLY_TEST_PLAYWRIGHT, CHAINTALLY_TEST_CHROMIUM, CHAINTALLY_SCREENSHOTS } = process.env;
const { chromium } = createRequire(import.meta.url)(CHAINTALLY_TEST_PLAYWRIGHT);

/** Fails on a script's error, a breach of the content security policy, or a request to anywhere else. */
export async function inBrowser(url, device, flow) {
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  const browser = await chromium.launch({ executablePath: CHAINTALLY_TEST_CHROMIUM, args });
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, ...device });
  const faults = [];
  context.setDefaultTimeout(60_000);
  context.on("weberror", (event) => faults.push(event.error().stack));
  context.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  context.on(
    "request",
    (request) => /^http/.test(request.url()) && !request.url().startsWith(url) && faults.push(request.url()),
  );
  const page = await context.newPage();
  try {
    await page.goto(url);
    await flow(new User(page));
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, `${page.url()} shows:\n${await page.innerText("body")}`);
    throw error;
  } finally {
    await browser.close();
    process.stdin.destroy();
  }
}

/** Has the test do something, and waits until it has. */
export async function cue(what) {
  console.log(what);
  await once(process.stdin, "data");
}

class User {
  constructor(page) {
    this.page = page;
    this.main = page.getByRole("main");
    this.dialog = page.getByRole("dialog");
  }

  async signIn(key) {
    await this.page.getByLabel("Your key").fill(key);
    await this.page.keyboard.press("Enter");
  }

  async open(section) {
    const menu = this.page.getByRole("button", { name: "Menu" });
    await this.page.getByRole("search").waitFor();
    if (await menu.isVisible()) await menu.click();
    await this.page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name: section }).click();
    await this.sees(section, "h1");
  }

  /** By keyboard alone. */
  async search(text) {
    await this.page.keyboard.press("/");
    await this.page.keyboard.insertText(text);
    await this.page.keyboard.press("Enter");
  }

  /** Waits for an element that holds all of these. */
  async sees(texts, selector = "main") {
    const found = [texts].flat().reduce((locator, hasText) => locator.filter({ hasText }), this.page.locator(selector));
    await found.first().waitFor();
    return found.first();
  }

  button(name, within = this.main) {
    return within.getByRole("button", { name, exact: true });
  }

  /** Gives the reason in the open dialog, and confirms. */
  async confirm(button, reason) {
    await this.dialog.getByLabel("Reason").fill(reason);
    await this.button(button, this.dialog).click();
    await this.dialog.waitFor({ state: "detached" });
  }

  /** Checks that the page has loaded, fits the screen, and names each of its controls. */
  async look(name) {
    await this.page.waitForFunction(() => !document.querySelector(".loading"), null, { polling: 50 });
    const [overflow, unnamed] = await this.page.evaluate(() => [
      document.documentElement.scrollWidth - document.documentElement.clientWidth,
      [...document.querySelectorAll("a, button, input, select, textarea")]
        .filter((control) => !(control.textContent || control.ariaLabel || control.labels?.length))
        .map((control) => control.outerHTML),
    ]);
    assert.deepEqual({ name, overflow, unnamed }, { name, overflow: 0, unnamed: [] });
    if (CHAINTALLY_SCREENSHOTS)
      await this.page.screenshot({ path: `${CHAINTALLY_SCREENSHOTS}/${name}.png`, fullPage: true });
  }
}
