"""The compiled kernels of motion-compensated filling. Flows are in cells an hour, on a coarse grid of patches.

All is in float32, with unsigned indices: either a float64 or numba's check for negative ones would halve the speed.
"""

from typing import Any

import numpy as np

from ardask.core.types import Maps
from ardask.kernels.compiled import compiled, inlined

UNKNOWN_AGE = 1000.0  # hours
_SEAM_KEEP, _SEAM_DOUBT = np.float32(0.3), np.float32(0.05)
_ZERO, _HALF, _ONE, _TWO, _THREE = np.array([0, 0.5, 1, 2, 3], np.float32)
_NEXT = np.uint64(1)


@inlined
def _between(place: Any, size: int) -> tuple[Any, Any, Any]:
    """The cells on either side of a place, or the nearest, and how far it lies from the first."""
    place = min(max(place, _ZERO), np.float32(size - 1))
    first = int(place)
    return np.uint64(first), np.uint64(min(first + 1, size - 1)), place - np.float32(first)


@inlined
def _linear(field: Maps, y: Any, x: Any) -> Any:
    row, below, down = _between(y, field.shape[0])
    column, right, along = _between(x, field.shape[1])
    upper = field[row, column] + along * (field[row, right] - field[row, column])
    lower = field[below, column] + along * (field[below, right] - field[below, column])
    return upper + down * (lower - upper)


@inlined
def _spline_weights(at: Any) -> tuple[Any, Any, Any, Any]:
    """Catmull-Rom's weights: linear interpolation, repeated at every step, would blur a narrow river away."""
    rest, bend = _ONE - at, _HALF * at * (at - _ONE)
    return bend * rest, rest + bend * (_THREE * at - _TWO), at + bend * (_ONE - _THREE * at), bend * at


