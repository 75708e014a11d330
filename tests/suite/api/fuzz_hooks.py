"""Gives two in three generated requests names that exist, so that they get past the first check."""

import itertools
import json
import os

import schemathesis

DEPOSIT = json.loads(os.environ["KNOWN_DEPOSIT"])
KNOWN = {name: DEPOSIT[name] for name in ("chain", "asset", "user_id", "tx_hash", "address")}
TURNS = itertools.count()


@schemathesis.hook
def before_call(context, case, kwargs):
    # A long poll would spend the test's time on waiting.
    if str((case.query or {}).get("wait")).isdigit():
        case.query["wait"] = 0
    if next(TURNS) % 3 == 0:
        return
    for part in (case.path_parameters, case.query, case.body):
        if isinstance(part, dict):
            part.update({name: value for name, value in KNOWN.items() if name in part})
    for prefix, known_id in (("/v1/deposits/", DEPOSIT["id"]), ("/v1/freezes/", "f"), ("/v1/operations/", "f")):
        if case.path.startswith(prefix):
            case.path_parameters["id"] = known_id
