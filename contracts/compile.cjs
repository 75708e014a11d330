// Writes each contract's creation code to artifacts/NAME.hex. `scripts/contracts` runs it with the pinned solc.

const fs = require("node:fs");
const path = require("node:path");
const solc = require("solc");

const DEPLOYED = [
  "BalanceReader",
  "BatchPayer",
  "FalseToken",
  "FeeToken",
  "FreezingToken",
  "ModestToken",
  "PlainToken",
  "SilentToken",
];

const files = fs.readdirSync(__dirname).filter((name) => name.endsWith(".sol"));
const input = {
  language: "Solidity",
  sources: Object.fromEntries(files.map((name) => [name, { content: fs.readFileSync(path.join(__dirname, name), "utf8") }])),
  settings: {
    // The first version with STATICCALL: the balance reader must run on any chain, at old blocks too.
    evmVersion: "byzantium",
    optimizer: { enabled: true },
    // Without the metadata hash, editing a comment leaves the artifacts as they are.
    metadata: { appendCBOR: false },
    outputSelection: { "*": { "*": ["evm.bytecode.object"] } },
  },
};

const output = JSON.parse(solc.compile(JSON.stringify(input)));
const errors = (output.errors ?? []).filter((error) => error.severity === "error");
if (errors.length > 0) {
  console.error(errors.map((error) => error.formattedMessage).join(""));
  process.exit(1);
}

const contracts = Object.assign({}, ...Object.values(output.contracts));
for (const name of DEPLOYED) {
  fs.writeFileSync(path.join(__dirname, "artifacts", `${name}.hex`), contracts[name].evm.bytecode.object);
}
