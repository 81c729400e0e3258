"""The two ways to score a method: which steps it learns from, is tuned on and is tested on."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import KFold

from ardask.core.errors import require_choice
from ardask.core.types import Array
from ardask.train.folds import Folds, Split
from ardask.train.options import PROTOCOLS

PUBLISHED_PREVALENCE = 0.48
PUBLISHED_TEST_SHARE = 0.25
PUBLISHED_FOLDS = 10
_VALIDATION_MONTHS = 24  # two of each season


@dataclass(frozen=True, eq=False)
class Trial:
    """One test, and the splits of its training rows that choose the hyperparameter, calibration and threshold."""

    outer: Split
    inner: list[Split]


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    trials: list[Trial]
    parts: Array  # for each tested row, the data set that it belongs to when methods are ranked
    description: str

    @property
    def tested(self) -> Array:
        return np.concatenate([trial.outer.test for trial in self.trials])


def make_protocols(name: str, folds: Folds, y: Array) -> list[Protocol]:
    """The blocked protocol, and then the published one if it is asked for: that one is never shown alone."""
    require_choice("protocol", name, PROTOCOLS)
    blocked = blocked_protocol(folds, y)
    return [blocked, published_protocol(y)] if name == "published" else [blocked]


def blocked_protocol(folds: Folds, y: Array) -> Protocol:
    """Nested leave-two-out: test on fold i, and validate on fold i + 1 after training on the rest."""
    month = folds.timeline.field("year") * 12 + folds.timeline.field("month")
    trials = []
    for fold, outer in enumerate(folds.splits()):
        inner: list[Split] = []
        for ahead in range(1, len(folds)):
            other = (fold + ahead) % len(folds)
            inner.append(Split(folds.clear_of([fold, other]), np.intersect1d(folds.rows(other), outer.train)))
            # A threshold fitted to one season fails in the next, so short folds are joined by those that follow.
            rows = np.concatenate([split.test for split in inner])
            if len(np.unique(month[rows])) >= _VALIDATION_MONTHS and 0 < y[rows].mean() < 1:
                break
        trials.append(Trial(outer, inner))
    description = (
        f"Blocked protocol: {folds.description} Every step is tested once, at the natural share of ARs. Scaling, "
        "hyperparameters, calibration and the threshold are fitted without the tested fold. The threshold aims at CSI, "
        "not accuracy, so a method with no skill says yes nearly always."
    )
    return Protocol("blocked", trials, folds.fold, description)


def published_protocol(y: Array) -> Protocol:
    """The thesis's protocol: undersample the negatives, split at random, and tune by 10-fold cross-validation."""
    random = np.random.default_rng(0)
    negatives = random.permutation(np.flatnonzero(~y))[: round(y.sum() * (1 / PUBLISHED_PREVALENCE - 1))]
    rows = random.permutation(np.concatenate([np.flatnonzero(y), negatives]))
    test, train = np.split(rows, [round(len(rows) * PUBLISHED_TEST_SHARE)])
    inner = [
        Split(np.sort(train[learn]), train[validate])
        for learn, validate in KFold(min(PUBLISHED_FOLDS, len(train))).split(train)
    ]
    description = (
        f"Published protocol: {len(rows):,} steps, undersampled to {y[rows].mean():.0%} ARs and split at random, "
        f"{len(train):,} to train and {len(test):,} to test. It flatters: nearly identical neighbouring steps fall on "
        "both sides, and a balanced test set hides false alarms. Expect the blocked scores on new data."
    )
    trial = Trial(Split(np.sort(train), test), inner)
    return Protocol("published", [trial], np.arange(len(test)) % PUBLISHED_FOLDS, description)