@compiled
def block_means(fields: Maps, tall: int, wide: int) -> tuple[Maps, Maps]:
    """The mean of each block's known cells, and their share. A last block under half full is left out."""
    steps, rows, columns = fields.shape
    shape = steps, (rows + (tall - 1) // 2) // tall, (columns + (wide - 1) // 2) // wide
    means, shares = np.empty(shape, np.float32), np.empty(shape, np.float32)
    sums, counts = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for step in range(steps):
        for i in range(shape[1]):
            sums[:], counts[:], height = 0, 0, min(tall, rows - i * tall)
            for row in range(i * tall, i * tall + height):
                values = fields[step, row]
                for column in range(columns):
                    is_known = not np.isnan(values[column])
                    sums[column] += values[column] if is_known else _ZERO
                    counts[column] += np.float32(is_known)
            for j in range(shape[2]):
                total, count, width = _ZERO, _ZERO, min(wide, columns - j * wide)
                for column in range(j * wide, j * wide + width):
                    total, count = total + sums[np.uint64(column)], count + counts[np.uint64(column)]
                means[step, i, j], shares[step, i, j] = total / max(count, _ONE), count / np.float32(height * width)
    return means, shares


@compiled
def flow_equations(fields: Maps, trust: Maps, hours: Maps, flow: Maps, patch: int) -> Maps:
    """Lucas and Kanade's normal equations (yy, yx, xx, y, x) for the whole flow, linearised about ``flow``."""
    steps, rows, columns = fields.shape
    sums = np.zeros((steps - 1, 5, flow.shape[2], flow.shape[3]), np.float32)
    middle, change = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    patches = (np.arange(max(rows, columns)) // patch).astype(np.uint64)
    for step in range(steps - 1):
        earlier, later, half, rate = fields[step], fields[step + 1], _HALF * hours[step], _ONE / hours[step]
        along_y, along_x, terms = flow[step, 0], flow[step, 1], sums[step]
        for row in range(rows):
            for column in range(columns):
                i, j, down, along = patches[row], patches[column], np.float32(row), np.float32(column)
                dy, dx = along_y[i, j] * half, along_x[i, j] * half
                first, second = _linear(earlier, down - dy, along - dx), _linear(later, down + dy, along + dx)
                middle[row, column], change[row, column] = _HALF * (first + second), rate * (second - first)
        for row in range(1, rows - 1):
            for column in range(1, columns - 1):
                y, x = np.uint64(row), np.uint64(column)
                i, j = patches[y], patches[x]
                gy = _HALF * (middle[y + _NEXT, x] - middle[y - _NEXT, x])
                gx = _HALF * (middle[y, x + _NEXT] - middle[y, x - _NEXT])
                wanted = gy * along_y[i, j] + gx * along_x[i, j] - change[y, x]
                weight = trust[step, y, x] * trust[step + 1, y, x]
                terms[0, i, j] += weight * gy * gy
                terms[1, i, j] += weight * gy * gx
                terms[2, i, j] += weight * gx * gx
                terms[3, i, j] += weight * gy * wanted
                terms[4, i, j] += weight * gx * wanted
    return sums


@compiled
def _smear_down(field: Maps, keep: Any) -> None:
    """Smear along the first axis, a whole row at a time, which the processor does eight cells at once."""
    rows = len(field)
    for turn in range(2 * rows - 2):
        row = turn + 1 if turn < rows - 1 else 2 * rows - 3 - turn
        own, other = field[row], field[row - 1 if turn < rows - 1 else row + 1]
        for column in range(len(own)):
            own[column] += keep * other[column]


@compiled
def _local_means(values: Maps, known: Maps, keep_y: Any, keep_x: Any, doubt: Any) -> Maps:
    """The mean of the known values around each cell, whose weight falls by these factors from cell to cell."""
    rows, columns = values.shape
    turned, both = np.empty((columns, 2 * rows), np.float32), np.empty((rows, 2 * columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            turned[column, 2 * row], turned[column, 2 * row + 1] = (
                values[row, column] * known[row, column],
                known[row, column],
            )
    _smear_down(turned, keep_x)
    # Each value and its weight move as one number.
    both.view(np.uint64)[:] = turned.view(np.uint64).T
    _smear_down(both, keep_y)
    pairs = both.reshape(rows, columns, 2)
    return pairs[:, :, 0] / (pairs[:, :, 1] + doubt / ((_ONE - keep_y) * (_ONE - keep_x)) ** 2)


@compiled
def _carry(
    earlier: Maps,
    earlier_age: Maps,
    flow: Maps,
    patch: tuple[Any, Any],
    span: Any,
    known: Maps,
    value: Maps,
    age: Maps,
) -> None:
    """Each cell takes what lay upstream of it. Ages are needed only in the gaps."""
    rows, columns = earlier.shape
    # The flow at each column, for each row of patches.
    wide = np.empty((2, flow.shape[1], columns), np.float32)
    for column in range(columns):
        j, right, along = _between((np.float32(column) + _HALF) / patch[1] - _HALF, flow.shape[2])
        for axis in range(2):
            for i in range(flow.shape[1]):
                wide[axis, i, column] = span * (flow[axis, i, j] + along * (flow[axis, i, right] - flow[axis, i, j]))
    ys, xs = np.empty(columns, np.float32), np.empty(columns, np.float32)
    weights = np.empty((8, columns), np.float32)
    flat, stride = earlier.ravel(), np.uint64(columns)
    for row in range(rows):
        i, below, down = _between((np.float32(row) + _HALF) / patch[0] - _HALF, flow.shape[1])
        for column in range(columns):
            ys[column] = np.float32(row) - (wide[0, i, column] + down * (wide[0, below, column] - wide[0, i, column]))
        for column in range(columns):
            xs[column] = np.float32(column) - (
                wide[1, i, column] + down * (wide[1, below, column] - wide[1, i, column])
            )
        for first, places in ((0, ys), (4, xs)):
            a, b, c, d = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
            for column in range(columns):
                a[column], b[column], c[column], d[column] = _spline_weights(places[column] - np.floor(places[column]))
        for column in range(columns):
            y, x = ys[column], xs[column]
            if 1 <= y < rows - 2 and 1 <= x < columns - 2:
                place, total = np.uint64((np.int64(y) - 1) * columns + np.int64(x) - 1), _ZERO
                for line in range(4):
                    left = weights[4, column] * flat[place] + weights[5, column] * flat[place + _NEXT]
                    rest = (
                        weights[6, column] * flat[place + np.uint64(2)]
                        + weights[7, column] * flat[place + np.uint64(3)]
                    )
                    total, place = total + weights[line, column] * (left + rest), place + stride
                value[row, column] = total
            else:
                value[row, column] = _linear(earlier, y, x)
            if not known[row, column]:
                age[row, column] = span + _linear(earlier_age, y, x)


@compiled
def sweep(
    anomalies: Maps, hours: Maps, flow: Maps, patch: tuple[Any, Any], keep: tuple[Any, Any], doubt: Any, memory: Any
) -> tuple[Maps, Maps]:
    """Carry each map along the flow into the next one's gaps, and mend it there by its errors around them.

    Gives the filled maps, and for each cell the hours since the air in it was last seen.
    """
    steps, rows, columns = anomalies.shape
    values, ages = np.empty(anomalies.shape, np.float32), np.empty(anomalies.shape, np.float32)
    errors, known = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    values[0], ages[0] = 0, UNKNOWN_AGE
    for step in range(steps):
        value, age, seen, fading = values[step], ages[step], anomalies[step], _ONE
        for row in range(rows):
            for column in range(columns):
                known[row, column] = not np.isnan(seen[row, column])
        if step:
            fading = np.exp(-hours[step - 1] / memory)
            _carry(values[step - 1], ages[step - 1], flow[step - 1], patch, hours[step - 1], known, value, age)
        for row in range(rows):
            for column in range(columns):
                value[row, column] *= fading
                errors[row, column] = seen[row, column] - value[row, column] if known[row, column] else _ZERO
        correction = _local_means(errors, known, keep[0], keep[1], doubt)
        # What that leaves at the very edge would show as a seam, and so as false bars in a persistence diagram.
        leftover = _local_means(errors - correction, known, _SEAM_KEEP, _SEAM_KEEP, _SEAM_DOUBT)
        for row in range(rows):
            for column in range(columns):
                estimate = value[row, column] + correction[row, column] + leftover[row, column]
                value[row, column] = seen[row, column] if known[row, column] else estimate
                age[row, column] = _ZERO if known[row, column] else age[row, column]
    return values, ages


@compiled
def blend(fields: Maps, forward: Maps, age: Maps, backward: Maps, wait: Maps, background: Maps) -> None:
    """Fill ``forward`` with the fields, and in their gaps with the nearer in time of the two sweeps' estimates."""
    for step in range(len(fields)):
        own, later, since, until = forward[step], backward[-1 - step], age[step], wait[-1 - step]
        for row in range(fields.shape[1]):
            for column in range(fields.shape[2]):
                share = since[row, column] / (since[row, column] + until[row, column] + np.float32(1e-6))
                estimate = own[row, column] + share * (later[row, column] - own[row, column]) + background[row, column]
                own[row, column] = estimate if np.isnan(fields[step, row, column]) else fields[step, row, column]
