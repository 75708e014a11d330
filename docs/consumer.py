"""Credits its own table from chaintally's webhooks: WEBHOOK_SECRET=whsec_… python consumer.py wallet.db PORT"""

import decimal
import os
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError  # type: ignore[import-not-found]

SCHEMA = """
CREATE TABLE IF NOT EXISTS deposit (id TEXT PRIMARY KEY, version INTEGER, credited TEXT);
CREATE TABLE IF NOT EXISTS balance (user_id TEXT, asset TEXT, amount TEXT, PRIMARY KEY (user_id, asset));
"""


def apply(db: sqlite3.Connection, deposit: dict[str, Any]) -> None:
    """Moves the balance to what the newest version says, so repeats and late arrivals change nothing."""
    seen = db.execute("SELECT version, credited FROM deposit WHERE id = ?", [deposit["id"]]).fetchone()
    version, credited = seen or (0, "0")
    if deposit["version"] <= version:
        return
    due = deposit["net"] if deposit["status"] == "credited" else "0"
    account = [deposit["user_id"], f"{deposit['chain_id']}/{deposit['contract'] or 'native'}"]
    [balance] = db.execute("SELECT amount FROM balance WHERE user_id = ? AND asset = ?", account).fetchone() or ["0"]
    with decimal.localcontext(prec=100):  # The default, 28 digits, would round.
        balance = Decimal(balance) + Decimal(due) - Decimal(credited)
    db.execute("REPLACE INTO balance VALUES (?, ?, ?)", [*account, f"{balance:f}"])
    db.execute("REPLACE INTO deposit VALUES (?, ?, ?)", [deposit["id"], deposit["version"], due])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            event = Webhook(os.environ["WEBHOOK_SECRET"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        if event["type"].startswith("deposit."):
            with closing(sqlite3.connect(sys.argv[1])) as db, db:
                db.execute("BEGIN IMMEDIATE")
                apply(db, event["data"])
        self.send_response(204)  # Only after the commit.
        self.end_headers()


with closing(sqlite3.connect(sys.argv[1])) as setup:
    setup.executescript(SCHEMA)
ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
