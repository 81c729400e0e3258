"""Scores of held-out predictions, with block-bootstrap intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ardask.core.bootstrap import RESAMPLES, resample
from ardask.core.timeline import Timeline
from ardask.core.types import Array

_RESAMPLES_AT_ONCE = 50


@dataclass(frozen=True, eq=False)
class Predictions:
    """What was true and what was said, for steps that the model had not seen."""

    timeline: Timeline
    y: Array
    probability: Array
    decision: Array

    def __getitem__(self, which: Array) -> Self:
        return type(self)(self.timeline[which], self.y[which], self.probability[which], self.decision[which])


def point_scores(predictions: Predictions) -> pd.Series:
    """Each score, or NaN where it is undefined, as precision is with no detection."""
    return _scoring(predictions, np.zeros(len(predictions.y), int))(np.ones((1, 1))).iloc[0]


def interval_scores(predictions: Predictions) -> pd.DataFrame:
    """A row for each score: its ``value``, and the ``low`` and ``high`` ends of a 95 % interval."""
    block_of, draws = resample(predictions.timeline.seconds)
    score = _scoring(predictions, block_of)
    resampled = pd.concat(score(part.T) for part in np.split(draws, RESAMPLES // _RESAMPLES_AT_ONCE))
    return pd.DataFrame(
        {"value": point_scores(predictions), "low": resampled.quantile(0.025), "high": resampled.quantile(0.975)}
    )


def _scoring(predictions: Predictions, block_of: Array) -> Callable[[Array], pd.DataFrame]:
    """Sum the steps by block once. The result scores (block, resample) counts, with no further pass over steps."""
    y, detected, probability = predictions.y, predictions.decision, predictions.probability
    outcomes = (y & detected, y & ~detected, ~y & detected, ~y & ~detected, (probability - y) ** 2)
    totals = np.array([np.bincount(block_of, outcome) for outcome in outcomes])
    # Precision matters only at the probabilities of ARs. A step counts from the highest of those that it reaches.
    levels = np.unique(-probability[y])
    level_of = np.searchsorted(levels, -probability)
    shape = (len(levels) + 1, totals.shape[1])
    ars, steps = (sparse.csr_array((count, (level_of, block_of)), shape)[:-1] for count in (1.0 * y, np.ones(len(y))))

    def score(draws: Array) -> pd.DataFrame:
        hits, misses, false_alarms, rejections, squared_error = totals @ draws
        count = hits + misses + false_alarms + rejections
        found = ars @ draws
        precisions = found.cumsum(axis=0) / np.maximum((steps @ draws).cumsum(axis=0), 1)
        ratios = {
            "accuracy": (hits + rejections, count),
            "precision": (hits, hits + false_alarms),
            "sensitivity": (hits, hits + misses),
            "specificity": (rejections, rejections + false_alarms),
            "csi": (hits, hits + misses + false_alarms),
            "frequency_bias": (hits + false_alarms, hits + misses),
            "brier": (squared_error, count),
            "average_precision": ((found * precisions).sum(axis=0), hits + misses),
        }
        return pd.DataFrame({name: top / np.where(base > 0, base, np.nan) for name, (top, base) in ratios.items()})

    return score
