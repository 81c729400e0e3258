"""The merge tree of a map of IVT, and for how much of its bar each cell's component is shaped like an AR."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.types import Bools, Floats, Maps
from ardask.kernels.compiled import compiled, inlined

RADIUS = 6371.0
LEVEL_STEP = 0.04  # in the logarithm of IVT
# Numbered from 1, so that 0 is a cell below them all. The last is beyond any IVT that is read.
LEVELS = np.append(0, 20 * np.exp(LEVEL_STEP * np.arange(200)))
UNIT, UNKNOWN = 10_000, 65_535  # packed: a persistence of 1, and a missing cell

Ramp = tuple[float, float]  # where a weight is 0, and where it is 1


class Ramps(NamedTuple):
    length: Ramp
    ratio: Ramp
    width: Ramp
    lat: Ramp
    ivt: Ramp


class Sphere(NamedTuple):
    """A cell adds its row's terms times its column's to five sums: area, the unit vector by area, |sin lat| by area."""

    rows: Floats
    columns: Floats
    periodic: bool


def sphere_of(grid: Grid) -> Sphere:
    (heights, widths), lat, lon = grid.sides(RADIUS), np.radians(grid.lat), np.radians(grid.lon)
    rows = np.column_stack([np.ones_like(lat), np.cos(lat), np.cos(lat), np.sin(lat), np.abs(np.sin(lat))])
    columns = np.column_stack([np.ones_like(lon), np.cos(lon), np.sin(lon), np.ones_like(lon), np.ones_like(lon)])
    return Sphere(rows * heights[:, None], columns * widths[:, None], bool(grid.periodic))


class Tree(NamedTuple):
    """A node is a component, from its own level down to just above its parent's. Node 0 stands for no component."""

    cells: NDArray[np.uint32]  # the node in which each cell first appears, with a border of one cell
    parents: NDArray[np.uint32]  # each comes after its children, or is 0
    levels: NDArray[np.uint8]
    sums: Floats  # as in a Sphere


# A logarithm for each cell would take as long as the sweep. A float's leading bits fix its level to within one.
_SHIFT = 18
_LEAST = LEVELS.astype(np.float32)
_LEAST = np.append(np.where(_LEAST < LEVELS, np.nextafter(_LEAST, np.float32(np.inf)), _LEAST), np.float32(np.nan))
_LEADING = (np.arange(2 ** (32 - _SHIFT), dtype=np.uint32) << _SHIFT).view(np.float32)
_LEVEL_BY_BITS = np.where(_LEADING > 0, np.searchsorted(_LEAST, _LEADING, "right") - 1, 0).astype(np.uint8)


