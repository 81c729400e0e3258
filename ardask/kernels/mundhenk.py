"""Mundhenk's rule: components of a high anomaly of IVT, less those of the wrong size, shape or tropical kind."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.types import Bools, Floats, Maps, Rows
from ardask.kernels.compiled import compiled
from ardask.kernels.runs import Runs, beside, components, filled, paint
from ardask.kernels.shares import MISSING


class Rule(NamedTuple):
    lat: Floats
    dx: Floats  # km, for each row
    dy: Floats
    periodic: bool
    limits: Floats  # the percentiles 94, 95, 97 and 98 of the anomaly
    least_area: float
    least_length: float
    least_aspect: float


def cell_sides(grid: Grid) -> tuple[Floats, Floats]:
    lat = np.radians(grid.lat)
    degree = 111.132954 - 0.559822 * np.cos(2 * lat) + 0.001175 * np.cos(4 * lat)
    return 6371 * np.cos(lat) * np.radians(grid.spacing[1]), degree * (grid.lat[1] - grid.lat[0])


@compiled
def tags_of(ivt: Maps, east: Maps, north: Maps, cycle: Maps, rule: Rule) -> NDArray[np.int8]:
    """A component that touches a missing cell is missing, since its shape is unknown."""
    rows, columns = ivt.shape
    is_high, missing = np.empty(ivt.shape, np.bool_), np.empty(ivt.shape, np.bool_)
    for row in range(rows):
        for column in range(columns):
            anomaly = ivt[row, column] - cycle[row, column]
            is_high[row, column] = anomaly > rule.limits[0]
            missing[row, column] = np.isnan(anomaly + east[row, column] + north[row, column])
    runs, count = components(is_high, False, rule.periodic)
    verdicts = MISSING * beside(runs, count, missing, rule.periodic, np.zeros(4, np.bool_))
    bounds, cell_rows, cell_columns = _cells_by_component(runs, count)
    for owner in np.flatnonzero(verdicts == 0):
        cells = slice(bounds[owner], bounds[owner + 1])
        verdicts[owner] = _is_river(cell_rows[cells], cell_columns[cells], ivt, east, north, cycle, rule)
    tags = (MISSING * missing).astype(np.int8)
    paint(runs, verdicts, tags)
    return tags


@compiled
def _cells_by_component(runs: Runs, count: int) -> tuple[Rows, Rows, Rows]:
    """Where each component's cells begin, and the rows and columns of them all."""
    bounds = np.zeros(count + 1, np.intp)
    for run in range(runs.first[-1]):
        bounds[runs.owners[run] + 1] += runs.ends[run] - runs.starts[run]
    bounds = bounds.cumsum()
    rows, columns, free = np.empty(bounds[-1], np.intp), np.empty(bounds[-1], np.intp), bounds.copy()
    for row in range(len(runs.first) - 1):
        for run in range(runs.first[row], runs.first[row + 1]):
            owner = runs.owners[run]
            for column in range(runs.starts[run], runs.ends[run]):
                rows[free[owner]], columns[free[owner]] = row, column
                free[owner] += 1
    return bounds, rows, columns


@compiled
def _is_river(rows: Rows, columns: Rows, ivt: Maps, east: Maps, north: Maps, cycle: Maps, rule: Rule) -> bool:
    area = (rule.dx[rows] * rule.dy[rows]).sum()
    if area < rule.least_area:
        return False
    _, p95, p97, p98 = rule.limits
    cells = rows * ivt.shape[1] + columns
    anomalies = (ivt.ravel()[cells] - cycle.ravel()[cells]).astype(np.float64)
    y, x = rows - rows.min(), _from_the_west(columns, ivt.shape[1])
    height, width = y.max() + 1, x.max() + 1
    long, short = _axes(y, x)
    centre = (anomalies * rows).sum() / anomalies.sum()
    lat, middle = abs(np.interp(centre, np.arange(len(rule.lat)), rule.lat)), int(centre)
    length = long * (width * rule.dx[middle] + height * rule.dy[middle]) / (width + height)
    aspect, strength = long / (short or 1.0), anomalies.mean()
    if length < rule.least_length or aspect < rule.least_aspect or strength < p95:
        return False
    if lat >= 21:
        return True
    angles = np.degrees(np.arctan2(north.ravel()[cells], east.ravel()[cells]).astype(np.float64)) % 360
    is_solid = np.sqrt(1 - (short / long) ** 2) > 0.85 and strength > p98 and len(cells) > height * width / 2
    is_easterly = 170 < angles.mean() < 230 and (aspect < 4.5 or strength < p97 or area > 900_000)
    return not (angles.std() > 100 or (lat < 16 and (is_solid or _holes(y, x) >= 5)) or (lat <= 16 and is_easterly))


@compiled
def _from_the_west(columns: Rows, around: int) -> Rows:
    """The columns counted from the component's western end, which may lie across the seam."""
    is_held = np.zeros(around, np.bool_)
    is_held[columns] = True
    for start in range(around):
        if is_held[start] and not is_held[start - 1]:
            return (columns - start) % around
    return columns


@compiled
def _axes(y: Rows, x: Rows) -> tuple[float, float]:
    """The long and short axes of the ellipse with these cells' second moments."""
    yy, xx, xy = y.var(), x.var(), ((y - y.mean()) * (x - x.mean())).mean()
    mean, apart = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
    return 4 * np.sqrt(mean + apart), 4 * np.sqrt(max(mean - apart, 0.0))


@compiled
def _holes(y: Rows, x: Rows) -> int:
    box: Bools = np.zeros((y.max() + 1, x.max() + 1), np.bool_)
    for cell in range(len(y)):
        box[y[cell], x[cell]] = True
    return int(filled(box, True, False).sum()) - len(y)
