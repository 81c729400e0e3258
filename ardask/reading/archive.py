"""A source of files: which step lies where, and reading them. Every file is checked as it is read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.series import NO_ISSUE, Origins
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.fields.contents import Menu, Request
from ardask.fields.cube import Cube
from ardask.fields.layout import STEP_ROLES
from ardask.fields.lineage import labels_of
from ardask.fields.quantities import COVERAGE, Quantity
from ardask.fields.recipes import leading
from ardask.formats.files import open_container
from ardask.formats.zarr_input import ZarrGroup
from ardask.grids.remap import Remapping
from ardask.reading.gathering import BY_NAME, Reading
from ardask.reading.source import FILE_STATE, PROBLEM, REMARK, Source, maps_in
from ardask.reading.streams import in_ranges, one_a_block, whole

BY_CHUNK = 0  # the signature of a Zarr store, whose steps each have their own
# ``holds`` has a bit for each quantity that the file holds at this time, or may hold if it was not opened.
# ``lag`` is by how much the file's own time is later, for a companion that was paired with a step.
COPY = np.dtype(
    [
        ("time", "i8"),  # a timeline's key
        ("member", "i4"),
        ("issued", "i8"),
        ("file", "i4"),
        ("position", "i4"),
        ("signature", "u8"),
        ("holds", "u2"),
        ("stream", "i2"),
        ("lag", "i2"),
        ("chunk", "i4"),  # as ``Field.chunks`` numbers them; or -1 if each step has its own
        ("interval", "i4", 2),  # of a field of any kind, as ``Field.intervals`` gives it
    ]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Archive(Source):
    """A source of files. It is small enough to send to a worker: a slice keeps only the paths that it needs."""

    calendar: str
    remapping: Remapping
    paths: list[str]
    copies: NDArray[np.void]  # sorted by time; a step that stands in several files has several
    menu: Menu
    coverages: NDArray[np.int64]  # times that show every coverage that its files have

    @cached_property
    def request(self) -> Request:
        return Request(self.quantities, self.var, self.region.box, self.remapping)

    @cached_property
    def row_of_copy(self) -> Rows:
        times = self.copies["time"]
        return np.cumsum(np.diff(times, prepend=times[:1]) != 0)

    @cached_property
    def _bounds(self) -> NDArray[np.intp]:
        """Step k has the copies from bounds[k] up to bounds[k + 1]."""
        return np.append(np.flatnonzero(np.diff(self.row_of_copy, prepend=-1)), len(self.copies))

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.from_keys(self.copies["time"][self._bounds[:-1]], self.calendar, labels_of(self.lineage))

    def origins(self) -> Origins:
        """Each step's origins, by the copy that says most."""
        is_own, starts = self.copies_holding(self.copies, leading(self.quantities)), self._bounds[:-1]
        members = np.maximum.reduceat(self.copies["member"], starts).astype(np.int64)
        issues = np.maximum.reduceat(np.where(is_own, self.copies["issued"], NO_ISSUE), starts)
        return Origins(self.timeline.seconds, members, issues)

    def in_series(self, numbers: NDArray[np.int64] | None) -> Self:
        copies = self.copies.copy()
        copies["time"] = Timeline(self.timeline.seconds, self.calendar, numbers).keys[self.row_of_copy]
        coverages = copies["time"][np.isin(self.copies["time"], self.coverages)]
        return replace(self, copies=copies[np.argsort(copies["time"], kind="stable")], coverages=coverages)

    def __getitem__(self, rows: Any) -> Self:
        first, counts = self._bounds[:-1][rows], self._bounds[1:][rows] - self._bounds[:-1][rows]
        copies = self.copies[in_ranges(first, counts)]
        files, copies["file"] = np.unique(copies["file"], return_inverse=True)
        return replace(self, paths=[self.paths[file] for file in files.tolist()], copies=copies)

    def holders(self, row: int) -> list[str]:
        copies = self.copies[self._bounds[row] : self._bounds[row + 1]]
        return [
            public_name(self.paths[file])
            for file in copies["file"][self.copies_holding(copies, leading(self.quantities))]
        ]

    def holds(self, quantity: Quantity) -> bool:
        if quantity == COVERAGE and self.coverage is not None:
            return True
        needs = [part for recipe in self.menu.get(quantity, ()) for part in recipe.needs]
        return quantity == self.quantities[0] or (
            quantity in self.menu and bool(self.copies_holding(self.copies, [quantity, *needs]).any())
        )

    def intervals(self) -> NDArray[np.int64]:
        return self.copies["interval"][self._bounds[:-1]].astype(np.int64)

    def lacks(self, quantity: Quantity) -> bool:
        """Files that were indexed by their names may hold anything, so the first and last are looked into."""
        if not self.holds(quantity):
            return True
        if quantity == self.quantities[0] or (self.copies["position"] != BY_NAME).all():
            return False
        ends = whole(self[np.unique([0, len(self) - 1])]._reading([quantity.key, PROBLEM]))
        return bool(np.isnan(ends[quantity.key]).all() and not any(ends[REMARK]))

    def rows_of_each_coverage(self) -> Rows:
        rows = np.flatnonzero(np.isin(self.timeline.keys, self.coverages))
        return np.union1d(rows, [0, len(self) - 1]).astype(np.intp)

    def copies_holding(self, copies: NDArray[np.void], quantities: Collection[Quantity]) -> Bools:
        return copies["holds"] & self.request.bits_for(quantities) > 0

    @property
    def file_count(self) -> int:
        return len(np.unique(self.copies["file"]))

    def repeated(self) -> Rows:
        """The steps that several files hold. Files of levels do not count, since each may hold other ones."""
        held = (self.copies_holding(self.copies, [one]) for one in leading(self.quantities) if not one.on_levels)
        return np.flatnonzero(np.any([np.bincount(self.row_of_copy, one) > 1 for one in held], axis=0))

    def file_states(self) -> NDArray[np.void]:
        signatures, told = self.copies["signature"].copy(), np.ones(len(self.copies), bool)
        for file in np.unique(self.copies["file"][signatures == BY_CHUNK]):
            in_file = self.copies["file"] == file
            by_chunk = self._chunk_signatures(self.paths[file], self.copies[in_file])
            signatures[in_file], told[in_file] = (0, False) if by_chunk is None else (by_chunk, True)
        starts, file_states = self._bounds[:-1], np.empty(len(self), FILE_STATE)
        mixed = pd.util.hash_array(np.add.reduceat(signatures, starts) ^ pd.util.hash_array(self.timeline.seconds))
        file_states["signature"] = (mixed | np.uint64(1)) * np.logical_and.reduceat(told, starts)
        paths = pd.util.hash_array(np.array([ascii(path) for path in self.paths], object), categorize=False)
        essential = self.request.essential(self.menu)
        for name, held in (("origin", essential), ("beside", self.request.bits.keys() - essential)):
            sums = np.add.reduceat(paths[self.copies["file"]] * self.copies_holding(self.copies, held), starts)
            file_states[name] = sums | np.uint64(2)
        file_states["stream"] = np.maximum.reduceat(self.copies["stream"], starts)
        return file_states

    def _chunk_signatures(self, path: str, copies: NDArray[np.void]) -> NDArray[np.uint64] | None:
        total = np.zeros(len(copies), np.uint64)
        try:
            with open_container(path) as group:
                if not isinstance(group, ZarrGroup):
                    return None
                for quantity in self.request.bits:
                    if not (holds := self.copies_holding(copies, [quantity])).any():
                        continue
                    field = Cube(group, quantity, self.request.names.get(quantity), self.region.box, self.remapping)
                    axis = field.layout.roles.index("time") if field.sizes.keys() & STEP_ROLES == {"time"} else None
                    signatures = group.signatures(field.name, axis, copies["position"][holds].clip(0))
                    if signatures is None:
                        return None
                    total[holds] += signatures + np.uint64(field.window.signature)
        except ArdaskError:
            return None  # Reading it will say what is wrong.
        return total

    def cuts(self) -> Bools:
        deep = np.flatnonzero(self.copies["chunk"] >= 0)
        if not len(deep):
            return super().cuts()
        copies = self.copies[deep]
        chunks = pd.Series(self.row_of_copy[deep]).groupby([copies["file"], copies["holds"], copies["chunk"]])
        begun, ended = (np.bincount(rows + 1, minlength=len(self) + 1) for rows in (chunks.min(), chunks.max()))
        return np.cumsum(begun - ended)[:-1] == 0

    def _reading(self, names: Collection[str]) -> Reading:
        wanted = tuple(one for one in self.quantities if one.key in self.with_partners(names) and self.holds(one))
        bare = replace(self, problems=[], passed_over={}, remarks=[], unselected=np.zeros(0, int), inputs=[])
        return Reading(bare, wanted, PROBLEM in names)

    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        reading = self._reading(names)
        return one_a_block([replace(reading, archive=reading.archive[rows]) for rows in blocks])

    def load(self) -> dict[str, NDArray[Any]]:
        """Read every field without dask, whose import takes longer than a few maps do."""
        return maps_in(self._reading([one.key for one in self.quantities]))
