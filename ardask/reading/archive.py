"""A source of files: which step lies where, and reading them. Every file is checked as it is read."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from operator import getitem
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.timeline import Timeline
from ardask.reading.containers import Container
from ardask.reading.field import Field
from ardask.reading.formats import open_container
from ardask.reading.layout import AbsentError
from ardask.reading.quantities import Quantity
from ardask.reading.source import PROBLEM, STAMP, Rows, Source, lazy_steps
from ardask.reading.stamps import axis_stamps
from ardask.reading.zarr_input import ZarrGroup

BY_NAME = -1  # the position of a step that was indexed from its file's name alone
BY_CHUNK = 0  # the signature of a Zarr store, whose steps each have their own
# ``holds`` has a bit for each of the source's quantities that the file holds, or may hold if it was not opened.
COPY = np.dtype(
    [("time", "i8"), ("file", "i4"), ("position", "i4"), ("signature", "u8"), ("holds", "u2"), ("stream", "i2")]
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Archive(Source):
    """Small enough to send to a worker: slicing it keeps only the paths that the slice needs."""

    calendar: str
    paths: list[str]
    copies: NDArray[np.void]  # sorted by time; a step that stands in several files has several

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
        copies = self.copies[np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
        files, copies["file"] = np.unique(copies["file"], return_inverse=True)
        return replace(self, paths=[self.paths[file] for file in files.tolist()], copies=copies)

    def holders(self, row: int) -> list[str]:
        copies = self.copies[self._bounds[row] : self._bounds[row + 1]]
        return [public_name(self.paths[file]) for file in copies["file"][copies["holds"] & 1 > 0]]

    def holds(self, quantity: Quantity) -> bool:
        return quantity in self._held(np.bitwise_or.reduce(self.copies["holds"]))

    @property
    def file_count(self) -> int:
        return len(np.unique(self.copies["file"]))

    def repeated(self) -> Rows:
        return np.flatnonzero(np.bincount(self._row_of_copy[self.copies["holds"] & 1 > 0]) > 1)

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
        stamps["origin"] = np.add.reduceat(paths[self.copies["file"]], starts) | np.uint64(2)
        stamps["stream"] = np.maximum.reduceat(self.copies["stream"], starts)
        return stamps

    def _chunk_signatures(self, path: str, copies: NDArray[np.void]) -> NDArray[np.uint64] | None:
        total = np.zeros(len(copies), np.uint64)
        try:
            with open_container(path) as group:
                if not isinstance(group, ZarrGroup):
                    return None
                for quantity in self._held(copies["holds"][0]):
                    field = self._field(group, quantity)
                    roles = field.layout.roles
                    axis = roles.index("time") if "time" in roles else None
                    if (own := group.signatures(field.layout.variable, axis, copies["position"].clip(0))) is None:
                        return None
                    total += own + np.uint64(field.window.signature)
        except ArdaskError:
            return None  # Reading it will say what is wrong.
        return total

    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        import dask.array as da
        from dask.task_spec import DataNode, Task, TaskRef

        wanted = [one for one in self.quantities if one.key in names and self.holds(one)]
        # One task reads all the fields of a block, so that a file is opened once.
        read, lengths = f"read-{uuid.uuid4().hex}", tuple(map(len, blocks))
        reads = {}
        for number, rows in enumerate(blocks):
            part = DataNode(None, replace(self[rows], problems=[], inputs=[]))
            reads[read, number] = Task((read, number), Archive._read, part, tuple(wanted), PROBLEM in names)

        def variable(name: str, dtype: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
            label, corner = f"{name}-{read}", (0,) * len(shape)
            keys = {(label, number, *corner): (read, number) for number in range(len(blocks))}
            picks = {key: Task(key, getitem, TaskRef(fields), name) for key, fields in keys.items()}
            array = da.Array(reads | picks, label, (lengths, *((size,) for size in shape)), dtype)
            return ("time", "lat", "lon")[: array.ndim], array

        variables = {one.key: variable(one.key, one.dtype, self.grid.shape) for one in wanted}
        if PROBLEM in names:
            variables[PROBLEM] = variable(PROBLEM, object, ())
        return lazy_steps(variables, self.timeline[np.concatenate(blocks)])

    def _held(self, holds: int) -> list[Quantity]:
        return [one for bit, one in enumerate(self.quantities) if holds >> bit & 1]

    def _field(self, container: Container, quantity: Quantity) -> Field:
        return Field(container, quantity, self.var if quantity == self.quantities[0] else None, self.region.box)

    def _read(self, wanted: Sequence[Quantity], tolerant: bool) -> dict[str, NDArray[Any]]:
        gathered = [_Gathered(one, self) for one in wanted]
        problems = np.full(len(self), "", object)
        order = np.lexsort((self.copies["position"], self.copies["file"]))
        copies, rows = self.copies[order], self._row_of_copy[order]
        positions, seconds, holds = copies["position"].astype(np.intp), copies["time"], copies["holds"].tolist()
        edges = np.searchsorted(copies["file"], np.arange(len(self.paths) + 1)).tolist()
        for file, path in enumerate(self.paths):
            own = slice(edges[file], edges[file + 1])
            try:
                with open_container(path) as container:
                    for one in gathered:
                        if holds[own.start] & one.bit:
                            with one.judging(rows[own], path):
                                field = self._field(container, one.quantity)
                                one.add(rows[own], self._values(container, field, positions[own], seconds[own]), path)
            except ArdaskError as error:
                problems[rows[own]] = str(error)
        for one in gathered:
            one.report(problems)
        failed = problems != ""
        if failed.any() and not tolerant:
            raise ArdaskError(problems[failed.argmax()])
        return {one.quantity.key: one.finished(failed) for one in gathered} | {PROBLEM: problems}

    def _values(self, container: Container, field: Field, positions: Rows, seconds: NDArray[np.int64]) -> NDArray[Any]:
        self.reference.require_grid(field.window.grid)
        if field.quantity.is_flag and "time" not in field.sizes:
            return field.read(np.zeros(1, np.intp)).repeat(len(positions), axis=0)
        if positions[0] == BY_NAME:
            if field.count != 1:
                raise ArdaskError(f"is named for one step but holds {field.count}; rename it")
            positions = positions - BY_NAME
        elif positions[-1] >= field.count:
            raise ArdaskError("has lost steps during this run; run again")
        stamps = axis_stamps(container, field.layout, slice(positions[0], positions[-1] + 1))
        if stamps and (stamps.seconds[positions - positions[0]] != seconds).any():
            raise ArdaskError("its times differ from its name, or changed during this run; rename it or run again")
        return field.read(positions)


class _Gathered:
    """One quantity's steps as they come from the files. Duplicates must agree, and fill each other's holes."""

    def __init__(self, quantity: Quantity, archive: Archive) -> None:
        self.quantity, self.bit = quantity, 1 << archive.quantities.index(quantity)
        # A bad companion, such as IVT, is missing at its steps and costs them nothing else.
        self._is_essential = self.bit == 1 or quantity.is_flag
        self._timeline, self._has_duplicates = archive.timeline, len(archive.copies) > len(archive)
        self._values = np.empty((len(archive), *archive.grid.shape), np.float32)
        self._found = np.zeros(len(archive), bool)
        self._holders: dict[int, str] = {}
        self._conflicts: dict[int, str] = {}
        self._absences: dict[int, str] = {}

    @contextmanager
    def judging(self, rows: Rows, path: str) -> Iterator[None]:
        try:
            yield
        except AbsentError as error:
            # A file that was indexed by its name may be there for another quantity's sake.
            self._absences |= dict.fromkeys(rows.tolist(), f"{public_name(path)}: {error}")
        except ArdaskError:
            if self._is_essential:
                raise

    def add(self, rows: Rows, maps: NDArray[np.float32], path: str) -> None:
        if not self._has_duplicates:
            self._values[rows], self._found[rows] = maps, True
            return
        for row, one in zip(rows.tolist(), maps, strict=True):
            known = self._values[row]
            if not self._found[row] or np.isnan(known).all():
                self._values[row], self._found[row], self._holders[row] = one, True, path
            elif (np.abs(known - one) > self.quantity.tolerance).any():
                self._conflicts[row] = (
                    f"{public_name(path)}: its step at {self._timeline[row].iso()[0]} conflicts with a duplicate "
                    f"in {public_name(self._holders[row])}; remove one of them"
                )
            else:
                np.copyto(known, one, where=np.isnan(known))

    def report(self, problems: NDArray[np.object_]) -> None:
        absences = {row: why for row, why in self._absences.items() if not self._found[row]}
        for row, why in (self._conflicts | absences).items() if self._is_essential else ():
            problems[row] = problems[row] or why

    def finished(self, failed: NDArray[np.bool_]) -> NDArray[Any]:
        self._values[list(self._conflicts)] = np.nan
        self._values[failed | ~self._found] = self.quantity.default if self.quantity.is_flag else np.nan
        return self.quantity.typed(self._values)
