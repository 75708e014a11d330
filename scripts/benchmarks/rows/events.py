"""How soon a block's events reach the platform, and how fast a backlog drains."""

import json
import math
import queue
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.error import URLError
from urllib.request import Request, urlopen

from ..harness import (
    PEERS,
    Bench,
    BenchError,
    Command,
    Contender,
    expect,
    first_line,
    free_port,
    run,
    service,
)

POLL_MS = 250
SECRET = "whsec_Y2hhaW50YWxseSBiZW5jaG1hcmsgc2VjcmV0IDAwMQ=="
ADDRESS = "0x00000000000000000000000000000000000a11ce"
# An event, and when it arrived.
Arrivals = queue.Queue[tuple[dict[str, Any], float]]


def head(bench: Bench) -> None:
    """Each block holds a payment and confirms the one before, and is mined at a random point of the polling cycle."""
    node, polled, pushed = Node(bench), Arrivals(), Arrivals()
    folder, api = node.project(webhook(receive(bench, pushed)))
    key = run([bench.binary(), "key", "create", "bench", "--role", "platform"], folder).strip()
    with subprocess.Popen([bench.binary(), "run"], cwd=folder, stderr=subprocess.DEVNULL) as running:
        try:
            threading.Thread(target=follow, args=(api, key, running, polled), daemon=True).start()
            previous = node.pay()
            node.call("evm_mine")
            arrival(polled, "deposit.detected", previous)
            detected, credited, phases = [], [], random.Random(bench.seed)
            for _ in range(bench.scaled(200)):
                payment = node.pay()
                time.sleep(phases.random() * POLL_MS / 1000)
                mined = time.perf_counter()
                node.call("evm_mine")
                detected.append(arrival(polled, "deposit.detected", payment) - mined)
                credited.append(arrival(pushed, "deposit.credited", previous) - mined)
                previous = payment
        finally:
            running.terminate()

    print(f"\nhead: {len(detected)} blocks, polling every {POLL_MS} ms")
    for what, seconds in (("block to feed", detected), ("last confirmation to webhook", credited)):
        p50, p99 = (sorted(seconds)[math.ceil(share * len(seconds)) - 1] * 1000 for share in (0.5, 0.99))
        bench.goal(f"{what}: p50 {p50:.0f} ms, p99 {p99:.0f} ms; goal at most {POLL_MS + 50}", p99 <= POLL_MS + 50)


def deliver(bench: Bench) -> None:
    node, tool, count = Node(bench), bench.example("bench_events"), bench.scaled(100_000)
    template, _ = node.project("")
    node.pay()
    node.call("evm_mine")
    run([bench.binary(), "sync"], template)
    bodies = multiply_events(template, count, random.Random(bench.seed))
    (lines := bench.folder() / "bodies.jsonl").write_text("\n".join(bodies))

    def race(title: str, section: str, bare: Command, take: Callable[[], str]) -> None:
        def prepare(folder: Path) -> None:
            shutil.copy(template / "chaintally.db", folder)
            (folder / "chaintally.toml").write_text((template / "chaintally.toml").read_text() + section)

        def check(_: Path) -> None:
            expect("events", take().splitlines(), bodies)

        command: Command = [sys.executable, PEERS / "until_delivered.py", bench.binary(), "run"]
        timings = bench.race(Contender("chaintally", command, check, prepare), Contender("a bare client", bare, check))
        bench.report(f"deliver: {count:,} events to {title}", *timings, at_most=3)

    url = first_line(bench, [tool, "receive"])
    race("a webhook", webhook(url), [tool, "post", url, lines], lambda: urlopen(url).read().decode())
    amqp = service(bench, "start_rabbitmq", "CHAINTALLY_TEST_RABBITMQ")
    section = f'[[brokers]]\nurl = "{amqp}"\nqueue = "bench"\n'
    race("RabbitMQ", section, [tool, "publish", amqp, lines], lambda: run([tool, "take", amqp], template))


class Node:
    """An anvil that mines when it is told to."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.url = bench, service(bench, "start_anvil --no-mining", "ANVIL_URL")

    def call(self, method: str, *params: object) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        return json.load(urlopen(Request(self.url, body, {"Content-Type": "application/json"})))["result"]

    def pay(self) -> str:
        return str(self.call("eth_sendTransaction", {"from": self.call("eth_accounts")[0], "to": ADDRESS, "value": 1}))

    def project(self, more_settings: str) -> tuple[Path, str]:
        """A folder that watches ADDRESS, and where its API will be."""
        folder, listen = self.bench.folder(), f"127.0.0.1:{free_port()}"
        (folder / "chaintally.toml").write_text(
            f'database = "sqlite://chaintally.db"\napi.listen = "{listen}"\n'
            f'[chains.local]\nchain_id = 31337\nrpc = ["{self.url}"]\nstart_block = 1\nconfirmations = 2\n'
            f"poll_interval_ms = {POLL_MS}\nassets.ETH.decimals = 18\n{more_settings}"
        )
        (folder / "addresses.csv").write_text(f"user_id,address\nalice,{ADDRESS}\n")
        for command in ("init", "address import addresses.csv --chain local --credit-from 1"):
            run([self.bench.binary(), *command.split()], folder)
        return folder, f"http://{listen}"


def webhook(url: str) -> str:
    return f'[[webhooks]]\nurl = "{url}"\nsecret = "{SECRET}"\n'


def multiply_events(folder: Path, count: int, seeded: random.Random) -> list[str]:
    """Replaces the outbox with variations on its first event, and returns the bodies that they must arrive as."""
    compact = json.JSONEncoder(separators=(",", ":")).encode
    with closing(sqlite3.connect(folder / "chaintally.db")) as database, database:
        [real] = database.execute("SELECT data FROM local_message WHERE type = 'deposit.detected'").fetchone()
        database.execute("DELETE FROM local_message")
        bodies = []
        for seq in range(1, count + 1):
            data = json.loads(real) | {"id": f"dep_{seeded.randbytes(16).hex()}", "user_id": f"user-{seq}"}
            event = {"seq": seq, "id": f"{data['id']}_v1", "type": "deposit.detected"}
            row = [*event.values(), data["id"], compact(data), 1_800_000_000_000]
            database.execute("INSERT INTO local_message VALUES (?, ?, ?, ?, ?, ?)", row)
            bodies.append(compact(event | {"timestamp": "2027-01-15T08:00:00Z", "data": data}))
    return bodies


def follow(api: str, key: str, running: subprocess.Popen[bytes], arrivals: Arrivals) -> None:
    cursor = "0"
    while running.poll() is None:
        # The service is starting or stopping.
        with suppress(URLError, ConnectionError):
            request = Request(f"{api}/v1/events?after={cursor}&wait=5", headers={"Authorization": f"Bearer {key}"})
            page = json.load(urlopen(request))
            for event in page["data"]:
                arrivals.put((event, time.perf_counter()))
            cursor = page["next"]


def receive(bench: Bench, arrivals: Arrivals) -> str:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            arrivals.put((json.loads(self.rfile.read(int(self.headers["Content-Length"]))), time.perf_counter()))
            self.send_response_only(204)
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench.cleanup.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def arrival(arrivals: Arrivals, kind: str, tx_hash: str) -> float:
    with suppress(queue.Empty):
        while True:
            event, at = arrivals.get(timeout=20)
            if event["type"] == kind and event["data"]["tx_hash"] == tx_hash:
                return at
    raise BenchError(f"no {kind} came for {tx_hash}")


ROWS = {"head": head, "deliver": deliver}
