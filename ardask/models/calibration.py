"""From a classifier's scores to probabilities and decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ardask.core.types import Array


@dataclass(frozen=True)
class Calibration:
    """A step is an AR when its probability, a sigmoid of its score, is at least ``threshold``."""

    slope: float
    intercept: float
    threshold: float

    def probability(self, scores: Array) -> Array:
        return _sigmoid(self.slope * np.asarray(scores, np.float64) + self.intercept)


def log_odds(probability: Any) -> Array:
    """The log-odds of a cell's probability, which is stored to the nearest 0.004."""
    bounded = np.clip(np.asarray(probability, np.float64), 0.002, 0.998)
    return np.log(bounded / (1 - bounded))


def _sigmoid(values: Array) -> Array:
    return 1 / (1 + np.exp(-np.maximum(values, -700)))


def fit_calibration(scores: Array, y: Array) -> Calibration:
    """Platt's scaling and the threshold of highest CSI. ``scores`` must come from models that never saw these steps."""
    # Workers only apply a calibration, and are spared this import.
    from scipy.optimize import minimize

    scores = np.asarray(scores, np.float64)
    centre = scores.mean()
    spread = scores.std() if np.ptp(scores) else 1.0
    standard = (scores - centre) / spread
    # Platt's softened targets keep the fit finite when the classes are separable, or one is absent.
    targets = np.where(y, (y.sum() + 1) / (y.sum() + 2), 1 / (len(y) - y.sum() + 2))

    def loss(line: Array) -> tuple[float, Array]:
        fitted = line[0] * standard + line[1]
        error = _sigmoid(fitted) - targets
        gradient = np.array([np.mean(error * standard), error.mean()])
        return np.mean(np.logaddexp(0, fitted) - targets * fitted), gradient

    # A falling curve would be fitted noise: a classifier with no skill gets a constant probability.
    slope, level = minimize(loss, [0, 0], jac=True, method="L-BFGS-B", bounds=[(0, None), (None, None)], tol=1e-10).x
    line = float(slope / spread), float(level - slope * centre / spread)
    return Calibration(*line, best_threshold(_sigmoid(slope * standard + level), y))


def best_threshold(probability: Array, y: Array) -> float:
    """The threshold of highest CSI, halfway between two probabilities so that rounding cannot cross it."""
    if not y.any():
        return 1.0
    levels, level_of = np.unique(probability, return_inverse=True)
    hits, false_alarms = (np.bincount(level_of[steps], minlength=len(levels))[::-1].cumsum()[::-1] for steps in (y, ~y))
    best = np.argmax(hits / (y.sum() + false_alarms))
    return float(levels[best - 1 : best + 1].mean()) if best else 0.0
