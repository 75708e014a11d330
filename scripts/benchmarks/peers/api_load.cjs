// api_load.cjs PORT KEY CONNECTIONS REQUESTS: calls the API from its first input to its last, and prints latencies.
// A line of REQUESTS is a kind, a path, and text that the answer must hold. Bare sockets keep this cheap.
const fs = require("fs");
const net = require("net");

const [port, key, connections, file] = process.argv.slice(2);
const requests = fs.readFileSync(file, "utf8").trim().split("\n").map((line) => line.split("\t"));
const latencies = {};
let turn = 0;

function connect() {
  const socket = net.connect({ host: "127.0.0.1", port: Number(port), noDelay: true }, send);
  let request, sent, chunks, missing;

  function send() {
    [request, sent, chunks] = [requests[turn++ % requests.length], performance.now(), []];
    socket.write(`GET ${request[1]} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${key}\r\n\r\n`);
  }

  socket.on("data", (chunk) => {
    if (chunks.push(chunk) === 1) {
      const head = chunk.toString("latin1", 0, chunk.indexOf("\r\n\r\n") + 4);
      missing = head.length + Number(/content-length: (\d+)/.exec(head)[1]);
    }
    if ((missing -= chunk.length) > 0) return;
    const [kind, path, expected] = request;
    (latencies[kind] ??= []).push(performance.now() - sent);
    const answer = Buffer.concat(chunks);
    if (!answer.includes(expected)) throw new Error(`${path} lacks ${expected}: ${answer.subarray(0, 500)}`);
    send();
  });
}

console.log("ready");
process.stdin.once("data", () => Array.from({ length: Number(connections) }, connect));
process.stdin.on("end", () => process.stdout.write(JSON.stringify(latencies), () => process.exit()));
