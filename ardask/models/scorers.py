"""Fitted classifiers as plain arrays, and the NumPy that evaluates them.

Nothing here needs scikit-learn, so a saved model loads quickly and outlives the release that trained it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ardask.core.types import Array

if TYPE_CHECKING:
    from ardask.core.timeline import Timeline

Parameters = dict[str, Array]

NETWORK = "network"  # the kind of ``auto``, whose arrays the ensemble evaluates
SEASON = "season"  # the one input that comes from the time stamps and not from the store
SEASON_DAYS = 12 * 31  # twelve months of 31 days hold the dates of every calendar

_BATCH = 256  # steps scored at once, which bounds the table of distances
_GROUP = 16


def input_matrix(inputs: Sequence[str], features: Mapping[str, Any], timeline: Timeline) -> Array:
    """One float32 row a step, with the named variables flattened side by side."""
    if SEASON in inputs:
        features = {SEASON: (timeline.field("month") - 1) * 31 + timeline.field("day") - 1}
    return np.hstack([np.asarray(features[name], np.float32).reshape(len(timeline), -1) for name in inputs])


def rescaled(arrays: Parameters, rows: Array) -> Array:
    result = rows.take(arrays["columns"], axis=1)
    result -= arrays["centre"]
    result /= arrays["scale"]
    return result


def kernel_matrix(kernel: str, rows: Array, references: Array) -> Array:
    """libsvm's kernels with gamma 1, degree 3 and coef0 0: the rescaling holds gamma."""
    products = rows @ references.T
    if kernel == "rbf":
        products *= 2
        products -= _squared_lengths(rows)[:, None]
        products -= _squared_lengths(references)
        return np.exp(products, out=products)
    if kernel == "poly":
        return products * products * products
    return np.tanh(products, out=products) if kernel == "sigmoid" else products


def _squared_lengths(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)


def _smallest(values: Array, count: int) -> Array:
    """The columns of each row's ``count`` smallest values, in rising order."""
    rows, width = values.shape
    groups = width // _GROUP
    columns = np.broadcast_to(np.arange(width), values.shape)
    if groups > 2 * count:
        # The smallest values lie in the groups with the smallest minima, and minima cost a tenth of a partition.
        minima = values[:, : groups * _GROUP].reshape(rows, _GROUP, groups).min(axis=1)
        best = np.argpartition(minima, count - 1, axis=1)[:, :count]
        columns = np.hstack([*(best + place * groups for place in range(_GROUP)), columns[:, groups * _GROUP :]])
    order = np.argsort(np.take_along_axis(values, columns, axis=1), axis=1)[:, :count]
    return np.take_along_axis(columns, order, axis=1)


def _neighbours(arrays: Parameters, rows: Array) -> Array:
    """One search for the largest k gives the votes of every smaller one."""
    counts = arrays["counts"]
    # |x - r|^2 / 2, less a term in x alone, which cannot change the order.
    distances = rows @ arrays["references"].T
    np.subtract(arrays["half_squared_lengths"], distances, out=distances)
    votes = arrays["labels"][_smallest(distances, counts.max())].cumsum(axis=1)[:, counts - 1]
    return np.log((votes + 0.5) / (counts - votes + 0.5))


def _kernel(arrays: Parameters, rows: Array) -> Array:
    return kernel_matrix(str(arrays["kernel"]), rows, arrays["references"]) @ arrays["weights"]


def _linear(arrays: Parameters, rows: Array) -> Array:
    return rows @ arrays["weights"]


def _trees(arrays: Parameters, rows: Array) -> Array:
    """Walk all trees at once. A leaf is its own child, so shallow branches wait for the deep ones."""
    nodes = np.broadcast_to(arrays["roots"], (len(rows), len(arrays["roots"])))
    for _ in range(int(arrays["depth"])):
        goes_left = np.take_along_axis(rows, arrays["feature"][nodes], axis=1) <= arrays["split"][nodes]
        nodes = np.where(goes_left, arrays["left"][nodes], arrays["right"][nodes])
    return arrays["value"][nodes].cumsum(axis=1)[:, arrays["counts"] - 1]


def _season(arrays: Parameters, rows: Array) -> Array:
    return arrays["log_odds"][rows[:, 0].astype(int)]


KINDS: dict[str, Callable[[Parameters, Array], Array]] = {
    "neighbours": _neighbours,
    "kernel": _kernel,
    "linear": _linear,
    "trees": _trees,
    "season": _season,
}


@dataclass(frozen=True, eq=False)
class Scorer:
    """A classifier fitted at one or more settings of its hyperparameter. A higher score is more like an AR."""

    kind: str
    arrays: Parameters

    def __call__(self, rows: Array) -> Array:
        """Scores as (step, setting), computed in the precision of ``rows``."""
        arrays = self.arrays
        if "references" in arrays:
            arrays = arrays | {"references": arrays["references"].astype(rows.dtype, copy=False)}
        scores = np.empty((len(rows), len(arrays["intercept"])))
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            scores[start : start + _BATCH] = KINDS[self.kind](
                arrays, rescaled(arrays, batch) if "columns" in arrays else batch
            )
        return scores + arrays["intercept"]
