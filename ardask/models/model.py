"""A trained detector, and the record of what it was trained on."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.types import Array
from ardask.models.calibration import Calibration, log_odds
from ardask.models.scorers import KINDS, NETWORK, Scorer, input_matrix

if TYPE_CHECKING:
    from ardask.core.timeline import Timeline


def cadence_of(store_cadence: int | None, every: str | None) -> int:
    """The seconds between the steps that a model learns from."""
    # Here, so that loading a model imports neither pandas nor xarray.
    from ardask.core.timeline import DAY, parse_duration

    return max(store_cadence or DAY, parse_duration(every) if every else 0)


@dataclass(frozen=True)
class TrainingRecord:
    """Plain values only, as JSON holds them."""

    parameters: dict[str, Any]  # of the features: region, step, every and resolution
    lat: list[float]  # the box's cells on the input grid
    lon: list[float]
    work_lat: list[float]
    work_lon: list[float]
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
    # Since format 2.
    mean_iwv: float | None = None  # over the working grid's cells
    most_unseen: float | None = None  # the largest share of the box that it has learnt to do without
    sampling: str | None = None  # what the steps were, if that is known


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained detector. Its `training` records the data, the rule and the held-out scores."""

    method: str
    inputs: tuple[str, ...]
    settings: dict[str, Any]
    scorer: Scorer
    calibration: Calibration
    training: TrainingRecord
    footprint: Calibration | None = None  # of a cell's probability, if the model learnt from gridded tags

    def __repr__(self) -> str:
        return f"<Model {self.method} on {', '.join(self.inputs)}, {self.training.start} to {self.training.end}>"

    @property
    def threshold(self) -> float:
        """A step is an AR when its probability is at least this."""
        return self.calibration.threshold

    @property
    def region(self) -> Region:
        """The only region that it serves."""
        return Region.from_dict(self.training.parameters["region"])

    @property
    def grid(self) -> Grid:
        return Grid(np.array(self.training.lat), np.array(self.training.lon))

    @property
    def working_grid(self) -> Grid:
        return Grid(np.array(self.training.work_lat), np.array(self.training.work_lon))

    @property
    def cadence(self) -> int:
        return cadence_of(self.training.cadence, self.training.every)

    @property
    def reach(self) -> int:
        """Steps that are fewer seconds apart than this bear on each other's answers."""
        return 1

    @property
    def is_relative(self) -> bool:
        """Whether it judges moisture against the mean of the month around each step."""
        return False

    @property
    def follows_mask(self) -> bool:
        """Whether a step is an AR exactly when its mask meets the rule."""
        return False

    @property
    def mean_iwv(self) -> float | None:
        return self.training.mean_iwv

    @property
    def most_unseen(self) -> float | None:
        return self.training.most_unseen

    def by_mask(self, shares: Array, grid: Grid) -> Array:
        """Each step's probability from its cells', on the same side of the threshold as its mask."""
        from ardask.kernels.rules import rule_levels

        assert self.footprint
        assert self.training.rule
        levels = rule_levels(shares, *self.region.anchors(grid), self.training.rule)
        probability = self.calibration.probability(log_odds(levels))
        is_ar = levels >= np.float32(self.footprint.threshold)
        below = np.nextafter(self.threshold, -1)
        probability = np.where(is_ar, np.maximum(probability, self.threshold), np.minimum(probability, below))
        return np.where(levels >= 0, probability, np.nan)

    @property
    def fingerprint(self) -> str:
        """A digest that two models share only if they give the same answers."""
        digest = hashlib.sha256(repr((self.scorer.kind, self.calibration, self.footprint, self.cadence)).encode())
        for name in sorted(self.scorer.arrays):
            digest.update(np.asarray(self.scorer.arrays[name]).tobytes())
        return digest.hexdigest()[:16]

    def probability(self, features: Mapping[str, Any], times: Any = None) -> Array:
        """The calibrated probability of an AR at each step; NaN where features are missing or not ``valid``.

        ``times`` are the steps' dates, in order, if the features have no ``time``.
        """
        from ardask.core.timeline import Timeline

        times = features["time"] if times is None else times
        timeline = times if isinstance(times, Timeline) else Timeline.from_dates(times)
        return self.predict(features, timeline, np.arange(len(timeline)))[0]

    def predict(self, features: Mapping[str, Any], timeline: Timeline, steps: Array) -> tuple[Array, Array | None]:
        """The probabilities of some steps of a sorted record, and of their working cells if there is a footprint."""
        result = np.full(len(steps), np.nan)
        if len(steps):
            rows = input_matrix(self.inputs, features, timeline)[steps]
            usable = np.isfinite(rows).all(axis=1) & _valid(features, timeline)[steps]
            # In float32, BLAS rounds differently for each block size, enough to swap two neighbours.
            result[usable] = self.calibration.probability(self.scorer(rows[usable].astype(np.float64))[:, 0])
        return result, None


class NetworkModel(Model):
    """The model of ``auto``. Its imports wait, since JAX takes a second."""

    @property
    def reach(self) -> int:
        from ardask.models.scene import CLIMATE_REACH, REACH

        reach = (REACH + 1) * self.cadence
        return max(reach, CLIMATE_REACH + 2 * self.cadence) if self.is_relative else reach

    @property
    def is_relative(self) -> bool:
        return "relative" in self.scorer.arrays["groups"]

    @property
    def follows_mask(self) -> bool:
        return self.footprint is not None and self.training.most_unseen is not None

    @property
    def mean_iwv(self) -> float | None:
        return self.training.mean_iwv or float(self.scorer.arrays["mean"].mean())

    @property
    def most_unseen(self) -> float | None:
        """Format 1 did not record it, but gave every cell that it never saw one and the same mean."""
        means = self.scorer.arrays["mean"]
        return self.training.most_unseen or np.unique(means, return_counts=True)[1].max() / means.size

    def predict(self, features: Mapping[str, Any], timeline: Timeline, steps: Array) -> tuple[Array, Array | None]:
        from ardask.models.ensemble import Ensemble

        fields, valid = np.asarray(features["iwv"]), _valid(features, timeline)
        usable = valid[steps]
        ensemble = Ensemble.from_arrays(self.scorer.arrays)
        context = ensemble.scene.context(fields, timeline, valid, self.cadence)
        of_steps, of_cells = ensemble.log_odds(fields, context, steps[usable])
        result = np.full(len(steps), np.nan)
        result[usable] = self.calibration.probability(of_steps)
        if not self.footprint:
            return result, None
        cells = np.full((len(steps), *fields.shape[1:]), np.nan, np.float32)
        cells[usable] = self.footprint.probability(of_cells)
        cells[np.isnan(fields[steps])] = np.nan
        if self.follows_mask:
            result = self.by_mask(cells, self.working_grid)
        return result, cells


MODELS = dict.fromkeys(KINDS, Model) | {NETWORK: NetworkModel}  # by their scorer's kind


def _valid(features: Mapping[str, Any], timeline: Timeline) -> Array:
    return np.broadcast_to(np.asarray(features.get("valid", True)), len(timeline))
