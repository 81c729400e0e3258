"""A source: named fields on one grid, joined by time, that open as a lazy Dataset."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import Timeline
from ardask.core.types import Mask
from ardask.fields.lineage import Lineage, notes_on_making
from ardask.fields.quantities import COVERAGE, Quantity
from ardask.fields.window import Window

Rows = NDArray[np.intp]  # positions in a timeline

# Asked for among the fields, this holds why each step could not be read, or "". Otherwise reading such a step raises.
PROBLEM = "problem"
REMARK = "remark"  # likewise, why a step lacks a companion, such as IVT beside IWV, that the input holds
NO_STREAM = -1
# ``signature`` changes when a step's bytes may have, and is 0 if that cannot be told without reading them.
# ``origin`` stands for the paths that the step is read from, and ``beside`` for those of its companions.
# A later ``stream`` of MERRA-2 supersedes an earlier.
STAMP = np.dtype([("signature", "<u8"), ("origin", "<u8"), ("beside", "<u8"), ("stream", "<i2")])
NO_PATH = 1  # the origin of a step that lies in memory

_BLOCK_BYTES = 128 * 2**20
_MOST_NAMED = 5


class Incomplete(str):
    """The problem of a step whose files are sound, but do not hold all that it is made from."""


def block_length(grid: Grid) -> int:
    """Steps to a block: enough to dwarf the scheduler's cost, few enough to fit in memory on any grid."""
    cells = grid.lat.size * grid.lon.size
    return 2048 if cells < 1000 else min(_BLOCK_BYTES // (4 * cells), 512)


def in_blocks(rows: Rows | int, length: int) -> list[Rows]:
    rows = np.arange(rows) if isinstance(rows, int) else rows
    return [rows[start : start + length] for start in range(0, len(rows), length)]


def in_ranges(starts: Rows, counts: Rows) -> Rows:
    """So many rows from each start, joined."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


class Steps(Protocol):
    """Anything that has values for each step of a timeline."""

    @property
    def timeline(self) -> Timeline: ...

    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        """Those of the named variables that there are, with a chunk for each block. Nothing is read yet."""


def lazy_steps(variables: dict[str, Any], timeline: Timeline) -> xr.Dataset:
    """The form that ``Steps.open`` gives. Times stay whole seconds, which are cheap in any calendar."""
    time = xr.Coordinates({"time": ("time", timeline.seconds, {"calendar": timeline.calendar})}, indexes={})
    return xr.Dataset(variables, time)


def pick(block: NDArray[np.object_], variable: str) -> NDArray[Any]:
    """From a block that is one mapping, so that its work is done once however many variables are asked for."""
    return block[0][variable]


def taken(array: Any, blocks: Sequence[Rows]) -> Any:
    """The rows of a dask array, with a chunk for each block."""
    return array[as_index(np.concatenate(blocks))].rechunk({0: tuple(map(len, blocks))})


def as_index(positions: NDArray[np.intp]) -> Any:
    """dask slices far more cheaply than it takes."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions


@dataclass(frozen=True, eq=False)
class Reference:
    """The earliest part of a source, which every other must agree with."""

    path: str
    variable: str
    units: str
    window: Window

    def require_grid(self, grid: Grid) -> None:
        if not self.window.grid.matches(grid):
            raise ArdaskError(
                f"its grid ({grid}) differs from that of {self.path} ({self.window.grid}); "
                "regrid it, or run each grid on its own"
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class Source(ABC):
    """The steps are those of the first quantity. Any other is missing, or has its default, where no input holds it."""

    quantities: tuple[Quantity, ...]
    var: str | None  # the variables that the user named, as ``var_text`` spells them
    region: Region
    reference: Reference
    lineage: Lineage
    inputs: list[str]  # as results record them
    recipes: frozenset[str] = frozenset()  # the names of those by which any of its quantities is made
    every: str | None = None
    problems: list[str] = field(default_factory=list)  # of files whose steps are unknown
    passed_over: dict[str, str] = field(default_factory=dict)  # sound files with nothing of use, and what each says
    remarks: list[str] = field(default_factory=list)  # on companions that are not used
    unselected: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # times that were left out
    coverage: Mask | None = None  # of every step of a catalogue, from a file of its own or from its tags
    is_coverage_inferred: bool = False
    superseded: int = 0  # copies of steps that a later stream also holds

    @property
    @abstractmethod
    def timeline(self) -> Timeline: ...

    @abstractmethod
    def __getitem__(self, rows: Any) -> Self: ...

    @abstractmethod
    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        """See ``Steps``. The variables have their quantities' keys, and (time, lat, lon) of the box."""

    @abstractmethod
    def stamps(self) -> NDArray[np.void]:
        """A ``STAMP`` for each step."""

    @abstractmethod
    def holders(self, row: int) -> list[str]:
        """What a step's first quantity is read from."""

    @abstractmethod
    def holds(self, quantity: Quantity) -> bool:
        """Whether any of the input may have it."""

    @property
    def file_count(self) -> int:
        return 0

    def reach(self) -> Mask:
        """The cells of a catalogue that any step covers."""
        if not self.holds(COVERAGE):
            return np.ones(self.grid.shape, bool)
        rows = self._rows_of_each_coverage()
        maps = self.open(in_blocks(rows, block_length(self.grid)), [COVERAGE.key, PROBLEM])
        covered = maps[COVERAGE.key].data
        if PROBLEM in maps:
            covered = covered & maps[PROBLEM].data.map_blocks(np.equal, "", dtype=bool)[:, None, None]
        return np.asarray(covered.any(axis=0).compute(scheduler="sync"))

    def _rows_of_each_coverage(self) -> Rows:
        return np.arange(len(self))

    def repeated(self) -> Rows:
        """The steps that have several holders."""
        return np.zeros(0, np.intp)

    def __len__(self) -> int:
        return len(self.timeline)

    @property
    def grid(self) -> Grid:
        return self.reference.window.grid

    @property
    def notes(self) -> list[str]:
        """What a summary says of how it was read."""
        notes = [*notes_on_making(self.lineage), *self.remarks[:_MOST_NAMED]]
        if self.is_coverage_inferred and self.coverage is not None:
            share = np.average(~self.coverage, weights=self.grid.areas())
            notes.append(
                f"The tags have no ar_binary_mask, and never reach {share:.0%} of the area, so it counts as uncovered."
            )
        if self.passed_over:
            names = ", ".join([*self.passed_over][:_MOST_NAMED])
            more = f" and {rest:,} more" if (rest := len(self.passed_over) - _MOST_NAMED) > 0 else ""
            notes.append(f"Passed over, with no variable that is used for {self.quantities[0].title}: {names}{more}.")
        return notes

    def selected(self, rows: Rows) -> Self:
        """As ``--start``, ``--end`` and ``--every`` choose steps."""
        if len(rows) == len(self):
            return self
        return replace(self[rows], unselected=np.append(self.unselected, np.delete(self.timeline.seconds, rows)))

    def blocks(self, length: int | None = None) -> list[Rows]:
        return in_blocks(len(self), length or block_length(self.grid))

    def whole(self) -> Self:
        """For work that cannot be resumed, and so needs every file."""
        if self.problems:
            raise ArdaskError(listing(self.problems))
        return self

    def load(self) -> dict[str, NDArray[Any]]:
        """Every field, read in this process."""
        fields = self.open(self.blocks(), [one.key for one in self.quantities]).compute(scheduler="sync")
        return {str(name): one.to_numpy() for name, one in fields.items()}
