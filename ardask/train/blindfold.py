"""Hiding from a network in training what a microwave satellite would not see: land, and the gaps between swaths."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.gaps.hiding import swaths

_SEA_ONLY = 0.3  # of the steps
_WITH_SWATHS = 0.3  # of those
_WIDEST_GAPS = 0.3  # of the map


@dataclass(frozen=True)
class Blindfold:
    grid: Grid
    lands: NDArray[np.bool_]  # products differ in how far from the shore they begin

    @classmethod
    def of(cls, grid: Grid) -> Self:
        share = land_share(grid)
        return cls(grid, np.array([share > 0.5, share > 0.5, share > 0.02, binary_dilation(share > 0.5)]))

    @property
    def most_unseen(self) -> float:
        return float(1 - (1 - self.lands.mean(axis=(1, 2)).max()) * (1 - _WIDEST_GAPS))

    def draw(self, steps: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        lots = rng.random((steps, 1, 1)) / _SEA_ONLY
        gaps = swaths(rng.integers(10**6, size=steps), self.grid.lat, self.grid.lon, rng.uniform(0, _WIDEST_GAPS))
        return (self.lands[rng.integers(len(self.lands), size=steps)] & (lots < 1)) | (gaps & (lots < _WITH_SWATHS))
