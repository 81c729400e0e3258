"""Which slices of a chunked array to read so that no chunk is read twice, and holding what was read."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Rows
from ardask.grids.window import runs_of

_MOST_BANDS = 16


@dataclass(frozen=True)
class Cut:
    """What to read along one axis, and where the wanted positions then lie."""

    reads: list[slice]  # ascending, and no two in one chunk
    places: Rows  # of the wanted positions, in what those give when they are joined
    picks: list[slice] | None  # the same, as slices; or None for all

    def by_chunk(self, chunk: int) -> list[slice]:
        """The same reads, cut apart at the chunks' edges, or into a few if there are no chunks."""
        end = self.reads[-1].stop
        width = chunk * -(-end // (chunk * _MOST_BANDS))
        if self.picks is None:
            return [slice(start, min(start + width, end), 1) for start in range(0, end, width)]
        positions = np.concatenate([np.arange(one.start, one.stop, one.step) for one in self.reads])
        bands = np.split(positions, np.flatnonzero(np.diff(positions // width)) + 1)
        return [run for band in bands for run in runs_of(band)]

    @cached_property
    def length(self) -> int:
        return sum(len(range(one.start, one.stop, one.step)) for one in self.reads)

    def of(self, joined: NDArray[Any], axis: int) -> NDArray[Any]:
        if self.picks is None or self.picks == [slice(0, joined.shape[axis], 1)]:
            return joined
        return join([joined[(*[slice(None)] * axis, one)] for one in self.picks], axis)


def whole(size: int) -> Cut:
    return Cut([slice(0, size, 1)], np.zeros(0, np.intp), None)


def cut(positions: Rows, chunk: int) -> Cut:
    return _cut(positions.astype(np.intp, copy=False).tobytes(), chunk)


@lru_cache(maxsize=64)
def _cut(content: bytes, chunk: int) -> Cut:
    positions = np.frombuffer(content, np.intp)
    reads: list[slice] = []
    for run in runs_of(np.unique(positions)):
        if reads and (reads[-1].stop - 1) // chunk == run.start // chunk:
            run = slice(reads.pop().start, run.stop, 1)
        reads.append(run)
    places = np.searchsorted(np.concatenate([np.arange(one.start, one.stop, one.step) for one in reads]), positions)
    runs = runs_of(places) if len(np.unique(places)) == len(places) else []
    picks = [
        one if one.step > 0 else slice(one.stop - 1, one.start - 1 if one.start else None, one.step) for one in runs
    ]
    return Cut(reads, places, picks)


def join(pieces: Sequence[NDArray[Any]], axis: int) -> NDArray[Any]:
    if len(pieces) == 1:
        return pieces[0]
    return np.ma.concatenate(pieces, axis) if any(map(np.ma.isMaskedArray, pieces)) else np.concatenate(pieces, axis)


class Spilled:
    """An array that waits in a temporary file, where a chunk's span of steps is too large for memory."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._file, self._shape, self._dtype = tempfile.TemporaryFile(), values.shape[1:], values.dtype  # noqa: SIM115
        for step in values:
            self._file.write(np.ascontiguousarray(step).data)

    def __del__(self) -> None:
        self._file.close()

    def __getitem__(self, steps: slice | Rows) -> NDArray[Any]:
        wanted = range(steps.start, steps.stop) if isinstance(steps, slice) else steps
        values = np.empty((len(wanted), *self._shape), self._dtype)
        for into, step in zip(values, wanted, strict=True):
            self._file.seek(step * into.nbytes)
            self._file.readinto(into.data)
        return values
