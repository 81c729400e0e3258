"""How two catalogues' masks agree at each step, on the cells that both know."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.catalogue.shore import Shore
from ardask.core.errors import ArdaskError
from ardask.core.grid import EARTH_RADIUS, Grid, unit_vectors
from ardask.core.timeline import Timeline
from ardask.engine.stage import Arrays, Block, Output, Stage
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.kernels.runs import number_objects
from ardask.kernels.shares import MISSING
from ardask.reading.coverage import covered_tags
from ardask.reading.source import Rows, Source, as_index

SIDES = ("ours", "theirs")
SUMS = ("ours", "theirs", "both", "landfalls", "distance", "northward")
FARTHEST_MATCH = 2000  # km between two landfalls that are taken for one


@dataclass(frozen=True)
class Pair:
    """Two sources with the same steps, as one."""

    sources: tuple[Source, Source]

    @property
    def timeline(self) -> Timeline:
        return self.sources[0].timeline

    def open(self, blocks: Sequence[Rows], names: Collection[str]) -> xr.Dataset:
        opened = [source.open(blocks, [TAGS.key, COVERAGE.key]) for source in self.sources]
        variables = {
            f"{side} {name}": (("time", f"{side} lat", f"{side} lon"), one.data)
            for side, fields in zip(SIDES, opened, strict=True)
            for name, one in fields.items()
        }
        return xr.Dataset(variables, opened[0].coords)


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
        return (
            shares[:, as_index(self.rows)][:, :, as_index(self.columns)]
            if side == self.coarser
            else self.finer.convert(shares, self.grid)
        )


@dataclass(frozen=True)
class Agreement(Stage):
    activity = "scoring"

    common: CommonGrid
    shore: Shore  # of the coast

    @property
    def reads(self) -> Collection[str]:
        return [f"{side} {one.key}" for side in SIDES for one in (TAGS, COVERAGE)]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {"sums": Output(("sum",), np.float64)} | dict.fromkeys(SIDES, Output(("lat", "lon"), np.int8))

    def coords(self) -> dict[str, Any]:
        return self.common.grid.coords() | {"sum": ("sum", np.array(SUMS))}

    def __call__(self, block: Block) -> Arrays:
        shares = []
        for number, side in enumerate(SIDES):
            tags = covered_tags(block.fields[f"{side} {TAGS.key}"], block.fields.get(f"{side} {COVERAGE.key}"))
            shares.append(self.common.take(number, tags))
        unknown = np.isnan(shares[0]) | np.isnan(shares[1])
        ours, theirs = ((one >= 0.5) & ~unknown for one in shares)
        heights, widths = self.common.grid.sides()
        areas = [np.einsum("tyx,x->ty", one, widths) @ heights for one in (ours, theirs, ours & theirs)]
        sums = np.column_stack([*areas, [*map(self._landfalls, ours, theirs)]])
        maps = (np.where(unknown, np.int8(MISSING), one) for one in (ours, theirs))
        return {"sums": sums, **dict(zip(SIDES, maps, strict=True))}

    def _landfalls(self, *masks: NDArray[np.bool_]) -> tuple[float, float, float]:
        """How many are each other's nearest, and in all how far ours lie from theirs, and how far north."""
        if not all(mask.ravel()[self.shore.cells].any() for mask in masks):
            return 0, 0, 0
        ours, theirs = map(self._middles, masks)
        distances = EARTH_RADIUS * np.arccos((ours @ theirs.T).clip(-1, 1))
        nearest, each = distances.argmin(axis=1), np.arange(len(ours))
        matched = (distances.argmin(axis=0)[nearest] == each) & (distances[each, nearest] <= FARTHEST_MATCH)
        northward = EARTH_RADIUS * (np.arcsin(ours[:, 2]) - np.arcsin(theirs[nearest, 2]))
        return matched.sum(), distances[each, nearest].sum(where=matched), northward.sum(where=matched)

    def _middles(self, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Of the shore cells under each object, as unit vectors."""
        owners = number_objects(mask, self.shore.grid.periodic).ravel()[self.shore.cells]
        sums = np.array([np.bincount(owners, axis)[1:] for axis in self._shore_vectors]).T
        lengths = np.sqrt((sums * sums).sum(axis=1))
        return sums[lengths > 0] / lengths[lengths > 0, None]

    @cached_property
    def _shore_vectors(self) -> NDArray[np.float64]:
        return unit_vectors(*self.shore.grid.centres(self.shore.cells)).T.copy()


def reduce_block(rows: Rows, results: Arrays) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.int32]]:
    """Each step's sums and whether it has a known cell; and for each cell its steps in ours, in theirs, and known."""
    known = results["ours"] != MISSING
    counts = [one.sum(axis=0, dtype=np.int32) for one in (results["ours"] == 1, results["theirs"] == 1, known)]
    return results["sums"], known.any(axis=(1, 2)), np.array(counts)
