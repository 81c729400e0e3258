"""From a detector's footprints to tags on the input's own grid."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.detectors.interface import FOOTPRINT, Footprint
from ardask.engine.stage import Arrays, Block, Output, Stage
from ardask.kernels.shares import unpack
from ardask.reading.field import Window
from ardask.reading.quantities import COVERAGE, TAGS

MISSING = -1
TAG_ATTRIBUTES = {"description": "binary indicator of atmospheric river"}
COVERAGE_ATTRIBUTES = {"description": "1 where the scheme looks for atmospheric rivers"}


@dataclass(frozen=True)
class Painter(Stage):
    footprint: Footprint
    window: Window

    @property
    def reads(self) -> Collection[str]:
        return [FOOTPRINT]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {TAGS.key: Output(("lat", "lon"), np.float32, TAG_ATTRIBUTES)}

    def coords(self) -> dict[str, Any]:
        return self.window.whole.coords() | {COVERAGE.key: (("lat", "lon"), self.coverage(), COVERAGE_ATTRIBUTES)}

    def __call__(self, block: Block) -> Arrays:
        tags = np.stack([self.tags(one) for one in block.fields[FOOTPRINT]])
        return {TAGS.key: np.where(tags == MISSING, np.float32(np.nan), tags)}

    def coverage(self) -> NDArray[np.int8]:
        return self.window.placed(np.ones(self.window.grid.shape, np.int8))

    def probabilities(self, packed: NDArray[np.uint8]) -> NDArray[np.float32]:
        """One step's, in the box."""
        return self.footprint.grid.convert(unpack(packed[None]), self.window.grid)[0]

    def tags(self, packed: NDArray[np.uint8]) -> NDArray[np.int8]:
        """One step's. They are 0 outside the box, unless the step is missing throughout."""
        cells = self.probabilities(packed)
        unseen = np.isnan(cells)
        if unseen.all():
            return np.full(self.window.whole.shape, MISSING, np.int8)
        return self.window.placed(np.where(unseen, np.int8(MISSING), cells >= self.footprint.threshold))
