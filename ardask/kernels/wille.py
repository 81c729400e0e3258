"""Wille's polar rule: cells over their limit that together span enough latitude."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Floats, Maps, Rows
from ardask.kernels.compiled import compiled
from ardask.kernels.shares import MISSING

_ROUNDING = 1e-3  # degrees


class Band(NamedTuple):
    """The rows of one hemisphere in which the rule looks, and its settings."""

    rows: Rows  # from the equator to the pole
    lat: Floats  # of those, without their sign
    lon: Floats
    periodic: bool
    sign: float  # by which the field is multiplied
    least_span: float
    widest_gap: float


@compiled
def tag_band(field: Maps, limits: Maps, band: Band, tags: NDArray[np.int8]) -> None:
    """Any cell of the band may bear on any other. So if one is missing, so is each that is over and untagged."""
    over, has_missing = np.empty((len(band.rows), len(band.lon)), np.bool_), False
    for place, row in enumerate(band.rows):
        for column in range(len(band.lon)):
            value, limit = band.sign * field[row, column], limits[row, column]
            is_missing = np.isnan(value + limit)
            over[place, column], tags[row, column] = value > limit, MISSING * is_missing
            has_missing |= is_missing
    tagged = spanning(over, band)
    for place, row in enumerate(band.rows):
        for column in range(len(band.lon)):
            if over[place, column]:
                tags[row, column] = 1 if tagged[place, column] else MISSING * has_missing


@compiled
def spanning(over: Bools, band: Band) -> Bools:
    """Those of the cells that the rule tags."""
    tagged, counts = np.zeros_like(over), np.array([np.count_nonzero(cells) for cells in over])
    first, end = 0, 0
    for start, stop in _stretches(counts > 0):
        if counts[start:stop].sum() > counts[first:end].sum():
            first, end = start, stop
    is_held = np.zeros(over.shape[1], np.bool_)
    for cells in over[first:end]:
        is_held |= cells
    for columns in _groups(np.flatnonzero(is_held), band):
        group = over[first:end][:, columns]
        for start, stop in _stretches(np.array([cells.any() for cells in group])):
            if band.lat[first + stop - 1] - band.lat[first + start] > band.least_span + _ROUNDING:
                for row in range(start, stop):
                    tagged[first + row][columns] = group[row]
    return tagged


@compiled
def _stretches(is_held: Bools) -> list[tuple[int, int]]:
    found, start = [(0, 0) for _ in range(0)], 0
    for place in range(len(is_held) + 1):
        if place == len(is_held) or not is_held[place]:
            if place > start:
                found.append((start, place))
            start = place + 1
    return found


@compiled
def _groups(columns: Rows, band: Band) -> list[Rows]:
    groups, start, lon = [columns for _ in range(0)], 0, band.lon[columns]
    for end in range(1, len(columns) + 1):
        if end == len(columns) or lon[end] - lon[end - 1] > band.widest_gap + _ROUNDING:
            groups.append(columns[start:end])
            start = end
    if band.periodic and len(groups) and lon[0] + 360 - lon[-1] < band.widest_gap - _ROUNDING:
        # A lone group is then a ring round the pole, which the published rule drops.
        last = groups.pop()
        if len(groups):
            groups[0] = np.concatenate((last, groups[0]))
    return groups
