"""An object's place, size and axis on the sphere.

The cells are sliced by their distance, within the object, from one of its ends. The axis joins the slices' centroids.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import EARTH_RADIUS, Grid
from ardask.core.types import Floats
from ardask.kernels.compiled import compiled, inlined
from ardask.kernels.runs import Runs

MEASURES = ("lat", "lon", "area_km2", "length_km", "width_km", "orientation_deg")
# In mean widths: how thick a slice is, and how far from the shortest path it reaches before a cell is in a side branch.
_THICKNESS, _REACH = 1.1, 1.5
_NO_GAIN = 5 / EARTH_RADIUS  # that is worth a further sweep
_POINTS_A_SLICE = 8  # of a line, so that it follows the sphere

Cells = NDArray[np.int32]  # (cell, row and column), in reading order


class Sphere(NamedTuple):
    """A grid on the unit sphere."""

    lat: Floats  # (row, cosine and sine)
    lon: Floats
    heights: Floats
    widths: Floats
    steps: Floats  # (row, to the next column, the row below and diagonally below)
    periodic: bool


def sphere_of(grid: Grid) -> Sphere:
    lat, lon = np.radians(grid.lat), np.radians(grid.lon)
    down, along = np.diff(lat, prepend=2 * lat[0] - lat[1]), np.radians(grid.spacing[1])
    steps = [np.maximum(along * np.cos(lat), 1e-9), down, np.hypot(down, along * np.cos(lat - down / 2))]
    turns = (np.column_stack([np.cos(one), np.sin(one)]) for one in (lat, lon))
    return Sphere(*turns, *grid.sides(1), np.column_stack(steps), bool(grid.periodic))  # type: ignore[call-arg,arg-type]


@inlined
def _position(sphere: Sphere, row: int, column: int) -> tuple[float, float, float]:
    return sphere.lat[row, 0] * sphere.lon[column, 0], sphere.lat[row, 0] * sphere.lon[column, 1], sphere.lat[row, 1]


@inlined
def _add_moments(sums: Floats, number: int, sphere: Sphere, row: int, column: int) -> None:
    x, y, z = _position(sphere, row, column)
    area, extent = (
        sphere.heights[row] * sphere.widths[column],
        (sphere.steps[row, 0] ** 2 + sphere.steps[row, 1] ** 2) / 24,
    )
    terms = (1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z, extent)
    for place in range(11):
        sums[number, place] += area * terms[place]


@compiled
def _covariance(sums: Floats, a: Floats, b: Floats) -> float:
    """The covariance of the positions along two directions, with each cell's own extent."""
    products = sums[4] * a[0] * b[0] + sums[5] * a[1] * b[1] + sums[6] * a[2] * b[2]
    products += sums[7] * (a[0] * b[1] + a[1] * b[0]) + sums[8] * (a[0] * b[2] + a[2] * b[0])
    products += sums[9] * (a[1] * b[2] + a[2] * b[1]) + sums[10] * _dot(a, b)
    return (products - _dot(sums[1:4], a) * _dot(sums[1:4], b) / sums[0]) / sums[0]


@compiled
def _dot(a: Floats, b: Floats) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _unit(vector: Floats) -> Floats:
    return _mix(vector, 1 / (np.sqrt(_dot(vector, vector)) + 1e-300), vector, 0.0)


