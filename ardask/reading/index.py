"""The index of an archive: which step lies where."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import Timeline
from ardask.reading.quantities import Quantity
from ardask.reading.source import Window

BY_NAME = -1  # the position of a step that was indexed from its file's name alone
COPY = np.dtype([("time", np.int64), ("file", np.int32), ("position", np.int32), ("signature", np.uint64)])
_BLOCK_BYTES = 128 * 2**20


def block_length(grid: Grid) -> int:
    """Steps to a block: enough to dwarf the scheduler's cost, few enough to fit in memory on any grid."""
    cells = grid.lat.size * grid.lon.size
    return 2048 if cells < 1000 else min(_BLOCK_BYTES // (4 * cells), 512)


@dataclass(frozen=True, eq=False)
class Reference:
    """The archive's first file, which every other must agree with."""

    path: str
    variable: str
    units: str
    window: Window
    domain: NDArray[np.bool_] | None  # False where a filled store never observed, or a regional catalogue never looked

    def require_grid(self, grid: Grid) -> None:
        if not self.window.grid.matches(grid):
            raise ArdaskError(
                f"its grid ({grid}) differs from that of {self.path} ({self.window.grid}); "
                "regrid it, or run each grid on its own"
            )


@dataclass(frozen=True, eq=False)
class Archive:
    """Small enough to send to a worker: slicing it keeps only the paths that the slice needs."""

    quantity: Quantity
    var: str | None
    region: Region
    reference: Reference
    calendar: str
    paths: list[str]
    copies: NDArray[np.void]  # sorted by time; a step that stands in several files has several
    every: str | None = None
    problems: list[str] = field(default_factory=list)  # of files that could not be indexed
    superseded: int = 0

    @cached_property
    def step_of_copy(self) -> NDArray[np.intp]:
        times = self.copies["time"]
        return np.cumsum(np.diff(times, prepend=times[:1]) != 0)

    @cached_property
    def _bounds(self) -> NDArray[np.intp]:
        """Step k has the copies from bounds[k] up to bounds[k + 1]."""
        return np.append(np.flatnonzero(np.diff(self.step_of_copy, prepend=-1)), len(self.copies))

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.copies["time"][self._bounds[:-1]], self.calendar)

    @property
    def grid(self) -> Grid:
        return self.reference.window.grid

    def signatures(self) -> NDArray[np.uint64]:
        """For each step, a number that changes when a file that holds it does."""
        return np.add.reduceat(self.copies["signature"], self._bounds[:-1])

    def __len__(self) -> int:
        return len(self.timeline)

    def __getitem__(self, steps: Any) -> Self:
        first, counts = self._bounds[:-1][steps], self._bounds[1:][steps] - self._bounds[:-1][steps]
        copies = self.copies[np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
        files, copies["file"] = np.unique(copies["file"], return_inverse=True)
        return replace(self, paths=[self.paths[file] for file in files], copies=copies, problems=[])

    def blocks(self, length: int | None = None) -> list[Self]:
        length = length or block_length(self.grid)
        return [self[start : start + length] for start in range(0, len(self), length)]
