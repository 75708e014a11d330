// node flows.mjs FLOW SCENE: what people do in the console. flows.rs sets each scene.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { cue, inBrowser } from "./browser.mjs";
import { checkLogic } from "./logic.mjs";

const scene = JSON.parse(process.argv[3]);
const PHONE = { viewport: { width: 375, height: 740 }, hasTouch: true, colorScheme: "dark" };

async function operator(user) {
  const { page } = user;
  await user.signIn("ct_wrong");
  await user.sees("unknown or revoked", "[role=alert]");
  await user.look("sign-in");
  await user.signIn(scene.key);
  await user.sees(["Receivers", "wallet never got 1 event"], ".suspects li");
  await user.sees(["local", "Following", "Healthy"], "section");
  const kept = await page.evaluate(() => JSON.stringify([document.cookie, { ...localStorage }, { ...sessionStorage }]));
  assert.equal(kept, '["",{},{}]');
  await page.reload();
  await user.sees("Age of the last block indexed");
  await user.look("overview");

  await user.search(scene.hostile);
  await user.sees(scene.hostile, "h1");
  await user.sees(["2", "ETH", "Credited"], "tr");
  assert.equal(await user.main.locator("img").count(), 0);
  await user.look("user");
  await user.search(scene.address);
  await user.sees(["alice", "Issued, index 0"], "tr");
  await user.search("nobody");
  await user.sees("Nothing found");
  await user.search(scene.hash);
  await user.sees("Credited", ".notice");
  await user.look("transaction");
  await user.main.getByRole("link", { name: "2025-06-01" }).click();
  await user.sees(["deposit.credited", "Dead letter"], ".timeline li");
  const steps = await page.locator(".timeline strong").allTextContents();
  assert.deepEqual(steps, [
    "Mined in block 1",
    "Detected",
    "Event deposit.detected",
    "Credited",
    "Event deposit.credited",
  ]);
  await user.look("deposit");
  const deposit = page.url();

  await user.open("Delivery");
  const letter = await user.sees("deposit.credited", "tr");
  await user.look("delivery");
  await user.button("Replay", letter).click();
  await user.confirm("Replay", "the receiver is mended");
  await user.sees("No dead letters");
  await page.goto(deposit);
  await user.sees(["deposit.credited", "Acknowledged"], ".timeline li");

  await user.open("Review");
  await cue("pay carol");
  const carol = await user.sees(["carol", "1,234.5"], "tr");
  await user.look("review");
  const approve = user.button("Approve", await user.sees("bob", "tr"));
  await approve.press("Enter");
  await user.sees("Approve 60 ETH", "dialog");
  await user.look("review-dialog");
  await page.keyboard.press("Escape");
  await page.locator("button:focus", { hasText: "Approve" }).waitFor();
  await page.keyboard.press("Enter");
  await page.keyboard.type("source of funds checked");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await user.main.getByRole("link", { name: "bob" }).waitFor({ state: "detached" });
  await user.button("Reject", carol).click();
  await user.confirm("Reject", "<b>sanctioned</b>");
  await user.sees("Nothing to review");

  await user.open("Rescans");
  await user.button("New rescan").click();
  await user.dialog.getByLabel("From block").fill("9000");
  await user.dialog.getByLabel("Reason").fill("a user asked");
  await user.button("Rescan", user.dialog).click();
  await user.sees("block 9000 is still to come", "dialog");
  await user.look("rescan-dialog");
  await user.dialog.getByLabel("From block").fill("1");
  await user.confirm("Rescan", "a user asked");
  await user.sees(["No. 1", "Done"], "tr");
  await user.open("Manual acts");
  await user.sees(["key:ops", "<b>sanctioned</b>"], "tr");
  await user.look("acts");
  await user.open("Reconciliation");
  await user.sees("No open breaks");
  assert.equal(await user.button("Upload a ledger").count(), 0);

  await checkLogic(page);
  await cue("revoke the key");
  await user.sees("Your session has ended");
}

