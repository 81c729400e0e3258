"""The compiled kernels of motion-compensated filling. Flows are in cells an hour, on a coarse grid of patches."""

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled

Array = NDArray[np.float32]
UNKNOWN_AGE = 1000.0  # hours
_SEAM_KEEP, _SEAM_DOUBT = 0.3, 0.05


@compiled
def _linear(field: Array, y: float, x: float) -> float:
    rows, columns = field.shape
    y, x = min(max(y, 0.0), rows - 1.0), min(max(x, 0.0), columns - 1.0)
    row, column = int(y), int(x)
    below, right = min(row + 1, rows - 1), min(column + 1, columns - 1)
    upper = field[row, column] + (x - column) * (field[row, right] - field[row, column])
    lower = field[below, column] + (x - column) * (field[below, right] - field[below, column])
    return upper + (y - row) * (lower - upper)


@compiled
def _spline(a: float, b: float, c: float, d: float, at: float) -> float:
    return b + 0.5 * at * (c - a + at * (2 * a - 5 * b + 4 * c - d + at * (3 * (b - c) + d - a)))


@compiled
def _cubic(field: Array, y: float, x: float) -> float:
    """Catmull-Rom: linear interpolation, repeated at every step, would blur a narrow river away."""
    if not (1 <= y < field.shape[0] - 2 and 1 <= x < field.shape[1] - 2):
        return _linear(field, y, x)
    i, j = int(y), int(x)
    at = x - j
    return _spline(
        _spline(field[i - 1, j - 1], field[i - 1, j], field[i - 1, j + 1], field[i - 1, j + 2], at),
        _spline(field[i, j - 1], field[i, j], field[i, j + 1], field[i, j + 2], at),
        _spline(field[i + 1, j - 1], field[i + 1, j], field[i + 1, j + 1], field[i + 1, j + 2], at),
        _spline(field[i + 2, j - 1], field[i + 2, j], field[i + 2, j + 1], field[i + 2, j + 2], at),
        y - i,
    )


@compiled
def flow_equations(fields: Array, trust: Array, hours: Array, flow: Array, patch: int) -> Array:
    """Lucas and Kanade's normal equations (yy, yx, xx, y, x) for the whole flow, linearised about ``flow``."""
    steps, rows, columns = fields.shape
    sums = np.zeros((steps - 1, 5, flow.shape[2], flow.shape[3]), np.float32)
    middle, change = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    for step in range(steps - 1):
        earlier, later, span = fields[step], fields[step + 1], hours[step]
        for row in range(rows):
            for column in range(columns):
                dy = flow[step, 0, row // patch, column // patch] * span / 2
                dx = flow[step, 1, row // patch, column // patch] * span / 2
                first, second = _linear(earlier, row - dy, column - dx), _linear(later, row + dy, column + dx)
                middle[row, column], change[row, column] = (first + second) / 2, (second - first) / span
        for row in range(1, rows - 1):
            for column in range(1, columns - 1):
                i, j = row // patch, column // patch
                gy = (middle[row + 1, column] - middle[row - 1, column]) / 2
                gx = (middle[row, column + 1] - middle[row, column - 1]) / 2
                wanted = gy * flow[step, 0, i, j] + gx * flow[step, 1, i, j] - change[row, column]
                weight = trust[step, row, column] * trust[step + 1, row, column]
                sums[step, 0, i, j] += weight * gy * gy
                sums[step, 1, i, j] += weight * gy * gx
                sums[step, 2, i, j] += weight * gx * gx
                sums[step, 3, i, j] += weight * gy * wanted
                sums[step, 4, i, j] += weight * gx * wanted
    return sums


@compiled
def _smear(field: Array, keep_y: float, keep_x: float) -> Array:
    """Convolve with a kernel that falls by these factors from cell to cell."""
    out = field.copy()
    rows, columns = out.shape
    for row in range(1, rows):
        for column in range(columns):
            out[row, column] += keep_y * out[row - 1, column]
    for row in range(rows - 2, -1, -1):
        for column in range(columns):
            out[row, column] += keep_y * out[row + 1, column]
    for column in range(1, columns):
        for row in range(rows):
            out[row, column] += keep_x * out[row, column - 1]
    for column in range(columns - 2, -1, -1):
        for row in range(rows):
            out[row, column] += keep_x * out[row, column + 1]
    return out * np.float32(((1 - keep_y) * (1 - keep_x)) ** 2)


@compiled
def sweep(
    anomalies: Array,
    hours: Array,
    flow: Array,
    patch: tuple[float, float],
    keep: tuple[float, float],
    doubt: float,
    memory: float,
) -> tuple[Array, Array]:
    """Carry each map along the flow into the next one's gaps, and mend it there by its errors around them.

    Gives the filled maps, and for each cell the hours since the air in it was last seen.
    """
    steps, rows, columns = anomalies.shape
    values, ages = np.zeros(anomalies.shape, np.float32), np.full(anomalies.shape, UNKNOWN_AGE, np.float32)
    errors, known = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    for step in range(steps):
        value, age, seen = values[step], ages[step], anomalies[step]
        if step:
            span, previous, previous_age = hours[step - 1], values[step - 1], ages[step - 1]
            along_y, along_x, fading = flow[step - 1, 0], flow[step - 1, 1], np.exp(-span / memory)
            for row in range(rows):
                for column in range(columns):
                    i, j = (row + 0.5) / patch[0] - 0.5, (column + 0.5) / patch[1] - 0.5
                    y, x = row - span * _linear(along_y, i, j), column - span * _linear(along_x, i, j)
                    value[row, column] = fading * _cubic(previous, y, x)
                    if np.isnan(seen[row, column]):
                        age[row, column] = span + _linear(previous_age, y, x)
        for row in range(rows):
            for column in range(columns):
                is_known = not np.isnan(seen[row, column])
                known[row, column] = is_known
                errors[row, column] = seen[row, column] - value[row, column] if is_known else 0
        correction = _smear(errors, *keep) / (_smear(known, *keep) + np.float32(doubt))
        # What that leaves at the very edge would show as a seam, and so as false bars in a persistence diagram.
        leftover = _smear((errors - correction) * known, _SEAM_KEEP, _SEAM_KEEP)
        correction += leftover / (_smear(known, _SEAM_KEEP, _SEAM_KEEP) + np.float32(_SEAM_DOUBT))
        for row in range(rows):
            for column in range(columns):
                if known[row, column]:
                    value[row, column], age[row, column] = seen[row, column], 0
                else:
                    value[row, column] += correction[row, column]
    return values, ages
