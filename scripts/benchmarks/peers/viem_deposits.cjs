// A viem script at its fastest: raw ranged logs, batched blocks, and receipts of the hits alone.
// It prints deposits as CSV, and neither stores them nor verifies roots.
//
// Usage: viem_deposits.cjs ADDRESSES_CSV URL LAST_BLOCK tokens|all TOKEN...

const { readFileSync } = require("node:fs");
const { createClient, http, toEventSelector, toHex } = require("viem");

const BLOCKS_A_BATCH = 20;
const AT_ONCE = 4;

const [addresses, url, lastBlock, assets, ...tokens] = process.argv.slice(2);
const watched = new Set(readFileSync(addresses, "utf8").match(/0x[0-9a-f]{40}/g));
const transferTopic = toEventSelector("Transfer(address,address,uint256)");
const options = { timeout: 60_000, maxResponseBodySize: false };
const single = createClient({ transport: http(url, options) });
const batched = createClient({ transport: http(url, { ...options, batch: { batchSize: BLOCKS_A_BATCH } }) });
// viem keeps one batcher for each URL.
const receipts = createClient({ transport: http(`${url}?receipts`, { ...options, batch: { batchSize: 500 } }) });
const hits = [];
const deposits = [];

// Runs `work` on each range of `size` blocks, a number of ranges at a time.
async function eachRange(size, atOnce, work) {
  let next = 1;
  const worker = async () => {
    while (next <= lastBlock) await work(next, Math.min((next += size) - 1, lastBlock));
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
}

async function findTokens(first, last) {
  const filter = { fromBlock: toHex(first), toBlock: toHex(last), address: tokens, topics: [transferTopic] };
  for (const log of await single.request({ method: "eth_getLogs", params: [filter] })) {
    const to = log.topics.length === 3 && `0x${log.topics[2].slice(26)}`;
    if (watched.has(to) && BigInt(log.data)) deposits.push([log.transactionHash, to, log.address, BigInt(log.data)]);
  }
}

async function findPayments(first, last) {
  const numbers = Array.from({ length: last - first + 1 }, (_, offset) => toHex(first + offset));
  const blocks = numbers.map((number) => batched.request({ method: "eth_getBlockByNumber", params: [number, true] }));
  const isHit = (transaction) => watched.has(transaction.to) && BigInt(transaction.value);
  hits.push(...(await Promise.all(blocks)).flatMap((block) => block.transactions.filter(isHit)));
}

async function confirm({ hash, to, value }) {
  const receipt = await receipts.request({ method: "eth_getTransactionReceipt", params: [hash] });
  if (receipt.status === "0x1") deposits.push([hash, to, "native", BigInt(value)]);
}

async function main() {
  await Promise.all([eachRange(125, 16, findTokens), assets === "all" && eachRange(BLOCKS_A_BATCH, AT_ONCE, findPayments)]);
  await Promise.all(hits.map(confirm));
  console.log(deposits.join("\n"));
}

main();
