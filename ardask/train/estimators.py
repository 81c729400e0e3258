"""The classifiers as scikit-learn estimators, each of which can fit its whole hyperparameter grid for little more
than the cost of one value."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from ardask.core.types import Array
from ardask.models.scorers import SEASON_DAYS, Parameters, Scorer, kernel_matrix, rescaled

_FLOATS = (np.float64, np.float32)


class GridClassifier(ClassifierMixin, BaseEstimator):
    """A two-class estimator with one tuned hyperparameter."""

    tuned: ClassVar[str]
    grid: ClassVar[tuple[float, ...]]
    gives_log_odds: ClassVar[bool] = True

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Scorer:
        """Fit to boolean ``y`` at each of ``settings`` of the tuned hyperparameter."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y, dtype=_FLOATS)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise ValueError(f"two classes are needed, but y has {len(self.classes_)}")
        self.scorer_ = self.fit_grid(rows, labels == self.classes_[1], [getattr(self, self.tuned)])
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self.scorer_(validate_data(self, X, dtype=_FLOATS, reset=False))[:, 0]

    def predict(self, X: ArrayLike) -> Array:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]


def _scaling(X: Array, *, standardise: bool = False) -> Parameters:
    """What centres ``X`` and gives it a total variance of 1: one factor, or one a column to ``standardise``."""
    spread = X.std(axis=0)
    # No bar outlives its birth, so nearly half of an image's pixels hold only the far tails of Gaussians.
    columns = np.flatnonzero(spread >= 1e-6 * spread.max())
    spread = np.where(spread[columns] > 0, spread[columns], 1)
    scale = spread * np.sqrt(len(columns)) if standardise else np.linalg.norm(spread, axis=0, keepdims=True)
    return {"columns": columns, "centre": X.mean(axis=0)[columns], "scale": scale.astype(X.dtype)}


class Neighbours(GridClassifier):
    """The vote of the k nearest steps. One factor scales all columns, so the neighbours are the unscaled images'."""

    tuned, grid = "k", tuple(range(1, 76))

    def __init__(self, k: int = 9) -> None:
        self.k = k

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Scorer:
        arrays = _scaling(X)
        references = rescaled(arrays, X)
        arrays |= {
            "references": references,
            "half_squared_lengths": np.square(references).sum(axis=1) / 2,
            "labels": y,
            "counts": np.minimum(settings, len(y)),
            "intercept": np.zeros(len(settings)),
        }
        return Scorer("neighbours", arrays)


class SupportVectors(GridClassifier):
    """An SVM whose classes weigh the same, with gamma = 1 / total variance."""

    tuned, grid, gives_log_odds = "C", (0.1, 1.0, 10.0), False

    def __init__(self, kernel: str = "rbf", C: float = 1.0, standardise: bool = False) -> None:
        self.kernel = kernel
        self.C = C
        self.standardise = standardise

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Scorer:
        arrays = _scaling(X, standardise=self.standardise)
        rows = rescaled(arrays, X)
        # BLAS makes the kernel far faster than libsvm does, and it serves every C.
        precise = rows.astype(np.float64)
        gram = kernel_matrix(self.kernel, precise, precise)
        weights, intercept = np.zeros((len(y), len(settings)), X.dtype), np.empty(len(settings))
        for column, cost in enumerate(settings):
            machine = SVC(kernel="precomputed", C=cost, class_weight="balanced").fit(gram, y)
            weights[machine.support_, column], intercept[column] = machine.dual_coef_[0], machine.intercept_[0]
        arrays["intercept"] = intercept
        if self.kernel == "linear":
            return Scorer("linear", arrays | {"weights": rows.T @ weights})
        support = weights.any(axis=1)
        arrays |= {"kernel": np.array(self.kernel), "references": rows[support], "weights": weights[support]}
        return Scorer("kernel", arrays)


class Logistic(GridClassifier):
    """L2-regularised logistic regression."""

    tuned, grid = "C", (0.01, 0.1, 1.0, 10.0)

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Scorer:
        arrays = _scaling(X)
        rows = rescaled(arrays, X)
        regression = LogisticRegression(warm_start=True, max_iter=1000)
        weights, intercept = np.empty((rows.shape[1], len(settings))), np.empty(len(settings))
        for column, cost in enumerate(settings):
            regression.set_params(alpha=1 / cost).fit(rows, y)
            weights[:, column], intercept[column] = regression.coef_[0], regression.intercept_[0]
        return Scorer("linear", arrays | {"weights": weights, "intercept": intercept})


class Boosting(GridClassifier):
    """Gradient-boosted trees. The histogram variant is quicker, but its trees are private and cannot be saved."""

    tuned, grid = "trees", (25, 50, 100, 150)

    def __init__(self, trees: int = 100) -> None:
        self.trees = trees

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Scorer:
        ensemble = GradientBoostingClassifier(
            n_estimators=max(settings),
            learning_rate=0.06,
            max_depth=4,
            min_samples_leaf=min(20, max(1, len(y) // 20)),
            max_features="sqrt",
            subsample=0.5,
            random_state=0,
        ).fit(X, y)
        trees = [estimator.tree_ for estimator in ensemble.estimators_[:, 0]]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(name: str) -> Array:
            return np.concatenate([getattr(tree, name).ravel() for tree in trees])

        is_leaf = joined("children_left") < 0
        nodes, root = np.arange(sum(sizes)), np.repeat(roots, sizes)
        arrays = {
            "roots": roots,
            "depth": np.array(ensemble.max_depth),
            "feature": np.where(is_leaf, 0, joined("feature")),
            "split": joined("threshold"),
            "left": np.where(is_leaf, nodes, root + joined("children_left")),
            "right": np.where(is_leaf, nodes, root + joined("children_right")),
            "value": joined("value") * ensemble.learning_rate,
            "counts": np.array(settings),
            "intercept": np.full(len(settings), logit(y.mean())),
        }
        return Scorer("trees", arrays)


class Climatology(GridClassifier):
    """How often this time of year has an AR, smoothed over ``days``. It never sees the water vapour."""

    tuned, grid = "days", (15, 30, 60)

    def __init__(self, days: float = 30) -> None:
        self.days = days

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Scorer:
        counts = np.array([np.bincount(X[:, 0].astype(int), weights, SEASON_DAYS) for weights in (y, np.ones(len(y)))])
        hits, steps = np.stack([gaussian_filter1d(counts, days, mode="wrap") for days in settings], axis=-1)
        # A season with no data gets the overall frequency.
        prior = 0.01 * steps.max(axis=0)
        frequency = (hits + prior * y.mean()) / (steps + prior)
        return Scorer("season", {"log_odds": logit(frequency), "intercept": np.zeros(len(settings))})


class Foreign(GridClassifier):
    """Any scikit-learn classifier, as it is set. It can be compared, but not saved."""

    tuned, grid, gives_log_odds = "as given", (1,), False

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit_grid(self, X: Array, y: Array, settings: Sequence[Any]) -> Any:
        fitted = clone(self.estimator).fit(X, y)

        def scores(rows: Array) -> Array:
            if hasattr(fitted, "decision_function"):
                return fitted.decision_function(rows)[:, None]
            return logit(fitted.predict_proba(rows)[:, 1:].clip(1e-4, 1 - 1e-4))

        return scores
