"""TempestExtremes' ridges: large components where IVT stands high above a ring of points around it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.types import Bools, Floats, Maps
from ardask.kernels.compiled import compiled
from ardask.kernels.runs import Geometry, component_areas, components, paint
from ardask.kernels.shares import MISSING

POINTS = 8


class Ring(NamedTuple):
    """The ring's points around a cell, as (row, point). With even longitudes they are the same all along a row."""

    rows: NDArray[np.int64]
    shifts: NDArray[np.int64]  # in columns
    weights: Floats  # 0 for a point that is skipped


def ring_of(grid: Grid, degrees: float) -> tuple[Ring, Bools]:
    """The ring, and the cells whose ring stays on the grid."""
    lat, columns, periodic = grid.lat, len(grid.lon), grid.periodic
    spacing = 360 / columns if periodic else grid.spacing[1]
    here, reach = np.radians(lat)[:, None], np.radians(degrees)
    turns = 2 * np.pi * np.arange(POINTS) / POINTS
    east, north = np.sin(reach) * np.cos(turns).round(15), np.sin(reach) * np.sin(turns).round(15)
    outward, up = (
        np.cos(reach) * np.cos(here) - north * np.sin(here),
        np.cos(reach) * np.sin(here) + north * np.cos(here),
    )
    point_lat, point_lon = np.arcsin(up.clip(-1, 1)), np.arctan2(east, outward)
    # Ties go towards the centre, so that a mirrored map gives the mirrored answer.
    shifts = (np.sign(point_lon) * np.ceil(np.abs(point_lon) / np.radians(spacing) - 0.5 - 1e-9)).astype(np.int64)
    lon = shifts * np.radians(spacing)
    candidates = np.radians(lat)
    apart = _arc(point_lat[..., None], candidates, (lon - point_lon)[..., None])
    rows = (apart + 1e-9 * np.abs(candidates - here[..., None])).argmin(axis=2)

    cells = rows * (2 * columns + 1) + (shifts % columns if periodic else shifts)
    repeats = np.tril(cells[:, :, None] == cells[:, None, :], -1).any(axis=2)
    distances = _arc(here, candidates[rows], lon)
    weights = np.where(repeats | (distances < 1e-9), 0, 0.5 / np.maximum(distances, 1e-9) ** 2)

    south, north = np.where(grid.reaches_poles, (-91, 91), (1.5 * lat[[0, -1]] - 0.5 * lat[[1, -2]]))
    stays = ((np.degrees(point_lat) >= south) & (np.degrees(point_lat) <= north)).all(axis=1)[:, None]
    column = np.arange(columns)
    within = (column + shifts.min(axis=1)[:, None] >= 0) & (column + shifts.max(axis=1)[:, None] < columns)
    inside = stays & (within | periodic)
    if grid.covered is not None:
        inside &= grid.covered[rows[:, :, None], (column + shifts[:, :, None]) % columns].all(axis=1) & grid.covered
    return Ring(rows, shifts, weights), inside


def _arc(lat: Floats, other_lat: Floats, lon_difference: Floats) -> Floats:
    half = np.sin((other_lat - lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin(lon_difference / 2) ** 2
    return 2 * np.arcsin(np.sqrt(half.clip(0, 1)))


@compiled
def ridges(
    ivt: NDArray[np.float32], ring: Ring, sought: Bools, highest: float, least_area: float, geometry: Geometry
) -> NDArray[np.int8]:
    """1 in a ridge among the ``sought`` cells, and MISSING where missing IVT leaves that open."""
    rows, columns = ivt.shape
    steep, maybe = np.zeros(ivt.shape, np.bool_), np.zeros(ivt.shape, np.bool_)
    turned, doubts = np.empty((POINTS, columns), np.float32), 0
    for row in range(rows):
        if not sought[row].any():
            continue
        centre, seeks = ivt[row], sought[row]
        for point in range(POINTS):
            # A point that is skipped stands on the centre, so that nothing missing comes of it.
            is_used = ring.weights[row, point] != 0
            around, shift = ivt[ring.rows[row, point] if is_used else row], ring.shifts[row, point] % columns * is_used
            _copy(around[shift:], turned[point])
            _copy(around[:shift], turned[point, columns - shift :])
        doubts += _judge_row(centre, turned, ring.weights[row], seeks, highest, steep[row], maybe[row])
    tags = np.zeros(ivt.shape, np.int8)
    for mask, value in ((maybe, MISSING), (steep, 1)):
        if doubts or value == 1:
            runs, count = components(mask, False, geometry.periodic)
            paint(runs, (component_areas(runs, count, geometry) >= least_area) * value, tags)
    # Where it never looks it says "no AR" unseen, which must not pass for a finding.
    for row in range(rows if doubts else 0):
        tags[row][np.isnan(ivt[row])] = MISSING
    return tags


@compiled
def _copy(values: Maps, to: Maps) -> None:
    """numba's own assignment to a slice first checks for overlap, and is not vectorised."""
    for column in range(len(values)):
        to[column] = values[column]


@compiled
def _judge_row(
    centre: Maps, ring: Maps, weights: Floats, sought: Bools, highest: float, steep: Bools, maybe: Bools
) -> bool:
    """Returns whether missing IVT leaves any cell open."""
    is_open = False
    for column in range(len(centre)):
        laplacian = 0.0
        for point in range(POINTS):
            laplacian += weights[point] * (np.float64(ring[point, column]) - np.float64(centre[column]))
        steep[column] = sought[column] & (laplacian <= highest)
        maybe[column] = sought[column] & (not laplacian > highest)
        is_open |= maybe[column] != steep[column]
    return is_open
