"""A map as a store keeps it: only its spans, which are unbroken stretches of a row with one value other than 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Numbers
from ardask.kernels.compiled import compiled, inlined
from ardask.kernels.runs import Runs, number_components

# (span, 3): the flat position of its first cell, the one after its last, and its value. They are in reading order.
Spans = NDArray[np.int32]
SPAN = np.dtype((np.int32, 3))
_STRIDE = 16


@inlined
def _are_all(values: NDArray[Any], start: int, value: Any) -> bool:
    """Whether a stride of values all equal this one. With no branch, they are compared at once."""
    differs = False
    for place in range(_STRIDE):
        differs |= values[np.uint32(start + place)] != value
    return not differs


@compiled
def spans_of(values: NDArray[Any]) -> Spans:
    rows, columns = values.shape
    spans, count = np.empty((1024, 3), np.int32), 0
    for row in range(rows):
        cells, column = values[row], 0
        if len(spans) - count < columns:
            spans = np.concatenate((spans, np.empty((len(spans) + columns, 3), np.int32)))
        while column < columns:
            value, start = cells[column], column
            while column + _STRIDE <= columns and _are_all(cells, column, value):
                column += _STRIDE
            while column < columns and cells[column] == value:
                column += 1
            if value:
                spans[count, 0], spans[count, 1], spans[count, 2] = row * columns + start, row * columns + column, value
                count += 1
    return spans[:count].copy()


@compiled
def tagged_runs(spans: Spans, rows: int, columns: int) -> Runs:
    """As runs, the spans with a positive value, which is one more than their owner."""
    tagged, first = spans[spans[:, 2] > 0], np.zeros(rows + 1, np.uint32)
    runs = Runs(
        first, np.empty(len(tagged), np.uint32), np.empty(len(tagged), np.uint32), np.empty(len(tagged), np.uint32)
    )
    for run in range(len(tagged)):
        row = tagged[run, 0] // columns
        first[row + 1] += 1
        runs.starts[run], runs.ends[run] = tagged[run, 0] - row * columns, tagged[run, 1] - row * columns
        runs.owners[run] = tagged[run, 2] - 1
    for row in range(rows):
        first[row + 1] += first[row]
    return runs


def numbered_spans(tags: NDArray[np.int8], periodic: bool) -> tuple[Spans, Runs, int]:
    """A map's spans, the tagged ones numbered by 8-connected object from 1; those as runs; and the objects' count."""
    runs = tagged_runs(spans := spans_of(tags), *tags.shape)
    count = number_components(runs, tags.shape[1], True, periodic)
    spans[spans[:, 2] > 0, 2] = runs.owners + 1
    return spans, runs, count


@compiled
def paint_spans(spans: Spans, values: NDArray[Any], canvas: NDArray[Any]) -> None:
    """Give each span's cells its own one of the ``values``."""
    cells = canvas.reshape(-1)
    for span in range(len(spans)):
        cells[spans[span, 0] : spans[span, 1]] = values[span]


def painted(spans: Spans, values: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    paint_spans(spans, values, canvas := np.zeros(shape, values.dtype))
    return canvas


@compiled
def count_spans(spans: Spans, positive: NDArray[np.uint32], negative: NDArray[np.uint32]) -> None:
    """Add 1 to their cells, in the flat map for their sign."""
    for start, end, value in spans:
        (positive if value > 0 else negative)[start:end] += np.uint32(1)


@compiled
def tagged_values(spans: Spans, field: NDArray[np.float32]) -> NDArray[np.uint16]:
    """The field in each tagged cell, as one more than its nearest whole number, or 0 where it is missing."""
    tagged, flat, done = spans[spans[:, 2] > 0], field.reshape(-1), 0
    values = np.empty((tagged[:, 1] - tagged[:, 0]).sum(), np.uint16)
    for start, end, _ in tagged:
        for cell in range(np.uint32(start), np.uint32(end)):
            values[done], done = flat[cell] + np.float32(1.5) if flat[cell] >= 0 else 0, done + 1
    return values


@compiled
def add_values(spans: Spans, values: NDArray[np.uint16], sums: NDArray[np.uint32], counts: NDArray[np.uint32]) -> None:
    """Add any ``tagged_values`` to flat maps."""
    done = 0
    for start, end, number in spans[: len(spans) if len(values) else 0]:
        for cell in range(np.uint32(start), np.uint32(end if number > 0 else start)):
            sums[cell] += max(values[done], 1) - 1
            counts[cell] += values[done] > 0
            done += 1


@compiled
def values_at(spans: Spans, cells: NDArray[np.intp]) -> Numbers:
    """The map's value at each flat position. It is quickest if the cells mostly ascend."""
    found, span = np.zeros(len(cells), np.int32), 0
    for place in range(len(cells) if len(spans) else 0):
        while span > 0 and spans[span, 0] > cells[place]:
            span -= 1
        while span + 1 < len(spans) and spans[span, 1] <= cells[place]:
            span += 1
        if spans[span, 0] <= cells[place] < spans[span, 1]:
            found[place] = spans[span, 2]
    return found


def running_count(cells: Bools) -> NDArray[np.int32]:
    """What ``values_on`` needs of some cells."""
    return np.append(0, cells.ravel().cumsum()).astype(np.int32)


def values_on(spans: Spans, running: NDArray[np.int32]) -> Numbers:
    """The values of the spans that have any of the cells in a ``running_count``."""
    return spans[running[spans[:, 1]] > running[spans[:, 0]], 2]
