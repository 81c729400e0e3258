"""A field that is the messages of a GRIB file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.region import Box
from ardask.core.series import MEAN
from ardask.core.timeline import DAY, Timeline
from ardask.core.types import Maps
from ardask.fields.decoding import Decoder
from ardask.fields.field import Fetched, Field
from ardask.fields.levels import Level, Levels
from ardask.fields.lineage import Lineage, lineage_of, refuse_spread
from ardask.fields.members import member_in_name
from ardask.fields.naming import Name, chosen_name, require_magnitude
from ardask.fields.quantities import AIR_PRESSURE, BASE_PRESSURE, IVT, LOGARITHM, SURFACE_PRESSURE, Quantity
from ardask.fields.sampling import DAILY_MEANS, LONG_MEANS, SUB_DAILY
from ardask.fields.timing import timing_traits
from ardask.formats.containers import AbsentError
from ardask.formats.messages import SPREAD, GribFile, Message, values_of
from ardask.grids.of_grib import cells_of
from ardask.grids.remap import Remapping, remap_for, unless_too_fine
from ardask.grids.window import Cutout, Window, window_in

_PRESSURE_LEVELS = "isobaricInhPa"
_WHOLE_COLUMN = ("entireAtmosphere", "atmosphere", "atmosphereSingleLayer", "surface", "unknown", "nominalTop")
_MODEL_LEVELS = ("hybrid", "generalVerticalLayer")


class _Step(NamedTuple):
    issued: int
    member: str
    seconds: int


class Messages(Field):
    def __init__(self, file: GribFile, quantity: Quantity, given: Name | None, box: Box, remapping: Remapping) -> None:
        self.quantity, self._path, self._box, self._remapping = quantity, file.path, box, remapping
        self._windows: dict[str, Window] = {}
        self.name, self._messages = _chosen(file, quantity, given)
        # An ensemble's mean and spread may lie beside its members.
        self._messages = [one for one in self._messages if one.member not in (MEAN, SPREAD)] or self._messages
        first = self._messages[0]
        statistics = "instant|avg|accum" if quantity.is_any else "instant|avg"
        if any(one.member == SPREAD or not re.search(statistics, one.statistic) for one in self._messages):
            refuse_spread(self.name)
        self.units, self.window = first.units, self._window(first)
        for message in {id(one.geometry): one for one in self._messages}.values():
            if not self._window(message).matches(self.window):
                raise ArdaskError(
                    f"its grid changes from ({self.window}) to ({self._window(message)}); "
                    "split it by grid, as with grib_copy, and run each on its own"
                )
        if quantity.is_signed and first.along_grid and len(first.geometry.shape) == 2:
            self.along_grid = True
        self._decode = Decoder(quantity, self.name, {"units": self.units}, self.window, given.test if given else "")
        self._maps: dict[tuple[_Step, Level | None], list[Message]] = defaultdict(list)
        for message in self._messages:
            step = _Step(message.issued, message.member or "", message.seconds)
            self._maps[step, _level(message) if quantity.on_levels else None].append(message)
        self._steps = sorted({step for step, _ in self._maps})
        self._seconds = np.array([step.seconds for step in self._steps])
        self.count = len(self._steps)
        self.levels = tuple(sorted({level for _, level in self._maps if level}))

    def _window(self, message: Message) -> Window:
        geometry = message.geometry
        if geometry.axes:
            return window_in(self._box, *geometry.axes)
        if geometry.digest not in self._windows:
            remap = remap_for(cells_of(self._path, message, self._remapping.mesh), self._box, self._remapping.spacing)
            self._windows[geometry.digest] = unless_too_fine(remap) if self.quantity.is_any else remap
        return self._windows[geometry.digest]

    def timeline(self, path: str) -> Timeline:
        return Timeline(self._seconds)

    def members(self, path: str) -> NDArray[np.str_]:
        named = member_in_name(path)
        return np.array([one.member or named for one in self._steps])

    def issues(self, path: str, timeline: Timeline) -> NDArray[np.int64]:
        return np.array([one.issued for one in self._steps])

    def stated_seconds(self, positions: NDArray[np.intp]) -> NDArray[np.int64]:
        return self._seconds[positions]

    def traits(self, path: str, timeline: Timeline) -> Lineage:
        span = max(one.span for one in self._messages)
        sampling = None
        if span > 2 * DAY:
            sampling = LONG_MEANS
        elif span >= DAY:
            sampling = DAILY_MEANS
        elif span or (timeline.cadence or DAY) < DAY:
            sampling = SUB_DAILY
        declared = self.member_traits(path)
        if self.quantity.is_any:
            declared |= timing_traits(self.name, self.units, {"GRIB_stepType": self._messages[-1].statistic}, path)
        return lineage_of(path, self.quantity, self.name, sampling, declared)

    def intervals(self, timeline: Timeline) -> NDArray[np.int64]:
        spans = np.array([self._maps[step, None][0].span for step in self._steps])
        return np.column_stack([spans // 2 - spans, spans // 2])

    def fetch(self, positions: NDArray[np.intp], levels: Levels = ()) -> Fetched:
        has = np.array([[(self._steps[place], level) in self._maps for level in levels] for place in positions])
        return Fetched(lambda places: self._read(positions[places], levels), levels, None if has.all() else has)

    def _read(self, positions: NDArray[np.intp], levels: Levels) -> Maps:
        values = np.full((len(positions), len(levels) or 1, *self.window.map_shape), np.nan, np.float32)
        with open(self._path, "rb") as file:
            for step_maps, place in zip(values, positions, strict=True):
                for field, level in zip(step_maps, levels or (None,), strict=True):
                    for number, message in enumerate(self._maps.get((self._steps[place], level), ())):
                        if not number:
                            field[:] = self._map(file, message)
                        elif (np.abs(self._map(file, message) - field) > self.quantity.tolerance).any():
                            stamp = Timeline(self._seconds[[place]]).iso()[0]
                            raise ArdaskError(f"has two messages for one map, at {stamp}, that differ; keep one")
        return values if levels else values[:, 0]

    def _map(self, file: BinaryIO, message: Message) -> Maps:
        values, window = values_of(file, message), self._window(message)
        if isinstance(window, Cutout):
            box = np.empty(window.grid.shape, np.float32)
            window.cut(values, box)
            values = box
        return self._decode(values.astype(np.float32, copy=False)[None])[0]


def _level(message: Message) -> Level:
    if message.level_type == _PRESSURE_LEVELS:
        return Level(message.level)
    return Level.hybrid(*message.hybrid) if message.hybrid else Level(0, 0, int(message.level))


def _kinds_of_level(quantity: Quantity, name: str) -> list[tuple[str, ...]]:
    """The kinds of level that a quantity may be on, best first."""
    if quantity in (AIR_PRESSURE, BASE_PRESSURE) or name == LOGARITHM:
        return [_MODEL_LEVELS]
    if quantity.on_levels:
        return [(_PRESSURE_LEVELS,), _MODEL_LEVELS]
    return [("surface",) if quantity == SURFACE_PRESSURE else _WHOLE_COLUMN]


def _chosen(file: GribFile, quantity: Quantity, given: Name | None) -> tuple[str, Sequence[Message]]:
    """The quantity's name in the file, and its messages on the right kind of level."""

    def usable(name: str) -> list[Message]:
        each = (
            [one for one in file.by_name[name] if one.level_type in kinds] for kinds in _kinds_of_level(quantity, name)
        )
        return next(filter(None, each), [])

    known = [name for name, own in file.by_name.items() if {name.lower(), own[0].short_name} & set(quantity.names)]
    name = chosen_name(file.by_name.keys(), ([*filter(usable, known)] or known)[:1], quantity, given)
    if given and quantity == IVT:
        require_magnitude(file.by_name.keys(), given, "")
    if quantity.is_any and len({(one.level_type, one.level) for one in file.by_name[name]}) == 1:
        return name, file.by_name[name]
    if messages := usable(name):
        return name, messages
    found = sorted({one.level_type for one in file.by_name[name]})
    raise AbsentError(f"has {name} only on levels of the kind {' and '.join(found)}, and not as {quantity.title}")
