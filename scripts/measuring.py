"""Time and peak memory of a process and its children, for the benchmarks."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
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


@contextmanager
def work_folder(kept: Path | None) -> Iterator[Path]:
    """The given folder, or else a temporary one."""
    with tempfile.TemporaryDirectory() as folder:
        (work := kept or Path(folder)).mkdir(exist_ok=True)
        yield work


def write_sites(folder: Path, count: int) -> None:
    """Write sites.csv, with points all over the world."""
    sites = {"name": range(count), "lat": np.linspace(-55, 55, count), "lon": np.linspace(-175, 175, count)}
    pd.DataFrame(sites).to_csv(folder / "sites.csv", index=False)


def row(*cells: object) -> str:
    print(line := "| " + " | ".join(map(str, cells)) + " |", flush=True)
    return line


def header(*cells: str) -> list[str]:
    print()
    lines = [row(*cells), "|---" * len(cells) + "|"]
    print(lines[-1])
    return lines


def publish(page: str | None, name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table as its rows come, and then write it between its marks in any page."""
    lines = header(*columns) + [row(*cells) for cells in rows]
    if page is None:
        return
    path, start, end = Path(__file__).parents[1] / page, f"<!-- {name} -->\n", "<!-- end -->"
    before, rest = path.read_text().split(start)
    path.write_text(before + start + "\n".join(["", *lines, "", rest[rest.index(end) :]]))
