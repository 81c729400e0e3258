"""A field that is one array: a variable of netCDF, Zarr or xarray."""

from collections.abc import Hashable
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.region import Box
from ardask.core.timeline import Timeline
from ardask.core.types import Maps
from ardask.fields.decoding import PACKING, Decoder
from ardask.fields.field import Field
from ardask.fields.layout import find_layout
from ardask.fields.lineage import Lineage, declared_traits, lineage_of
from ardask.fields.naming import Name, find_variable
from ardask.fields.quantities import Quantity
from ardask.fields.recipes import Levels
from ardask.fields.sampling import sampling_of
from ardask.fields.stamps import Clock
from ardask.fields.unsupported import require_true_axes
from ardask.fields.window import runs_of, window_in
from ardask.formats.containers import Container
from ardask.formats.zarr_input import ZarrVariable

# ``run`` is an outer axis of steps, such as the issue of forecasts that each have several leads.
ORDER = ("time", "level", "latitude", "longitude", "expver", "run", "single")


class Cube(Field):
    def __init__(self, container: Container, quantity: Quantity, given: Name | None, box: Box) -> None:
        self.quantity, self.name, self._container = quantity, find_variable(container, quantity, given), container
        self.layout, self.variable = find_layout(container, self.name, quantity), container[self.name]
        attributes = self.variable.attributes(PACKING | {"grid_mapping"})
        lat, lon = container[self.layout.lat].read(), container[self.layout.lon].read()
        require_true_axes(container, self.layout.lat, lat, attributes.get("grid_mapping"))
        self.window = window_in(box, lat, lon)
        self.sizes = dict(zip(self.layout.roles, self.variable.shape, strict=True))
        if (self.sizes["latitude"], self.sizes["longitude"]) != (lat.size, lon.size):
            raise ArdaskError(f"the shape of {self.name} does not fit its axes; download it again")
        self.decode = Decoder(quantity, self.name, attributes, self.window.grid, given.test if given else "")
        self.units, self.levels = self.decode.units, self.layout.levels
        self.count = self.sizes.get("time", 1) * self.sizes.get("run", 1)
        self.clock = Clock(container, self.layout, self.window)
        self._axes = sorted(range(len(self.layout.roles)), key=lambda axis: ORDER.index(self.layout.roles[axis]))

    @property
    def is_timeless(self) -> bool:
        return self.quantity.is_flag and "time" not in self.sizes

    @property
    def time_key(self) -> Hashable:
        return self.layout.time, self.layout.lead, self.count

    def timeline(self, path: str) -> Timeline:
        return self.clock.stated() or self.clock.implied(path)

    def stated_seconds(self, positions: NDArray[np.intp]) -> NDArray[np.int64] | None:
        stated = self.clock.stated(slice(positions[0], positions[-1] + 1))
        return stated.seconds[positions - positions[0]] if stated else None

    def traits(self, path: str, timeline: Timeline) -> Lineage:
        declared = declared_traits(self._container, self.name, self.quantity, path)
        return lineage_of(
            path, self.quantity, self.name, sampling_of(self._container, self.layout, path, timeline), declared
        )

    def level_places(self, levels: Levels) -> NDArray[np.intp]:
        return np.array([self.levels.index(level) for level in levels])

    def read(self, positions: NDArray[np.intp], levels: Levels = ()) -> Maps:
        rows, columns = self.window.runs
        places = self.level_places(levels) if levels else None
        # The levels are read at once, since a chunk may hold several.
        z = slice(0, 1, 1) if places is None else slice(places.min(), places.max() + 1, 1)
        length = self.sizes.get("time", 1)
        by_run = groupby(positions.tolist(), lambda position: position // length) if "run" in self.sizes else None
        steps = [(run, np.array([*own]) % length) for run, own in by_run] if by_run else [(0, positions)]
        pieces = [
            _join([_join([self._piece(run, t, z, y, x) for x in columns], 3) for y in rows], 2)
            for run, own in steps
            for t in runs_of(own)
        ]
        raw = _join(pieces, 0)
        return self.decode.merged(raw[:, 0] if places is None else raw[:, places - z.start])

    def _piece(self, run: int, *runs: slice) -> NDArray[Any]:
        forward = {role: slice(one.start, one.stop, abs(one.step)) for role, one in zip(ORDER, runs, strict=False)}
        chosen = forward | {"run": slice(run, run + 1)}
        where = tuple(chosen.get(role) or slice(0, self.sizes[role]) for role in self.layout.roles)
        raw = self.variable.read(where)
        if self.quantity.is_physical and isinstance(self.variable, ZarrVariable):
            raw = self.variable.without_absent_chunks(raw, where)
        shape = [len(range(one.start, one.stop, one.step)) for one in forward.values()]
        backward = tuple(slice(None, None, 1 if one.step > 0 else -1) for one in runs)
        return raw.transpose(self._axes).reshape(*shape, -1)[backward]


def _join(pieces: list[NDArray[Any]], axis: int) -> NDArray[Any]:
    if len(pieces) == 1:
        return pieces[0]
    return np.ma.concatenate(pieces, axis) if any(map(np.ma.isMaskedArray, pieces)) else np.concatenate(pieces, axis)
