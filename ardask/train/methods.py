"""The named methods: an estimator, the features that it reads, and how many steps it may learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from ardask.core.errors import ArdaskError, require_choice
from ardask.core.types import Array
from ardask.models.scorers import SEASON, Scorer
from ardask.train.estimators import Boosting, Climatology, Foreign, GridClassifier, Logistic, Neighbours, SupportVectors
from ardask.train.options import HOMOLOGIES, METHODS, SVM_STEPS

_IMAGES = {"0": ("image_h0",), "1": ("image_h1",), "both": ("image_h0", "image_h1")}
_HOMOLOGY_TITLES = {"image_h0": "H0", "image_h1": "H1", "evolution": "curves"}
_FEWEST_SVM_STEPS = 10


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    estimator: GridClassifier
    inputs: tuple[str, ...]
    step_limit: int | None = None

    @property
    def features(self) -> str:
        """The title of its inputs, such as ``H0+H1``."""
        return "+".join(_HOMOLOGY_TITLES.get(name, name) for name in self.inputs)

    @property
    def title(self) -> str:
        return f"{self.name} {self.features}"

    def fit(self, X: Array, y: Array, rows: Array, settings: Sequence[float]) -> Scorer:
        """Learn from ``rows``, or from as many of them as the limit allows."""
        if len(np.unique(y[rows])) < 2:
            # A short record can leave one class outside the held-out folds, and then there is nothing to learn.
            zeros = np.zeros((X.shape[1], len(settings)))
            return Scorer("linear", {"weights": zeros, "intercept": zeros[0]})
        sample = rows[subsample(y[rows], self.step_limit or len(rows))]
        scorer = self.estimator.fit_grid(X[sample], y[sample], settings)
        if self.estimator.gives_log_odds:
            # Thinning changes the odds by a factor that differs between fits, which one calibration could not undo.
            scorer.arrays["intercept"] += logit(y[rows].mean()) - logit(y[sample].mean())
        return scorer


def subsample(y: Array, limit: int) -> Array:
    """At most ``limit`` positions, evenly spaced in each class, of which the rarer class gets up to half."""
    if len(y) <= limit:
        return np.arange(len(y))
    rare, common = sorted((np.flatnonzero(y), np.flatnonzero(~y)), key=len)
    share = min(len(rare), limit // 2)
    picked = [
        steps[np.arange(count) * len(steps) // count] for steps, count in ((rare, share), (common, limit - share))
    ]
    return np.sort(np.concatenate(picked))


def make_method(name: str, homology: str | int = "both", svm_steps: int = SVM_STEPS) -> Method:
    require_choice("method", name, METHODS)
    require_choice("homology", str(homology), HOMOLOGIES)
    if svm_steps < _FEWEST_SVM_STEPS:
        raise ArdaskError(f"an SVM needs at least {_FEWEST_SVM_STEPS} steps, but --svm-steps is {svm_steps}")
    images = _IMAGES[str(homology)]
    known: dict[str, tuple[GridClassifier, tuple[str, ...], int | None]] = {
        "knn": (Neighbours(), images, 30_000),
        "svm": (SupportVectors("rbf"), images, svm_steps),
        "svm-linear": (SupportVectors("linear"), images, svm_steps),
        "svm-poly": (SupportVectors("poly"), images, svm_steps),
        "svm-sigmoid": (SupportVectors("sigmoid"), images, svm_steps),
        "logistic": (Logistic(), images, 30_000),
        "muszynski": (SupportVectors("rbf", standardise=True), ("evolution",), svm_steps),
        "boosting": (Boosting(), (*images, "evolution"), 10_000),
        "climatology": (Climatology(), (SEASON,), None),
    }
    return Method(name, *known[name])


def own_method(name: str, estimator: Any, homology: str) -> Method:
    """A user's scikit-learn classifier, on the persistence images."""
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise ArdaskError(f"{name} is no classifier with predict_proba or decision_function, so it gives no scores")
    return Method(name, Foreign(estimator), _IMAGES[homology])


def subsampling_notes(methods: Sequence[Method], steps: int) -> list[str]:
    """Say which methods do not learn from all of the ``steps``."""
    limits = {method.name: method.step_limit for method in methods if (method.step_limit or steps) < steps}
    if not limits:
        return []
    listed = ", ".join(f"{name} {limit:,}" for name, limit in limits.items())
    return [
        f"Training is subsampled to at most this many steps a fit: {listed}. They are evenly spaced in time, and the "
        "rarer class gets up to half of them. Held-out steps are never subsampled."
    ]
