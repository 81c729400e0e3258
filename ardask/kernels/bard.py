"""TECA-BARD's votes: for each parameter set, the large components above a percentile of IVT, tropics damped.

Damping is constant along a row. So each row is sorted once, and a set's mask is the top so many cells of each row.
The sets are visited so that those counts barely move, and only the cells that enter or leave the mask are touched.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.types import Bools, Floats
from ardask.kernels.compiled import compiled, inlined
from ardask.kernels.runs import Geometry, Indices, Runs, component_areas, empty_runs, number_components
from ardask.kernels.shares import MISSING

POLAR_LATITUDE = 80
_NEAR = 96  # cells short of a mask's count, from where they are taken one by one
_MOST_GUESSES = 24


class Ensemble(NamedTuple):
    """The parameter sets on one grid, as masks in visiting order. Sets that differ only in area share one."""

    damping: Floats  # (mask, row)
    sizes: NDArray[np.int64]  # cells at or above the percentile, ties aside
    first: NDArray[np.int64]  # mask k serves the least areas from first[k] up to first[k + 1]
    least_areas: Floats


def ensemble_on(parameter_sets: Floats, grid: Grid) -> Ensemble:
    """``parameter_sets`` has rows of percentile, half-width and least area."""
    masks, mask_of = np.unique(parameter_sets[:, :2], axis=0, return_inverse=True)
    # Up and down the percentiles, through bands of half-width.
    bands = masks[:, 1].argsort().argsort() // int(1.5 * np.sqrt(len(masks)) + 1)
    order = np.lexsort(((-1) ** bands * masks[:, 0], bands))
    (percentiles, half_widths), turns = masks[order].T, order.argsort()[mask_of.ravel()]
    # A percentile lies between two cells, and what is at or above it is at or above the higher.
    cells = grid.lat.size * grid.lon.size
    sizes = cells - np.ceil((cells - 1) * percentiles / 100 - 1e-9).astype(np.int64)
    damping = 1 - np.exp(-np.log(2) * (grid.lat / half_widths[:, None]) ** 2)
    return Ensemble(damping, sizes, np.append(0, np.bincount(turns).cumsum()), parameter_sets[turns.argsort(), 2])


def votes(ivt: NDArray[np.float32], ensemble: Ensemble, geometry: Geometry, polar: Bools) -> NDArray[np.int16]:
    """The votes for each cell of one map. A percentile needs every cell, so if one is missing, all are MISSING.

    In the ``polar`` rows, where regridding often leaves none, IVT is too weak to be in it, so only they are.
    """
    found, keys = np.full(ivt.shape, MISSING, np.int16), np.empty(ivt.shape, np.uint32)
    holes = np.isnan(ivt) if np.isnan(ivt.max()) else None
    if holes is not None:
        if holes[~polar].any():
            return found
        ivt = np.where(holes, np.float32(0), ivt)
    _sort_keys(ivt.view(np.uint32), low := 2 ** ivt.shape[1].bit_length() - 1, keys)
    keys.sort(axis=1)  # NumPy's sort is vectorised, and numba's is not.
    values, places = _ranked(ivt, keys, low)
    _vote(values, places, *ensemble, geometry, found)
    return found if holes is None else np.where(holes, np.int16(MISSING), found)


@compiled
def _sort_keys(bits: Indices, low: int, keys: Indices) -> None:
    """Floats that are not negative sort as their bits do. The column takes the place of the ``low`` ones."""
    for row in range(bits.shape[0]):
        for column in range(bits.shape[1]):
            keys[row, column] = bits[row, column] & 0x7FFFFFFF & ~low | column


@compiled
def _ranked(ivt: NDArray[np.float32], keys: Indices, low: int) -> tuple[NDArray[np.float32], NDArray[np.uint16]]:
    """Each row's values, highest first and between two NaNs that end every search; and their columns."""
    rows, columns = keys.shape
    values, places = np.full((rows, columns + 2), np.nan, np.float32), np.empty((rows, columns), np.uint16)
    for row in range(rows):
        for rank in range(columns):
            column, to = np.uint32(keys[row, np.uint32(columns - 1 - rank)] & low), np.uint32(rank)
            value = ivt[row, column]
            # The keys leave values that differ only in their low bits out of order.
            while values[row, to] < value:
                values[row, to + 1], places[row, to] = values[row, to], places[row, to - 1]
                to = np.uint32(to - 1)
            values[row, np.uint32(to + 1)], places[row, to] = value, column
    return values, places


@compiled
def _count_from(level: float, values: NDArray[np.float32], damping: Floats, counts: Indices) -> int:
    """Move each row's count to that of its damped values at or above the level. Returns their sum."""
    total, one = 0, np.uint32(1)
    for row in range(len(counts)):
        count, factor = counts[row], damping[row]
        while values[row, count + one] * factor >= level:
            count = np.uint32(count + one)
        while values[row, count] * factor < level:
            count = np.uint32(count - one)
        counts[row] = count
        total += count
    return total


