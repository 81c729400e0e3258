"""The features of a block of fields, and their names."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.engine.job import Output
from ardask.kernels.flood import TOP, evolution_curves, level_count, region_filter
from ardask.kernels.persistence import PIXEL_WIDTHS, diagrams, images

DEFAULT_STEP = 0.25
WORKING_SPACING = 1.0  # degrees
_CELLS_A_BATCH = 300_000  # so that the float64 fields between the kernels stay in the processor's cache

OUTPUTS = {
    "image_h0": Output(("birth_h0", "persistence_h0"), np.float32, {"long_name": "persistence image, components"}),
    "image_h1": Output(("birth_h1", "persistence_h1"), np.float32, {"long_name": "persistence image, holes"}),
    "evolution": Output(("level",), np.float32, {"long_name": "share of the box that links source and coast"}),
    "iwv": Output(("work_lat", "work_lon"), np.float16, {"long_name": "IWV on the working grid", "units": "kg m-2"}),
    "valid": Output((), np.bool_, {"long_name": "the step has no missing cell"}),
}


def working_grid(region: Region, grid: Grid) -> Grid:
    """About 1 degree whatever the input's grid, unless that is much coarser."""
    coarsest = max(grid.spacing)
    return region.box.grid(WORKING_SPACING if coarsest <= 1.5 * WORKING_SPACING else coarsest)


@dataclass(frozen=True)
class Extractor:
    input_grid: Grid
    grid: Grid  # on which the topology is computed
    working_grid: Grid
    source: NDArray[np.bool_]
    coast: NDArray[np.bool_]
    step: float
    domain: NDArray[np.bool_] | None

    @classmethod
    def of(
        cls, region: Region, input_grid: Grid, step: float, domain: NDArray[np.bool_] | None, grid: Grid | None = None
    ) -> Self:
        level_count(step)
        grid = grid or input_grid
        return cls(input_grid, grid, working_grid(region, grid), *region.masks(grid), step, domain)

    def coords(self) -> dict[str, Any]:
        coords: dict[str, Any] = {"level": ("level", np.arange(1, TOP + 1), {"units": "kg m-2"})}
        for dimension, width in enumerate(PIXEL_WIDTHS):
            for axis in (f"birth_h{dimension}", f"persistence_h{dimension}"):
                coords[axis] = (axis, np.arange(width / 2, TOP, width), {"units": "kg m-2"})
        return coords | self.grid.coords() | self.working_grid.coords("work_")

    def valid(self, fields: NDArray[np.float32]) -> NDArray[np.bool_]:
        inside = fields.reshape(len(fields), -1) if self.domain is None else fields[:, self.domain]
        return np.isfinite(inside.sum(axis=1)) & (inside.shape[1] > 0)

    def walled(self, fields: NDArray[np.float32]) -> NDArray[np.float32]:
        """On ``grid``, with the cells outside the domain dry, so that no path of moisture crosses them."""
        fields = self.input_grid.convert(fields, self.grid)
        return fields if self.domain is None else np.nan_to_num(fields)

    def __call__(self, fields: NDArray[np.float32], wanted: Collection[str] = OUTPUTS) -> dict[str, NDArray[Any]]:
        """The ``wanted`` features, NaN at invalid steps, and always ``valid``."""
        sizes = {name: len(coord[1]) for name, coord in self.coords().items()}
        features = {
            name: np.full((len(fields), *(sizes[dim] for dim in output.dims)), np.nan, output.dtype)
            for name, output in OUTPUTS.items()
            if name in wanted and name != "valid"
        }
        valid = self.valid(fields)
        steps = np.flatnonzero(valid)
        length = max(1, _CELLS_A_BATCH // fields[0].size)
        for batch in (steps[start : start + length] for start in range(0, len(steps), length)):
            for name, values in self._of_valid(fields[batch], features.keys()):
                features[name][batch] = values
        return features | {"valid": valid}

    def _of_valid(self, fields: NDArray[np.float32], wanted: Set[str]) -> Iterator[tuple[str, NDArray[Any]]]:
        if "iwv" in wanted:
            yield "iwv", self.input_grid.convert(fields, self.working_grid)
        if wanted - {"iwv"}:
            fields = self.walled(fields)
        if "evolution" in wanted:
            yield "evolution", evolution_curves(fields, self.source, self.coast)
        if wanted & {"image_h0", "image_h1"}:
            bars = diagrams(region_filter(fields, self.source | self.coast, self.step))
            for dimension, width in enumerate(PIXEL_WIDTHS):
                if (name := f"image_h{dimension}") in wanted:
                    yield name, images(bars[dimension], width)


def coarsened_grid(region: Region, grid: Grid, resolution: float | None) -> Grid:
    if resolution is None:
        return grid
    if not min(grid.spacing) <= resolution <= 10:
        raise ArdaskError(f"--resolution must lie between the input's {min(grid.spacing):g} degrees and 10")
    return region.box.grid(resolution)
