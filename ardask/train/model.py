"""A trained detector, and the record of what it was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ardask.train.calibration import Calibration
from ardask.train.scorers import Array, Scorer, input_matrix

if TYPE_CHECKING:
    from ardask.timeline import Timeline


@dataclass(frozen=True)
class TrainingRecord:
    """Plain values only, as JSON holds them."""

    parameters: dict[str, Any]  # of the features: region, step, every and resolution
    lat: list[float]  # the box's cells on the input grid
    lon: list[float]
    cadence: int | None  # seconds between the store's steps
    every: str | None  # the thinning asked for at training
    rule: str | None  # None if the labels did not say
    calendar: str
    start: str
    end: str
    steps: int
    prevalence: float
    scores: dict[str, dict[str, dict[str, float | None]]]  # by protocol, then score, then value, low and high
    notes: list[str]
    ardask_version: str


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    method: str
    inputs: tuple[str, ...]
    settings: dict[str, Any]
    scorer: Scorer
    calibration: Calibration
    training: TrainingRecord

    def __repr__(self) -> str:
        return f"<Model {self.method} on {', '.join(self.inputs)}, {self.training.start} to {self.training.end}>"

    @property
    def threshold(self) -> float:
        """A step is an AR when its probability is at least this."""
        return self.calibration.threshold

    def probability(self, features: Mapping[str, Any], timeline: "Timeline") -> Array:
        """The calibrated probability of an AR at each step; NaN where features are missing or not ``valid``."""
        result = np.full(len(timeline), np.nan)
        if len(timeline):
            rows = input_matrix(self.inputs, features, timeline)
            usable = np.isfinite(rows).all(axis=1) & np.asarray(features.get("valid", True))
            # In float32, BLAS rounds differently for each block size, enough to swap two neighbours.
            result[usable] = self.calibration.probability(self.scorer(rows[usable].astype(np.float64))[:, 0])
        return result