@compiled
def _farthest(cells: Cells, start: int, sphere: Sphere, distances: Floats) -> int:
    """Set each cell's distance from the start, within the object. The map has a rim, and is infinite outside."""
    columns, lengths, top = len(sphere.lon), sphere.steps, cells[0, 0]
    for cell in range(len(cells)):
        distances[cells[cell, 0] + 1, cells[cell, 1] + 1] = 0 if cell == start else 1e30
    bounds = np.searchsorted(cells[:, 0], np.arange(top, cells[-1, 0] + 2))
    # For each row, and one more at each end, the last sweep that changed it.
    changes = np.full(len(bounds) + 1, -9)
    changes[cells[start, 0] - top + 1] = 1
    # A sweep settles all that lies in its own direction, so one that gains nothing after the first is the last.
    way, sweep, has_gained = 1, 0, True
    while has_gained or sweep < 2:
        has_gained, sweep = False, sweep + 1
        for turn in range(len(bounds) - 1):
            line = turn if way > 0 else len(bounds) - 2 - turn
            if max(changes[line + 1], changes[line + 1 - way]) < sweep - 1 - sphere.periodic:
                continue
            row, first, end = top + line, bounds[line], bounds[line + 1]
            y, before = np.uint32(row + 1), np.uint32(row + 1 - way)
            between = row + (way < 0 and row + 1 < len(lengths))
            along, down, across, gain = lengths[row, 0], lengths[between, 1], lengths[between, 2], 0.0
            for place in range(end - first):
                x = np.uint32(cells[np.uint32(first + place if way > 0 else end - 1 - place), 1] + 1)
                behind, ahead = np.uint32(x - way), np.uint32(x + way)
                if sphere.periodic and (x == 1 or x == columns):
                    behind, ahead = np.uint32((x - way - 1) % columns + 1), np.uint32((x + way - 1) % columns + 1)
                corner, known = min(distances[before, behind], distances[before, ahead]) + across, distances[y, x]
                best = min(min(known, min(distances[before, x] + down, corner)), distances[y, behind] + along)
                distances[y, x], gain = best, max(gain, known - best)
            changes[line + 1] = sweep if gain > 0 else changes[line + 1]
            has_gained |= gain > _NO_GAIN
        way = -way
    farthest, most = start, 0.0
    for cell in range(len(cells)):
        if distances[cells[cell, 0] + 1, cells[cell, 1] + 1] > most:
            farthest, most = cell, distances[cells[cell, 0] + 1, cells[cell, 1] + 1]
    return farthest


@compiled
def _path_marks(row: Any, column: Any, count: int, thickness: float, sphere: Sphere, distances: Floats) -> Floats:
    """Walk back from a cell to the start, and note where that passes the middle of each slice."""
    marks, columns = np.empty((count, 3)), len(sphere.lon)
    for number in range(count - 1, -1, -1):
        while distances[row + 1, column + 1] > (number + 0.5) * thickness:
            here, best, to = distances[row + 1, column + 1], np.inf, (row, column)
            for y in range(max(row - 1, 0), min(row + 2, len(sphere.lat))):
                for beside in range(column - 1, column + 2):
                    x = beside % columns if sphere.periodic else beside
                    cost = sphere.steps[max(y, row), 0 if y == row else 1 if x == column else 2]
                    if distances[y + 1, x + 1] < here and distances[y + 1, x + 1] + cost < best:
                        best, to = distances[y + 1, x + 1] + cost, (y, x)
            if best == np.inf:
                break
            row, column = to
        marks[number, 0], marks[number, 1], marks[number, 2] = _position(sphere, row, column)
    return marks


@compiled
def _bent_axis(cells: Cells, centre: Floats, area: float, sphere: Sphere, distances: Floats) -> list[Floats]:
    """Points from end to end, or none if the object is too stout to have slices."""
    outermost, least = 0, 2.0
    for cell in range(len(cells)):
        x, y, z = _position(sphere, cells[cell, 0], cells[cell, 1])
        if x * centre[0] + y * centre[1] + z * centre[2] < least:
            outermost, least = cell, x * centre[0] + y * centre[1] + z * centre[2]
    end = _farthest(cells, _farthest(cells, outermost, sphere, distances), sphere, distances)
    reach = distances[cells[end, 0] + 1, cells[end, 1] + 1]
    width = area / (reach + 1e-12)
    count = int(reach / max(_THICKNESS * width, 3 * sphere.steps[cells[0, 0], 1]))
    if count < 3:
        return [centre][:0]
    thickness = reach / count
    marks = _path_marks(np.int64(cells[end, 0]), np.int64(cells[end, 1]), count, thickness, sphere, distances)
    sums, nearest = np.zeros((count, 11)), np.cos(min(0.6 * thickness + _REACH * width, np.pi))
    for cell in range(len(cells)):
        row, column = cells[cell, 0], cells[cell, 1]
        number = min(int(distances[row + 1, column + 1] / thickness), count - 1)
        x, y, z = _position(sphere, row, column)
        if x * marks[number, 0] + y * marks[number, 1] + z * marks[number, 2] >= nearest:
            _add_moments(sums, number, sphere, row, column)
    slices = [moments for moments in sums if moments[0] > 0]
    points = [_unit(moments[1:4]) for moments in slices]
    if len(points) < 2:
        return points[:0]
    return [_tip(points[0], points[1], slices[0])] + points + [_tip(points[-1], points[-2], slices[-1])]  # noqa: RUF005


