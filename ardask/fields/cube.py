"""A field that is one array: a variable of netCDF, Zarr or xarray."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.region import Box
from ardask.core.timeline import Timeline
from ardask.core.types import Maps
from ardask.fields.decoding import PACKING, decoder_for
from ardask.fields.field import Fetched, Field
from ardask.fields.layout import find_layout
from ardask.fields.lineage import Lineage, declared_traits, lineage_of
from ardask.fields.naming import Name, find_variable
from ardask.fields.quantities import Quantity
from ardask.fields.recipes import Levels
from ardask.fields.sampling import sampling_of
from ardask.fields.slabs import Spilled, cut, join
from ardask.fields.stamps import Clock
from ardask.fields.timing import CLUES, timing_traits
from ardask.fields.unsupported import require_true_axes
from ardask.fields.window import window_in
from ardask.formats.containers import Container
from ardask.formats.zarr_input import ZarrVariable

# ``run`` is an outer axis of steps, such as the issue of forecasts that each have several leads.
ORDER = ("run", "time", "level", "latitude", "longitude", "expver", "single")
_LONE = cut(np.zeros(1, np.intp), 1)
_MOST_HELD = 640 * 2**20  # bytes of one field's raw values, beyond which they wait on disk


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
        self.decode = decoder_for(quantity, self.name, attributes, self.window.grid, given.test if given else "")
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
        if self.quantity.is_any:
            declared |= timing_traits(self.name, self.units, self.variable.attributes(CLUES), path)
        sampling = sampling_of(self._container, self.layout, path, timeline)
        return lineage_of(path, self.quantity, self.name, sampling, declared)

    def intervals(self, timeline: Timeline) -> NDArray[np.int64]:
        bounds = self.clock.bounds()
        if bounds is None or len(bounds) != len(timeline):
            return np.zeros((len(timeline), 2), np.int64)
        return bounds - timeline.seconds[:, None]

    def level_places(self, levels: Levels) -> NDArray[np.intp]:
        return np.array([self.levels.index(level) for level in levels])

    @cached_property
    def _chunks(self) -> dict[str, int]:
        return dict(zip(self.layout.roles, self.variable.chunks, strict=True))

    @property
    def depth(self) -> int:
        return (
            self._chunks.get("time", 1)
            * (self.sizes["time"] if self._chunks.get("run", 1) > 1 else 1)
            * self._chunks.get("run", 1)
        )

    def fetch(self, positions: NDArray[np.intp], levels: Levels = ()) -> Fetched:
        chunks, length = self._chunks, self.sizes.get("time", 1)
        runs = cut(positions // length, chunks["run"]) if "run" in chunks else _LONE
        steps = cut(positions % length, chunks.get("time", 1))
        heights = cut(self.level_places(levels), chunks.get("level", 1)) if levels else _LONE
        rows, columns = cut(self.window.rows, chunks["latitude"]), cut(self.window.columns, chunks["longitude"])
        cuts = {"run": runs, "time": steps, "level": heights, "latitude": rows, "longitude": columns}
        size = math.prod(one.length for one in cuts.values()) * self.variable.dtype.itemsize
        bands: list[Any] = []
        if size < _MOST_HELD // (2 if levels else 1):
            bands.append(self._joined({role: one.reads for role, one in cuts.items()}))
        else:
            for band in rows.by_chunk(chunks["latitude"]):
                values = self._joined({role: one.reads for role, one in cuts.items()} | {"latitude": [band]})
                bands.append(values if np.ma.isMaskedArray(values) else Spilled(values))
        order, decode, is_timeless = runs.places * steps.length + steps.places, self.decode, self.is_timeless

        def maps(places: NDArray[np.intp]) -> Maps:
            own = order[places[:1] if is_timeless else places]
            index = slice(own[0], own[-1] + 1) if len(own) == 1 or (np.diff(own) == 1).all() else own
            raw = columns.of(rows.of(heights.of(join([band[index] for band in bands], 2), 1), 2), 3)
            values = decode.merged(raw if levels else raw[:, 0])
            return values.repeat(len(places), axis=0) if is_timeless else values

        return Fetched(maps, levels)

    def _joined(self, reads: Mapping[str, Sequence[slice]]) -> NDArray[Any]:
        """As (step, level, lat, lon, expver)."""
        pieces = [self._piece(dict(zip(reads, one, strict=True))) for one in product(*reads.values())]
        for axis, slices in reversed(list(enumerate(reads.values()))):
            if len(slices) > 1:
                pieces = [
                    join(pieces[start : start + len(slices)], axis) for start in range(0, len(pieces), len(slices))
                ]
        return pieces[0].reshape(-1, *pieces[0].shape[2:])

    def _piece(self, chosen: Mapping[str, slice]) -> NDArray[Any]:
        where = tuple(chosen.get(role) or slice(0, self.sizes[role]) for role in self.layout.roles)
        raw = self.variable.read(where)
        if self.quantity.is_physical and isinstance(self.variable, ZarrVariable):
            raw = self.variable.without_absent_chunks(raw, where)
        shape = [len(range(one.start, one.stop, one.step)) for one in chosen.values()]
        return raw.transpose(self._axes).reshape(*shape, -1)
