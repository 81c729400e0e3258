"""Weights from scattered cells to a regular grid, and applying them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Floats, Maps, Rows
from ardask.kernels.compiled import compiled


class Weights(NamedTuple):
    """A sparse matrix by rows. numba tests a signed index for wrapping at each use, so these are unsigned."""

    starts: NDArray[np.uint32]
    cells: NDArray[np.uint32]
    shares: Maps


@compiled
def apply_weights(values: Maps, weights: Weights, result: Maps) -> None:
    """Missing values are left out. A result with no weight, or with more than half of it missing, is missing."""
    starts, cells, shares = weights
    for target in range(len(result)):
        first, end = starts[target], starts[target + 1]
        if end - first == 3:
            second, third = first + np.uint32(1), first + np.uint32(2)
            total = shares[first] * values[cells[first]] + shares[second] * values[cells[second]]
            total += shares[third] * values[cells[third]]
        else:
            total = np.float32(0)
            for place in range(first, end):
                total += shares[place] * values[cells[place]]
        if np.isnan(total) or first == end:
            total, known = np.float32(0), np.float32(0)
            for place in range(first, end):
                if not np.isnan(values[cells[place]]):
                    total += shares[place] * values[cells[place]]
                    known += shares[place]
            total = total / known if known >= 0.5 else np.float32(np.nan)
        result[target] = total


@compiled
def triangles(lat: Floats, lon: Floats, points: Floats, nearest: Rows) -> tuple[Rows, Maps]:
    """For each place, in radians, three of its ``nearest`` unit vectors and their weights.

    They are those of the tightest triangle around it, which makes the result linear. With none, the nearest three
    count by their inverse squared distances.
    """
    count = nearest.shape[1]
    corners, shares = nearest[:, :3].copy(), np.empty((len(lat), 3), np.float32)
    east, north, squares = np.empty(count), np.empty(count), np.empty(count)
    for target in range(len(lat)):
        sin_lat, cos_lat = np.sin(lat[target]), np.cos(lat[target])
        sin_lon, cos_lon = np.sin(lon[target]), np.cos(lon[target])
        for one in range(count):
            x, y, z = points[nearest[target, one]]
            east[one] = y * cos_lon - x * sin_lon
            north[one] = z * cos_lat - (x * cos_lon + y * sin_lon) * sin_lat
            squares[one] = east[one] ** 2 + north[one] ** 2 + 1e-30
        for one in range(3):
            shares[target, one] = 1 / (squares[one] * (1 / squares[0] + 1 / squares[1] + 1 / squares[2]))
        tightest = np.inf
        for a in range(count):
            for b in range(a + 1, count):
                of_c = east[a] * north[b] - north[a] * east[b]
                for c in range(b + 1, count):
                    of_a, of_b = east[b] * north[c] - north[b] * east[c], east[c] * north[a] - north[c] * east[a]
                    area = of_a + of_b + of_c
                    if of_a * area < 0 or of_b * area < 0 or of_c * area < 0 or abs(area) < 1e-3 * squares[c]:
                        continue
                    spread = (of_a * squares[a] + of_b * squares[b] + of_c * squares[c]) / area
                    if spread < tightest:
                        tightest = spread
                        corners[target] = nearest[target, a], nearest[target, b], nearest[target, c]
                        shares[target] = of_a / area, of_b / area, of_c / area
    return corners, shares
