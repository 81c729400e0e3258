"""Somebody else's masks as a detector, so that they can be tracked."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ardask.core.grid import Grid
from ardask.core.types import Bools
from ardask.detectors.interface import Detection, Detector, Footprint, Tagger
from ardask.engine.stage import Block
from ardask.fields.quantities import CATALOGUE, COVERAGE, TAGS, Quantity
from ardask.kernels.shares import MISSING
from ardask.reading.source import Source
from ardask.reading.streams import Arrays

_COVERAGE = "coverage"


def earlier_coverage(made: Mapping[str, Any], grid: Grid) -> Bools | None:
    if _COVERAGE not in made or made["grid"] != str(grid):
        return None
    bits = np.frombuffer(zlib.decompress(b64decode(made[_COVERAGE])), np.uint8)
    return np.unpackbits(bits, count=grid.shape[0] * grid.shape[1]).view(bool).reshape(grid.shape)


@dataclass(frozen=True, eq=False)
class GivenTags(Detector):
    coverage: Bools  # all that any step has covered. Where one covers less, its cells are missing
    is_fixed: bool = False  # Format 2 stored zeros outside its coverage, which therefore cannot grow.

    @classmethod
    def of(cls, source: Source, coverage: Bools, made: Mapping[str, Any]) -> Self:
        """``made`` has the attributes of the catalogue's store, if there is one."""
        is_fixed = bool(made.get("parameters", {}).get("coverage"))
        earlier = earlier_coverage(made, source.grid)
        if earlier is None and made and not (is_fixed or source.is_coverage_inferred):
            earlier = np.ones_like(coverage)
        return cls(coverage if earlier is None else coverage | earlier, is_fixed)

    @property
    def memory(self) -> Mapping[str, Any]:
        return {_COVERAGE: b64encode(zlib.compress(np.packbits(self.coverage).data)).decode()}

    @property
    def name(self) -> str:
        return "ardask_tracked"

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return CATALOGUE

    @property
    def identity(self) -> Mapping[str, Any]:
        return {"scheme": "given tags", "coverage": zlib.crc32(self.coverage.tobytes()) if self.is_fixed else None}

    @property
    def record(self) -> Mapping[str, str | float]:
        return {"scheme": "the input's own tags"}

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        return "The masks are the input's own; credit them to their authors. ardask measured and tracked them.", []

    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        footprint = Footprint(grid, self.threshold, 1, None if self.coverage.all() else self.coverage)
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
        return self.packed(cells)
