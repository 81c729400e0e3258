"""From columns of air to maps."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Maps
from ardask.kernels.compiled import compiled

GRAVITY = 9.80665
# In Pa.
TOP, WIDEST_LAYER, SEA_LEVEL = 30_000.0, 25_000.0, 100_000.0
_LOWEST_TOP, _DEEPEST_HOLD = 40_000.0, 30_000.0
_OFTEN_UNDERGROUND = 92_500.0  # a level at this pressure or less is in the open air somewhere on any map
_JUST_UNDER = 1_000.0
_MASKED_ABOVE_GROUND = 6_000.0  # regridding spreads a mask over the slopes beside it


@compiled
def magnitude(east: Maps, north: Maps) -> Maps:
    """The length of each vector. ``numpy.hypot`` guards against overflow, at ten times the cost."""
    result = np.empty(east.shape, np.float32)
    for step, row in np.ndindex(east.shape[:2]):
        for column in range(east.shape[2]):
            result[step, row, column] = np.sqrt(
                np.float64(east[step, row, column]) ** 2 + np.float64(north[step, row, column]) ** 2
            )
    return result


@compiled
def integrate(values: Maps, pressures: NDArray[np.float64], surface: Maps, is_sea: Bools) -> Maps:
    """The trapezoid integral of (time, level, lat, lon) over pressure and gravity, from the ground up to ``TOP``.

    Levels run upwards. The ground is the ``surface``; if that is empty it is assumed, by ``is_sea``.
    Levels may be masked near the ground, or be empty throughout. Any other gap makes the column NaN.
    """
    steps, _, rows, columns = values.shape
    result = np.full((steps, rows, columns), np.nan, np.float32)
    sums, begun = np.empty(columns), np.empty(columns, np.bool_)
    for step in range(steps):
        levels = _usable_levels(values[step], pressures, len(surface) > 0)
        for row in range(rows if len(levels) else 0):
            sums[:], begun[:] = 0, False
            for place, level in enumerate(levels):
                under = levels[max(place - 1, 0)]
                here, below = values[step, level, row], values[step, under, row]
                pressure, top = pressures[level], max(pressures[level], TOP)
                depth = max(pressures[under] - top, 0)
                # The mean of a layer, or of its part below the top, lies this far from its lower value to its upper.
                weight = depth / (pressures[under] - pressure) / 2 if place else 0.0
                for column in range(columns):
                    value = np.float64(here[column])
                    if begun[column]:
                        sums[column] += depth * (below[column] + weight * (value - below[column]))
                        continue
                    if len(surface):
                        ground = float(surface[step, row, column])
                        is_in_the_air = pressure <= _OFTEN_UNDERGROUND and ground - pressure > _MASKED_ABOVE_GROUND
                        begun[column] = pressure <= ground and (is_in_the_air or not np.isnan(value))
                    else:
                        ground = SEA_LEVEL if is_sea[row, column] else (pressures[under] + pressure) / 2
                        begun[column] = not np.isnan(value)
                    if begun[column]:
                        held, buried = value, pressures[under] - ground
                        # A level just under the ground still tells of the air there, or IVT would jump.
                        if len(surface) > 0 and 0 < buried < _JUST_UNDER and not np.isnan(below[column]):
                            toward = (ground - pressure) / (pressures[under] - pressure) / 2
                            held += (1 - buried / _JUST_UNDER) * toward * (below[column] - value)
                        sums[column] = held * max(ground - top, 0) if ground - pressure <= _DEEPEST_HOLD else np.nan
            for column in range(columns):
                if begun[column] or (len(surface) and surface[step, row, column] < pressures[levels[-1]]):
                    result[step, row, column] = sums[column] / GRAVITY
    return result


@compiled
def integrate_along_ground(values: Maps, pressures: Maps, surface: Maps) -> Maps:
    """The integral over levels that follow the ground, with ``pressures`` in each cell. Any gap makes a column NaN."""
    steps, levels, rows, columns = values.shape
    result, sums = np.empty((steps, rows, columns), np.float32), np.empty(columns)
    for step, row in np.ndindex(steps, rows):
        for column in range(columns):
            depth = surface[step, row, column] - pressures[step, 0, row, column]
            sums[column] = values[step, 0, row, column] * np.float64(0 if depth < 0 else depth)
        for level in range(1, levels):
            here, below = values[step, level, row], values[step, level - 1, row]
            upper, lower = pressures[step, level, row], pressures[step, level - 1, row]
            for column in range(columns):
                # A pressure that is missing passes this test, and so spoils the sum.
                if not lower[column] <= TOP:
                    depth = lower[column] - (TOP if upper[column] < TOP else upper[column])
                    weight = depth / max(lower[column] - upper[column], 1e-3) / 2
                    sums[column] += depth * (below[column] + weight * (here[column] - below[column]))
        result[step, row] = sums / GRAVITY
    return result


@compiled
def _usable_levels(maps: Maps, pressures: NDArray[np.float64], has_surface: bool) -> NDArray[np.intp]:
    """The levels, less those above the lowest known one that are empty throughout; none, if that leaves too few."""
    known = np.array([level for level in range(len(maps)) if _has_a_value(maps[level])], np.intp)
    if not len(known) or pressures[known[-1]] > max(pressures[-1], _LOWEST_TOP):
        return known[:0]
    is_bottom_lost = not has_surface and known[0] > 0 and pressures[known[0] - 1] <= _OFTEN_UNDERGROUND
    if is_bottom_lost or (pressures[known[:-1]] - pressures[known[1:]] > WIDEST_LAYER).any():
        return known[:0]
    return np.concatenate((np.arange(known[0]), known))


@compiled
def _has_a_value(field: Maps) -> bool:
    for value in field.flat:  # noqa: SIM110  (numba has no generators)
        if not np.isnan(value):
            return True
    return False
