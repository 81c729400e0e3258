"""Somebody else's masks as a detector, so that they can be tracked."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.detectors.interface import Detection, Detector, Footprint, Tagger
from ardask.engine.stage import Arrays, Block
from ardask.kernels.shares import MISSING
from ardask.reading.quantities import CATALOGUE, COVERAGE, TAGS, Quantity
from ardask.reading.source import Source


@dataclass(frozen=True, eq=False)
class GivenTags(Detector):
    coverage: NDArray[np.bool_] | None  # the first step's. Where a later one covers less, its cells are missing

    @classmethod
    def of(cls, source: Source) -> Self:
        coverage = source[:1].load().get(COVERAGE.key, np.ones(1, bool))[0]
        return cls(None if coverage.all() else coverage)

    @property
    def name(self) -> str:
        return "ardask_tracked"

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return CATALOGUE

    @property
    def identity(self) -> Mapping[str, Any]:
        return {
            "scheme": "given tags",
            "coverage": None if self.coverage is None else zlib.crc32(self.coverage.tobytes()),
        }

    @property
    def record(self) -> Mapping[str, str | float]:
        return {"scheme": "the input's own tags"}

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        return "The masks are the input's own; credit them to their authors. ardask measured and tracked them.", []

    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        footprint = Footprint(grid, self.threshold, 1, self.coverage)
        return Detection(_Copying(footprint), None, footprint)


@dataclass(frozen=True)
class _Copying(Tagger):
    activity = "reading"

    footprint: Footprint

    @property
    def reads(self) -> Collection[str]:
        return [TAGS.key, COVERAGE.key]

    def __call__(self, block: Block) -> Arrays:
        fields, tags = block.fields, block.fields[TAGS.key]
        cells = np.where(np.isnan(tags) | ~fields.get(COVERAGE.key, np.True_), np.int8(MISSING), tags > 0)
        return self.results(cells if self.footprint.coverage is None else cells * self.footprint.coverage)
