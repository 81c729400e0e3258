"""Guan and Waliser's rule, tARget 4: components over each of five limits whose flow is long, coherent and poleward."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Floats, Maps, Numbers, Rows
from ardask.kernels.compiled import compiled, inlined
from ardask.kernels.runs import Runs, beside, components, filled, paint
from ardask.kernels.shares import MISSING
from ardask.kernels.walking import RADIUS, Candidate, Globe, Weather, axis_of, smoothed

_LEAST_AREA = 200_000  # km2
_MOST_SCATTER = np.radians(67.5)
_POLEWARD_SHARE = 0.25
_AT_POLE = 1e-6  # the cosine of a latitude


class Rule(NamedTuple):
    least_length: float
    least_ratio: float
    least_poleward: float  # km


class Candidates(NamedTuple):
    """The components of a filled mask. Only those that are large enough are in ``numbers``, counted from 1."""

    runs: Runs
    numbers: Numbers
    areas: Floats
    strongest: Rows


@compiled
def tags_of(
    ivt: Maps, east: Maps, north: Maps, limits: Maps, beyond: Bools, globe: Globe, rule: Rule
) -> NDArray[np.int8]:
    """One map's tags, from rising ``limits``. The rest of a component beside a missing cell is missing."""
    missing = np.isnan(ivt + east + north + limits[0])
    weather = Weather(ivt, east, north)
    if missing.any():
        zero = np.float32(0)
        weather = Weather(
            np.where(missing, np.float32(np.nan), ivt), np.where(missing, zero, east), np.where(missing, zero, north)
        )
    scratch, tags = np.empty((4, ivt.size + 1)), np.zeros(ivt.shape, np.int8)
    lowest = candidates_of(weather.ivt >= limits[0], weather.ivt, globe)
    paint(
        lowest.runs,
        MISSING * beside(lowest.runs, len(lowest.areas), missing, globe.periodic, np.zeros(4, np.bool_)),
        tags,
    )
    headings, unseen = headings_in(lowest, weather), missing | beyond
    is_taken = whirls(lowest, headings, weather, globe, scratch)
    for level in range(len(limits)):
        found = lowest
        if level or is_taken.any():
            found = candidates_of((weather.ivt >= limits[level]) & ~is_taken, weather.ivt, globe)
        is_river = _are_coherent(found, headings, weather, globe)
        for owner in np.flatnonzero(is_river):
            path = axis_of(_candidate(found, owner), weather, globe, scratch)[0]
            is_river[owner] = _is_long(path, found.areas[owner], unseen, weather, globe, rule)
        paint(found.runs, is_river, is_taken)
        paint(found.runs, is_river, tags)
    return np.where(missing, np.int8(MISSING), tags)


@compiled
def candidates_of(cells: Bools, ivt: Maps, globe: Globe) -> Candidates:
    runs, count = components(filled(cells, False, globe.periodic), True, globe.periodic)
    areas, strongest, most = np.zeros(count), np.zeros(count, np.intp), np.full(count, -np.inf)
    for row in range(len(ivt)):
        for run in range(runs.first[row], runs.first[row + 1]):
            owner, width = runs.owners[run], 0.0
            for column in range(runs.starts[run], runs.ends[run]):
                width += globe.widths[column]
                if ivt[row, column] > most[owner]:
                    most[owner], strongest[owner] = ivt[row, column], row * ivt.shape[1] + column
            areas[owner] += width * globe.heights[row]
    numbers = np.zeros(ivt.shape, np.int32)
    paint(runs, np.arange(1, count + 1) * (areas >= _LEAST_AREA), numbers)
    return Candidates(runs, numbers, areas, strongest)


@inlined
def _candidate(found: Candidates, one: Any) -> Candidate:
    return Candidate(found.numbers, one + 1, found.areas[one], found.strongest[one])


@inlined
def _folded(angle: float) -> float:
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))


@compiled
def headings_in(found: Candidates, weather: Weather) -> Maps:
    """The flow's direction in radians, clockwise from north. NaN outside the candidates, and where nothing flows."""
    headings = np.full(weather.ivt.shape, np.nan, np.float32)
    for row, column in np.ndindex(headings.shape):
        if found.numbers[row, column] and (weather.east[row, column] or weather.north[row, column]):
            headings[row, column] = np.arctan2(weather.east[row, column], weather.north[row, column])
    return headings


