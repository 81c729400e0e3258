"""A detector's two stages, with what a catalogue measures beside them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.landfall import MEASURES, Shore
from ardask.core.errors import ArdaskError
from ardask.core.timeline import Timeline
from ardask.detectors.interface import FOOTPRINT, PROBABILITY, Detection
from ardask.engine.stage import Arrays, Block, Output, Stage
from ardask.kernels.shares import unpack
from ardask.reading.quantities import IVT, IWV
from ardask.reading.source import Rows


@dataclass(frozen=True)
class Observing(Stage):
    label = "reading"

    inner: Stage
    shore: Shore

    @property
    def reads(self) -> Collection[str]:
        return [*self.inner.reads, IVT.key]

    @property
    def outputs(self) -> Mapping[str, Output]:
        units = {"shore_iwv": IWV.units, "shore_excess": IWV.units, "shore_ivt": IVT.units}
        return {
            **self.inner.outputs,
            **{name: Output(("shore",), np.float32, {"units": one}) for name, one in units.items()},
        }

    def coords(self) -> dict[str, Any]:
        return self.inner.coords() | {"shore": ("shore", np.arange(len(self.shore)))}

    def __call__(self, block: Block) -> Arrays:
        found, maps = self.inner(block), block.fields[IWV.key]
        iwv = self.shore.values(maps)
        if np.isnan(iwv[found["valid"]]).all(axis=1).any():
            raise ArdaskError("no cell along the region's coast was ever observed; draw it further out to sea")
        # Bad IVT costs its steps their place on the AR scale, and nothing else.
        ivt = self.shore.values(block.fields[IVT.key]) if IVT.key in block.fields else np.full_like(iwv, np.nan)
        return {**found, "shore_iwv": iwv, "shore_excess": self.shore.excess(maps), "shore_ivt": ivt}


@dataclass(frozen=True)
class Deciding(Stage):
    label = "detecting"

    detection: Detection
    threshold: float
    shore: Shore

    @property
    def reads(self) -> Collection[str]:
        return [*self.detection.decide.reads, "shore_iwv", "shore_excess"]

    @property
    def outputs(self) -> Mapping[str, Output]:
        landfall = Output(("measure",), np.float32, {"measures": list(MEASURES)})
        return {**self.detection.decide.outputs, "landfall": landfall}

    def coords(self) -> dict[str, Any]:
        return self.detection.decide.coords() | {"measure": ("measure", np.arange(len(MEASURES)))}

    def context(self, timeline: Timeline) -> tuple[Rows, Rows]:
        return self.detection.decide.context(timeline)

    def __call__(self, block: Block) -> Arrays:
        found, footprint = self.detection.decide(block), self.detection.footprint
        is_ar = np.flatnonzero(found[PROBABILITY] >= self.threshold)
        cells: Any = [None] * len(is_ar)
        if footprint:
            cells = footprint.grid.convert(unpack(found[FOOTPRINT][is_ar]), self.shore.grid) / footprint.threshold
        landfall = np.full((len(block.wanted), len(MEASURES)), np.nan, np.float32)
        for step, row, own in zip(is_ar, block.wanted[is_ar], cells, strict=True):
            landfall[step] = self.shore.measure(block.fields["shore_iwv"][row], block.fields["shore_excess"][row], own)
        return {**found, "landfall": landfall}


def landfall_vapour(stored: Arrays, fresh: Arrays) -> tuple[NDArray[Any], NDArray[Any]]:
    """All that format 1 kept of its input."""
    cells, iwv = (stored["landfall"][:, MEASURES.index(name)] for name in ("shore_cell", "peak_iwv"))
    return iwv, fresh["shore_iwv"][np.arange(len(cells)), np.nan_to_num(cells).astype(np.intp)]
