"""A source: named fields on one grid, joined by time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.series import Origins
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.fields.lineage import Lineage, notes_on_making
from ardask.fields.quantities import EAST_IVT, NORTH_IVT, Quantity
from ardask.grids.remap import Remap
from ardask.grids.window import Window
from ardask.reading.streams import Stream, whole

# Asked for among the fields, this holds why each step could not be read, or "". Otherwise reading such a step raises.
PROBLEM = "problem"
REMARK = "remark"  # holds why a step lacks a companion, such as IVT beside IWV, that the input holds
NO_MERRA_STREAM = -1
# ``signature`` changes when a step's bytes may have, and is 0 if that cannot be told without reading them.
# ``origin`` stands for the paths that the step is read from, and ``beside`` for those of its companions.
# A later ``stream`` of MERRA-2 supersedes an earlier.
FILE_STATE = np.dtype([("signature", "<u8"), ("origin", "<u8"), ("beside", "<u8"), ("stream", "<i2")])
NO_PATH = 1  # the origin of a step that lies in memory

_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 2**27, 2**31
_MOST_NAMED = 5
_COMPONENTS = EAST_IVT.key, NORTH_IVT.key


class Incomplete(str):
    """The problem of a step whose files are sound, but do not hold all that it is made from."""


def block_length(grid: Grid | Window) -> int:
    """The steps in a block: enough to dwarf the scheduler's cost, few enough to fit in memory on any grid."""
    return 2048 if grid.size < 1000 else max(1, min(_BLOCK_BYTES // (4 * grid.size), 512))


def steps_at_a_time(window: Window, levels: int = 1) -> int:
    """As many steps as stay in the processor's cache, on their way from the bytes through the kernels."""
    return max(1, 2**20 // (window.cells_read * levels))


@dataclass(frozen=True, eq=False)
class Reference:
    """The earliest part of a source, which every other must agree with."""

    path: str
    variable: str
    units: str
    window: Window

    def require_grid(self, window: Window) -> None:
        if not self.window.matches(window):
            nest = "; or if it is a nest that moves, join its files into one" if str(window) == str(self.window) else ""
            raise ArdaskError(
                f"its grid ({window}) differs from that of {self.path} ({self.window}); "
                f"regrid it, or run each grid on its own{nest}"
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
    turns: bool = False  # Its components are along its grid's axes, and are turned to east and north as it is read.
    every: str | None = None
    problems: list[str] = field(default_factory=list)  # of files whose steps are unknown
    passed_over: dict[str, str] = field(default_factory=dict)  # sound files with nothing of use, and what each says
    remarks: list[str] = field(default_factory=list)  # on companions that are not used
    unselected: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # times that were left out
    coverage: Bools | None = None  # of every step of a catalogue, from a file of its own or from its tags
    is_coverage_inferred: bool = False
    superseded: int = 0  # copies of steps that a later stream also holds

    @property
    @abstractmethod
    def timeline(self) -> Timeline: ...

    @abstractmethod
    def __getitem__(self, rows: Any) -> Self: ...

    @abstractmethod
    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        """See ``Steps``. The variables have their quantities' keys, and (time, lat, lon) of the box."""

    @abstractmethod
    def origins(self) -> Origins: ...

    @abstractmethod
    def in_series(self, numbers: NDArray[np.int64] | None) -> Self:
        """This source with these series, or none, and sorted anew."""

    def cuts(self) -> Bools:
        """Whether a block may begin at each step: no chunk of the input holds both it and an earlier one."""
        return np.ones(len(self), bool)

    @abstractmethod
    def file_states(self) -> NDArray[np.void]:
        """A ``FILE_STATE`` for each step."""

    @abstractmethod
    def holders(self, row: int) -> list[str]:
        """What a step's first quantity is read from."""

    @abstractmethod
    def holds(self, quantity: Quantity) -> bool:
        """Whether any of the input may have it."""

    def intervals(self) -> NDArray[np.int64]:
        """The steps' intervals in a field of any kind, as ``Field.intervals`` gives them."""
        return np.zeros((len(self), 2), np.int64)

    def lacks(self, quantity: Quantity) -> bool:
        """Whether none of the input has it, as far as can be told at once."""
        return not self.holds(quantity)

    @property
    def file_count(self) -> int:
        return 0

    def rows_of_each_coverage(self) -> Rows:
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
        notes = [*self.reference.window.notes, *notes_on_making(self.lineage), *self.remarks[:_MOST_NAMED]]
        if self.is_coverage_inferred and self.coverage is not None:
            share = np.average(~self.coverage, weights=self.grid.areas())
            notes.append(
                f"The tags have no ar_binary_mask, and never reach {share:.0%} of the area, so it counts as uncovered."
            )
        if self.passed_over:
            names = ", ".join([*self.passed_over][:_MOST_NAMED])
            rest = len(self.passed_over) - _MOST_NAMED
            more = f" and {rest:,} more" if rest > 0 else ""
            notes.append(f"Passed over, with no variable that is used for {self.quantities[0].title}: {names}{more}.")
        return notes

    def with_partners(self, names: Collection[str]) -> Collection[str]:
        """A component can be turned only with the other."""
        return {*names, *_COMPONENTS} if self.turns and not {*names}.isdisjoint(_COMPONENTS) else names

    def selected(self, rows: Rows) -> Self:
        """These rows, as ``--start``, ``--end`` and ``--every`` choose them. The rest are noted as ``unselected``."""
        if len(rows) == len(self):
            return self
        return replace(self[rows], unselected=np.append(self.unselected, np.delete(self.timeline.keys, rows)))

    def blocks(self, length: int | None = None, starts: Rows | None = None) -> list[Rows]:
        """Blocks that begin so many steps apart, or at these ``starts``; each moved on to where the chunks allow."""
        wanted = np.arange(0, len(self), length or block_length(self.grid)) if starts is None else starts
        cuts = np.append(np.flatnonzero(self.cuts()), len(self))
        bounds = np.union1d([0, len(self)], cuts[np.searchsorted(cuts, wanted)])
        most = max(_LARGEST_BLOCK_BYTES // (4 * self.grid.size), length or 1)
        parts = (np.array_split(np.arange(start, end), -(-(end - start) // most)) for start, end in pairwise(bounds))
        return [rows for some in parts for rows in some]

    def blocks_in_series(self, length: int | None = None) -> list[Rows]:
        """Blocks of which none holds steps of two series."""
        ends = np.append(~self.timeline.goes_on, False)
        return [part for rows in self.blocks(length) for part in np.split(rows, np.flatnonzero(ends[rows[:-1]]) + 1)]

    def whole(self) -> Self:
        """This source, unless a file has a problem. Work that cannot be resumed needs every file."""
        if self.problems:
            raise ArdaskError(listing(self.problems))
        return self

    def load(self) -> dict[str, NDArray[Any]]:
        """Every field, read in this process."""
        streams = self.stream(self.blocks(), [one.key for one in self.quantities]).compute(scheduler="sync")
        return maps_in(chain.from_iterable(streams))


def turn(fields: dict[str, NDArray[Any]], window: Window) -> None:
    """Turn any components to east and north. Their length is as it was."""
    if isinstance(window, Remap) and EAST_IVT.key in fields:
        fields.update(zip(_COMPONENTS, window.turned(*(fields[key] for key in _COMPONENTS)), strict=True))


def maps_in(stream: Stream) -> dict[str, NDArray[Any]]:
    return {name: maps for name, maps in whole(stream).items() if name not in (PROBLEM, REMARK)}
