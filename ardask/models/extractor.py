"""The features of a block of fields, and their names."""

from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.engine.stage import Block, Output, Stage
from ardask.fields.quantities import DOMAIN, ESTIMATED, IWV, WATER_VAPOUR
from ardask.kernels.flood import TOP, evolution_curves, level_count, region_filter
from ardask.kernels.persistence import PIXEL_WIDTHS, diagrams, images
from ardask.reading.streams import Arrays, as_index, in_blocks

WORKING_SPACING = 1.0  # degrees
_CELLS_A_BATCH = 300_000  # so that the float64 fields between the kernels stay in the processor's cache

OUTPUTS = {
    "image_h0": Output(("birth_h0", "persistence_h0"), np.float32, {"long_name": "persistence image, components"}),
    "image_h1": Output(("birth_h1", "persistence_h1"), np.float32, {"long_name": "persistence image, holes"}),
    "evolution": Output(("level",), np.float32, {"long_name": "share of the box that links source and coast"}),
    "iwv": Output(("work_lat", "work_lon"), np.float16, {"long_name": "IWV on the working grid", "units": "kg m-2"}),
    "valid": Output((), np.bool_, {"long_name": "the step has no missing cell"}),
    "filled_share": Output((), np.float32, {"long_name": "share of the step's cells that gap filling supplied"}),
}


def working_grid(region: Region, grid: Grid) -> Grid:
    """A grid of about 1 degree, unless the input's is much coarser."""
    coarsest = max(grid.spacing)
    return region.box.grid(WORKING_SPACING if coarsest <= 1.5 * WORKING_SPACING else coarsest)


def valid_steps(fields: Arrays) -> Any:
    """Whether a step's domain, which is the whole box unless gap filling gave it one, has no missing cell."""
    maps, domain = fields[IWV.key], fields.get(DOMAIN.key)
    if domain is None:
        return np.isfinite(maps.reshape(len(maps), -1).sum(axis=1))
    return domain.any(axis=(1, 2)) & ~(np.isnan(maps) & domain).any(axis=(1, 2))


def filled_shares(fields: Arrays) -> NDArray[Any]:
    if ESTIMATED.key not in fields:
        return np.zeros(len(fields[IWV.key]))
    return np.count_nonzero(fields[ESTIMATED.key], (1, 2)) / np.count_nonzero(fields[DOMAIN.key], (1, 2)).clip(1)


@dataclass(frozen=True)
class Extractor(Stage):
    """Features are NaN at invalid steps. Cells outside a domain are dry to the kernels, so no path crosses them."""

    activity = "features"

    input_grid: Grid
    grid: Grid  # on which the topology is computed
    working_grid: Grid
    source: NDArray[np.bool_]
    coast: NDArray[np.bool_]
    step: float
    features: tuple[str, ...] = ("image_h0", "image_h1", "evolution", "iwv")

    @classmethod
    def of(cls, region: Region, input_grid: Grid, step: float, grid: Grid | None = None) -> Self:
        level_count(step)
        region.require_anchors("source", "coast")
        grid = grid or input_grid
        return cls(input_grid, grid, working_grid(region, grid), *region.anchors(grid), step)

    @property
    def reads(self) -> Collection[str]:
        return [one.key for one in WATER_VAPOUR]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {name: OUTPUTS[name] for name in (*self.features, "valid", "filled_share")}

    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {"level": ("level", np.arange(1, TOP + 1), {"units": "kg m-2"})}
        for dimension, width in enumerate(PIXEL_WIDTHS):
            for axis in (f"birth_h{dimension}", f"persistence_h{dimension}"):
                coords[axis] = (axis, np.arange(width / 2, TOP, width), {"units": "kg m-2"})
        return coords | self.grid.coords() | self.working_grid.coords("work_")

    def __call__(self, block: Block) -> Arrays:
        maps, shapes = block.fields[IWV.key], self.shapes()
        valid = valid_steps(block.fields)
        features = {name: np.full((len(maps), *shapes[name]), np.nan, OUTPUTS[name].dtype) for name in self.features}
        for batch in in_blocks(np.flatnonzero(valid), max(1, _CELLS_A_BATCH // maps[0].size)):
            for name, values in self._of_valid(maps[as_index(batch)], features.keys()):
                features[name][batch] = values
        return features | {"valid": valid, "filled_share": filled_shares(block.fields)}

    def _of_valid(self, fields: NDArray[np.float32], wanted: Set[str]) -> Iterator[tuple[str, NDArray[Any]]]:
        if "iwv" in wanted:
            yield "iwv", self.input_grid.convert(fields, self.working_grid)
        if wanted - {"iwv"}:
            fields = self.input_grid.convert(fields, self.grid)
        if "evolution" in wanted:
            yield "evolution", evolution_curves(fields, self.source, self.coast)
        if wanted & {"image_h0", "image_h1"}:
            bars = diagrams(region_filter(fields, self.source | self.coast, self.step))
            for dimension, width in enumerate(PIXEL_WIDTHS):
                name = f"image_h{dimension}"
                if name in wanted:
                    yield name, images(bars[dimension], width)


def coarsened_grid(region: Region, grid: Grid, resolution: float | None) -> Grid:
    if resolution is None:
        return grid
    if not min(grid.spacing) <= resolution <= 10:
        raise ArdaskError(f"--resolution must lie between the input's {min(grid.spacing):g} degrees and 10")
    return region.box.grid(resolution)
