"""Land and open sea: Natural Earth's 1:50m land (public domain) at 1/8 degree, with lakes counted as land."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Axis, Grid

SECTORS = 32  # of the compass


@cache
def land_cells() -> NDArray[np.uint8]:
    with np.load(Path(__file__).with_name("land.npz")) as file:
        return np.unpackbits(file["land"], axis=1)


def land_share(grid: Grid) -> NDArray[np.float32]:
    land = land_cells()
    lat, lon = ((np.arange(size) + 0.5 - size / 2) * 180 / len(land) for size in land.shape)
    return Grid(lat, lon).convert(land[None], grid)[0]


@cache
def shore_points() -> tuple[Axis, Axis]:
    """The latitudes and longitudes midway between each cell of land and the cells of sea beside it."""
    land = land_cells()
    northward, eastward = np.argwhere(land[1:] != land[:-1]), np.argwhere(land != np.roll(land, -1, axis=1))
    rows, columns = np.concatenate([northward + np.array([1, 0.5]), eastward + np.array([0.5, 1])]).T
    return rows * 180 / len(land) - 90, columns * 180 / len(land) - 180


class Landmasses(NamedTuple):
    """What scripts/make_landmasses.py makes. All but the names are for each of the ``shore_points``."""

    names: NDArray[np.str_]  # the largest first
    numbers: NDArray[np.int16]  # A small island has that of any landmass near it.
    is_small: NDArray[np.bool_]
    onshore: NDArray[np.uint32]  # a bit for each sector of headings, clockwise from north


@cache
def landmasses() -> Landmasses:
    with np.load(Path(__file__).with_name("landmasses.npz")) as file:
        return Landmasses(**file)
