// The console's own decisions, on cases that are slow to bring about for real. They run in the page, as served.

import assert from "node:assert/strict";

const endpoint = (state) => ({ name: state, state });
const WELL = {
  chain: "main",
  following: true,
  halted: false,
  head: 100,
  cursor: 100,
  head_age_seconds: 5,
  lag_seconds: 5,
  lag_estimated: false,
  endpoints: [endpoint("healthy"), endpoint("healthy")],
  alerts: [],
};
const paused = { kind: "paused", subject: "" };

/** What differs from a well chain, and who is then blamed. */
const FAULTS = {
  "all is well": [{}, []],
  "the head stands still": [
    { lag_estimated: true, head_age_seconds: 900, lag_seconds: 900 },
    ["Chains: No new blocks"],
  ],
  "a reorg past finality": [{ halted: true, cursor: 20, lag_seconds: 900 }, ["Chains: Reorg past finality"]],
  "one endpoint is down": [{ endpoints: [endpoint("healthy"), endpoint("down")] }, ["Providers: Degraded"]],
  "all endpoints are down": [
    { endpoints: [endpoint("down")], lag_estimated: true, lag_seconds: 900 },
    ["Providers: Not answering"],
  ],
  "they were down at the start": [{ following: false, endpoints: [], alerts: [paused] }, ["Providers: Not answering"]],
  "they disagree": [
    { alerts: [paused, { kind: "disagreement" }], cursor: 50, lag_seconds: 900 },
    ["Providers: Disagreeing"],
  ],
  "its blocklist is unreadable": [{ alerts: [{ kind: "paused", subject: "chaintally" }] }, ["chaintally: Failing"]],
  "a backup was restored": [
    { halted: true, alerts: [{ kind: "halted", subject: "restore" }] },
    ["chaintally: Restored"],
  ],
  "only a rescan is paused": [{ alerts: [{ kind: "paused", subject: "rescan" }] }, []],
  "nobody follows": [{ following: false, lag_estimated: true }, ["chaintally: Not following"]],
  "it is catching up": [{ cursor: 10, lag_seconds: 900 }, ["chaintally: Behind"]],
  "a slow chain's block has just come": [{ cursor: 99, lag_seconds: 900, head_age_seconds: 1 }, []],
  "that block stays unread": [{ cursor: 99, lag_seconds: 900, head_age_seconds: 300 }, ["chaintally: Behind"]],
};

export async function checkLogic(page) {
  const call = (file, name, ...values) =>
    page.evaluate(
      async ([file, name, values]) => (await import(new URL(file, location.href)))[name](...values),
      [file, name, values],
    );

  for (const [name, [change, blamed]] of Object.entries(FAULTS)) {
    const verdicts = await call("pages/diagnosis.js", "diagnose", [{ ...WELL, ...change }], []);
    const faulty = verdicts.filter(({ tone }) => tone === "bad" || tone === "warn");
    assert.deepEqual(
      faulty.map(({ name, headline }) => `${name}: ${headline}`),
      blamed,
      name,
    );
  }

  // Three samples, an hour in which nothing ran, and two more. The arrow keys go back to the peak.
  const [strokes, reading] = await page.evaluate(async () => {
    const { chart } = await import(new URL("ui/chart.js", location.href));
    const points = [0, 10, 20, 3_620, 3_630].map((second, index) => ({
      at: second * 1000,
      value: index === 3 ? 70 : 1,
    }));
    const figure = chart("Lag", points, { format: String, ceilings: [10] });
    for (const key of ["ArrowLeft", "ArrowLeft"]) figure.dispatchEvent(new KeyboardEvent("keydown", { key }));
    return [figure.querySelector(".line").getAttribute("d").match(/M/g).length, figure.querySelector("output").value];
  });
  assert.deepEqual([strokes, reading], [2, "70 at 01-01 01:00:20"]);

  const exact = await call("ui/format.js", "amount", "-9007199254740993.000000000000000001");
  assert.equal(exact, "−9,007,199,254,740,993.000000000000000001");
  const inShanghai = await call("ui/format.js", "daysOf", "2025-05-31T16:00:00Z", "2025-06-01T16:00:00Z");
  assert.deepEqual(inShanghai, ["2025-06-01", "2025-06-01"]);
}
