"""Percentiles of any number of values, from counts in bins of nearly equal relative width.

A value's bin is the leading bits of its float. Bin 0 is for what is missing, and bin 1 for 0 or less.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Floats, Maps, Rows
from ardask.kernels.compiled import compiled, inlined

BITS = 8  # of the mantissa, so that no bin is 0.4 % wide
MONTHS = 12
_LOWEST, _OCTAVES = 2.0**-10, 24
_BINS = 2 + (_OCTAVES << BITS)
_FIRST_EXPONENT = int(np.float32(_LOWEST).view(np.int32)) >> 23
_TOGETHER = 8  # steps

Counts = NDArray[np.uint32]


class Tails(NamedTuple):
    """The upper ends of the histograms of each month and cell."""

    totals: NDArray[np.int64]  # (month, cell): of all the known values
    lows: NDArray[np.int64]  # the lowest bin that is kept
    sizes: NDArray[np.int64]
    counts: Counts  # of the kept bins, one histogram after another


def no_tails(cells: int) -> Tails:
    totals, lows, sizes = np.zeros((3, MONTHS, cells), np.int64)
    return Tails(totals, lows, sizes, np.zeros(0, np.uint32))


@cache
def bin_bounds(bits: int = BITS) -> Floats:
    """The lower and upper bound of each bin."""
    edges = (np.arange((_OCTAVES << bits) + 1, dtype=np.int32) + (_FIRST_EXPONENT << bits)) << (23 - bits)
    return np.vstack([np.zeros((2, 2)), np.column_stack([edges[:-1], edges[1:]]).view(np.float32)])


@compiled
def find_bins(values: Maps, signs: Floats, bits: int, bins: NDArray[Any]) -> None:
    """Put into a flat array the bin of each value, times its row's sign."""
    columns, highest = values.shape[1], np.int32((_OCTAVES << bits) + 1)
    shift, before = np.int32(23 - bits), np.int32((_FIRST_EXPONENT << bits) - 2)
    for row in range(len(values)):
        own, sign, into = values[row], np.float32(signs[row]), bins[row * columns : (row + 1) * columns]
        for column in range(columns):
            value = np.float32(sign * own[column])
            found = min(max(np.int32((value.view(np.int32) >> shift) - before), np.int32(1)), highest)
            into[column] = found if value == value else 0


@compiled
def with_steps(old: Tails, bins: NDArray[np.uint16], months: Rows, needed: Rows) -> Tails:
    """The tails with these (step, cell) ``bins`` added. Of each month only the ``needed`` highest values stay."""
    cells = bins.shape[1]
    new = Tails(old.totals.copy(), old.lows.copy(), old.sizes.copy(), np.empty(MONTHS * cells * _BINS, np.uint32))
    histogram, read, written = np.zeros(_BINS, np.uint32), 0, 0
    for month in range(MONTHS):
        steps = np.flatnonzero(months == month)
        series = _by_cell(bins, steps)
        for cell in range(cells):
            low, size, top = old.lows[month, cell], old.sizes[month, cell], np.uint16(0)
            _add(old.counts[read : read + size], histogram[low:])
            own = series[cell]
            for step in range(len(own)):
                histogram[own[step]] += np.uint32(1)
            for step in range(len(own)):
                top = max(top, own[step])
            new.totals[month, cell] += len(steps) - histogram[0]
            low = end = max(low + size, int(top) + 1)
            left = min(needed[month], new.totals[month, cell])
            while left > 0:
                low -= 1
                left -= histogram[np.uint32(low)]
            _clear(new.counts[written : written + end - low])
            _add(histogram[low:end], new.counts[written:])
            _clear(histogram[:end])
            new.lows[month, cell], new.sizes[month, cell] = low, end - low
            read, written = read + size, written + end - low
    return Tails(new.totals, new.lows, new.sizes, new.counts[:written])


@compiled
def _by_cell(bins: NDArray[np.uint16], steps: Rows) -> NDArray[np.uint16]:
    """The bins as (cell, step), turned a few steps at a time, which stay in the processor's cache."""
    series = np.empty((bins.shape[1], len(steps)), np.uint16)
    for first in range(0, len(steps), _TOGETHER):
        few = steps[first : first + _TOGETHER].astype(np.uint64)
        for cell in range(bins.shape[1]):
            for place in range(len(few)):
                series[cell, np.uint64(first + place)] = bins[few[place], cell]
    return series


# numba's own arithmetic on slices takes several times as long as these loops.
@inlined
def _add(counts: Counts, into: Counts) -> None:
    for place in range(len(counts)):
        into[place] += counts[place]


@inlined
def _clear(counts: Counts) -> None:
    for place in range(len(counts)):
        counts[place] = 0


@compiled
def monthly_percentiles(tails: Tails, reach: int, shares: Floats, is_hazen: bool, least: Rows, bounds: Floats) -> Maps:
    """Percentiles as (month, share, cell), pooled with ``reach`` months each side. NaN with under ``least`` values."""
    cells = tails.totals.shape[1]
    found = np.full((MONTHS, len(shares), cells), np.nan, np.float32)
    ends, pooled = tails.sizes.ravel().cumsum().reshape(MONTHS, cells), np.zeros(_BINS, np.uint32)
    for cell, month in np.ndindex(cells, MONTHS):
        total, lowest, end = 0, _BINS, 0
        for other in range(month - reach, month + reach + 1):
            own = other % MONTHS, cell
            low, size = tails.lows[own], tails.sizes[own]
            _add(tails.counts[ends[own] - size : ends[own]], pooled[low:])
            total, lowest, end = total + tails.totals[own], min(lowest, low), max(end, low + size)
        if total and total >= least[month]:
            percentiles(pooled[:end], total, shares, is_hazen, bounds, found[month, :, cell])
        _clear(pooled[lowest:end])
    return found


@compiled
def percentiles(
    counts: NDArray[Any], total: int, shares: Floats, is_hazen: bool, bounds: Floats, into: NDArray[Any]
) -> None:
    """Put a histogram's percentiles ``into`` an array. The ``shares`` rise; bins below the lowest may be empty."""
    place, passed = len(counts), 0
    for number in range(len(shares) - 1, -1, -1):
        position = total * shares[number] - 0.5 if is_hazen else (total - 1) * shares[number]
        from_top = min(max(total - 1 - position, 0), total - 1)
        while passed <= int(from_top):
            place -= 1
            passed += counts[np.uint32(place)]
        upper = lower = _within(bounds[place], counts[place], passed - int(from_top) - 1)
        if passed > int(from_top) + 1:
            lower = _within(bounds[place], counts[place], passed - int(from_top) - 2)
        elif from_top % 1:
            below = place - 1
            while not counts[below]:
                below -= 1
            lower = _within(bounds[below], counts[below], counts[below] - 1)
        into[number] = upper + from_top % 1 * (lower - upper)


@inlined
def _within(bounds: Floats, count: int, rank: int) -> float:
    """A bin's values are taken to be spread evenly over it."""
    return bounds[0] + (bounds[1] - bounds[0]) * (rank + 0.5) / count