@compiled
def _tip(last: Floats, before: Floats, sums: Floats) -> Floats:
    outward = _unit(_mix(last, _dot(last, before), before, -1.0))
    return _along(last, outward, _covariance(sums, outward, outward))


@compiled
def _mix(a: Floats, of_a: float, b: Floats, of_b: float) -> Floats:
    return np.array((a[0] * of_a + b[0] * of_b, a[1] * of_a + b[1] * of_b, a[2] * of_a + b[2] * of_b))


@compiled
def _along(point: Floats, direction: Floats, variance: float) -> Floats:
    """The end of a bar with this centre and variance."""
    arc = np.sqrt(3 * max(variance, 0))
    return _mix(point, np.cos(arc), direction, np.sin(arc))


@compiled
def _cells_by_owner(runs: Runs, count: int) -> tuple[Cells, NDArray[np.int64]]:
    bounds = np.zeros(count + 2, np.int64)
    for run in range(runs.first[-1]):
        bounds[runs.owners[run] + 2] += runs.ends[run] - runs.starts[run]
    bounds = bounds.cumsum()
    cells = np.empty((bounds[-1], 2), np.int32)
    for row in range(len(runs.first) - 1):
        for run in range(runs.first[row], runs.first[row + 1]):
            for column in range(runs.starts[run], runs.ends[run]):
                place = bounds[runs.owners[run] + 1]
                cells[place, 0], cells[place, 1] = row, column
                bounds[runs.owners[run] + 1] += 1
    return cells, bounds


@compiled
def measure(runs: Runs, count: int, sphere: Sphere) -> tuple[Floats, Floats]:
    """The MEASURES of each 8-connected component, and the points of the axes: component and unit vector."""
    all_cells, bounds = _cells_by_owner(runs, count)
    distances = np.full((len(sphere.lat) + 2, len(sphere.lon) + 2), np.inf)
    found, axes = np.empty((count, 6)), [(0.0, 0.0, 0.0, 0.0)]
    moments = np.zeros((count, 11))
    for owner in range(count):
        cells, sums = all_cells[bounds[owner] : bounds[owner + 1]], moments[owner]
        for cell in range(len(cells)):
            _add_moments(moments, owner, sphere, cells[cell, 0], cells[cell, 1])
        lat, lon = np.arctan2(sums[3], np.hypot(sums[1], sums[2])), np.arctan2(sums[2], sums[1])
        centre, east = _unit(sums[1:4]), np.array([-np.sin(lon), np.cos(lon), 0.0])
        north = np.array([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)])
        spread = _covariance(sums, north, north) - _covariance(sums, east, east)
        bearing = np.arctan2(2 * _covariance(sums, east, north), spread) / 2
        points = _bent_axis(cells, centre, sums[0], sphere, distances)
        if not len(points):
            forward = _mix(north, np.cos(bearing), east, np.sin(bearing))
            variance = max(_covariance(sums, forward, forward), sums[0] / 12)
            points = [
                _along(centre, _mix(forward, -1.0, forward, 0.0), variance),
                centre,
                _along(centre, forward, variance),
            ]
        length = 0.0
        for number in range(1, len(points)):
            length += np.arccos(min(_dot(points[number - 1], points[number]), 1.0))
        size = EARTH_RADIUS**2 * sums[0], EARTH_RADIUS * length, EARTH_RADIUS * sums[0] / length
        for place, value in enumerate((np.degrees(lat), np.degrees(lon), *size, np.degrees(bearing) % 180)):
            found[owner, place] = value
        for point in points:
            axes.append((float(owner), point[0], point[1], point[2]))
    return found, np.array(axes)[1:]


def lines(runs: Runs, count: int, grid: Grid) -> tuple[Floats, list[Floats]]:
    """The MEASURES of each component, and the longitudes and latitudes of its axis."""
    measures, points = measure(runs, count, sphere_of(grid))
    bounds = np.searchsorted(points[:, 0], np.arange(count + 1))
    return measures, [_along_sphere(points[start:end, 1:]) for start, end in pairwise(bounds)]


def _along_sphere(vectors: Floats) -> Floats:
    places = np.linspace(0, len(vectors) - 1, _POINTS_A_SLICE * len(vectors))
    x, y, z = (np.interp(places, np.arange(len(vectors)), one) for one in vectors.T)
    return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
