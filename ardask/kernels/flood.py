"""Greyscale reconstruction as one flood, and the two features that are made of it.

They share a file because numba's cache does not notice a change in a callee that lives in another.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Bools
from ardask.kernels.compiled import compiled

TOP = 60  # kg m-2: the highest level of the filter, the images and the curves
FINEST_LEVEL_STEP = 0.001

LevelNumbers = NDArray[np.uint16]
Positions = NDArray[np.uint32]  # flat positions in a field with a border


def level_count(step: float) -> int:
    """How many levels lie above 0."""
    count = round(TOP / step) if FINEST_LEVEL_STEP <= step <= TOP else 0
    if not abs(count * step - TOP) < 1e-9:
        raise ArdaskError(f"the step must divide {TOP} and be at least {FINEST_LEVEL_STEP}, but it is {step}")
    return count


def region_filter(fields: NDArray[Any], anchors: Bools, step: float) -> NDArray[np.float64]:
    """For each cell of (time, lat, lon), the highest level above which it is joined to an anchor."""
    return _region_filter(np.ascontiguousarray(fields, np.float32), _padded_cells(anchors), level_count(step))


def evolution_curves(fields: NDArray[Any], source_cells: Bools, coast: Bools) -> NDArray[np.float32]:
    """For levels 1..60, the share of the box in the eldest component that links source and coast."""
    # A path from the source meets the coast first at its rim, so the cells behind it need no watching.
    shore = rim(coast) | (coast & source_cells)
    return _evolution_curves(
        np.ascontiguousarray(fields, np.float32), _padded_cells(source_cells), _padded_cells(shore)
    )


def rim(mask: Bools) -> Bools:
    """The cells of a mask that have a neighbour outside it."""
    around = np.pad(mask, 1, mode="edge")
    return mask & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])


def _padded_cells(mask: Bools) -> Positions:
    return np.flatnonzero(np.pad(mask, 1)).astype(np.uint32)


@compiled
def _flood(waiting: LevelNumbers, width: int, seeds: Positions, goals: Positions, heads: Positions) -> LevelNumbers:
    """The highest level at which each cell is reached from a seed, down to the first level that reaches a goal.

    ``waiting`` holds the levels, with a border of 0, and is used up: 0 means that a cell needs no visit.
    The queue is one linked stack a level. ``heads`` comes and goes empty, so that a fine level step costs no clearing.
    """
    reached = np.zeros_like(waiting)
    below = np.empty(waiting.size, np.uint32)
    # Unsigned indices spare numba's check for negative ones, a third of the time here.
    one, row = np.uint32(1), np.uint32(width)
    highest = 0
    for cell in seeds:
        height = waiting[cell]
        if height:
            waiting[cell] = 0
            reached[cell] = height
            below[cell] = heads[height]
            heads[height] = cell
            highest = max(highest, height)
    for signed_level in range(highest, 0, -1):
        level = np.uint16(signed_level)
        cell = heads[level]
        if not cell:
            continue
        while cell:
            heads[level] = below[cell]
            for neighbour in (cell - row, cell + row, cell - one, cell + one):
                height = min(waiting[neighbour], level)
                if height:
                    waiting[neighbour] = 0
                    reached[neighbour] = height
                    below[neighbour] = heads[height]
                    heads[height] = neighbour
            cell = heads[level]
        if goals.size and (reached[goals] == level).any():
            heads[:level] = 0
            break
    return reached


@compiled
def _region_filter(fields: NDArray[np.float32], anchors: Positions, count: int) -> NDArray[np.float64]:
    steps, rows, columns = fields.shape
    filtered = np.empty(fields.shape)
    heads = np.zeros(count + 1, np.uint32)
    levels = np.zeros((rows + 2, columns + 2), np.uint16)
    for step in range(steps):
        for i in range(rows):
            for j in range(columns):
                # float32 times count is exact in float64, so a value on a level is never taken for one above it.
                above = np.ceil(np.float64(fields[step, i, j]) * count / TOP) - 1
                levels[i + 1, j + 1] = np.int32(min(above, count) if above > 0 else 0)
        reached = _flood(levels.ravel(), columns + 2, anchors, anchors[:0], heads).reshape(levels.shape)
        for i in range(rows):
            for j in range(columns):
                filtered[step, i, j] = np.float64(reached[i + 1, j + 1]) * TOP / count
    return filtered


@compiled
def _evolution_curves(fields: NDArray[np.float32], source_cells: Positions, coast: Positions) -> NDArray[np.float32]:
    steps, rows, columns = fields.shape
    curves = np.zeros((steps, TOP), np.float32)
    heads = np.zeros(TOP + 1, np.uint32)
    padded = np.zeros((rows + 2, columns + 2), np.uint16)
    levels = padded.ravel()
    for step in range(steps):
        for i in range(rows):
            for j in range(columns):
                value = fields[step, i, j]
                padded[i + 1, j + 1] = np.int32(min(value, np.float32(TOP)) if value > 0 else np.float32(0))
        arrival = _flood(levels.copy(), columns + 2, source_cells, coast, heads)[coast]
        first_link = arrival.max() if arrival.size else 0
        eldest = coast[arrival == first_link]
        # Components that link at the same level are equally old: follow each, and keep the largest at every level.
        while first_link and eldest.size:
            reached = _flood(levels.copy(), columns + 2, eldest[:1], eldest[:0], heads)
            joined = np.zeros(TOP + 1, np.int64)
            for level in reached:
                joined[level] += 1
            size = 0
            for level in range(TOP, 0, -1):
                size += joined[level]
                if level <= first_link:
                    curves[step, level - 1] = max(curves[step, level - 1], size / (rows * columns))
            eldest = eldest[reached[eldest] < first_link]
    return curves
