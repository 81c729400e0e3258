"""The way from an input's own cells to the grid that the work is done on, and back."""

import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import Box
from ardask.core.types import Floats, Maps
from ardask.grids.cells import Coordinate


class Window(ABC):
    grid: Grid
    dims: tuple[str, ...]  # of the input's own cells
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def map_shape(self) -> tuple[int, int]:
        """The shape of the maps that are read through it."""
        return self.grid.shape

    @property
    def cells_read(self) -> int:
        """The cells that are read for one map, which bounds how many are held at once."""
        return max(self.size, self.grid.size)

    @property
    @abstractmethod
    def regular(self) -> Cutout:
        """The cutout for results that are stored on axes of latitude and longitude."""

    @property
    @abstractmethod
    def signature(self) -> int: ...

    @property
    def attributes(self) -> dict[str, str]:
        """The attributes that tie a variable to the coordinates."""
        return {}

    @property
    def record(self) -> dict[str, Any]:
        """What results say of it."""
        return {}

    @property
    def notes(self) -> list[str]:
        return []

    @abstractmethod
    def matches(self, other: Window) -> bool:
        """Whether two files' maps can be steps of one record."""

    @abstractmethod
    def coords(self, seconds: NDArray[np.int64] | None = None) -> dict[str, Coordinate]:
        """The input's own coordinates. Those of a nest that moves are for these times."""

    @abstractmethod
    def placed(self, box: NDArray[Any], around: float = 0, seconds: int | None = None) -> NDArray[Any]:
        """A map on the input's own cells."""

    def on_grid(self, maps: Maps) -> Maps:
        """Bring (map, *map_shape) to the regular grid, to be drawn."""
        return maps

    def centres(self) -> tuple[Floats, Floats]:
        """The latitude and longitude of each cell of a map."""
        return self.grid.centres(np.arange(self.grid.size))

    def areas(self) -> Floats:
        """The area of each cell of a map, in km2."""
        return self.grid.areas()


@dataclass(frozen=True, eq=False)
class Cutout(Window):
    """Where a box lies in a file's axes of latitude and longitude."""

    grid: Grid
    lat: NDArray[Any]
    lon: NDArray[Any]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    dims = ("lat", "lon")

    @classmethod
    def of(cls, grid: Grid) -> Cutout:
        return cls(grid, grid.lat, grid.lon, *map(np.arange, grid.shape))

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return len(self.lat), len(self.lon)

    @property
    def cells_read(self) -> int:
        return self.grid.size

    @property
    def regular(self) -> Cutout:
        return self

    def __str__(self) -> str:
        return str(self.grid)

    def matches(self, other: Window) -> bool:
        return isinstance(other, Cutout) and self.grid.matches(other.grid)

    def coords(self, seconds: NDArray[np.int64] | None = None) -> dict[str, Coordinate]:
        """The two axes, in the file's own order."""
        return Grid(self.lat, self.lon).coords()

    @cached_property
    def _pieces(self) -> list[tuple[tuple[slice, slice], tuple[slice, slice]]]:
        """The box's rectangles, each as it lies in the file, and in the box."""
        return [
            ((y, x), (to_y, to_x))
            for y, to_y in _pairs(runs_of(self.rows))
            for x, to_x in _pairs(runs_of(self.columns))
        ]

    @cached_property
    def _repeats(self) -> NDArray[np.intp]:
        """The columns that repeat another, as 360 degrees does 0; and those others."""
        turned = (self.lon.astype(np.float64).round(3) % 360).round(3)
        column_at = dict(zip(turned[self.columns].tolist(), self.columns.tolist(), strict=True))
        pairs = [
            (column, column_at[lon])
            for column, lon in enumerate(turned.tolist())
            if column_at.get(lon, column) != column
        ]
        return np.array(pairs, np.intp).reshape(-1, 2).T

    def cut(self, whole: NDArray[Any], box: NDArray[Any]) -> None:
        """Copy the box out of a map on the file's own grid."""
        for in_file, in_box in self._pieces:
            box[in_box] = whole[in_file]

    def placed(self, box: NDArray[Any], around: float = 0, seconds: int | None = None) -> NDArray[Any]:
        whole = np.full(self.shape, around, box.dtype)
        for in_file, in_box in self._pieces:
            whole[in_file] = box[in_box]
        whole[:, self._repeats[0]] = whole[:, self._repeats[1]]
        return whole

    @cached_property
    def signature(self) -> int:
        return zlib.crc32(self.lat.tobytes() + self.lon.tobytes())


def window_in(box: Box, lat: NDArray[Any], lon: NDArray[Any]) -> Cutout:
    """Files with the same axes share one cutout."""
    return _window(box, lat.tobytes(), lat.dtype, lon.tobytes(), lon.dtype)


@lru_cache(maxsize=32)
def _window(box: Box, lat: bytes, lat_type: np.dtype[Any], lon: bytes, lon_type: np.dtype[Any]) -> Cutout:
    lats, lons = np.frombuffer(lat, lat_type), np.frombuffer(lon, lon_type)
    rows, columns, grid = box.cut(lats, lons)
    return Cutout(grid, lats, lons, rows, columns)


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
