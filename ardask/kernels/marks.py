"""Values that stand for no data, though nothing declares them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Floats, Maps
from ardask.kernels.compiled import compiled, inlined


class Bounds(NamedTuple):
    """The limits by which a value is suspect, in its quantity's own units."""

    low: np.float32  # of what is usual
    high: np.float32
    floor: np.float32  # a plateau at or below this is suspect, as is one of 0, 99 or ``blank``
    blank: np.float32  # what a value that was never written unpacks to
    spike: np.float32  # 999 is suspect if the next cell differs by more
    strong: np.float32  # one cell of this size shows that a map's units are not too small


_F32 = np.float32  # Constants of another type would widen every value, and halve the speed.


@inlined
def _is_suspect(value: Any, right: Any, further: Any, above: Any, bounds: Bounds) -> Any:
    """It has no branch, so that a loop over it is vectorised."""
    size = abs(value)
    is_flat = ((value == right) & (value == further)) | (value == above)
    is_99 = (size == _F32(99)) | (size == _F32(99.9)) | (size == _F32(99.99))
    is_fill = (value == _F32(0)) | (value <= bounds.floor) | (value == bounds.blank) | is_99
    is_nines = (size >= _F32(998.5)) & (size < _F32(1000)) & ((abs(value - right) > bounds.spike) | is_flat)
    return (value < bounds.low) | (value > bounds.high) | is_nines | (is_flat & is_fill)


@compiled
def _look_along(values: Maps, above: Maps, bounds: Bounds, flags: Bools) -> tuple[bool, bool]:
    """Flag a row's suspect cells. Returns whether it has one, and a strong one."""
    right, further, suspect, strong = values[1:], values[2:], False, False
    for column in range(len(further)):
        flags[column] = own = _is_suspect(values[column], right[column], further[column], above[column], bounds)
        suspect |= own
        strong |= abs(values[column]) >= bounds.strong
    for column in range(len(further), len(values)):
        flags[column] = _is_suspect(values[column], values[column - 1], values[column - 2], above[column], bounds)
        suspect |= flags[column]
    return suspect, strong


@compiled
def suspects(field: Maps, limits: Maps) -> tuple[Maps, bool]:
    """The value of each suspect cell of one map, and whether it has a strong one. ``limits`` are its ``Bounds``."""
    bounds, (rows, columns) = Bounds(limits[0], limits[1], limits[2], limits[3], limits[4], limits[5]), field.shape
    found, count, is_strong = np.empty(0, np.float32), 0, False
    flags = np.zeros(8 * (columns // 8 + 1), np.bool_)
    eights = flags.view(np.uint64)
    for row in range(rows):
        suspect, strong = _look_along(field[row], field[row + 1 if row + 1 < rows else row - 1], bounds, flags)
        is_strong |= strong
        if suspect and not len(found):
            found = np.empty(field.size, np.float32)
        for eight in range(len(eights) if suspect else 0):
            for column in range(8 * eight, 8 * eight + 8 if eights[eight] else 0):
                if flags[column]:
                    found[count], count = field[row, column], count + 1
    return found[:count], is_strong


@compiled
def are_mere_ties(field: Maps, ordered: Maps, low: float, high: float) -> bool:
    """Whether all these sorted suspect values are within the limits and scattered, as those of packed data are.

    Most cells of a plateau are suspects, and few of a value that only ties with its neighbours by chance.
    """
    cells, first = field.ravel(), 0
    for end in range(1, len(ordered) + 1):
        if end == len(ordered) or ordered[end] != ordered[first]:
            value, count = ordered[first], np.int32(0)
            if not low <= value <= high:
                return False
            for place in range(len(cells)):
                count = np.int32(count + (cells[place] == value))
            if 2 * (end - first) >= count:
                return False
            first = end
    return True


@compiled
def _has(values: Maps, value: np.float32) -> bool:
    found = False
    for column in range(len(values)):
        found |= values[column] == value
    return found


@compiled
def surroundings(field: Maps, value: np.float32) -> tuple[int, int, Floats, Floats]:
    """How many cells have this value, and how many of those lie between two more.

    Then the jumps to other known values: from all those cells, and from those that have another beside them.
    """
    (rows, columns), cells, flat, jumps, rims = field.shape, 0, 0, [0.0][:0], [0.0][:0]
    for row in range(rows):
        for column in range(columns if _has(field[row], value) else 0):
            if field[row, column] == value:
                south, north = field[abs(row - 1), column], field[row + 1 if row + 1 < rows else row - 1, column]
                west, east = field[row, abs(column - 1)], field[row, column + 1 if column + 1 < columns else column - 1]
                cells += 1
                flat += (south == value and north == value) or (west == value and east == value)
                for other, opposite in ((south, north), (north, south), (west, east), (east, west)):
                    if other != value and not np.isnan(other):
                        jumps.append(abs(np.float64(other) - value))
                        # A steep slope that passes through the value is no cliff.
                        is_slope = other < value < opposite or other > value > opposite
                        if value in (south, north, west, east):
                            rims.append(0.0 if is_slope else jumps[-1])
    return cells, flat, np.array(jumps), np.array(rims)


def distinct(values: NDArray[np.float32], most: int) -> Iterator[tuple[np.float32, int]]:
    """The commonest values with their counts, and among equals the largest in size."""
    found, counts = np.unique(values, return_counts=True)
    order = np.lexsort((-np.abs(found), -counts))[:most]
    return zip(found[order], counts[order].tolist(), strict=True)


@inlined
def _may_be_mark(value: np.float32, low: np.float32, high: np.float32, blank: np.float32) -> bool:
    size = abs(value)
    is_nines = (value == np.float32(-99)) | (value == np.float32(-99.9)) | (value == np.float32(-99.99))
    is_nines |= (size == np.float32(999)) | (size == np.float32(999.9))
    is_nines |= (size == np.float32(9999)) | (size == np.float32(9999.9))
    return bool(is_nines | (value == 0) | (value == blank) | (value < low) | (value > high))


@compiled
def possible_marks(values: Maps, low: np.float32, high: np.float32, blank: np.float32) -> Maps:
    """The values that are out of these limits, or are zero, blank or nines."""
    found, count = np.empty(len(values), np.float32), 0
    for start in range(0, len(values), 1024):
        # A stretch is first only counted, which the compiler can vectorise.
        stretch, hits = values[start : start + 1024], np.int32(0)
        for place in range(len(stretch)):
            hits = np.int32(hits + _may_be_mark(stretch[place], low, high, blank))
        for value in stretch[: len(stretch) if hits else 0]:
            if _may_be_mark(value, low, high, blank):
                found[count], count = value, count + 1
    return found[:count]
