"""A source of files: which step lies where, and reading them. Every file is checked as it is read."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import getitem
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.timeline import Timeline
from ardask.core.types import Mask
from ardask.fields.contents import Menu, Request
from ardask.fields.cube import Cube
from ardask.fields.field import Field
from ardask.fields.quantities import COVERAGE, Quantity
from ardask.fields.recipes import Levels, Recipe, leading
from ardask.formats.containers import AbsentError
from ardask.formats.files import open_container
from ardask.formats.zarr_input import ZarrGroup
from ardask.reading.gathering import Gathered
from ardask.reading.source import PROBLEM, REMARK, STAMP, Incomplete, Rows, Source, in_blocks, in_ranges, lazy_steps

BY_NAME = -1  # the position of a step that was indexed from its file's name alone
BY_CHUNK = 0  # the signature of a Zarr store, whose steps each have their own
# ``holds`` has a bit for each quantity that the file holds at this time, or may hold if it was not opened.
# ``lag`` is by how much the file's own time is later, for a companion that was paired with a step.
COPY = np.dtype(
    [
        ("time", "i8"),
        ("file", "i4"),
        ("position", "i4"),
        ("signature", "u8"),
        ("holds", "u2"),
        ("stream", "i2"),
        ("lag", "i2"),
    ]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Archive(Source):
    """Small enough to send to a worker: slicing it keeps only the paths that the slice needs."""

    calendar: str
    paths: list[str]
    copies: NDArray[np.void]  # sorted by time; a step that stands in several files has several
    menu: Menu
    coverages: NDArray[np.int64]  # times that show every coverage that its files have

    @cached_property
    def _request(self) -> Request:
        return Request(self.quantities, self.var, self.region.box)

    @cached_property
    def _row_of_copy(self) -> Rows:
        times = self.copies["time"]
        return np.cumsum(np.diff(times, prepend=times[:1]) != 0)

    @cached_property
    def _bounds(self) -> NDArray[np.intp]:
        """Step k has the copies from bounds[k] up to bounds[k + 1]."""
        return np.append(np.flatnonzero(np.diff(self._row_of_copy, prepend=-1)), len(self.copies))

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.copies["time"][self._bounds[:-1]], self.calendar)

    def __getitem__(self, rows: Any) -> Self:
        first, counts = self._bounds[:-1][rows], self._bounds[1:][rows] - self._bounds[:-1][rows]
        copies = self.copies[in_ranges(first, counts)]
        files, copies["file"] = np.unique(copies["file"], return_inverse=True)
        return replace(self, paths=[self.paths[file] for file in files.tolist()], copies=copies)

    def holders(self, row: int) -> list[str]:
        copies = self.copies[self._bounds[row] : self._bounds[row + 1]]
        return [public_name(self.paths[file]) for file in copies["file"][self._hold(copies, leading(self.quantities))]]

    def holds(self, quantity: Quantity) -> bool:
        if quantity == COVERAGE and self.coverage is not None:
            return True
        needs = [part for recipe in self.menu.get(quantity, ()) for part in recipe.needs]
        return quantity == self.quantities[0] or (
            quantity in self.menu and bool(self._hold(self.copies, [quantity, *needs]).any())
        )

    def _rows_of_each_coverage(self) -> Rows:
        return np.union1d(np.flatnonzero(np.isin(self.timeline.seconds, self.coverages)), [0, len(self) - 1]).astype(
            np.intp
        )

    def _hold(self, copies: NDArray[np.void], quantities: Collection[Quantity]) -> Mask:
        return copies["holds"] & self._request.mask(quantities) > 0

    @property
    def file_count(self) -> int:
        return len(np.unique(self.copies["file"]))

    def repeated(self) -> Rows:
        """Each file of levels may hold other ones."""
        held = (self._hold(self.copies, [one]) for one in leading(self.quantities) if not one.on_levels)
        return np.flatnonzero(np.any([np.bincount(self._row_of_copy, one) > 1 for one in held], axis=0))

    def stamps(self) -> NDArray[np.void]:
        signatures, told = self.copies["signature"].copy(), np.ones(len(self.copies), bool)
        for file in np.unique(self.copies["file"][signatures == BY_CHUNK]):
            own = self.copies["file"] == file
            by_chunk = self._chunk_signatures(self.paths[file], self.copies[own])
            signatures[own], told[own] = (0, False) if by_chunk is None else (by_chunk, True)
        starts, stamps = self._bounds[:-1], np.empty(len(self), STAMP)
        mixed = pd.util.hash_array(np.add.reduceat(signatures, starts) ^ pd.util.hash_array(self.timeline.seconds))
        stamps["signature"] = (mixed | np.uint64(1)) * np.logical_and.reduceat(told, starts)
        paths = pd.util.hash_array(np.array([ascii(path) for path in self.paths], object), categorize=False)
        essential = self._request.essential(self.menu)
        for name, held in (("origin", essential), ("beside", self._request.bits.keys() - essential)):
            stamps[name] = np.add.reduceat(
                paths[self.copies["file"]] * self._hold(self.copies, held), starts
            ) | np.uint64(2)
        stamps["stream"] = np.maximum.reduceat(self.copies["stream"], starts)
        return stamps

    def _chunk_signatures(self, path: str, copies: NDArray[np.void]) -> NDArray[np.uint64] | None:
        total = np.zeros(len(copies), np.uint64)
        try:
            with open_container(path) as group:
                if not isinstance(group, ZarrGroup):
                    return None
                for quantity in self._request.bits:
                    if not (holds := self._hold(copies, [quantity])).any():
                        continue
                    field = Cube(group, quantity, self._request.names.get(quantity), self.region.box)
                    axis = (
                        field.layout.roles.index("time") if "time" in field.sizes and "run" not in field.sizes else None
                    )
                    if (own := group.signatures(field.name, axis, copies["position"][holds].clip(0))) is None:
                        return None
                    total[holds] += own + np.uint64(field.window.signature)
        except ArdaskError:
            return None  # Reading it will say what is wrong.
        return total

    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        import dask.array as da
        from dask.task_spec import DataNode, Task, TaskRef

        wanted = [one for one in self.quantities if one.key in names and self.holds(one)]
        # One task reads all the fields of a block, so that a file is opened once.
        read, lengths = f"read-{uuid.uuid4().hex}", tuple(map(len, blocks))
        reads, bare = {}, replace(self, problems=[], passed_over={}, remarks=[], unselected=np.zeros(0, int), inputs=[])
        for number, rows in enumerate(blocks):
            part = DataNode(None, bare[rows])
            reads[read, number] = Task((read, number), Archive._read, part, tuple(wanted), PROBLEM in names)

        def variable(name: str, dtype: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
            label, corner = f"{name}-{read}", (0,) * len(shape)
            keys = {(label, number, *corner): (read, number) for number in range(len(blocks))}
            picks = {key: Task(key, getitem, TaskRef(fields), name) for key, fields in keys.items()}
            array = da.Array(reads | picks, label, (lengths, *((size,) for size in shape)), dtype)
            return ("time", "lat", "lon")[: array.ndim], array

        variables = {one.key: variable(one.key, one.dtype, self.grid.shape) for one in wanted}
        variables |= {name: variable(name, object, ()) for name in (PROBLEM, REMARK) if name in names}
        return lazy_steps(variables, self.timeline[np.concatenate(blocks)])

    def load(self) -> dict[str, NDArray[Any]]:
        """Without dask, whose import takes longer than a few maps do."""
        fields = self._read([one for one in self.quantities if self.holds(one)], tolerant=False)
        return {key: maps for key, maps in fields.items() if key not in (PROBLEM, REMARK)}

    def _read(self, wanted: Sequence[Quantity], tolerant: bool) -> dict[str, NDArray[Any]]:
        gathered = self._gather(wanted)
        # A bad companion, such as IVT beside IWV, is missing at its steps and costs them nothing else.
        problems, remarks = np.full(len(self), "", object), np.full(len(self), "", object)
        for quantity, one in gathered.items():
            for recipe in self.menu.get(quantity, ()):
                self._derive(one, recipe)
            if quantity == self.quantities[0]:
                for row in np.flatnonzero(~one.found & (one.problems == "")).tolist():
                    one.problems[row] = one.absences.get(row) or self._only_on_levels(row)
            said = problems if quantity == self.quantities[0] or quantity.is_flag else remarks
            np.copyto(said, one.problems, where=said == "")
        failed = problems != ""
        if failed.any() and not tolerant:
            raise ArdaskError(problems[failed.argmax()])
        fields = {quantity.key: one.finished(failed) for quantity, one in gathered.items()}
        if self.coverage is not None and COVERAGE.key in fields:
            fields[COVERAGE.key] &= self.coverage
        return fields | {PROBLEM: problems, REMARK: remarks}

    def _only_on_levels(self, row: int) -> Incomplete:
        return Incomplete(
            f"{self.holders(row)[0]}: has steps with only levels, where others have the {self.quantities[0].title} "
            "of the whole column, and the two are never mixed; choose one kind with --var ROLE=NAME, "
            "or a period with --start and --end"
        )

    def _derive(self, result: Gathered, recipe: Recipe) -> None:
        """Make the steps that no file gave whole, a few at a time: their ingredients take far more memory."""
        could = np.logical_or.reduceat(self._hold(self.copies, recipe.needs), self._bounds[:-1])
        rows = np.flatnonzero(could & ~result.found & (result.problems == ""))
        for batch in in_blocks(rows, recipe.batch_length(self.grid.shape)):
            parts, problems = self[batch]._gather(recipe.reads, recipe.levels), np.full(len(batch), "", object)
            for part in parts.values():
                np.copyto(problems, part.problems, where=problems == "")
            # A file that was indexed by its name may have none of them.
            is_begun = np.any([parts[one].is_begun for one in recipe.needs], axis=0)
            for part in parts.values():
                for place in np.flatnonzero(is_begun & ~part.found & (problems == "")).tolist():
                    problems[place] = Incomplete(
                        f"{self.holders(batch[place])[0]}: no input has the {part.lacking(place)} that goes with some "
                        "of its steps; give that too, or choose a period with --start and --end"
                    )
            is_whole = is_begun & (problems == "")
            try:
                maps = recipe.make({one: part.finished(~is_whole) for one, part in parts.items()}, self.grid)
                result.add(batch[is_whole], maps if is_whole.all() else maps[is_whole], "")
            except ArdaskError as error:
                problems[is_whole] = f"{self.holders(batch[is_whole.argmax()])[0]}: {error}"
            result.problems[batch] = problems

    def _gather(self, wanted: Sequence[Quantity], levels: Levels = ()) -> dict[Quantity, Gathered]:
        """Open each file once, for all that it holds of these."""
        gathered = {quantity: Gathered(quantity, self.timeline, self.grid.shape, levels) for quantity in wanted}
        order = np.lexsort((self.copies["position"], self.copies["file"]))
        copies, rows = self.copies[order], self._row_of_copy[order]
        positions, seconds = copies["position"].astype(np.intp), copies["time"] + copies["lag"]
        places: dict[int, list[tuple[Gathered, Rows]]] = defaultdict(list)
        for quantity, one in gathered.items():
            holding = np.flatnonzero(self._hold(copies, [quantity]))
            files, starts = np.unique(copies["file"][holding], return_index=True)
            for file, (start, end) in zip(files.tolist(), pairwise([*starts.tolist(), len(holding)]), strict=True):
                places[file].append((one, holding[start:end]))
        for file in sorted(places):
            path, left = self.paths[file], places[file]
            while left:
                # The first of those that are left is the one that failed. The file is opened again for the rest.
                try:
                    with open_container(path) as container:
                        while left:
                            one, own = left[0]
                            field = self._request.field(container, one.quantity)
                            self._add(one, field, path, rows[own], positions[own], seconds[own])
                            del left[0]
                except ArdaskError as error:
                    one, own = left.pop(0)
                    if isinstance(error, AbsentError):
                        one.absences |= dict.fromkeys(rows[own].tolist(), str(error))
                    else:
                        one.problems[rows[own]] = str(error)
        return gathered

    def _add(
        self, into: Gathered, field: Field, path: str, rows: Rows, positions: Rows, seconds: NDArray[np.int64]
    ) -> None:
        self.reference.require_grid(field.window.grid)
        if field.is_timeless:
            into.add(rows, field.read(np.zeros(1, np.intp)).repeat(len(rows), axis=0), path)
            return
        if positions[0] == BY_NAME:
            if field.count != 1:
                raise ArdaskError(f"is named for one step but holds {field.count}; rename it")
            positions = positions - BY_NAME
        elif positions[-1] >= field.count:
            raise ArdaskError("has lost steps during this run; run again")
        if (stated := field.stated_seconds(positions)) is not None and (stated != seconds).any():
            raise ArdaskError("its times differ from its name, or changed during this run; rename it or run again")
        if not into.levels:
            into.add(rows, field.read(positions), path)
        elif levels := tuple(level for level in into.levels if level in field.levels):
            into.add(rows, field.read(positions, levels), path, levels, field.has(positions, levels))
