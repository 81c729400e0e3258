"""A field's sums inside and outside ARs, and each cell's highest values. Maps are flat."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Floats, Maps, Numbers, Rows
from ardask.kernels.compiled import compiled

SUMS = TOTAL, AR_TOTAL, TIME, AR_TIME, WET = range(5)
STEADY, RISING, FALLING, MIXED = range(4)
CANDIDATE = np.dtype([("cell", "<u4"), ("value", "<f4"), ("share", "<f4")])
Candidates = NDArray[np.void]


@compiled
def count_tags(numbers: Numbers, tagged: Maps) -> None:
    """One unknown tag makes a count NaN. To keep only the values that another tag decides would favour ARs."""
    for cell in range(len(numbers)):
        tagged[cell] += np.float32(numbers[cell] > 0) if numbers[cell] >= 0 else np.float32(np.nan)


@compiled
def trend(before: Maps, after: Maps) -> int:
    """Which ways a sample of the cells change, beyond what packing could do."""
    rise, fall = 0.0, 0.0
    for cell in range(0, len(after), len(after) // 5000 + 1):
        change = after[cell] - before[cell]
        rise, fall = rise + (change if change > 0 else 0), fall - (change if change < 0 else 0)
    return RISING * (rise > 0.02 * fall) + FALLING * (fall > 0.02 * rise)


@compiled
def add_step(values: Maps, shares: Maps, weight: np.float32, wet: np.float32, sums: Maps) -> None:
    """``values`` are for a usual time, and this step has so many of those."""
    total, ar_total, time, ar_time, wets = sums[TOTAL], sums[AR_TOTAL], sums[TIME], sums[AR_TIME], sums[WET]
    nothing, one = np.float32(0), np.float32(1)
    for cell in range(len(values)):
        counts = (values[cell] == values[cell]) & (shares[cell] == shares[cell])
        total[cell] += weight * values[cell] if counts else nothing
        time[cell] += weight if counts else nothing
        wets[cell] += one if counts & (values[cell] > wet) else nothing
    for cell in range(len(values)):
        if shares[cell] > 0 and values[cell] == values[cell]:
            ar_total[cell] += weight * values[cell] * shares[cell]
            ar_time[cell] += weight * shares[cell]


@compiled
def object_totals(numbers: Numbers, count: int, values: Maps, shares: Maps, tagged: Maps, areas: Floats) -> Floats:
    """For each object of one step, its part of the values times their areas, and the highest of those values."""
    found = np.zeros((2, count))
    found[1] = -np.inf
    for cell in range(len(numbers)):
        if numbers[cell] > 0 and not np.isnan(values[cell] + shares[cell]):
            found[0, numbers[cell] - 1] += areas[cell] * values[cell] * shares[cell] / tagged[cell]
            found[1, numbers[cell] - 1] = max(found[1, numbers[cell] - 1], values[cell])
    return found


@compiled
def add_candidates(values: Maps, shares: Maps, least: Maps, into: Candidates) -> int:
    """Put ``into`` an array the values that may be among their cell's highest. Returns how many there are."""
    count = 0
    for cell in range(len(values)):
        if values[cell] >= least[cell] and shares[cell] == shares[cell]:
            into[count]["cell"], into[count]["value"], into[count]["share"] = cell, values[cell], shares[cell]
            count += 1
    return count


@compiled
def still_high(candidates: Candidates, least: Maps) -> Candidates:
    high, count = np.empty_like(candidates), 0
    for one in range(len(candidates)):
        high[count] = candidates[one]
        count += candidates[one]["value"] >= least[candidates[one]["cell"]]
    return high[:count].copy()


@compiled
def by_cell(candidates: Candidates, first: int, cells: int) -> tuple[Candidates, Rows]:
    """The candidates sorted by cell, and where each of so many cells from the ``first`` begins."""
    starts = np.zeros(cells + 2, np.intp)
    for one in range(len(candidates)):
        starts[candidates[one]["cell"] - first + 2] += 1
    starts, ordered = starts.cumsum(), np.empty_like(candidates)
    for one in range(len(candidates)):
        place = candidates[one]["cell"] - first + 1
        ordered[starts[place]] = candidates[one]
        starts[place] += 1
    return ordered, starts[:-1]


@compiled
def _nth_highest(values: Maps, heap: Maps) -> float:
    """n is the length of the ``heap``, whose root is the lowest that it holds."""
    heap[:] = -np.inf
    for value in values:
        if value > heap[0]:
            place = 0
            while 2 * place + 1 < len(heap):
                child = 2 * place + 1
                child += child + 1 < len(heap) and heap[child + 1] < heap[child]
                if heap[child] >= value:
                    break
                heap[place], place = heap[child], child
            heap[place] = value
    return heap[0]


@compiled
def highest(values: Maps, shares: Maps, starts: Rows, counts: Rows) -> Floats:
    """Of so many of each cell's highest values, with their ties: the least, their sum, the AR's, and its mean share.

    They are NaN for a cell with fewer.
    """
    found, heap = np.full((4, len(counts)), np.nan), np.empty(counts.max(), np.float32)
    for cell, count in enumerate(counts):
        if 0 < count <= starts[cell + 1] - starts[cell]:
            least = _nth_highest(values[starts[cell] : starts[cell + 1]], heap[:count])
            total, ar_total, ar_count, held = 0.0, 0.0, 0.0, 0
            for place in range(starts[cell], starts[cell + 1]):
                if values[place] >= least:
                    total, ar_total = total + values[place], ar_total + values[place] * shares[place]
                    ar_count, held = ar_count + shares[place], held + 1
            found[0, cell], found[1, cell], found[2, cell], found[3, cell] = least, total, ar_total, ar_count / held
    return found