async function finance(user) {
  const { page, dialog } = user;
  const upload = async (name, text) => {
    await dialog.getByLabel("File").setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
    await user.button("Reconcile", dialog).click();
  };
  await page.goto(`${scene.url}/console/#/reconciliation?month=2025-05`);
  await user.signIn(scene.key);
  await user.sees("May 2025");
  await page.getByRole("link", { name: "The next month" }).click();
  await user.sees("June 2025");
  await user.button("Upload a ledger for 2025-06-01").click();
  await dialog.waitFor();
  await user.look("upload");
  assert.equal(await dialog.getByLabel("Day", { exact: true }).inputValue(), "2025-06-01");
  await upload("notes.csv", "just,some\nwords,here\n");
  await user.sees(["notes.csv", "Failed"], "h1");
  await user.look("task-failed");
  await user.button("Cancel the task").click();
  await user.confirm("Cancel the task", "the wrong file");
  await user.button("Upload another file").click();
  await upload("账本 (june 1).csv", scene.ledger);

  await user.sees(["2025-06-01", "2 open breaks"], "h1");
  await user.sees(["ETH", "3.5", "15", "11.5"], "tr");
  assert.equal(await user.button("Sign off").count(), 0);
  await user.look("day");
  const [report] = await Promise.all([
    page.context().waitForEvent("page"),
    page.getByRole("link", { name: "Full report" }).click(),
  ]);
  await report.getByText(scene.hostile).first().waitFor();
  assert.equal(await report.evaluate(() => origin), "null");
  await report.close();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "breaks.csv" }).click(),
  ]);
  assert.match(await readFile(await download.path(), "utf8"), /mismatch/);

  for (const outcome of ["Mismatch", "Missing in ledger"]) {
    await user.button("Resolve", await user.sees(outcome, "tr")).click();
    await user.look("resolve");
    await user.confirm("Resolve", "booked by hand");
    await user.sees([outcome, "Resolved", "key:finance: booked by hand"], "tr");
  }
  await user.button("Sign off").click();
  await user.confirm("Sign off", "checked against the bank");
  await user.sees("Signed off by key:finance");
  await page.goto(`${scene.url}/console/#/reconciliation?month=2025-06`);
  await page.getByRole("link", { name: "2025-06-01: Signed off" }).waitFor();
  await user.look("calendar");

  await user.button("Sign out", page).click();
  await user.sees("Sign in", "h1");
  assert.deepEqual(await page.context().cookies(), []);
}

async function phone(user) {
  const { page } = user;
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await user.signIn(scene.key);
  for (const section of [
    "Deposits",
    "Review",
    "Delivery",
    "Rescans",
    "Reconciliation",
    "Sweeps",
    "Transfers",
    "Manual acts",
    "Overview",
  ]) {
    await user.open(section);
    await user.look(`phone-${section.toLowerCase().replace(" ", "-")}`);
  }
  const dark = await background();
  await user.button("Menu", page).click();
  await user.button("Switch between light and dark", page).click();
  await page.reload();
  await user.sees(["Providers", "Answering"], ".suspects li.good");
  assert.notEqual(await background(), dark);

  await cue("stop the node");
  await user.sees(["Providers", "No endpoint of local is usable"], ".suspects li.bad");
  await user.sees("on local", ".alerts");
  assert.equal(await page.locator(".suspects li.bad").count(), 1);
  await user.look("phone-outage");
  await cue("stop the service");
  await user.sees(["Not updated since", "chaintally does not answer"], "[role=alert]");
  await user.look("phone-stale");
  await user.open("Deposits");
  await user.sees("This could not be loaded");
  await user.look("phone-error");
  await cue("start the service");
  await user.sees("alice", "tr");
}

async function halt(user) {
  await user.signIn(scene.key);
  await user.sees(["Chains", "Reorg past finality"], ".suspects li.bad");
  await user.look("halted");
  await user.open("Rescans");
  await user.button("Cancel").click();
  await user.confirm("Cancel the rescan", "not needed");
  await user.open("Overview");
  await user.button("Resume").click();
  await user.confirm("Resume", "the endpoints follow the real chain");
  await user.sees(["alice", "Reversed"], "tr");

  await user.open("Manual acts");
  await user.sees("user29", "tr");
  await user.button("Next").click();
  await user.sees(["user0", "Page 2"]);
  await user.button("Previous").click();
  await user.sees(["user29", "Page 1"]);
  await user.page.goto(`${scene.url}/console/#/user?id=user7`);
  await user.button("Unfreeze account").click();
  await user.confirm("Unfreeze", "cleared");
  await user.button("Freeze account").waitFor();
}

async function treasury(user) {
  const { page } = user;
  await user.signIn(scene.platformKey);
  await user.open("Transfers");
  await user.sees(["alice", "Pending"], "tr");
  assert.equal(await user.button("Settle").count(), 0);
  assert.equal(await page.getByRole("link", { name: "Sweeps" }).count(), 0);
  await page.goto(`${scene.url}/console/#/sweeps`);
  await user.sees("Not for your role");
  await user.button("Sign out", page).click();

  await user.signIn(scene.key);
  await user.sees(["Policy", "Approved", "a, c"], "tr");
  await user.sees(["19.9", "ETH", "Done"], "tr");
  await user.look("sweeps");
  await user.main.getByRole("link", { name: "Failed" }).click();
  await user.sees("No sweep is failed");
  await user.open("Transfers");
  await user.look("transfers");
  await user.button("Settle").click();
  await user.dialog.getByLabel("The partner says").selectOption("refused");
  await user.confirm("Settle", "their support confirmed it");
  await user.sees(["To cards", "12.5", "Refused"], "tr");
}

const flow = { operator, finance, phone, halt, treasury }[process.argv[2]];
await inBrowser(scene.url, flow === phone ? PHONE : {}, flow);
