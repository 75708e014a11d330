"""issue_in_bulk.py BINARY URL COUNT: starts the service, asks it for new users' addresses, and prints its answers."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

USERS_AT_ONCE = 10_000

binary, url, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
headers = {"Authorization": f"Bearer {Path('key').read_text().strip()}"}
with subprocess.Popen([binary, "run"], stderr=subprocess.PIPE, text=True) as service:
    try:
        next(line for line in service.stderr or [] if "listening" in line)
        for first in range(0, count, USERS_AT_ONCE):
            users = [f"user-{n}" for n in range(first, min(first + USERS_AT_ONCE, count))]
            body = json.dumps({"chain": "ethereum", "user_ids": users}).encode()
            sys.stdout.buffer.write(urlopen(Request(f"{url}/v1/addresses/bulk", body, headers)).read() + b"\n")
    finally:
        service.terminate()