@inlined
def _sift(heap: Floats, rows: Indices, place: int) -> None:
    value, row = heap[place], rows[place]
    while 2 * place + 1 < len(rows):
        child = 2 * place + 1 + (heap[2 * place + 2] > heap[2 * place + 1])
        if heap[child] <= value:
            break
        heap[place], rows[place] = heap[child], rows[child]
        place = child
    heap[place], rows[place] = value, row


@compiled
def _keep_highest(
    wanted: int, level: float, slope: float, values: NDArray[np.float32], damping: Floats, counts: Indices
) -> tuple[float, float]:
    """Set the counts to hold the ``wanted`` highest damped values and any ties.

    ``level``, and ``slope`` in cells for each unit of it, are guesses. Better ones are returned for the next mask.
    """
    low, high, last_level, last_total = 0.0, np.inf, np.nan, -1
    for guess in range(_MOST_GUESSES + 1):
        level = high if guess == _MOST_GUESSES else level
        total = _count_from(level, values, damping, counts)
        if wanted - _NEAR <= total < wanted:
            break
        low, high = (low, level) if total < wanted else (level, high)
        if guess and abs(total - last_total) > _NEAR and level != last_level:
            slope = abs((total - last_total) / (level - last_level))
        last_level, last_total = level, total
        level += (total - wanted + _NEAR / 2) / slope
        if not low < level < high or guess > 5:
            level = (low + high) / 2 if high < np.inf else 2 * low + 1
    heap, rows = np.full(len(counts) + 1, -np.inf), np.arange(len(counts), dtype=np.uint32)
    for row in rows:
        heap[row] = _next_value(values, row, counts[row], damping[row])
    for place in range(len(rows) // 2, -1, -1):
        _sift(heap, rows, place)
    while total < wanted or heap[0] == level:
        level, row = heap[0], rows[0]
        counts[row] += 1
        total += 1
        heap[0] = _next_value(values, row, counts[row], damping[row])
        _sift(heap, rows, 0)
    return level, slope


@inlined
def _next_value(values: NDArray[np.float32], row: Any, count: Any, factor: float) -> float:
    return values[row, count + 1] * factor if count + 2 < values.shape[1] else -np.inf


@compiled
def _read_runs(changes: NDArray[np.uint64], counts: Indices, runs: Runs, places: Indices) -> None:
    one, count = np.uint64(1), np.uint64(0)
    for row in range(len(counts)):
        for word in range(changes.shape[1] if counts[row] else 0):
            bits = changes[row, word]
            while bits:
                places[count] = 64 * word + trailing_zeros(bits)  # type: ignore[call-arg]
                count += one
                bits &= bits - one
        runs.first[row + 1] = count >> one
    for run in range(runs.first[-1]):
        runs.starts[run], runs.ends[run] = places[2 * run], places[2 * run + 1]


@compiled
def _vote(
    values: NDArray[np.float32],
    places: NDArray[np.uint16],
    damping: Floats,
    sizes: NDArray[np.int64],
    first: NDArray[np.int64],
    least_areas: Floats,
    geometry: Geometry,
    found: NDArray[np.int16],
) -> None:
    rows, columns = places.shape
    # A bit for each column at which a row of the mask changes, and the votes as differences along a row.
    changes, differences = np.zeros((rows, columns // 64 + 1), np.uint64), np.zeros((rows, columns + 1), np.int16)
    counts, marked = np.zeros(rows, np.uint32), np.zeros(rows, np.uint32)
    runs, scratch = empty_runs(rows, columns), np.empty(rows * (columns + 2), np.uint32)
    level = float(values[rows // 4, 1 + columns // 10])
    slope, one, six = rows * columns / (4 * level + 1), np.uint64(1), np.uint64(6)
    for mask in range(len(sizes)):
        level = max(0.0, level - (sizes[mask] - sizes[max(mask - 1, 0)] - _NEAR / 2) / slope)
        level, slope = _keep_highest(sizes[mask], level, slope, values, damping[mask], counts)
        for row in range(rows):
            for rank in range(min(counts[row], marked[row]), max(counts[row], marked[row])):
                for column in (np.uint64(places[row, rank]), np.uint64(places[row, rank]) + one):
                    changes[row, column >> six] ^= one << (column & np.uint64(63))
            marked[row] = counts[row]
        _read_runs(changes, counts, runs, scratch)
        count = number_components(runs, columns, True, geometry.periodic)
        areas, won = component_areas(runs, count, geometry), np.zeros(count, np.int16)
        for least in least_areas[first[mask] : first[mask + 1]]:
            for owner in range(count):
                won[owner] += areas[owner] >= least
        for row in range(rows):
            for run in range(runs.first[row], runs.first[row + 1]):
                vote = won[runs.owners[run]]
                differences[row, runs.starts[run]] += vote
                differences[row, runs.ends[run]] -= vote
    for row in range(rows):
        so_far = np.int16(0)
        for place in range(columns):
            so_far += differences[row, place]
            found[row, place] = so_far
