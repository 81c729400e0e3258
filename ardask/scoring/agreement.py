"""How two catalogues' masks agree at each step, on the cells that both know."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.shore import Shore
from ardask.core.errors import ArdaskError
from ardask.core.grid import EARTH_RADIUS, Grid, unit_vectors
from ardask.core.types import Rows
from ardask.engine.stage import Block, Output, Stage
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.kernels.runs import number_objects
from ardask.reading.coverage import covered_tags
from ardask.reading.streams import Arrays, as_index

SIDES = ("ours", "theirs")
THEIRS = {f"their {one.key}": one.key for one in (TAGS, COVERAGE)}
SUMS = ("ours", "theirs", "both", "landfalls", "distance", "northward")
FARTHEST_MATCH = 2000  # km between two landfalls that are taken for one


@dataclass(frozen=True)
class CommonGrid:
    """The cells of the coarser grid that lie within the finer, which is averaged to them."""

    grid: Grid
    coarser: int
    finer: Grid
    rows: Rows
    columns: Rows

    @classmethod
    def of(cls, *grids: Grid) -> Self:
        coarser = int(np.prod(grids[1].spacing) > np.prod(grids[0].spacing))
        coarse, fine = grids[coarser], grids[1 - coarser]
        south, north = np.where(fine.reaches_poles, (-90, 90), fine.lat[[0, -1]])
        rows = np.flatnonzero((coarse.lat >= south - 1e-3) & (coarse.lat <= north + 1e-3))
        lon = coarse.lon if fine.periodic else (coarse.lon - fine.lon[0] + 1e-3) % 360 + fine.lon[0] - 1e-3
        columns = np.argsort(lon)[fine.periodic | (np.sort(lon) <= fine.lon[-1] + 1e-3)]
        if min(len(rows), len(columns)) < 2:
            raise ArdaskError(f"the two catalogues have no area in common: one has {grids[0]}, the other {grids[1]}")
        return cls(Grid(coarse.lat[rows], lon[columns]), coarser, fine, rows, columns)

    def take(self, side: int, shares: NDArray[np.float32]) -> NDArray[np.float32]:
        if side == self.coarser:
            return shares[:, as_index(self.rows)][:, :, as_index(self.columns)]
        return self.finer.convert(shares, self.grid)


@dataclass(frozen=True)
class Agreement(Stage):
    activity = "scoring"

    common: CommonGrid
    shore: Shore  # of the coast

    @property
    def reads(self) -> Collection[str]:
        return [TAGS.key, COVERAGE.key, *THEIRS]

    @property
    def outputs(self) -> Mapping[str, Output]:
        """Each step's SUMS and whether it has a known cell; and each cell's steps in ours, in theirs, and known."""
        return {
            "sums": Output((), np.float64),
            "is_known": Output((), np.bool_),
            "cells": Output((), np.int32, is_total=True),
        }

    def __call__(self, block: Block) -> Arrays:
        shares = []
        for side, (tags, coverage) in enumerate([(TAGS.key, COVERAGE.key), tuple(THEIRS)]):
            shares.append(self.common.take(side, covered_tags(block.fields[tags], block.fields.get(coverage))))
        unknown = np.isnan(shares[0]) | np.isnan(shares[1])
        ours, theirs = ((one >= 0.5) & ~unknown for one in shares)
        heights, widths = self.common.grid.sides()
        areas = [np.einsum("tyx,x->ty", one, widths) @ heights for one in (ours, theirs, ours & theirs)]
        sums = np.column_stack([*areas, [*map(self.landfalls, ours, theirs, strict=True)]])
        cells = [one.sum(axis=0, dtype=np.int32) for one in (ours, theirs, ~unknown)]
        return {"sums": sums, "is_known": np.asarray(~unknown.all(axis=(1, 2))), "cells": np.array(cells)}

    def landfalls(self, *masks: NDArray[np.bool_]) -> tuple[float, float, float]:
        """How many landfalls are each other's nearest; and in all how far ours lie from theirs, and how far north."""
        if not all(mask.ravel()[self.shore.cells].any() for mask in masks):
            return 0, 0, 0
        ours, theirs = map(self._middles, masks)
        distances = EARTH_RADIUS * np.arccos((ours @ theirs.T).clip(-1, 1))
        nearest, each = distances.argmin(axis=1), np.arange(len(ours))
        matched = (distances.argmin(axis=0)[nearest] == each) & (distances[each, nearest] <= FARTHEST_MATCH)
        northward = EARTH_RADIUS * (np.arcsin(ours[:, 2]) - np.arcsin(theirs[nearest, 2]))
        return matched.sum(), distances[each, nearest].sum(where=matched), northward.sum(where=matched)

    def _middles(self, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The middle of the shore cells under each object, as a unit vector."""
        owners = number_objects(mask, self.shore.grid.periodic).ravel()[self.shore.cells]
        sums = np.array([np.bincount(owners, axis)[1:] for axis in self._shore_vectors]).T
        lengths = np.sqrt((sums * sums).sum(axis=1))
        return sums[lengths > 0] / lengths[lengths > 0, None]

    @cached_property
    def _shore_vectors(self) -> NDArray[np.float64]:
        return unit_vectors(*self.shore.grid.centres(self.shore.cells)).T.copy()
