"""Connected components of a map, found among its runs: a row's unbroken stretches, which are far fewer than cells."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import EARTH_RADIUS, Grid
from ardask.core.types import Bools, Floats
from ardask.kernels.compiled import compiled, inlined

Indices = NDArray[np.uint32]  # Unsigned, which spares numba's check for negative ones.


class Geometry(NamedTuple):
    """A cell's area is its row's height times its column's width."""

    heights: Floats
    edges: Floats  # the widths, summed up to each column and past the last
    periodic: bool


def geometry_of(grid: Grid, radius: float = EARTH_RADIUS) -> Geometry:
    heights, widths = grid.sides(radius)
    return Geometry(heights, np.append(0, widths.cumsum()), bool(grid.periodic))


class Runs(NamedTuple):
    """A map's runs, in reading order. Row r has the runs from ``first[r]`` up to ``first[r + 1]``."""

    first: Indices
    starts: Indices
    ends: Indices  # the column after the last
    owners: Indices  # the component of each, numbered from 0 in reading order


@compiled
def empty_runs(rows: int, columns: int) -> Runs:
    """Runs with room for those of any map of this size."""
    most = rows * (columns // 2 + 1) + 1
    return Runs(
        np.zeros(rows + 1, np.uint32), np.empty(most, np.uint32), np.empty(most, np.uint32), np.empty(most, np.uint32)
    )


@inlined
def _join(parents: Indices, one: Any, other: Any) -> None:
    """Every run's parent comes before it, or is itself."""
    while parents[one] != one:
        parents[one] = parents[parents[one]]
        one = parents[one]
    while parents[other] != other:
        other = parents[other]
    parents[max(one, other)] = min(one, other)


@compiled
def number_components(runs: Runs, columns: int, diagonal: bool, periodic: bool) -> int:
    """Set the runs' ``owners``, and return how many there are."""
    first, starts, ends, owners = runs
    one, reach = np.uint32(1), np.uint32(diagonal)
    above, above_end = np.uint32(0), np.uint32(0)
    for row in range(len(first) - 1):
        begin, end = first[row], first[row + 1]
        candidate = above
        for run in range(begin, end):
            left, right, owners[run] = starts[run], ends[run] + reach, run
            while candidate < above_end and ends[candidate] + reach <= left:
                candidate = np.uint32(candidate + one)
            if candidate < above_end and starts[candidate] < right:
                owners[run] = owners[candidate]
                while candidate + one < above_end and starts[candidate + one] < right:
                    candidate = np.uint32(candidate + one)
                    _join(owners, candidate, np.uint32(run))
        if periodic and begin < end:
            last = np.uint32(end - one)
            if starts[begin] == 0 and ends[last] == columns:
                _join(owners, begin, last)
            if diagonal and above < above_end:
                if starts[begin] == 0 and ends[above_end - one] == columns:
                    _join(owners, begin, np.uint32(above_end - one))
                if starts[above] == 0 and ends[last] == columns:
                    _join(owners, above, last)
        above, above_end = begin, end
    count = 0
    for run in range(first[-1]):
        parent = owners[run]
        owners[run] = count if parent == run else owners[parent]
        count += parent == run
    return count


@compiled
def components(mask: Bools, diagonal: bool, periodic: bool) -> tuple[Runs, int]:
    rows, columns = mask.shape
    first, count = np.zeros(rows + 1, np.uint32), np.uint64(0)
    changes = np.empty(rows * (columns + 2), np.uint32)
    for row in range(rows):
        cells, inside = mask[row], False
        for column in range(columns):
            if cells[column] != inside:
                changes[count], inside = column, not inside
                count += np.uint64(1)
        changes[count] = columns
        count += np.uint64(inside)
        first[row + 1] = count // np.uint64(2)
    runs = Runs(first, changes[0:count:2].copy(), changes[1:count:2].copy(), np.empty(first[-1], np.uint32))
    return runs, number_components(runs, columns, diagonal, periodic)


@compiled
def component_areas(runs: Runs, count: int, geometry: Geometry) -> Floats:
    areas = np.zeros(count)
    for row, height in enumerate(geometry.heights):
        for run in range(runs.first[row], runs.first[row + 1]):
            areas[runs.owners[run]] += height * (geometry.edges[runs.ends[run]] - geometry.edges[runs.starts[run]])
    return areas


@compiled
def paint(runs: Runs, values: NDArray[Any], canvas: NDArray[Any]) -> None:
    """Give the cells of each component its value, unless that is 0."""
    for row in range(len(canvas)):
        for run in range(runs.first[row], runs.first[row + 1]):
            value = values[runs.owners[run]]
            if value:
                canvas[row, runs.starts[run] : runs.ends[run]] = value


def numbered(runs: Runs, count: int, shape: tuple[int, ...]) -> NDArray[np.int32]:
    """A map of the components, numbered from 1."""
    paint(runs, np.arange(1, count + 1), numbers := np.zeros(shape, np.int32))
    return numbers


def number_objects(mask: Bools, periodic: bool) -> NDArray[np.int32]:
    """The 8-connected components, numbered from 1."""
    return numbered(*components(np.ascontiguousarray(mask), True, bool(periodic)), mask.shape)


@compiled
def component_strengths(runs: Runs, count: int, geometry: Geometry, field: NDArray[Any]) -> Floats:
    """The highest value in each component, and its mean by area. Both are NaN if a cell is."""
    found, areas = np.zeros((count, 2)), component_areas(runs, count, geometry)
    for row, height in enumerate(geometry.heights):
        for run in range(runs.first[row], runs.first[row + 1]):
            owner = runs.owners[run]
            for column in range(runs.starts[run], runs.ends[run]):
                value, width = field[row, column], geometry.edges[column + 1] - geometry.edges[column]
                found[owner, 0] = np.maximum(found[owner, 0], value)
                found[owner, 1] += value * height * width / areas[owner]
    return found


@compiled
def beside(runs: Runs, count: int, others: Bools, periodic: bool, border: NDArray[np.bool_]) -> Bools:
    """Whether each component is on or next to the other cells, or meets the south, north, west or east border."""
    rows, columns = others.shape
    found, are_any = np.zeros(count, np.bool_), others.any()
    for row in range(rows):
        for run in range(runs.first[row], runs.first[row + 1]):
            start, end, owner = np.int64(runs.starts[run]), np.int64(runs.ends[run]), runs.owners[run]
            meets = (row == 0, row == rows - 1, start == 0, end == columns)
            for side in range(4):
                found[owner] |= border[side] and meets[side]
            for column in range(start - 1, end + 1 if are_any and not found[owner] else start - 1):
                if periodic or 0 <= column < columns:
                    found[owner] |= others[max(row - 1, 0) : row + 2, column % columns].any()
    return found


def overlaps(earlier: Runs, later: Runs, geometry: Geometry) -> NDArray[np.int32]:
    """The pairs of components of two maps that share a cell, in falling order of the area that they share."""
    keys, pieces = _shared_pieces(earlier, later, geometry)
    keys, places = np.unique(keys, return_inverse=True)
    pairs = np.column_stack(np.divmod(keys, 2**32)).astype(np.int32)
    return pairs[np.argsort(-np.bincount(places, pieces, len(keys)), kind="stable")]


@compiled
def _shared_pieces(earlier: Runs, later: Runs, geometry: Geometry) -> tuple[NDArray[np.int64], Floats]:
    """For each stretch of a row that lies in both, its two components as one number, and its area."""
    most = len(earlier.starts) + len(later.starts)
    keys, areas, count = np.empty(most, np.int64), np.empty(most), 0
    for row, height in enumerate(geometry.heights):
        one, other = np.int64(earlier.first[row]), np.int64(later.first[row])
        while one < earlier.first[row + 1] and other < later.first[row + 1]:
            start, end = max(earlier.starts[one], later.starts[other]), min(earlier.ends[one], later.ends[other])
            if start < end:
                keys[count] = np.int64(earlier.owners[one]) * 2**32 + later.owners[other]
                areas[count] = height * (geometry.edges[end] - geometry.edges[start])
                count += 1
            if earlier.ends[one] == end:
                one += 1
            else:
                other += 1
    return keys[:count], areas[:count]


@compiled
def filled(mask: Bools, diagonal: bool, periodic: bool) -> Bools:
    """The mask with each part of its background that reaches no edge. ``diagonal`` is for the background."""
    (rows, columns), (runs, count) = mask.shape, components(~mask, diagonal, periodic)
    is_enclosed = np.ones(count, np.bool_)
    for row in range(rows):
        for run in range(runs.first[row], runs.first[row + 1]):
            if row == 0 or row == rows - 1 or (not periodic and (runs.starts[run] == 0 or runs.ends[run] == columns)):
                is_enclosed[runs.owners[run]] = False
    whole = mask.copy()
    paint(runs, is_enclosed, whole)
    return whole