@compiled
def whirls(found: Candidates, headings: Maps, weather: Weather, globe: Globe, scratch: NDArray[np.float64]) -> Bools:
    """The cells that circle the eye of a candidate whose axis is a ring."""
    runs, quarters = found.runs, np.zeros(len(found.areas), np.uint8)
    for row in range(len(headings)):
        for run in range(runs.first[row], runs.first[row + 1]):
            for column in range(runs.starts[run], runs.ends[run]):
                # By the components, since whole numbers of them often lie exactly on a diagonal.
                east, north = weather.east[row, column], weather.north[row, column]
                quarters[runs.owners[run]] |= (
                    (0 <= east < north)
                    | (-east < north <= east) << 1
                    | (north < east <= -north) << 2
                    | (east <= north < -east) << 3
                )
    cells, columns = np.zeros(headings.shape, np.bool_), headings.shape[1]
    for owner in np.flatnonzero((quarters == 15) & (found.areas >= _LEAST_AREA)):
        path, is_ring = axis_of(_candidate(found, owner), weather, globe, scratch)
        if not is_ring:
            continue
        y, x = np.array(path) // columns, np.array(path) % columns
        areas = globe.heights[y] * globe.widths[x]
        lat = (areas * globe.lat[y]).sum() / areas.sum()
        lon = np.arctan2((areas * globe.sin_lon[x]).sum(), (areas * globe.cos_lon[x]).sum())
        later = (len(path) + 2) // 4
        sense = np.sign(_folded(_bearing(lat, lon, y[later], x[later], globe) - _bearing(lat, lon, y[0], x[0], globe)))
        for row in range(len(headings)):
            for run in range(runs.first[row], runs.first[row + 1]):
                for column in range(runs.starts[run], runs.ends[run] if runs.owners[run] == owner else 0):
                    across = headings[row, column] - _bearing(lat, lon, row, column, globe)
                    cells[row, column] = abs(_folded(across - sense * np.pi / 2)) < np.pi / 4
    return filled(cells, False, globe.periodic) if cells.any() else cells


@inlined
def _bearing(lat: float, lon: float, row: int, column: int, globe: Globe) -> float:
    apart = globe.lon[column] - lon
    north = np.cos(lat) * globe.sin_lat[row] - np.sin(lat) * globe.cos_lat[row] * np.cos(apart)
    return np.arctan2(np.sin(apart) * globe.cos_lat[row], north)


@compiled
def _are_coherent(found: Candidates, headings: Maps, weather: Weather, globe: Globe) -> Bools:
    """Whether each is large, lies in one hemisphere, and flows mostly one way. These spare most walks."""
    runs, count = found.runs, len(found.areas)
    east, north, sides = np.zeros(count), np.zeros(count), np.zeros(count, np.uint8)
    for row in range(len(headings)):
        for run in range(runs.first[row], runs.first[row + 1]):
            owner = runs.owners[run]
            sides[owner] |= (globe.lat[row] < 0) | (globe.lat[row] > 0) << 1
            for column in range(runs.starts[run], runs.ends[run]):
                area = globe.heights[row] * globe.widths[column]
                east[owner] += area * weather.east[row, column]
                north[owner] += area * weather.north[row, column]
    is_fit, mean = (found.areas >= _LEAST_AREA) & (sides != 3), np.arctan2(east, north)
    excess = np.zeros(count)
    for row in range(len(headings)):
        for run in range(runs.first[row], runs.first[row + 1]):
            owner = runs.owners[run]
            for column in range(runs.starts[run], runs.ends[run] if is_fit[owner] else 0):
                if not np.isnan(headings[row, column]):
                    weight = globe.heights[row] * globe.widths[column] * weather.ivt[row, column]
                    excess[owner] += weight * (_folded(headings[row, column] - mean[owner]) ** 2 - _MOST_SCATTER**2)
    return is_fit & (excess <= 0)


@compiled
def _is_long(path: list[int], area: float, missing: Bools, weather: Weather, globe: Globe, rule: Rule) -> bool:
    cells = np.array([cell for cell in path if not _is_at_rim(cell, missing, globe)], np.intp)
    if len(cells) < 2:
        return False
    y, x = cells // missing.shape[1], cells % missing.shape[1]
    lon = globe.lon[x]
    for place in range(1, len(lon)):
        lon[place] -= 2 * np.pi * np.rint((lon[place] - lon[place - 1]) / (2 * np.pi))
    lat, lon = smoothed(globe.lat[y]), smoothed(lon)
    haversines = np.sin(np.diff(lat) / 2) ** 2 + np.cos(lat[1:]) * np.cos(lat[:-1]) * np.sin(np.diff(lon) / 2) ** 2
    legs = 2 * RADIUS * np.arcsin(np.sqrt(np.abs(haversines)))
    is_poleward = np.sign(globe.lat[y]) * weather.north.ravel()[cells] >= _POLEWARD_SHARE * weather.ivt.ravel()[cells]
    length = legs.sum() * len(cells) / (len(cells) - 1)
    return (
        legs[is_poleward[1:] & is_poleward[:-1]].sum() >= rule.least_poleward
        and length >= rule.least_length
        and length**2 / area >= rule.least_ratio
    )


@inlined
def _is_at_rim(cell: int, missing: Bools, globe: Globe) -> bool:
    """Whether a cell is by missing ones or the map's edge, even just short of a pole. A walk may run along that rim."""
    rows, columns = missing.shape
    row, column = divmod(cell, columns)
    if (row == 0 or row == rows - 1) and globe.cos_lat[row] > _AT_POLE:
        return True
    if (column == 0 or column == columns - 1) and not globe.periodic:
        return True
    return (
        missing[max(row - 1, 0), column]
        or missing[min(row + 1, rows - 1), column]
        or missing[row, column - 1]
        or missing[row, (column + 1) % columns]
    )