def _distinct_neighbours() -> NDArray[np.uint8]:
    """For each pattern of a cell's 3 x 3 places, how many groups they form, and a place in each.

    Neighbours that touch each other are in one component already, so most cells need one look-up and not eight.
    """
    table = np.zeros((512, 5), np.uint8)
    for pattern, entry in enumerate(table):
        groups: list[set[int]] = []
        for place in (place for place in range(9) if pattern >> place & 1):
            around = {
                other for other in range(9) if abs(other // 3 - place // 3) < 2 and abs(other % 3 - place % 3) < 2
            }
            joined = {place}.union(*(group for group in groups if group & around))
            groups = [*(group for group in groups if not group & around), joined]
        entry[: 1 + len(groups)] = len(groups), *map(min, groups)
    return table


_NEIGHBOURS = _distinct_neighbours()


@compiled
def _sorted_by_level(field: Maps) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The cells' flat positions in a map with a border, from the lowest level up; and where each level's start."""
    levels, starts = np.zeros((len(field) + 2, field.shape[1] + 2), np.uint8), np.zeros(len(_LEAST) + 1, np.uint32)
    for row, values in enumerate(field):
        for column, bits in enumerate(values.view(np.uint32)):
            level = _LEVEL_BY_BITS[bits >> np.uint32(_SHIFT)]
            levels[row + 1, column + 1] = level + np.uint8(values[column] >= _LEAST[level + np.uint8(1)])
    for level in levels.ravel():
        starts[level] += np.uint32(1)
    starts, order = np.cumsum(starts).astype(np.uint32), np.empty(levels.size, np.uint32)
    for cell, level in enumerate(levels.ravel()):
        starts[level] -= np.uint32(1)
        order[starts[level]] = cell
    return order, starts


@compiled
def merge_tree(field: Maps, sphere: Sphere) -> Tree:
    """The tree of the 8-connected components of one map at all the levels, by one sweep from its highest cells down."""
    order, starts = _sorted_by_level(field)
    # Unsigned indices spare numba's check for negative ones.
    columns, width, most = np.uint32(field.shape[1]), np.uint32(field.shape[1] + 2), field.size + 1
    cells, count = np.zeros(len(order), np.uint32), np.uint32(1)
    parents, shortcuts, levels = np.empty(most, np.uint32), np.empty(most, np.uint32), np.empty(most, np.uint8)
    parents[0], levels[0] = 0, 0
    places = np.array([row * width + column for row in range(3) for column in range(3)], np.uint32)
    for level in range(len(LEVELS) - 1, 0, -1):
        first_of_level = count
        for cell in order[starts[level] : starts[level + 1]]:
            corner, pattern, node = np.uint32(cell - places[4]), np.uint32(0), np.uint32(0)
            for place in range(9):
                pattern |= np.uint32(np.uint32(cells[corner + places[place]] != 0) << place)
            for group in range(max(_NEIGHBOURS[pattern, 0], 1)):
                other = cells[corner + places[_NEIGHBOURS[pattern, 1 + group]]]
                while other and shortcuts[other] != other:
                    shortcuts[other] = shortcuts[shortcuts[other]]
                    other = shortcuts[other]
                if not group and other < first_of_level:
                    node, count = count, np.uint32(count + 1)
                    parents[node], shortcuts[node], levels[node] = 0, node, level
                other, node = min(other, node), max(other, node)
                if other and other != node:
                    parents[other] = shortcuts[other] = node
            cells[cell] = node
            if sphere.periodic and cell % width == 1:
                cells[cell + columns] = node
            elif sphere.periodic and cell % width == columns:
                cells[cell - columns] = node
    nodes, parents = cells.reshape((-1, np.int64(width))), parents[:count]
    return Tree(nodes, parents, levels[:count], _sums(nodes, parents, sphere))


@compiled
def _sums(nodes: NDArray[np.uint32], parents: NDArray[np.uint32], sphere: Sphere) -> Floats:
    sums, rows, columns = np.zeros((len(parents), 5)), sphere.rows, sphere.columns
    for row in range(len(rows)):
        for column in range(len(columns)):
            node = nodes[row + 1, column + 1]
            for term in range(5):
                sums[node, term] += rows[row, term] * columns[column, term]
    for node in range(1, len(parents)):
        for term in range(5):
            sums[parents[node], term] += sums[node, term]
    return sums


@inlined
def _ramp(value: float, ramp: Ramp) -> float:
    return min(max((value - ramp[0]) / (ramp[1] - ramp[0]), 0.0), 1.0)


@compiled
def shapes(tree: Tree, ramps: Ramps) -> tuple[Floats, Floats]:
    """For each node, the product of the four ramps that no level bears on; and the cosine of its latitude."""
    weights, cosines = np.zeros(len(tree.sums)), np.empty(len(tree.sums))
    for node in range(len(weights)):
        area, x, y, z, polar = tree.sums[node]
        length = max(RADIUS * np.sqrt(12 * max(1 - (x * x + y * y + z * z) / area**2, 0)), 1)
        width, sine = area / length, min(polar / area, 1)
        cosines[node] = max(np.sqrt(1 - sine**2), 1e-9)
        weight = _ramp(length, ramps.length) * _ramp(length / width, ramps.ratio) * _ramp(width, ramps.width)
        if weight:
            weights[node] = weight * _ramp(np.degrees(np.arcsin(sine)), ramps.lat)
    return weights, cosines


@compiled
def strength(level: int, cosine: float, ramps: Ramps) -> float:
    """The fifth ramp."""
    return _ramp(LEVELS[level] / cosine, ramps.ivt)


@compiled
def _beside_missing(tree: Tree, missing: Bools) -> Bools:
    """Whether each node touches a missing cell."""
    touches = np.zeros(len(tree.parents), np.bool_)
    for row, column in np.argwhere(missing):
        for place in range(9):
            touches[tree.cells[row + place // 3, column + place % 3]] = True
    for node in range(1, len(touches)):
        touches[tree.parents[node]] |= touches[node]
    return touches


@compiled
def persistence(field: Maps, sphere: Sphere, ramps: Ramps, least: int) -> NDArray[np.uint16]:
    """Each cell's persistence, packed and rounded down.

    A component that touches missing cells adds nothing. Where it might have, a cell under ``least`` is unknown.
    """
    tree, missing = merge_tree(field, sphere), np.isnan(field)
    (weights, cosines), count, has_missing = shapes(tree, ramps), len(tree.parents), missing.any()
    is_open = _beside_missing(tree, missing) if has_missing else np.zeros(count, np.bool_)
    totals, is_doubtful, packed = np.zeros(count), np.zeros(count, np.bool_), np.zeros(count, np.uint16)
    for node in range(count - 1, 0, -1):
        parent = tree.parents[node]
        totals[node], is_doubtful[node] = totals[parent], is_doubtful[parent]
        if weights[node] or is_open[node]:
            for level in range(tree.levels[parent] + 1, tree.levels[node] + 1):
                strong = strength(level, cosines[node], ramps)
                if is_open[node]:
                    is_doubtful[node] |= strong > 0
                else:
                    totals[node] += weights[node] * strong
        value = min(int(totals[node] * LEVEL_STEP * UNIT + 1e-6), UNKNOWN - 1)
        packed[node] = UNKNOWN if is_doubtful[node] and value < least else value
    found = np.empty(field.shape, np.uint16)
    for row in range(len(field)):
        for column in range(field.shape[1]):
            found[row, column] = UNKNOWN if missing[row, column] else packed[tree.cells[row + 1, column + 1]]
    return found


class Bar(NamedTuple):
    """A peak's component, from the level at which it appears until it joins that of a higher peak."""

    peak: int  # the flat position of its highest cell
    birth: int  # its highest level's number
    weights: Floats  # at each of its levels, falling


def bars(field: Maps, sphere: Sphere, ramps: Ramps) -> list[Bar]:
    """The bars of one map. As in ``persistence``, a component that touches missing cells has no weight."""
    tree = merge_tree(field, sphere)
    (weights, cosines), nodes = shapes(tree, ramps), tree.cells[1:-1, 1:-1].ravel()
    weights[_beside_missing(tree, np.isnan(field))] = 0
    # Cells are ranked from the highest, so that of two components the elder has the lower rank.
    cells, ranks = np.argsort(-field.ravel(), kind="stable"), np.full(len(weights), field.size)
    np.minimum.at(ranks, nodes[cells], np.arange(field.size))
    births: dict[int, int] = {}
    along: dict[int, list[float]] = {}
    for node, parent in enumerate(tree.parents.tolist()[1:], 1):
        ranks[parent] = min(ranks[parent], ranks[node])
        if levels := range(tree.levels[node], tree.levels[parent], -1):
            births.setdefault(peak := int(cells[ranks[node]]), levels[0])
            along.setdefault(peak, []).extend(weights[node] * strength(one, cosines[node], ramps) for one in levels)
    return [Bar(peak, birth, np.array(along[peak])) for peak, birth in births.items()]
