"""SQLite and PostgreSQL, each through its own command-line client."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .harness import Bench, Command, need_command, run, service


@dataclass(frozen=True)
class Database:
    name: str
    url: str
    # Runs the script that follows it, in the project's folder, and prints rows as CSV.
    client: Command
    # The client's words for running a file, and for its bulk loader.
    include: str
    load: str
    bytes_query: str
    # What a script needs first, to write as chaintally does.
    preamble: str = ""
    drop: Command = ("true",)

    def command(self, script: Path) -> Command:
        return [*self.client, self.include.format(file=script)]

    def sql(self, folder: Path, script: str) -> str:
        (folder / "script.sql").write_text(script)
        return run(self.command(folder / "script.sql"), folder)

    def loading(self, files: Iterable[tuple[str, Path]]) -> str:
        """A script that loads CSV files into tables, in one transaction."""
        return "".join(
            ["BEGIN;\n", *(self.load.format(table=table, file=file) + "\n" for table, file in files), "COMMIT;\n"]
        )

    def exporting(self, query: str) -> str:
        """A shell command that prints the query's rows as CSV, in the client's fastest way."""
        return shlex.join(map(str, [*self.client, query if self is SQLITE else f"COPY ({query}) TO STDOUT CSV"]))


SQLITE = Database(
    "SQLite",
    "sqlite://chaintally.db",
    ["sqlite3", "-bail", "-csv", "chaintally.db"],
    include=".read {file}",
    bytes_query="SELECT page_count * page_size FROM pragma_page_count, pragma_page_size;",
    load=".import --csv {file} {table}",
    preamble="PRAGMA synchronous = FULL; PRAGMA cache_size = -49152; PRAGMA wal_autocheckpoint = 4096;\n",
)

_started: list[Database] = []


def both(bench: Bench) -> list[Database]:
    if not _started:
        need_command("sqlite3", "sqlite3")
        _started.extend([SQLITE, _postgres(bench)])
    return _started


def _postgres(bench: Bench) -> Database:
    """With PostgreSQL's default settings. The tests' server does not wait for the disk, so that is switched on."""
    admin = service(bench, "start_postgres", "CHAINTALLY_TEST_POSTGRES")
    psql, url = ["psql", "-qtX", "--csv", "-v", "ON_ERROR_STOP=1"], admin.rpartition("/")[0] + "/bench"
    run([*psql, admin, "-c", "ALTER SYSTEM SET fsync = on", "-c", "SELECT pg_reload_conf()"], bench.scratch)
    return Database(
        "PostgreSQL",
        url,
        [*psql, url, "-c"],
        include="\\i {file}",
        load="\\copy {table} FROM {file} CSV",
        bytes_query="SELECT pg_database_size(current_database());",
        drop=[*psql, admin, "-c", "DROP DATABASE IF EXISTS bench"],
    )
