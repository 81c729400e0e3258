"""Reid's shapes: components of high IVT that are long, narrow and slanted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import EARTH_RADIUS, Grid, unit_vectors
from ardask.core.types import Floats
from ardask.kernels.compiled import compiled
from ardask.kernels.runs import Runs


class Ellipses(NamedTuple):
    """Ellipses fitted to each component's cells, unweighted, on a plane of degrees."""

    long: Floats  # the axes, in degrees
    short: Floats
    angle: Floats  # the long axis's degrees from east-west
    lat: Floats  # of the centroid
    length: Floats  # in km: twice the great circle from the centroid to the long axis's northern end


def ellipses(runs: Runs, count: int, grid: Grid) -> Ellipses:
    """A component that circles the globe has no ends to measure from, and lies east-west."""
    cuts = _first_columns(runs, count, len(grid.lon)) if grid.periodic else np.zeros(count, np.int64)
    x, y, xx, xy, yy = _moments(runs, cuts, grid.lat, grid.lon).T
    xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    long, short = (4 * np.sqrt(variance.clip(0)) for variance in (mean + spread, mean - spread))
    turn = np.where(cuts < 0, 0, np.arctan2(2 * xy, xx - yy) / 2)
    ends = unit_vectors(y + long / 2 * np.abs(np.sin(turn)), long / 2 * np.cos(turn))
    half = np.arccos((ends * unit_vectors(y, np.zeros(count))).sum(axis=1).clip(-1, 1))
    return Ellipses(long, short, np.degrees(np.abs(turn)), y, 2 * EARTH_RADIUS * half)


@compiled
def _moments(runs: Runs, cuts: NDArray[np.int64], lat: Floats, lon: Floats) -> Floats:
    """The means of x, y, xx, xy and yy, with x counted east from each component's cut."""
    sums = np.zeros((len(cuts), 6))
    for row, y in enumerate(lat):
        for run in range(runs.first[row], runs.first[row + 1]):
            owner = runs.owners[run]
            for column in range(runs.starts[run], runs.ends[run]):
                x = (lon[column] - lon[cuts[owner]]) % 360
                for place, term in enumerate((1.0, x, y, x * x, x * y, y * y)):
                    sums[owner, place] += term
    return sums[:, 1:] / sums[:, :1]


@compiled
def _first_columns(runs: Runs, count: int, columns: int) -> NDArray[np.int64]:
    """Each component's western end, or -1 if it has none because it circles the globe."""
    owners = runs.owners[: runs.first[-1]]
    # Only those in the first column can cross the seam, and they are no more than the rows.
    at_seam, places = np.unique(owners[runs.starts == 0]), np.full(count, -1)
    places[at_seam] = np.arange(len(at_seam))
    firsts, held = np.zeros(count, np.int64), np.zeros((len(at_seam), columns), np.bool_)
    for run, owner in enumerate(owners):
        if places[owner] >= 0:
            held[places[owner], runs.starts[run] : runs.ends[run]] = True
    for place, owner in enumerate(at_seam):
        firsts[owner] = -1 if held[place].all() else (columns - held[place, ::-1].argmin()) % columns
    return firsts
