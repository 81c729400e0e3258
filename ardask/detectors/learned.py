"""A trained model as a detector."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import MINUTE, Timeline, format_duration
from ardask.detectors.extractor import Extractor
from ardask.detectors.interface import FOOTPRINT, PROBABILITY, STEP_OUTPUT, Detection, Detector, Footprint
from ardask.detectors.model import Model
from ardask.detectors.model_file import KEPT_MODEL, load_model, save_model
from ardask.detectors.scorers import SEASON
from ardask.detectors.summary import score_table
from ardask.engine.stage import Arrays, Block, Output, Stage
from ardask.kernels.shares import pack
from ardask.reading.opening import thinned
from ardask.reading.quantities import IVT, WATER_VAPOUR, Quantity
from ardask.reading.source import Rows, Source

_MUCH_COARSER = 1.6  # in space
_MUCH_SLOWER = 1.4


@dataclass(frozen=True)
class LearnedDetector(Detector):
    model: Model

    @property
    def name(self) -> str:
        return "ardask"

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return (*WATER_VAPOUR, IVT)

    @property
    def region(self) -> Region:
        return self.model.region

    @property
    def threshold(self) -> float:
        return self.model.threshold

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        return {"model": self.model.fingerprint}

    @property
    def record(self) -> Mapping[str, str | float]:
        model, training = self.model, self.model.training
        return {
            "model": f"{self.identity['model']}: {model.method}, trained on {training.start} to {training.end}",
            "region": model.region.name,
            "rule": training.rule or "that of the training labels",
            "step_threshold": model.threshold,
        }

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        model = self.model
        caution = (
            f"Method {model.method}; a step is an AR at a probability of {model.threshold:.3f} or more. These scores "
            "are from held-out periods of its training data, and hold only as far as this input resembles that. "
            "If that data was simulated, so are they."
        )
        return "\n\n".join([caution, *model.training.notes]), [score_table(model)]

    def admit(self, source: Source) -> Source:
        """A finer cadence is thinned. A finer grid is averaged as each block is read."""
        model, spacing = self.model, max(source.grid.spacing)
        trained = max(*model.grid.spacing, *(model.working_grid.spacing if "iwv" in model.inputs else ()))
        if spacing > _MUCH_COARSER * trained:
            raise ArdaskError(
                f"{source.reference.path}: its {spacing:.3g}-degree grid is much coarser than the model's "
                f"{trained:.3g}; make the training features with `ardask features --resolution {spacing:.3g}`, "
                "and train on those"
            )
        return thinned(source, f"{model.cadence // MINUTE}min")

    def cadence(self, timeline: Timeline) -> int:
        cadence = timeline.cadence or 0
        # Scenes at odd times have no cadence, and are each judged alone.
        if cadence > _MUCH_SLOWER * self.model.cadence and (np.diff(timeline.seconds) == cadence).sum() > 1:
            raise ArdaskError(
                f"the input's steps are {format_duration(cadence)} apart, much coarser than the model's "
                f"{format_duration(self.model.cadence)}; "
                f"train one with `--every {format_duration(cadence).replace(' ', '')}`"
            )
        return self.model.cadence

    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        model = self.model
        features = tuple(name for name in model.inputs if name != SEASON)
        extractor = Extractor.of(model.region, grid, model.training.parameters["step"], model.grid)
        footprint = Footprint(model.working_grid, model.footprint.threshold) if model.footprint else None
        # Sending a model with every block would cost more than reading it once.
        get = (
            partial(_load, folder.absolute() / KEPT_MODEL, self.identity["model"]) if folder else partial(_same, model)
        )
        reach = (model.reach + 1) * model.cadence if model.reach else 1
        return Detection(
            replace(extractor, working_grid=model.working_grid, features=features),
            _Prediction(get, features, reach, footprint),
            footprint,
        )

    def keep(self, folder: Path) -> None:
        with suppress(ArdaskError):
            if load_model(folder / KEPT_MODEL).fingerprint == self.identity["model"]:
                return
        with replacing(folder / KEPT_MODEL) as scratch:
            save_model(self.model, scratch)


def _same(model: Model) -> Model:
    return model


@lru_cache(maxsize=1)
def _load(path: Path, fingerprint: str) -> Model:
    model = load_model(path)
    if model.fingerprint != fingerprint:
        raise ArdaskError(f"{path}: was replaced during this run; run the same command again")
    return model


@dataclass(frozen=True)
class _Prediction(Stage):
    label = "detecting"

    get_model: Callable[[], Model]
    features: tuple[str, ...]
    reach: int  # seconds: steps that are nearer than this bear on each other
    footprint: Footprint | None

    @property
    def reads(self) -> Collection[str]:
        return [*self.features, "valid"]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {PROBABILITY: STEP_OUTPUT} | ({FOOTPRINT: self.footprint.output} if self.footprint else {})

    def coords(self) -> dict[str, Any]:
        return self.footprint.coords() if self.footprint else {}

    def context(self, timeline: Timeline) -> tuple[Rows, Rows]:
        seconds = timeline.seconds
        return np.searchsorted(seconds, seconds - self.reach, "right"), np.searchsorted(seconds, seconds + self.reach)

    def __call__(self, block: Block) -> Arrays:
        probability, cells = self.get_model().predict(block.fields, block.timeline, block.wanted)
        return {PROBABILITY: probability} | ({} if cells is None else {FOOTPRINT: pack(cells)})
