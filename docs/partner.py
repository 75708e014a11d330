"""A partner written from transfer-protocol.md. It keeps its records in memory; a real one needs a database.

usage: partner.py PORT ID SEED_HEX PEER_ID PEER_KEY_HEX PEER_URL [SERIAL,FROM,TO,ASSET,AMOUNT ...]
It pays the transfers that are given, then serves. Accounts that start with "card-" exist.
"""

import base64
import hashlib
import json
import re
import secrets
import sys
import time
import urllib.request
from decimal import Decimal, getcontext
from email.message import Message
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from cryptography.exceptions import InvalidSignature  # type: ignore[import-not-found]
from cryptography.hazmat.primitives.asymmetric.ed25519 import (  # type: ignore[import-not-found]
    Ed25519PrivateKey,
    Ed25519PublicKey,
)

Json = dict[str, Any]
Components = list[tuple[str, str]]

PORT, ME, SEED, PEER, PEER_KEY, PEER_URL = sys.argv[1:7]
KEY = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(SEED))
FIELDS = ("payer_serial", "payee_serial", "time_ms", "from", "to", "asset", "amount", "status")
REFUSALS = "unknown_account account_frozen asset_not_allowed amount_too_precise limit_exceeded declined"
RECORDS: dict[tuple[str, str], tuple[Json, Json]] = {}  # (payer, serial): (request, outcome)
getcontext().prec = 100


def digest(body: bytes) -> str:
    return f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"


def of_request(path: str, body: bytes, sender: str, recipient: str, nonce: str) -> Components:
    names = ("@method", "@path", "content-digest", "transfer-sender", "transfer-recipient", "transfer-nonce")
    return list(zip((f'"{name}"' for name in names), ("POST", path, digest(body), sender, recipient, nonce)))


def of_reply(status: int, body: bytes, request: Components) -> Components:
    return [('"@status"', str(status)), ('"content-digest"', digest(body))] + [(f"{n};req", v) for n, v in request]


def base(components: Components, parameters: str) -> bytes:
    return "\n".join(f"{n}: {v}" for n, v in [*components, ('"@signature-params"', parameters)]).encode()


def sign(components: Components) -> dict[str, str]:
    key_id = KEY.public_key().public_bytes_raw().hex()
    parameters = f'({" ".join(name for name, _ in components)});created={int(time.time())};keyid="{key_id}"'
    signature = base64.b64encode(KEY.sign(base(components, parameters))).decode()
    headers = {name.strip('"'): value for name, value in components if re.fullmatch(r'"[a-z-]+"', name)}
    return headers | {"signature-input": f"sig={parameters}", "signature": f"sig=:{signature}:"}


def verify(components: Components, headers: Message) -> None:
    parameters = headers.get("signature-input", "").removeprefix("sig=")
    signature = base64.b64decode(headers.get("signature", "").removeprefix("sig=").strip(":"))
    Ed25519PublicKey.from_public_bytes(bytes.fromhex(PEER_KEY)).verify(signature, base(components, parameters))
    created = re.search(r";created=(\d+)", parameters)
    if not created or abs(time.time() - int(created[1])) > 300:
        raise InvalidSignature


def pay(serial: str, payer: str, payee: str, asset: str, amount: str) -> None:
    terms = {"payer_serial": serial, "time_ms": time.time_ns() // 10**6, "from": payer, "to": payee}
    terms |= {"asset": asset, "amount": amount}
    path, body = "/partner/v1/transfers", json.dumps(terms).encode()
    while (ME, serial) not in RECORDS:
        request = of_request(path, body, ME, PEER, secrets.token_hex(16))
        try:
            with urllib.request.urlopen(urllib.request.Request(PEER_URL + path, body, sign(request)), timeout=10) as r:
                reply = r.read()
                verify(of_reply(200, reply, request), r.headers)
            outcome = json.loads(reply)
            succeeded = outcome.get("status") == "succeeded" and outcome.get("payee_serial")
            refused = outcome.get("status") == "refused" and outcome.get("code") in REFUSALS.split()
            if outcome.get("payer_serial") != serial or not (succeeded or refused):
                raise ValueError("the outcome is still unknown")
            RECORDS[ME, serial] = terms, outcome
        except (OSError, ValueError, InvalidSignature):
            time.sleep(1)


def receive(terms: Json) -> tuple[int, Json]:
    is_whole = terms.keys() == {*FIELDS} - {"payee_serial", "status"}
    if not is_whole or terms["time_ms"] > (time.time() + 300) * 1000:
        return 400, {}
    outcome = {"status": "succeeded", "payee_serial": f"P{len(RECORDS)}"}
    if not terms["to"].startswith("card-"):
        outcome = {"status": "refused", "code": "unknown_account"}
    first, outcome = RECORDS.setdefault((PEER, terms["payer_serial"]), (terms, outcome))
    return (200, {"payer_serial": terms["payer_serial"], **outcome}) if first == terms else (409, {})


def lines(payer: str, start: int, end: int) -> list[Json]:
    paid = (terms | outcome for (by, _), (terms, outcome) in RECORDS.items() if by == payer)
    listed = (line for line in paid if line["status"] == "succeeded" and start <= line["time_ms"] < end)
    return sorted(listed, key=lambda line: (line["time_ms"], line["payer_serial"]))


def children(payer: str, start: int, end: int) -> list[tuple[int, str]]:
    return [node(payer, start + (end - start) * i // 16, start + (end - start) * (i + 1) // 16) for i in range(16)]


def node(payer: str, start: int, end: int) -> tuple[int, str]:
    inside = lines(payer, start, end)
    if len(inside) <= 16 or end - start <= 1:
        texts = ("\n".join(str(line[field]) for field in FIELDS) for line in inside)
        content = b"\1" + b"".join(hashlib.sha256(b"\0" + text.encode()).digest() for text in texts)
    else:
        content = b"\2" + b"".join(bytes.fromhex(child) for _, child in children(payer, start, end))
    return len(inside), hashlib.sha256(content).hexdigest()


def query(route: str, asked: Json) -> Json:
    if route == "tree":
        return {"children": [children(asked["payer"], *span) for span in asked["spans"]]}
    found = lines(asked["payer"], *asked["span"])
    if route == "statement":
        rest = [line for line in found if [line["time_ms"], line["payer_serial"]] > asked.get("after", [])]
        return {"lines": rest[:1000], "more": len(rest) > 1000}
    amounts: dict[str, list[Decimal]] = {}
    for line in found:
        amounts.setdefault(line["asset"], []).append(Decimal(line["amount"]))
    sums = ((asset, len(each), f"{sum(each, Decimal()).normalize():f}") for asset, each in amounts.items())
    return {"totals": [{"asset": a, "status": "succeeded", "count": n, "amount": total} for a, n, total in sums]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(min(int(self.headers["content-length"]), 1 << 16))
        request = of_request(self.path, body, PEER, ME, self.headers.get("transfer-nonce", ""))
        try:
            verify(request, self.headers)
        except (ValueError, InvalidSignature):
            return self.send_error(401)
        route, asked = self.path.removeprefix("/partner/v1/"), json.loads(body)
        status, answer = receive(asked) if route == "transfers" else (200, query(route, asked))
        reply = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in (sign(of_reply(status, reply, request)) | {"content-length": str(len(reply))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)


for order in sys.argv[7:]:
    pay(*order.split(","))
HTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
