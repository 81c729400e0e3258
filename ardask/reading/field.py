"""One quantity in one open file, cut to the box."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import Box
from ardask.reading.containers import Container
from ardask.reading.decoding import PACKING, Decoder
from ardask.reading.layout import find_layout, pressure_unit
from ardask.reading.quantities import TAGS, Quantity
from ardask.reading.recipes import HIGHEST, LOWEST, Levels

_ORDER = ("time", "level", "latitude", "longitude", "expver", "single")


@dataclass(frozen=True, eq=False)
class Window:
    """Where the box lies in a file's own grid."""

    lat: NDArray[Any]
    lon: NDArray[Any]
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    grid: Grid

    @cached_property
    def runs(self) -> tuple[list[slice], list[slice]]:
        return _runs(self.rows), _runs(self.columns)

    @property
    def whole(self) -> Grid:
        """In the file's own order."""
        return Grid(self.lat, self.lon)

    def placed(self, box: NDArray[Any], around: float = 0) -> NDArray[Any]:
        """A map of the box on the file's own grid."""
        whole = np.full(self.whole.shape, around, box.dtype)
        for rows, from_rows in _pairs(self.runs[0]):
            for columns, from_columns in _pairs(self.runs[1]):
                whole[rows, columns] = box[from_rows, from_columns]
        return whole

    @cached_property
    def signature(self) -> int:
        return zlib.crc32(self.lat.tobytes() + self.lon.tobytes())

    @cached_property
    def subtropical(self) -> bool:
        return bool(np.abs(self.grid.lat).min() <= 40)


def _runs(positions: NDArray[np.intp]) -> list[slice]:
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


@lru_cache(maxsize=32)
def _window(box: Box, lat: bytes, lat_type: np.dtype[Any], lon: bytes, lon_type: np.dtype[Any]) -> Window:
    lats, lons = np.frombuffer(lat, lat_type), np.frombuffer(lon, lon_type)
    return Window(lats, lons, *box.cut(lats, lons))


class Field:
    def __init__(self, container: Container, quantity: Quantity, var: str | None, box: Box) -> None:
        test = ""
        if var and quantity == TAGS and (match := re.fullmatch(r"(.+?) *(==|>=|>) *(\d+\.?\d*|\.\d+)", var)):
            var, test = match[1], match[2] + match[3]
        self.quantity, self.layout = quantity, find_layout(container, quantity, var)
        self.variable = container[self.layout.variable]
        lat, lon = container[self.layout.lat].read(), container[self.layout.lon].read()
        self.window = _window(box, lat.tobytes(), lat.dtype, lon.tobytes(), lon.dtype)
        self.sizes = dict(zip(self.layout.roles, self.variable.shape, strict=True))
        if (self.sizes["latitude"], self.sizes["longitude"]) != (lat.size, lon.size):
            raise ArdaskError(f"the shape of {self.layout.variable} does not fit its axes; download it again")
        self.decode = Decoder(
            quantity, self.layout.variable, self.variable.attributes(PACKING), self.window.subtropical, test
        )
        self.count = self.sizes.get("time", 1)
        roles = self.layout.roles
        self._axes = sorted(range(len(roles)), key=lambda axis: _ORDER.index(roles[axis]))
        self.pressures: list[float] = []  # in hPa
        if name := self.layout.level:
            self.pressures = (container[name].read() * (pressure_unit(container[name], name) / 100)).round(1).tolist()

    @property
    def levels(self) -> Levels:
        """Those that an integral may use."""
        return tuple(sorted((one for one in self.pressures if HIGHEST <= one <= LOWEST), reverse=True))

    def level_places(self, levels: Levels) -> NDArray[np.intp]:
        if not set(levels) <= set(self.pressures):
            raise ArdaskError("has lost levels during this run; run again")
        return np.array([self.pressures.index(level) for level in levels])

    def read(self, positions: NDArray[np.intp], levels: Levels = ()) -> NDArray[np.float32]:
        """The steps at these positions in the file, as (time, lat, lon) or (time, level, lat, lon)."""
        rows, columns = self.window.runs
        places = self.level_places(levels) if self.pressures else None
        # The levels are read at once, since a chunk may hold several.
        z = slice(0, 1, 1) if places is None else slice(places.min(), places.max() + 1, 1)
        raw = _join(
            [_join([_join([self._piece(t, z, y, x) for x in columns], 3) for y in rows], 2) for t in _runs(positions)],
            0,
        )
        return self.decode.merged(raw[:, 0] if places is None else raw[:, places - z.start])

    def _piece(self, *runs: slice) -> NDArray[Any]:
        forward = {role: slice(run.start, run.stop, abs(run.step)) for role, run in zip(_ORDER, runs, strict=False)}
        raw = self.variable.read(tuple(forward.get(role) or slice(0, self.sizes[role]) for role in self.layout.roles))
        shape = [len(range(one.start, one.stop, one.step)) for one in forward.values()]
        backward = tuple(slice(None, None, 1 if run.step > 0 else -1) for run in runs)
        return raw.transpose(self._axes).reshape(*shape, -1)[backward]


def _join(pieces: list[NDArray[Any]], axis: int) -> NDArray[Any]:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis)
