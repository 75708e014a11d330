"""What every benchmark shares: installing peers, timing whole processes, and printing ratios.

def row(bench: Bench) -> None:
    ours, peer = bench.race(
        Contender("chaintally", [bench.binary(), "..."], check=lambda folder: expect("breaks", ..., truth)),
        Contender("DuckDB", [python_with("duckdb", "duckdb==2.0.0"), PEERS / "..."], check=...),
    )
    bench.report("reconcile, 1M rows", ours, peer, at_least=2)
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path(__file__).resolve().parent / "peers"
TOOLS = Path(os.environ.get("CHAINTALLY_TOOLS", ROOT / ".tools"))
RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"

Command = Sequence[str | Path]


class BenchError(Exception):
    """A process failed or gave a wrong result, so its time means nothing."""


@dataclass(frozen=True)
class Contender:
    """A process to time. Each run starts in a new folder, where its output goes to the file `stdout`."""

    name: str
    command: Command
    # Given the folder after each run, untimed. Raises BenchError, as `expect` does.
    check: Callable[[Path], object]
    # Given the folder before each run, untimed.
    prepare: Callable[[Path], object] = lambda _: None
    env: Mapping[str, str] = field(default_factory=dict)
    exit_code: int = 0
    # For a peer that now and then crashes. Only a run that ends well is timed.
    attempts: int = 1


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    cpu_seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.name:<28}{self.seconds:8.2f} s{self.cpu_seconds:8.2f} s of CPU{self.peak_mib:8.0f} MiB"


@dataclass
class Bench:
    # Removed, and closed, after the last benchmark.
    scratch: Path
    cleanup: ExitStack
    runs: int
    seed: int
    scale: float
    build: bool
    missed: bool = False
    _built: set[Path] = field(default_factory=set)

    def binary(self) -> Path:
        return self._cargo(RELEASE / "chaintally", "--bin")

    def example(self, name: str) -> Path:
        return self._cargo(RELEASE / "examples" / name, "--example")

    def scaled(self, full_size: int) -> int:
        return max(1, round(full_size * self.scale))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def race(self, *contenders: Contender) -> list[Timing]:
        """Each one's median times and highest peak. They take turns, so that drift in the machine hits all alike."""
        rounds = [[self._time(contender) for contender in contenders] for _ in range(self.runs)]
        return [
            Timing(
                runs[0].name,
                statistics.median(run.seconds for run in runs),
                statistics.median(run.cpu_seconds for run in runs),
                max(run.peak_mib for run in runs),
            )
            for runs in zip(*rounds, strict=True)
        ]

    def report(self, title: str, ours: Timing, *peers: Timing, at_least: float = 0, at_most: float = 0) -> None:
        """Compares with the fastest peer. The goal is `at_least` times its speed, or `at_most` times its time."""
        print(f"\n{title}", *(f"  {timing}" for timing in (ours, *peers)), sep="\n")
        best = min(peers, key=lambda peer: peer.seconds)
        ratio = best.seconds / ours.seconds
        if at_most:
            self.goal(f"{1 / ratio:.2f}x the time of {best.name}; goal at most {at_most:g}x", 1 / ratio <= at_most)
        else:
            self.goal(f"{ratio:.2f}x the speed of {best.name}; goal at least {at_least:g}x", ratio >= at_least)

    def goal(self, text: str, met: bool) -> None:
        print(f"  {text}: {'met' if met else 'MISSED'}", flush=True)
        self.missed |= not met

    def _time(self, contender: Contender) -> Timing:
        folder = self.folder()
        contender.prepare(folder)
        # A direct child's peak memory would start from this process's own.
        command: Command = ["/usr/bin/time", "--quiet", "--output=usage", "--format=%U %S %M", *contender.command]
        with (folder / "stdout").open("wb") as stdout:
            started = time.perf_counter()
            env = {**os.environ, **contender.env}
            done = subprocess.run(command, cwd=folder, env=env, stdout=stdout, stderr=subprocess.PIPE, check=False)
            seconds = time.perf_counter() - started
        if done.returncode != contender.exit_code and contender.attempts > 1:
            say(f"{contender.name} exited with {done.returncode}, and runs again")
            return self._time(replace(contender, attempts=contender.attempts - 1))
        if done.returncode != contender.exit_code:
            raise BenchError(f"{contender.name} exited with {done.returncode}: {done.stderr.decode()[-2000:]}")
        user, system, peak_kib = map(float, (folder / "usage").read_text().split())
        try:
            contender.check(folder)
        except BenchError as error:
            raise BenchError(f"{contender.name}: {error}") from error
        shutil.rmtree(folder)
        return Timing(contender.name, seconds, user + system, peak_kib / 1024)

    def _cargo(self, program: Path, kind: str) -> Path:
        if self.build and program not in self._built:
            say(f"building {program.name}")
            subprocess.run(["cargo", "build", "--release", "--locked", kind, program.name], cwd=ROOT, check=True)
            self._built.add(program)
        if not program.exists():
            raise BenchError(f"{program} is not built: run again without --no-build")
        return program


def expect(what: str, found: Iterable[Hashable], planted: Iterable[Hashable]) -> None:
    """Compares as multisets."""
    have, want = Counter(found), Counter(planted)
    if not want:
        raise BenchError(f"no {what} were planted, so nothing was checked")
    if have != want:
        missing, extra = want - have, have - want
        example = next(iter(missing or extra))
        raise BenchError(f"{missing.total()} {what} are missing and {extra.total()} invented, such as {example}")


def run(command: Command, cwd: Path) -> str:
    """The output of an untimed command."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} exited with {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def python_with(name: str, *requirements: str) -> Path:
    """The interpreter of a virtual environment that holds these packages from PyPI."""
    _shell("need_python_packages", name, *requirements)
    return TOOLS / name / "bin" / "python"


def node_modules_with(package: str, version: str) -> Path:
    """A folder for NODE_PATH that holds this package from npm."""
    _shell("need_npm_package", package, version)
    return Path(_shell("npm_folder", package, version))


def service(bench: Bench, start: str, variable: str) -> str:
    """Starts one of scripts/lib/services.sh, and returns its URL."""
    script = f'. "$0"; {start}; echo "${variable}"; cat'
    return first_line(bench, ["bash", "-c", script, ROOT / "scripts/lib/common.sh"])


def first_line(bench: Bench, command: Command) -> str:
    """Of a server that ends when its input closes, which is after the last benchmark."""
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    output = bench.cleanup.enter_context(server).stdout
    if not (line := output.readline().strip() if output else ""):
        raise BenchError(f"{command[0]} did not start")
    return line


def need_command(command: str, package: str) -> None:
    _shell("need_command", command, package)


def free_port() -> int:
    return int(_shell("free_port"))


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def _shell(*call: str) -> str:
    """Calls a function of scripts/lib."""
    command: Command = ["bash", "-c", '. "$0"; "$@"', ROOT / "scripts/lib/common.sh", *call]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
