"""From a detector's footprints to maps on the input's own grid."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.detectors.interface import FOOTPRINT, Footprint
from ardask.engine.stage import Block, Output, Stage
from ardask.fields.quantities import CELL_PERSISTENCE, CELL_PROBABILITY, COVERAGE, TAGS
from ardask.grids.window import Cutout, Window
from ardask.kernels.shares import MISSING
from ardask.reading.streams import Arrays

ATTRIBUTES = {
    TAGS.key: {"long_name": "AR tag", "description": "binary indicator of atmospheric river"},
    CELL_PROBABILITY.key: {"long_name": "AR probability", "description": "probability of an atmospheric river"},
    CELL_PERSISTENCE.key: {
        "long_name": "AR persistence",
        "description": "persistence: the range of ln(IVT) over which the cell lies in a component shaped like an AR",
        "units": "1",
    },
    COVERAGE.key: {"long_name": "coverage", "description": "1 where the scheme looks for atmospheric rivers"},
}


@dataclass(frozen=True)
class Painter(Stage):
    footprint: Footprint
    window: Window
    probabilities: bool = False

    @property
    def reads(self) -> Collection[str]:
        return [FOOTPRINT]

    @property
    def outputs(self) -> Mapping[str, Output]:
        keys = [TAGS.key, self.footprint.quantity.key] if self.probabilities else [TAGS.key]
        return {key: Output(self.window.dims, np.float32, ATTRIBUTES[key]) for key in keys}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(self.outputs, self.window.shape)

    def __call__(self, block: Block) -> Arrays:
        tags, values, covered = [], [], self.covered()
        for packed, seconds in zip(block.fields[FOOTPRINT], block.timeline.seconds.tolist(), strict=True):
            found = self.footprint.tags(packed, self.box)
            tags.append(
                self.window.placed(np.where((found == MISSING) | ~covered, np.float32(np.nan), found), np.nan, seconds)
            )
            if self.probabilities:
                values.append(self.window.placed(self.values(packed), np.nan, seconds))
        return {TAGS.key: np.stack(tags), self.footprint.quantity.key: np.array(values)}

    @property
    def regular(self) -> Cutout:
        return self.window.regular

    @property
    def box(self) -> Grid:
        return self.window.grid

    def covered(self) -> NDArray[np.bool_]:
        """The cells of the box that the detector looks at."""
        return np.ones(self.box.shape, bool) if self.footprint.coverage is None else self.footprint.coverage

    def coverage(self) -> NDArray[np.int8]:
        return self.window.placed(self.covered().astype(np.int8))

    def values(self, packed: NDArray[Any]) -> NDArray[np.float32]:
        """One step's probabilities or persistence, in the box."""
        values = self.footprint.values(packed, self.box)
        return values if self.footprint.coverage is None else np.where(self.footprint.coverage, values, np.nan)

    def placed(self, tags: NDArray[np.int8], seconds: int) -> NDArray[np.int8]:
        """Place one step's tags. They are 0 outside the coverage, as in ARTMIP, unless the whole step is missing."""
        tags = self.within_coverage(tags)
        return self.window.placed(tags, MISSING if tags.max() == MISSING else 0, seconds)

    def within_coverage(self, tags: NDArray[np.int8]) -> NDArray[np.int8]:
        coverage = self.footprint.coverage
        return tags if coverage is None or tags.max() == MISSING else tags * coverage
