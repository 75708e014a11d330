"""Serves FOLDER/root over FTP and FTPS on loopback: ftp_server.py FOLDER PORT.

A test asks for a fault by leaving a file in its own folder:
  .drop    the next download ends halfway, and the connection with it
  .stall   downloads wait until the file is gone; .stalled says that one does
  .refuse  uploads are refused
"""

import sys
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import TLS_FTPHandler
from pyftpdlib.servers import FTPServer


class Handler(TLS_FTPHandler):
    dropping = False

    def ftp_RETR(self, file):
        path = Path(file)
        if path.with_name(".stall").exists():
            path.with_name(".stalled").touch()
            self.call_later(0.05, self.ftp_RETR, file)
        elif path.with_name(".drop").exists():
            path.with_name(".drop").unlink()
            self.dropping = True
            content = path.read_bytes()
            self.push_dtp_data(content[: len(content) // 2], cmd="RETR")
        else:
            super().ftp_RETR(file)

    def ftp_STOR(self, file, mode="w"):
        if Path(file).with_name(".refuse").exists():
            self.respond("552 The disk is full.")
        else:
            super().ftp_STOR(file, mode)

    def respond(self, resp, *args, **kwargs):
        if self.dropping and resp.startswith("226"):
            self.close()
        else:
            super().respond(resp, *args, **kwargs)


folder, port = Path(sys.argv[1]), int(sys.argv[2])
Handler.certfile, Handler.keyfile = str(folder / "ftp.pem"), str(folder / "ftp.key")
Handler.auth_failed_timeout = 0.01
Handler.authorizer = DummyAuthorizer()
Handler.authorizer.add_user("shop", "ftp-secret", str(folder / "root"), perm="elrdfmw")
FTPServer(("127.0.0.1", port), Handler).serve_forever()
