"""Where a box lies in a file's own grid."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import Box


@dataclass(frozen=True, eq=False)
class Window:
    lat: NDArray[Any]
    lon: NDArray[Any]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    grid: Grid

    @property
    def whole(self) -> Grid:
        """In the file's own order."""
        return Grid(self.lat, self.lon)

    @cached_property
    def _pieces(self) -> list[tuple[tuple[slice, slice], tuple[slice, slice]]]:
        """Each as it lies in the file, and in the box."""
        return [
            ((y, x), (to_y, to_x))
            for y, to_y in _pairs(runs_of(self.rows))
            for x, to_x in _pairs(runs_of(self.columns))
        ]

    @cached_property
    def _repeats(self) -> NDArray[np.intp]:
        """The columns that repeat another, as 360 degrees does 0; and those others."""
        turned = (self.lon.astype(np.float64).round(3) % 360).round(3)
        own = dict(zip(turned[self.columns].tolist(), self.columns.tolist(), strict=True))
        pairs = [(column, own[lon]) for column, lon in enumerate(turned.tolist()) if own.get(lon, column) != column]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    def cut(self, whole: NDArray[Any], box: NDArray[Any]) -> None:
        """Copy the box out of a map on the file's own grid."""
        for in_file, in_box in self._pieces:
            box[in_box] = whole[in_file]

    def placed(self, box: NDArray[Any], around: float = 0) -> NDArray[Any]:
        """A map of the box on the file's own grid."""
        whole = np.full(self.whole.shape, around, box.dtype)
        for in_file, in_box in self._pieces:
            whole[in_file] = box[in_box]
        whole[:, self._repeats[0]] = whole[:, self._repeats[1]]
        return whole

    @cached_property
    def signature(self) -> int:
        return zlib.crc32(self.lat.tobytes() + self.lon.tobytes())


def window_in(box: Box, lat: NDArray[Any], lon: NDArray[Any]) -> Window:
    """Files with the same axes share one."""
    return _window(box, lat.tobytes(), lat.dtype, lon.tobytes(), lon.dtype)


@lru_cache(maxsize=32)
def _window(box: Box, lat: bytes, lat_type: np.dtype[Any], lon: bytes, lon_type: np.dtype[Any]) -> Window:
    lats, lons = np.frombuffer(lat, lat_type), np.frombuffer(lon, lon_type)
    return Window(lats, lons, *box.cut(lats, lons))


def runs_of(positions: NDArray[np.intp]) -> list[slice]:
    """Slices that pick the positions in turn. Those that run backwards have a negative step."""
    values = positions.tolist()
    runs, start = [], 0
    while start < len(values):
        stride = values[start + 1] - values[start] if start + 1 < len(values) else 1
        end = start + 1
        while end < len(values) and values[end] - values[end - 1] == stride:
            end += 1
        last = values[end - 1]
        runs.append(slice(min(values[start], last), max(values[start], last) + 1, stride))
        start = end
    return runs


def _pairs(runs: list[slice]) -> Iterator[tuple[slice, slice]]:
    """Each run forwards, with the part of the box that it holds."""
    done = 0
    for run in runs:
        forward = slice(run.start, run.stop, abs(run.step))
        end = done + len(range(run.start, run.stop, abs(run.step)))
        yield forward, slice(done, end) if run.step > 0 else slice(end - 1, done - 1 if done else None, -1)
        done = end
