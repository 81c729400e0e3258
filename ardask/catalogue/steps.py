"""What a worker finds in each step of a block."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.landfall import MEASURES, Shore
from ardask.detectors.extractor import Extractor
from ardask.detectors.model import Model
from ardask.detectors.model_file import load_model
from ardask.engine.job import Block, Job, Output
from ardask.kernels.shares import FULL, UNKNOWN, pack, unpack
from ardask.reading.fields import filled_shares, read_fields
from ardask.reading.quantities import IVT
from ardask.reading.stores import DETECTIONS

FORMAT_VERSION = 1

# The path holds a hash of the model, so an entry cannot go stale. Sending a model with every task would cost more.
_load_once = lru_cache(maxsize=1)(load_model)


@dataclass(frozen=True)
class StepDetector:
    model_path: Path
    extractor: Extractor
    shore: Shore

    def job(self, model: Model) -> Job:
        outputs = {
            "probability": Output((), np.float64),
            "valid": Output((), np.bool_),
            "filled_share": Output((), np.float32),
            "landfall": Output(("measure",), np.float32, {"measures": list(MEASURES)}),
            "shore_ivt": Output(("shore",), np.float32, {"units": IVT.units}),
        }
        constants = {"measure": np.arange(len(MEASURES)), "shore": np.arange(len(self.shore))}
        if model.footprint:
            outputs["footprint"] = Output(("work_lat", "work_lon"), np.uint8, {"certain": FULL, "unknown": UNKNOWN})
            constants |= self.extractor.working_grid.coords("work_")
        # Steps refer to shore cells by number, and a filled store's domain decides which those are.
        shore = {"rows": self.shore.rows.tolist(), "columns": self.shore.columns.tolist()}
        return Job(
            DETECTIONS,
            FORMAT_VERSION,
            {"model": model.fingerprint, "shore": shore},
            outputs,
            constants,
            self,
            model.reach,
        )

    def __call__(self, block: Block) -> dict[str, NDArray[Any]]:
        model, extractor = _load_once(self.model_path), self.extractor
        features = extractor(block.fields, model.inputs)
        probability, cells = model.predict(features, block.archive.timeline, block.wanted)
        own = block.archive[block.wanted]
        is_ar = np.flatnonzero(probability >= model.threshold)
        found = {
            "probability": probability,
            "valid": ~np.isnan(probability),
            "filled_share": filled_shares(own),
            "landfall": np.full((len(own), len(MEASURES)), np.nan, np.float32),
            # Bad IVT costs its steps their place on the AR scale, and nothing else.
            "shore_ivt": self.shore.values(read_fields(own, IVT).values),
        }
        footprints: Any = [None] * len(is_ar)
        if cells is not None and model.footprint:
            found["footprint"] = pack(cells)
            stored = unpack(found["footprint"][is_ar])
            footprints = extractor.working_grid.convert(stored, own.grid) / model.footprint.threshold
        for step, footprint in zip(is_ar, footprints, strict=True):
            found["landfall"][step] = self.shore.measure(block.fields[block.wanted[step]], footprint)
        return found
