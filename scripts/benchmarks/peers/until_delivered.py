"""until_delivered.py COMMAND...: runs the service until its database says that every event is acknowledged."""

import sqlite3
import subprocess
import sys
import time

DONE = """SELECT cursor_seq = (SELECT MAX(seq) FROM local_message) AND NOT EXISTS (SELECT 1 FROM delivery)
          FROM destination"""

database = sqlite3.connect("chaintally.db")
with subprocess.Popen(sys.argv[1:]) as service:
    while database.execute(DONE).fetchall() != [(1,)]:
        if service.poll() is not None:
            sys.exit("the service ended before it had delivered everything")
        time.sleep(0.01)
    service.terminate()
