"""Which way each object flows, how steadily, and whether it goes round an eye."""

from typing import NamedTuple

import numpy as np

from ardask.core.grid import EARTH_RADIUS, Grid
from ardask.core.types import Floats, Maps, Numbers
from ardask.kernels.compiled import compiled, inlined
from ardask.kernels.runs import Geometry, Runs, paint

FLOWS = ("direction_deg", "coherence", "cyclone")
_RAYS, _FEWEST_CIRCLING = 8, 7
_FARTHEST = 800  # km from an eye
_LEAST_ACROSS = 0.5  # of the flux, across a ray


class Spacing(NamedTuple):
    """The distances between cells, in km."""

    north: float
    east: Floats  # for each row


def spacing_of(grid: Grid) -> Spacing:
    north, east = EARTH_RADIUS * np.radians(grid.spacing)
    return Spacing(north, east * np.cos(np.radians(grid.lat)).clip(0.01))


def headings(east: Floats, north: Floats) -> Floats:
    """The flow's direction in degrees, clockwise from north. NaN where nothing flows."""
    return np.where((east != 0) | (north != 0), np.degrees(np.arctan2(east, north)) % 360, np.nan)


@compiled
def flows(runs: Runs, count: int, geometry: Geometry, spacing: Spacing, ivt: Maps, east: Maps, north: Maps) -> Floats:
    """The FLOWS of each object. They are NaN if a cell is."""
    sums, octants = np.zeros((count, 3)), np.zeros(count, np.uint8)
    for row, height in enumerate(geometry.heights):
        for run in range(runs.first[row], runs.first[row + 1]):
            eastward, northward, size, seen = 0.0, 0.0, 0.0, 0
            for column in range(runs.starts[run], runs.ends[run]):
                u, v, width = east[row, column], north[row, column], geometry.edges[column + 1] - geometry.edges[column]
                eastward, northward, size = eastward + width * u, northward + width * v, size + width * ivt[row, column]
                seen |= 1 << (4 * (u < 0) + 2 * (v < 0) + (abs(u) < abs(v)))
            owner = runs.owners[run]
            sums[owner, 0] += height * eastward
            sums[owner, 1] += height * northward
            sums[owner, 2] += height * size
            octants[owner] |= seen
    found, numbers = np.full((count, 3), np.nan), np.zeros((0, 0), np.int32)
    for number in range(count):
        length = np.hypot(sums[number, 0], sums[number, 1])
        if np.isnan(length) or not sums[number, 2] > 0:
            continue
        if length > 0:
            found[number, 0] = np.degrees(np.arctan2(sums[number, 0], sums[number, 1])) % 360
        found[number, 1], found[number, 2] = min(length / sums[number, 2], 1.0), 0
        # Only what flows nearly every way is worth the search.
        lacking = ~octants[number] & 255
        if not lacking & (lacking - 1):
            if not numbers.size:
                numbers = np.zeros(ivt.shape, np.int32)
                paint(runs, np.arange(1, count + 1), numbers)
            found[number, 2] = _circles_an_eye(runs, numbers, number, geometry.periodic, spacing, east, north)
    return found


@compiled
def _circles_an_eye(
    runs: Runs, numbers: Numbers, owner: int, periodic: bool, spacing: Spacing, east: Maps, north: Maps
) -> bool:
    """An eye is a corner of four cells round which the flux turns once. It may lie in a hole or a bay of the object."""
    its_runs = np.flatnonzero(runs.owners[: runs.first[-1]] == owner)
    south = np.searchsorted(runs.first, its_runs[0], "right") - 1
    end = np.searchsorted(runs.first, its_runs[-1], "right")
    columns = numbers.shape[1]
    for row in range(south, min(end, len(numbers) - 1)):
        for column in range(runs.starts[its_runs].min(), min(runs.ends[its_runs].max(), columns - 1 + periodic)):
            is_eye = _turns(east, north, row, column, (column + 1) % columns) == 1
            if is_eye and _is_circled(row, column, numbers, owner + 1, periodic, spacing, east, north):
                return True
    return False


@inlined
def _turns(east: Maps, north: Maps, row: int, west: int, beyond: int) -> int:
    """How often the flux turns anticlockwise, on a way round four cells in that sense."""
    turns, (u, v) = 0, (east[row + 1, west], north[row + 1, west])
    for y, x in ((row, west), (row, beyond), (row + 1, beyond), (row + 1, west)):
        if (v <= 0) != (north[y, x] <= 0):
            side = u * north[y, x] - v * east[y, x]
            turns += 1 if v <= 0 and side >= 0 else -1 if v > 0 and side < 0 else 0
        u, v = east[y, x], north[y, x]
    return turns


@compiled
def _is_circled(
    row: int, column: int, numbers: Numbers, number: int, periodic: bool, spacing: Spacing, east: Maps, north: Maps
) -> bool:
    """Whether nearly every ray from the eye meets the object, flowing across it in one sense."""
    (rows, columns), stride = numbers.shape, min(spacing.north, max(spacing.east[row], spacing.north / 4))
    clockwise, anticlockwise = 0, 0
    for ray in range(_RAYS):
        x_part, y_part, most, least = np.sin(2 * np.pi * ray / _RAYS), np.cos(2 * np.pi * ray / _RAYS), 0.0, 0.0
        for distance in np.arange(stride, _FARTHEST, stride):
            y = int(np.floor(row + 1 + distance * y_part / spacing.north))
            x = int(np.floor(column + 1 + distance * x_part / spacing.east[row]))
            x = x % columns if periodic else x
            if 0 <= y < rows and 0 <= x < columns and numbers[y, x] == number:
                across = (east[y, x] * y_part - north[y, x] * x_part) / (np.hypot(east[y, x], north[y, x]) + 1e-9)
                most, least = max(most, across), min(least, across)
        clockwise, anticlockwise = clockwise + (most > _LEAST_ACROSS), anticlockwise + (least < -_LEAST_ACROSS)
    return max(clockwise, anticlockwise) >= _FEWEST_CIRCLING


@compiled
def steady_paths(tracks: Numbers, centroids: Floats, stride: float, last: Floats) -> Floats:
    """For objects in time order, points that follow their unit vectors by at most a stride, in radians, at a time.

    ``last`` has each track's point so far, or zeros, and is kept up.
    """
    points = centroids.copy()
    for one, track in enumerate(tracks):
        cosine = (last[track] * points[one]).sum()
        if last[track].any() and cosine < np.cos(stride):
            toward = points[one] - cosine * last[track]
            points[one] = np.cos(stride) * last[track] + np.sin(stride) * toward / np.sqrt((toward**2).sum())
        last[track] = points[one]
    return points
