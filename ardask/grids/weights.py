"""The working grid for some cells, and the weights that take a field from them to it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid, unit_vectors
from ardask.core.region import MOST_CELLS
from ardask.core.types import Bools, Floats, Rows
from ardask.kernels.remapping import triangles

SPACINGS = np.array([0.25, 0.3, 0.375, 0.5, 0.6, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 3.75, 5, 6, 7.5, 10, 15])  # degrees
_AVERAGED = 4  # A working cell that holds so many is their mean. Any other is interpolated.
_NEIGHBOURS = 8
# In spacings from the nearest cell: a place within the first is covered, and one beyond the second is not.
_NEAR, _FAR = 0.75, 2.5
_SAMPLE, _AT_ONCE = 100_000, 2**19


class Placement(NamedTuple):
    weights: sparse.csr_array  # (working cell, own cell). A row is empty where the domain does not reach
    holders: NDArray[np.int32]  # for each own cell the working cell that holds it, or -1


def own_spacing(lat: Floats, lon: Floats) -> float:
    """In degrees, the side of the median cell. A sample will do, which is as much sparser as it is smaller."""
    random = np.random.default_rng(0)
    some = random.choice(len(lat), min(len(lat), _SAMPLE), replace=False, shuffle=False)
    share = len(some) / len(lat)
    some = some[np.isfinite(lat[some] + lon[some])]
    points, ranks = unit_vectors(lat[some], lon[some]), np.arange(8, 25)
    # The k-th neighbour lies on a circle that holds k cells.
    areas = np.pi * KDTree(points).query(points[:: 1 + len(points) // 2000], ranks + 1)[0] ** 2 / ranks
    spacing = np.degrees(np.sqrt(np.median(areas.mean(axis=1)) * share))
    if not 0 < spacing < 90:
        raise ArdaskError("its latitudes and longitudes do not spread over a map; correct them, or give --grid")
    return float(spacing)


def working_spacing(own: float) -> float:
    return float(SPACINGS[np.abs(np.log(SPACINGS / own)).argmin()])


def grid_around(lat: Floats, lon: Floats, spacing: float, margin: float) -> Grid:
    """A part of the global grid that has a row on each pole, and a column on 180 degrees."""
    rows = round(180 / spacing)
    lats, lons = np.linspace(-90, 90, rows + 1), np.linspace(-180, 180, 2 * rows + 1)[:-1]
    lats = lats[(lats >= np.nanmin(lat) - margin) & (lats <= np.nanmax(lat) + margin)]
    held = np.flatnonzero(np.bincount((lon[np.isfinite(lon)] % 360).astype(np.int16) % 360, minlength=360))
    gaps = np.diff(held, append=held[0] + 360)
    wide = 1 + margin / np.cos(np.radians(min(np.abs(lats).max(), 85)))
    if gaps.max() > 2 * wide + 2 * spacing:
        west = (held[(gaps.argmax() + 1) % len(held)] - wide + 180) % 360 - 180
        lons = np.append(lons, lons + 360)
        lons = lons[(lons >= west) & (lons <= west + 360 - gaps.max() + 2 * wide)]
    if len(lats) * len(lons) > 2 * MOST_CELLS:
        raise ArdaskError(f"its working grid would have more than {MOST_CELLS:,} cells; give a coarser --working-grid")
    return Grid(lats.round(4), lons.round(4))


def place(lat: Floats, lon: Floats, grid: Grid, spacing: float) -> Placement:
    """``spacing`` is that of the cells."""
    parts = range(0, len(lat), _AT_ONCE)
    holders = np.concatenate([grid.cells_at(lat[at:][:_AT_ONCE], lon[at:][:_AT_ONCE]).astype(np.int32) for at in parts])
    # One more working cell, at -1, holds those that have no place.
    counts = np.bincount(holders + 1, minlength=1 + grid.size)[1:]
    is_averaged = counts >= _AVERAGED
    averaged = np.flatnonzero(np.append(is_averaged, False)[holders]).astype(np.int32)
    rows, cells, shares = [holders[averaged]], [averaged], [(1 / counts.clip(1)).astype(np.float32)[holders[averaged]]]
    targets = np.flatnonzero(~is_averaged)
    if len(targets):
        is_close = ndimage.maximum_filter(~is_averaged.reshape(grid.shape), 5, mode=("constant", "wrap"))
        close = np.flatnonzero(np.append(is_close, False)[holders])
        corners, weights, remoteness = _interpolation(unit_vectors(lat[close], lon[close]), targets, grid, spacing)
        is_covered = _covered(grid, targets, np.where(counts[targets] > 0, 0, remoteness)).ravel()[targets]
        rows.append(targets[is_covered].repeat(3).astype(np.int32))
        cells.append(close[corners[is_covered].ravel()].astype(np.int32))
        shares.append(weights[is_covered].ravel())
    places = np.concatenate(rows), np.concatenate(cells)
    return Placement(sparse.csr_array((np.concatenate(shares), places), (grid.size, len(lat))), holders)


def _interpolation(points: Floats, targets: Rows, grid: Grid, spacing: float) -> tuple[Any, ...]:
    """For each target three points, their weights, and how many spacings away the nearest is."""
    tree, found = KDTree(points, balanced_tree=False), []
    for some in np.array_split(targets, 1 + len(targets) // _AT_ONCE):
        lat, lon = grid.centres(some)
        distances, nearest = tree.query(unit_vectors(lat, lon), _NEIGHBOURS)
        remoteness = distances[:, 0] / np.radians(spacing)
        # A mesh may be far coarser here than it usually is.
        far = np.flatnonzero(remoteness > _NEAR)
        neighbours, places = np.unique(nearest[far, 0], return_inverse=True)
        local = tree.query(points[neighbours], [5])[0][places, 0]
        remoteness[far] = distances[far, 0] / np.maximum(local, np.radians(spacing))
        found.append((*triangles(np.radians(lat), np.radians(lon), points, nearest), remoteness))
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def _covered(grid: Grid, targets: Rows, remoteness: Floats) -> Bools:
    """A patch that is not near any cell is a mere chink of the mesh, unless it leads far away or off the grid."""
    distances = np.zeros(grid.shape)
    distances.flat[targets] = remoteness
    is_beyond = distances > _FAR
    for side, is_edge in zip((is_beyond[0], is_beyond[-1], is_beyond[:, 0], is_beyond[:, -1]), grid.edges, strict=True):
        side |= is_edge
    is_open = distances > _NEAR
    return ~ndimage.binary_propagation(is_beyond & is_open, mask=is_open)
