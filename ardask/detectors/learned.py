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
from ardask.core.timeline import DAY, MINUTE, Timeline, format_duration
from ardask.core.types import Rows
from ardask.detectors.cadence import coarser_stretch, every_option, refuse_monthly
from ardask.detectors.interface import FOOTPRINT, PROBABILITY, STEP_OUTPUT, Detection, Detector, Footprint
from ardask.engine.stage import Block, Output, Stage
from ardask.fields.lineage import SAMPLING
from ardask.fields.quantities import FLUX, IWV, WATER_VAPOUR, Quantity
from ardask.fields.sampling import DAILY_MEANS, SUB_DAILY
from ardask.kernels.shares import pack
from ardask.models.extractor import Extractor
from ardask.models.model import Model
from ardask.models.model_file import MODEL_COPY, load_model, save_model
from ardask.models.scorers import SEASON
from ardask.models.summary import moisture_note, score_table
from ardask.reading.opening import thinned
from ardask.reading.source import Source
from ardask.reading.streams import Arrays

_MUCH_COARSER = 1.6  # in space
_MUCH_SLOWER = 1.4
_MUCH_MORE_UNSEEN = 0.1  # of the box
_MEAN = "mean_iwv"


@dataclass(frozen=True)
class LearnedDetector(Detector):
    model: Model

    @property
    def name(self) -> str:
        return "ardask"

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return (*WATER_VAPOUR, *FLUX)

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
            "moisture": "relative" if model.is_relative else "absolute",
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
        return "\n\n".join([caution, moisture_note(model), *model.training.notes]), [score_table(model)]

    def admit(self, source: Source) -> Source:
        """A finer cadence is thinned. A finer grid is averaged as each block is read."""
        super().admit(source)
        model, spacing = self.model, max(source.grid.spacing)
        self._require_sampling(source)
        trained = max(*model.grid.spacing, *(model.working_grid.spacing if "iwv" in model.inputs else ()))
        if spacing > _MUCH_COARSER * trained:
            raise ArdaskError(
                f"{source.reference.path}: its {spacing:.3g}-degree grid is much coarser than the model's "
                f"{trained:.3g}; make the training features with `ardask features --resolution {spacing:.3g}`, "
                "and train on those"
            )
        return thinned(source, f"{model.cadence // MINUTE}min")

    def _require_sampling(self, source: Source) -> None:
        training, given = self.model.training, source.lineage.get(SAMPLING, ())
        was_thinned = (training.cadence or DAY) < DAY or training.parameters.get("every")
        learnt = training.sampling or (SUB_DAILY if was_thinned else None)
        if DAILY_MEANS in given and learnt == SUB_DAILY:
            raise ArdaskError(
                f"{source.reference.path}: holds daily means, and the model learnt from snapshots, in which ARs are "
                "sharper; train one with `ardask train --daily-means` on features of steps within a day"
            )
        if SUB_DAILY in given and learnt == DAILY_MEANS:
            raise ArdaskError(
                f"{source.reference.path}: holds {SUB_DAILY}, and the model learnt from daily means; "
                "train one on such steps, without --daily-means"
            )

    def cadence(self, timeline: Timeline) -> int:
        refuse_monthly(timeline)
        cadence, slowest = timeline.cadence or 0, _MUCH_SLOWER * self.model.cadence
        # Scenes at odd times have no cadence, and are each judged alone.
        is_slow = cadence > slowest and (np.diff(timeline.in_turn()) == cadence).sum() > 1
        slow = timeline if is_slow else coarser_stretch(timeline, slowest, np.inf)
        if slow:
            assert slow.cadence
            raise ArdaskError(
                f"from {slow.period} the input's steps are {format_duration(slow.cadence)} apart, much coarser "
                f"than the model's {format_duration(self.model.cadence)}; train one with `{every_option(slow.cadence)}`"
            )
        return self.model.cadence

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: Rows) -> list[str]:
        means = arrays[_MEAN][rows]
        if self.model.is_relative or np.isnan(means).all():
            return []
        mean, trained = np.nanmean(means), self.model.mean_iwv
        beside = (
            f"{trained:.1f} in its training data ({mean / trained - 1:+.0%})"
            if trained
            else "a training mean that it did not record"
        )
        return [f"The model reads amounts of moisture. Mean IWV is {mean:.1f} kg m-2 here, against {beside}."]

    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        model = self.model
        features = tuple(name for name in model.inputs if name != SEASON)
        extractor = Extractor.of(model.region, grid, model.training.parameters["step"], model.grid)
        footprint = Footprint(model.working_grid, model.footprint.threshold) if model.footprint else None
        # Sending a model with every block would cost more than reading it once.
        get = (
            partial(_load, folder.absolute() / MODEL_COPY, self.identity["model"]) if folder else partial(_same, model)
        )
        extractor = replace(extractor, working_grid=model.working_grid, features=features)
        stages = _Reading(extractor, model.most_unseen), _Prediction(get, features, model.reach, footprint, grid)
        return Detection(*stages, footprint, has_blind_shore=True)

    def keep(self, folder: Path) -> None:
        with suppress(ArdaskError):
            if load_model(folder / MODEL_COPY).fingerprint == self.identity["model"]:
                return
        with replacing(folder / MODEL_COPY) as scratch:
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
class _Reading(Stage):
    extractor: Extractor
    most_unseen: float | None

    @property
    def reads(self) -> Collection[str]:
        return self.extractor.reads

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {**self.extractor.outputs, _MEAN: Output((), np.float32, {"units": IWV.units})}

    def coords(self) -> dict[str, Any]:
        return self.extractor.coords()

    def __call__(self, block: Block) -> Arrays:
        found, maps = self.extractor(block), block.fields[IWV.key]
        valid, seen = found["valid"], ~np.isnan(maps)
        counts = np.count_nonzero(seen, (1, 2))
        unseen = 1 - counts[valid].min(initial=maps[0].size) / maps[0].size
        if self.most_unseen is not None and unseen > self.most_unseen + _MUCH_MORE_UNSEEN:
            raise ArdaskError(
                f"the input never sees {unseen:.0%} of the box, and the model has learnt to do without "
                f"{self.most_unseen:.0%} at most; train one with --method auto, which serves sea-only input, "
                "or on features of input like this, or fill a longer record"
            )
        return {**found, _MEAN: np.where(valid, maps.sum(axis=(1, 2), where=seen) / counts.clip(1), np.nan)}


@dataclass(frozen=True)
class _Prediction(Stage):
    activity = "detecting"

    get_model: Callable[[], Model]
    features: tuple[str, ...]
    reach: int  # seconds: steps that are nearer than this bear on each other
    footprint: Footprint | None
    grid: Grid  # the input's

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
        model = self.get_model()
        probability, cells = model.predict(block.fields, block.timeline, block.wanted)
        if cells is None or not self.footprint:
            return {PROBABILITY: probability}
        packed = pack(cells)
        if model.follows_mask:
            # From the very numbers that the mask will be drawn from.
            probability = model.by_mask(np.array([self.footprint.values(one, self.grid) for one in packed]), self.grid)
        return {PROBABILITY: probability, FOOTPRINT: packed}
