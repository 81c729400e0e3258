"""Every method scored on the same folds, and ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from tqdm import tqdm

from ardask.core.ranking import Ranking, rank_methods
from ardask.train.examples import Examples
from ardask.train.methods import Method, subsampling_notes
from ardask.train.options import AUTO
from ardask.train.protocols import Protocol
from ardask.train.scores import Predictions, interval_scores, point_scores
from ardask.train.validation import validate_method

if TYPE_CHECKING:
    from ardask.train.auto import AutoOptions

RANKED_BY = {"blocked": "csi", "published": "accuracy"}


@dataclass(frozen=True, eq=False)
class Standings:
    """The outcome of one protocol. A method is known by its title, such as ``knn H0+H1``."""

    protocol: Protocol
    predictions: dict[str, Predictions]
    scores: pd.DataFrame  # a row for each method; each score with NAME_low and NAME_high
    fold_scores: pd.DataFrame  # a row for each method and fold
    ranking: Ranking | None  # None if there is only one method


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    standings: dict[str, Standings]  # by protocol, blocked first
    prevalence: float
    notes: list[str]

    @property
    def scores(self) -> pd.DataFrame:
        return pd.concat([each.scores for each in self.standings.values()], ignore_index=True)

    @property
    def fold_scores(self) -> pd.DataFrame:
        return pd.concat([each.fold_scores for each in self.standings.values()], ignore_index=True)


@dataclass(frozen=True, eq=False)
class _Entry:
    name: str
    features: str
    predictions: Predictions
    settings: list[str]  # as chosen in each trial

    @property
    def title(self) -> str:
        return f"{self.name} {self.features}"


def run_comparison(
    examples: Examples, methods: Sequence[Method], protocols: Sequence[Protocol], auto: AutoOptions | None
) -> Comparison:
    evaluations: dict[Protocol, list[_Entry]] = {protocol: [] for protocol in protocols}
    if auto:
        from ardask.train.auto import predict_held_out

        for protocol, predictions in zip(protocols, predict_held_out(examples, protocols, auto), strict=True):
            evaluations[protocol].append(_Entry(AUTO, "maps", predictions, [f"effort = {auto.effort:g}"]))
    for method in tqdm(methods, unit="method", disable=None, leave=False):
        X = examples.matrix(method.inputs)
        for protocol in protocols:
            found = validate_method(method, X, examples.y, examples.timeline, protocol)
            is_tuned = len(method.estimator.grid) > 1
            settings = [f"{method.estimator.tuned} = {one.setting:g}" if is_tuned else "" for one in found.tunings]
            evaluations[protocol].append(_Entry(method.name, method.features, found.predictions, settings))
    return Comparison(
        standings={protocol.name: _standings(protocol, found) for protocol, found in evaluations.items()},
        prevalence=float(examples.y.mean()),
        notes=[*examples.notes, *subsampling_notes(methods, len(examples.y)), _settings_note(examples)],
    )


def _settings_note(examples: Examples) -> str:
    settings = examples.features.attrs["parameters"]
    return f"The features' region is {settings['region']['name']}, and their --step {settings['step']:g}."


def _standings(protocol: Protocol, evaluations: list[_Entry]) -> Standings:
    totals, folds = [], []
    for method in evaluations:
        names = {"protocol": protocol.name, "method": method.name, "features": method.features}
        total: dict[str, object] = dict(names)
        for name, value, low, high in interval_scores(method.predictions).itertuples():
            total |= {name: value, f"{name}_low": low, f"{name}_high": high}
        totals.append(total)
        for fold in np.unique(protocol.parts):
            part = method.predictions[protocol.parts == fold]
            # The published protocol has one trial, whose test steps are dealt into parts.
            setting = method.settings[fold % len(method.settings)]
            start, end = part.timeline[[part.timeline.seconds.argmin(), part.timeline.seconds.argmax()]].dates()
            about = {"fold": fold + 1, "start": start, "end": end, "steps": len(part.y), "ars": part.y.sum()}
            about["setting"] = setting
            folds.append(names | about | point_scores(part).to_dict())

    fold_scores = pd.DataFrame(folds)
    by_fold = fold_scores.assign(title=fold_scores["method"] + " " + fold_scores["features"])
    if protocol.name == "blocked":
        # CSI says nothing about a fold with no AR.
        by_fold = by_fold[by_fold["ars"] > 0]
    ranked = by_fold.pivot(index="fold", columns="title", values=RANKED_BY[protocol.name])
    ranking = rank_methods(ranked, higher_is_better=True) if len(evaluations) > 1 else None
    scores = pd.DataFrame(totals, index=[method.title for method in evaluations])
    scores["mean_rank"] = ranking.mean_ranks if ranking else 1.0
    predictions = {method.title: method.predictions for method in evaluations}
    return Standings(protocol, predictions, scores, fold_scores, ranking)
