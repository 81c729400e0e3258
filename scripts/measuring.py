"""Time and peak memory of a process and its children, for the benchmarks."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    driver_gb: float
    worker_gb: float

    @property
    def peak_gb(self) -> float:
        return max(self.driver_gb, self.worker_gb)


def measure(*arguments: object, cwd: Path | None = None) -> Cost:
    """Run this Python with these arguments. Memory is the highest resident size of any one process."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log, cwd=cwd)
        peaks = {process.pid: 0}
        while True:
            with suppress(psutil.Error):
                for one in (process, *process.children(recursive=True)):
                    peaks[one.pid] = max(peaks.get(one.pid, 0), one.memory_info().rss)
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                code = process.wait(0.25)
                break
        seconds = time.perf_counter() - start
        if code:
            log.seek(0)
            sys.exit(f"{arguments} failed:\n{log.read()[-2000:]}")
    return Cost(seconds, peaks.pop(process.pid) / 1e9, max(peaks.values(), default=0) / 1e9)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def publish(page: str | None, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table as its rows come, and then write it between its marks in any page."""
    lines = ["| " + " | ".join(columns) + " |", "|---" * len(columns) + "|"]
    print("", *lines, sep="\n")
    for cells in rows:
        lines.append("| " + " | ".join(map(str, cells)) + " |")
        print(lines[-1], flush=True)
    if page is None:
        return
    path, start, end = Path(__file__).parents[1] / page, f"<!-- {name} -->\n", "<!-- end -->"
    before, rest = path.read_text().split(start)
    path.write_text(before + start + "\n".join(["", *lines, "", rest[rest.index(end) :]]))
