"""Cross-validation: a method's hyperparameter and calibration from held-out scores, and its held-out predictions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np
from dask.system import CPU_COUNT
from sklearn.metrics import average_precision_score
from threadpoolctl import ThreadpoolController

from ardask.core.timeline import Timeline
from ardask.core.types import Array
from ardask.models.calibration import Calibration, fit_calibration
from ardask.train.folds import Split
from ardask.train.methods import Method
from ardask.train.protocols import Protocol, Trial
from ardask.train.scores import Predictions

_MOST_THREADS = 8  # each holds a training set and its kernel
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Tuning:
    setting: float
    calibration: Calibration


@dataclass(frozen=True, eq=False)
class Validation:
    predictions: Predictions  # for the protocol's tested rows
    tunings: list[Tuning]  # one for each trial


def _in_threads[Task, Result](function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """BLAS, libsvm and the tree builder release the GIL, so threads use the cores and share one feature matrix."""
    with _thread_pools().limit(limits=1), ThreadPoolExecutor(min(CPU_COUNT, _MOST_THREADS)) as pool:
        return list(pool.map(function, tasks))


def grid_scores(method: Method, X: Array, y: Array, splits: Sequence[Split]) -> dict[Split, Array]:
    """Each split's test scores as (step, setting). Splits with the same training rows share one fit."""
    sharing = defaultdict(list)
    for split in splits:
        sharing[split.train.tobytes()].append(split)

    def fit_and_score(group: list[Split]) -> dict[Split, Array]:
        scorer = method.fit(X, y, group[0].train, method.estimator.grid)
        return {split: scorer(X[split.test]) for split in group}

    return {split: scores for found in _in_threads(fit_and_score, sharing.values()) for split, scores in found.items()}


def tune(
    method: Method, y: Array, splits: Sequence[Split], scores: dict[Split, Array], *, by_accuracy: bool = False
) -> Tuning:
    """Choose the setting of highest average precision, or accuracy, on the splits' test rows, and calibrate it."""
    truth = y[np.concatenate([split.test for split in splits])]
    candidates = np.concatenate([scores[split] for split in splits]).T
    if by_accuracy or not truth.any():
        merits = ((candidates > 0) == truth).mean(axis=1)
    else:
        merits = [average_precision_score(truth, candidate) for candidate in candidates]
    best = int(np.argmax(merits))
    return Tuning(method.estimator.grid[best], fit_calibration(candidates[best], truth))


def validate_method(method: Method, X: Array, y: Array, timeline: Timeline, protocol: Protocol) -> Validation:
    # The thesis tunes for accuracy and takes the classifier's own decision.
    as_published = protocol.name == "published"
    inner_scores = grid_scores(method, X, y, [split for trial in protocol.trials for split in trial.inner])

    def run(trial: Trial) -> tuple[Tuning, Array, Array]:
        tuning = tune(method, y, trial.inner, inner_scores, by_accuracy=as_published)
        scores = method.fit(X, y, trial.outer.train, [tuning.setting])(X[trial.outer.test])[:, 0]
        probability = tuning.calibration.probability(scores)
        decision = scores > 0 if as_published else probability >= tuning.calibration.threshold
        return tuning, probability, decision

    tunings, probabilities, decisions = zip(*_in_threads(run, protocol.trials), strict=True)
    rows = protocol.tested
    predictions = Predictions(timeline[rows], y[rows], np.concatenate(probabilities), np.concatenate(decisions))
    return Validation(predictions, list(tunings))
