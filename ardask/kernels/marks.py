"""Values that stand for no data, though nothing declares them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Floats, Maps, Mask
from ardask.kernels.compiled import compiled, inlined


class Bounds(NamedTuple):
    """In a quantity's own units."""

    low: np.float32  # of what is usual
    high: np.float32
    floor: np.float32  # a plateau at or below this is suspect, as is one of 0, 99 or ``blank``
    blank: np.float32  # what a value that was never written unpacks to
    spike: np.float32  # 999 is suspect if the next cell differs by more
    strong: np.float32  # one cell of this size shows that a map's units are not too small


@inlined
def _is_suspect(value: float, right: float, further: float, above: float, bounds: Bounds) -> Any:
    """With no branch, so that a loop over it is vectorised."""
    size = abs(value)
    is_flat = ((value == right) & (value == further)) | (value == above)
    is_fill = (value == 0) | (value <= bounds.floor) | (value == bounds.blank) | ((size >= 98.9) & (size < 100))
    is_nines = (size >= 998.5) & (size < 1000) & ((abs(value - right) > bounds.spike) | is_flat)
    return (value < bounds.low) | (value > bounds.high) | is_nines | (is_flat & is_fill)


@compiled
def are_plain(maps: Maps, bounds: Bounds) -> Mask:
    """Whether each map has a strong cell and no suspect one, and so needs no closer look."""
    plain = np.empty(len(maps), np.bool_)
    for step, field in enumerate(maps):
        suspect, strong = False, False
        for row in range(len(field)):
            values, above = field[row], field[row + 1 if row + 1 < len(field) else row - 1]
            for column in range(len(values) - 2):
                suspect |= _is_suspect(values[column], values[column + 1], values[column + 2], above[column], bounds)
                strong |= abs(values[column]) >= bounds.strong
            for column in range(max(len(values) - 2, 0), len(values)):
                suspect |= _is_suspect(values[column], values[column - 1], np.nan, above[column], bounds)
        plain[step] = strong and not suspect
    return plain


@compiled
def suspects(field: Maps, bounds: Bounds) -> Maps:
    """The value of each suspect cell of one map."""
    (rows, columns), found, count = field.shape, np.empty(field.size, np.float32), 0
    for row in range(rows):
        values, above = field[row], field[row + 1 if row + 1 < rows else row - 1]
        for column in range(columns):
            way = 1 if column + 2 < columns else -1
            if _is_suspect(values[column], values[column + way], values[column + 2 * way], above[column], bounds):
                found[count], count = values[column], count + 1
    return found[:count]


@compiled
def surroundings(field: Maps, value: np.float32) -> tuple[int, int, Floats]:
    """How many cells have this value; how many of those lie between two more; and the steps to other known values."""
    (rows, columns), cells, flat, jumps = field.shape, 0, 0, [0.0][:0]
    for row in range(rows):
        for column in range(columns):
            if field[row, column] == value:
                south, north = field[abs(row - 1), column], field[row + 1 if row + 1 < rows else row - 1, column]
                west, east = field[row, abs(column - 1)], field[row, column + 1 if column + 1 < columns else column - 1]
                cells += 1
                flat += (south == value and north == value) or (west == value and east == value)
                for other in (south, north, west, east):
                    if other != value and not np.isnan(other):
                        jumps.append(abs(np.float64(other) - value))
    return cells, flat, np.array(jumps)


def distinct(values: NDArray[np.float32], most: int) -> NDArray[np.float32]:
    """The commonest, and among equals the largest in size."""
    found, counts = np.unique(values, return_counts=True)
    return found[np.lexsort((-np.abs(found), -counts))[:most]]
