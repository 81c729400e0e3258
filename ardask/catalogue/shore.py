"""Where land meets open sea, on any grid, and the values that a catalogue keeps there."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.land import shore_points
from ardask.engine.stage import Block, Output, Stage
from ardask.fields.quantities import DOMAIN, EAST_IVT, FLUX, IVT, IWV, NORTH_IVT, Quantity
from ardask.kernels.flow import headings
from ardask.kernels.scale import IVT_A_RANK
from ardask.reading.streams import Arrays

SHORE_ARRAYS = ("shoreline_ivt", "shoreline_iwv", "shoreline_excess", "shoreline_heading")
SHORE_IVT, SHORE_IWV, SHORE_EXCESS, SHORE_HEADING = SHORE_ARRAYS

_FARTHEST_STAND_IN = 3  # degrees


@dataclass(frozen=True, eq=False)
class Shore:
    """The cells that the coastline passes through."""

    grid: Grid
    cells: NDArray[np.intp]  # flat positions

    @classmethod
    def of(cls, grid: Grid) -> Self:
        cells = grid.cells_at(*shore_points())
        return cls(grid, np.unique(cells[cells >= 0]))

    def seen_from(self, known: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Satellites are blind along the shore, so there the nearest cell that is ever known stands in for it."""
        from scipy.ndimage import distance_transform_edt

        if known.ravel()[self.cells].all() or not known.any():
            return self.cells
        distances, nearest = distance_transform_edt(~known, self.grid.spacing, return_indices=True)
        stand_ins = np.ravel_multi_index(nearest, known.shape).ravel()[self.cells]
        return np.where(distances.ravel()[self.cells] <= _FARTHEST_STAND_IN, stand_ins, self.cells)


class Remembering:
    """``Shore.seen_from`` for one step after another, whose known cells seldom change."""

    def __init__(self, shore: Shore) -> None:
        self._shore, self._known, self._cells = shore, np.ones(shore.grid.shape, bool), shore.cells

    def __call__(self, known: NDArray[np.bool_]) -> NDArray[np.intp]:
        if not np.array_equal(known, self._known):
            self._known, self._cells = known, self._shore.seen_from(known)
        return self._cells


@dataclass(frozen=True)
class Shoreline(Stage):
    """IVT, its heading and IWV along the shore, as far as they are among the quantities."""

    activity = "reading the shore"

    shore: Shore
    quantities: tuple[Quantity, ...]

    @property
    def reads(self) -> Collection[str]:
        return [one.key for one in (*FLUX, IWV, DOMAIN) if one in self.quantities]

    @property
    def outputs(self) -> Mapping[str, Output]:
        if not len(self.shore.cells):
            return {}
        made_from = {SHORE_IVT: IVT, SHORE_IWV: IWV, SHORE_EXCESS: IWV, SHORE_HEADING: EAST_IVT}
        outputs = {}
        for name, quantity in made_from.items():
            if quantity in self.quantities:
                units = "degree" if name == SHORE_HEADING else quantity.units
                outputs[name] = Output(("shoreline",), np.float32, {"units": units}, is_sparse=True)
        return outputs

    def coords(self) -> dict[str, Any]:
        return {"shoreline": ("shoreline", self.shore.cells)} if self.outputs else {}

    def __call__(self, block: Block, covered: NDArray[np.bool_] | None = None) -> Arrays:
        """What no landfall or AR scale can need is 0, which packs well. ``covered`` is for each step and shore cell."""
        steps, cells = len(block.timeline), self.shore.cells
        found = {name: np.full((steps, len(cells)), np.nan, np.float32) for name in self.outputs}
        if SHORE_IVT in found and IVT.key in block.fields:
            found[SHORE_IVT] = block.fields[IVT.key].reshape(steps, -1)[:, cells]
        if SHORE_IWV in found and IWV.key in block.fields:
            maps, places = block.fields[IWV.key], cells[None]
            if DOMAIN.key in block.fields:
                places = np.array([*map(Remembering(self.shore), block.fields[DOMAIN.key])])
            found[SHORE_IWV] = np.take_along_axis(maps.reshape(steps, -1), places, axis=1)
            # The wettest cell would always be the one nearest the tropics, so each is compared with its own latitude.
            seen = ~np.isnan(maps)
            means = maps.sum(axis=2, where=seen) / np.maximum(seen.sum(axis=2), 1)
            found[SHORE_EXCESS] = found[SHORE_IWV] - np.take_along_axis(means, places // maps.shape[2], axis=1)
        if SHORE_HEADING in found and {EAST_IVT.key, NORTH_IVT.key} <= block.fields.keys():
            wanted = np.ones((steps, len(cells)), bool) if covered is None else covered
            east, north = (block.fields[one.key].reshape(steps, -1)[:, cells] for one in (EAST_IVT, NORTH_IVT))
            # NaN where a component is missing, and elsewhere 0, never -0.
            found[SHORE_HEADING] = 0 * (east + north) + 0
            # In whole degrees, which pack well.
            found[SHORE_HEADING][wanted] = headings(east[wanted], north[wanted]).round() % 360
        if covered is not None:
            for name, values in found.items():
                values[~covered & (values < (IVT_A_RANK if name == SHORE_IVT else np.inf))] = 0
        return found
