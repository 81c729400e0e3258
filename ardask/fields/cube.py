"""A field that is one array: a variable of netCDF, Zarr or xarray."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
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
from ardask.fields.layout import STEP_ROLES, find_layout
from ardask.fields.levels import Levels
from ardask.fields.lineage import Lineage, declared_traits, lineage_of
from ardask.fields.members import declared_member, labels_along, member_coordinate, member_in_name
from ardask.fields.naming import Name, find_variable
from ardask.fields.quantities import AIR_PRESSURE, BASE_PRESSURE, Quantity
from ardask.fields.sampling import sampling_of
from ardask.fields.slabs import Spilled, cut, join, whole
from ardask.fields.stamps import Clock
from ardask.fields.timing import CLUES, timing_traits
from ardask.formats.containers import Container
from ardask.formats.zarr_input import ZarrVariable
from ardask.grids.cells import Cells
from ardask.grids.finding import along_grid, require_true_axes
from ardask.grids.remap import SPACING, Remapping, remap_for, unless_too_fine
from ardask.grids.window import Cutout, Window, window_in

# ``run`` is an outer axis of steps, such as the issue of forecasts that each have several leads.
ORDER = (*STEP_ROLES, "level", "latitude", "longitude", "across", "expver", "single")
_LONE = cut(np.zeros(1, np.intp), 1)
_MOST_HELD = 640 * 2**20  # bytes of one field's raw values, beyond which they wait on disk


class Cube(Field):
    def __init__(
        self, container: Container, quantity: Quantity, given: Name | None, box: Box, remapping: Remapping
    ) -> None:
        self.quantity, self._container = quantity, container
        self.name = find_variable(container, quantity, given)
        self.variable = container[self.name]
        attributes = self.variable.attributes(PACKING | {"grid_mapping"})
        self.layout = find_layout(container, self.name, quantity, remapping.mesh, attributes.pop("grid_mapping", None))
        self.sizes = dict(zip(self.layout.roles, self.variable.shape, strict=True))
        place = self.layout.place
        self.window = self._remap(place, box, remapping) if isinstance(place, Cells) else self._cutout(*place, box)
        self.decode = decoder_for(quantity, self.name, attributes, self.window, given.test if given else "")
        self.units, self.levels = self.decode.units, self.layout.levels
        self.count = math.prod(self._step_shape)
        self.clock = Clock(container, self.layout, self.window)
        self._axes = sorted(range(len(self.layout.roles)), key=lambda axis: ORDER.index(self.layout.roles[axis]))

    def _cutout(self, lat_name: str, lon_name: str, box: Box) -> Cutout:
        lat, lon = self._container[lat_name].read(), self._container[lon_name].read()
        require_true_axes(self._container, lat_name, lat)
        if (self.sizes["latitude"], self.sizes["longitude"]) != (lat.size, lon.size):
            raise ArdaskError(f"the shape of {self.name} does not fit its axes; download it again")
        return window_in(box, lat, lon)

    def _remap(self, cells: Cells, box: Box, remapping: Remapping) -> Window:
        stated = self._container.attributes([SPACING]).get(SPACING, [None])[0]
        remap = remap_for(cells, box, remapping.spacing or (float(stated) if stated else None))
        if self.quantity.is_signed:
            self.along_grid = along_grid(self.variable, cells)
        if remap.grid.moves:
            times = Clock(self._container, self.layout, remap).stated()
            if not times or len(times) != len(remap.positions):
                raise ArdaskError("is on a nest that moves, and has no time for each of its places; add those")
            remap = replace(remap, seconds=times.seconds)
        return unless_too_fine(remap) if self.quantity.is_any else remap

    @property
    def remarks(self) -> list[str]:
        if self.quantity not in (AIR_PRESSURE, BASE_PRESSURE):
            return super().remarks
        column = self.variable.read(
            tuple(slice(0, self.sizes[role] if role == "level" else 1) for role in self.layout.roles)
        )
        # By the share, which needs no units. A mere departure from the base tells nothing.
        if not column.max() >= 50_000:
            return []
        share = column.min() / column.max()
        if not 0.35 < share < 0.6:
            return []
        return [f"The levels end near {round(20 * share) * 50} hPa, short of 300, so IVT and IWV are somewhat too low."]

    @property
    def is_timeless(self) -> bool:
        return self.quantity.is_flag and self.sizes.keys().isdisjoint(STEP_ROLES)

    @property
    def time_key(self) -> Hashable:
        return self.layout.time, self.layout.lead, self._step_shape

    def timeline(self, path: str) -> Timeline:
        return self.clock.stated() or self.clock.implied(path)

    def stated_seconds(self, positions: NDArray[np.intp]) -> NDArray[np.int64] | None:
        stated = self.clock.stated(slice(positions[0], positions[-1] + 1))
        return stated.seconds[positions - positions[0]] if stated else None

    def traits(self, path: str, timeline: Timeline) -> Lineage:
        declared = declared_traits(self._container, self.name, self.quantity, path) | self.member_traits(path)
        if self.quantity.is_any:
            declared |= timing_traits(self.name, self.units, self.variable.attributes(CLUES), path)
        sampling = sampling_of(self._container, self.layout, path, timeline)
        return lineage_of(path, self.quantity, self.name, sampling, declared)

    def intervals(self, timeline: Timeline) -> NDArray[np.int64]:
        bounds = self.clock.bounds()
        if bounds is None or len(bounds) * self.sizes.get("member", 1) != len(timeline):
            return np.zeros((len(timeline), 2), np.int64)
        return np.resize(bounds, (len(timeline), 2)) - timeline.seconds[:, None]

    @property
    def _step_shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.get(role, 1) for role in STEP_ROLES)

    def members(self, path: str) -> NDArray[np.str_]:
        """Each step's label, by a dimension, a coordinate, the file's attributes or its name."""
        if "member" in self.sizes:
            dim = self.variable.dims[self.layout.roles.index("member")]
            labels = np.array(labels_along(self._container, dim, self.sizes["member"]))
            if len(np.unique(labels)) < len(labels):
                raise ArdaskError(f"{dim} has one label twice; give each member its own")
            return np.broadcast_to(labels[:, None], self._step_shape).ravel()
        axis, given = member_coordinate(self._container, self.name) or ("", [])
        if len(given) > 1:
            return np.array(given)[self.clock.at_each_step(axis, np.arange(len(given)))]
        return np.full(self.count, given[0] if given else declared_member(self._container) or member_in_name(path))

    def issues(self, path: str, timeline: Timeline) -> NDArray[np.int64]:
        return self.clock.issues(timeline, path)

    def level_places(self, levels: Levels) -> NDArray[np.intp]:
        return np.array([self.levels.index(level) for level in levels])

    @cached_property
    def _chunks(self) -> dict[str, int]:
        return dict(zip(self.layout.roles, self.variable.chunks, strict=True))

    def chunks(self) -> NDArray[np.intp]:
        places = np.unravel_index(np.arange(self.count), self._step_shape)
        numbers = [place // self._chunks.get(role, 1) for role, place in zip(STEP_ROLES, places, strict=True)]
        return np.ravel_multi_index(numbers, self._step_shape)

    def fetch(self, positions: NDArray[np.intp], levels: Levels = ()) -> Fetched:
        chunks, places = self._chunks, np.unravel_index(positions, self._step_shape)
        steps = [
            cut(along, chunks[role]) if role in chunks else _LONE
            for role, along in zip(STEP_ROLES, places, strict=True)
        ]
        heights = cut(self.level_places(levels), chunks.get("level", 1)) if levels else _LONE
        if isinstance(self.window, Cutout):
            rows, columns = cut(self.window.rows, chunks["latitude"]), cut(self.window.columns, chunks["longitude"])
        else:
            rows, columns = whole(self.sizes["latitude"]), whole(self.sizes.get("longitude", 1))
        cuts = {**dict(zip(STEP_ROLES, steps, strict=True)), "level": heights, "latitude": rows, "longitude": columns}
        size = (
            math.prod(one.length for one in cuts.values()) * self.sizes.get("across", 1) * self.variable.dtype.itemsize
        )
        bands: list[Any] = []
        if size < _MOST_HELD // (2 if levels else 1):
            bands.append(self._joined({role: one.reads for role, one in cuts.items()}))
        else:
            for band in rows.by_chunk(chunks["latitude"]):
                values = self._joined({role: one.reads for role, one in cuts.items()} | {"latitude": [band]})
                bands.append(values if np.ma.isMaskedArray(values) else Spilled(values))
        order = np.resize(
            np.ravel_multi_index([one.places for one in steps], [one.length for one in steps]), len(positions)
        )
        decode, is_timeless = self.decode, self.is_timeless
        times = places[-1]

        def maps(places: NDArray[np.intp]) -> Maps:
            wanted = order[places[:1] if is_timeless else places]
            index = slice(wanted[0], wanted[-1] + 1) if len(wanted) == 1 or (np.diff(wanted) == 1).all() else wanted
            raw = columns.of(rows.of(heights.of(join([band[index] for band in bands], 2), 1), 2), 3)
            values = decode.merged(raw if levels else raw[:, 0], times[places[: len(wanted)]])
            return values.repeat(len(places), axis=0) if is_timeless else values

        return Fetched(maps, levels)

    def _joined(self, reads: Mapping[str, Sequence[slice]]) -> NDArray[Any]:
        """The raw values of these reads, as (step, level, lat, lon, expver)."""
        pieces = [self._piece(dict(zip(reads, one, strict=True))) for one in product(*reads.values())]
        for axis, slices in reversed(list(enumerate(reads.values()))):
            if len(slices) > 1:
                pieces = [
                    join(pieces[start : start + len(slices)], axis) for start in range(0, len(pieces), len(slices))
                ]
        return pieces[0].reshape(-1, *pieces[0].shape[len(STEP_ROLES) :])

    def _piece(self, chosen: Mapping[str, slice]) -> NDArray[Any]:
        where = tuple(chosen.get(role) or slice(0, self.sizes[role]) for role in self.layout.roles)
        raw = self.variable.read(where)
        if self.quantity.is_physical and isinstance(self.variable, ZarrVariable):
            raw = self.variable.without_absent_chunks(raw, where)
        shape = [len(range(one.start, one.stop, one.step)) for one in chosen.values()]
        shape[-1] *= self.sizes.get("across", 1)
        return raw.transpose(self._axes).reshape(*shape, -1)
