"""Scoring the methods on known values that were hidden from them, and reporting the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ardask.core.choices import FILLERS
from ardask.core.errors import ArdaskError
from ardask.core.files import ResultFile
from ardask.core.ranking import rank_methods
from ardask.core.types import Bools, Floats
from ardask.figures.page import Section, write_report
from ardask.figures.ranking import ranking_section
from ardask.gaps.methods import NEED_SITES
from ardask.tabular.tables import write_csv

ERRORS = {"rmse": "RMSE", "mae": "MAE", "mape": "MAPE", "explained_variance": "explained variance"}
MOST_LISTED = 500
_QUICK_METHODS = ("auto", "linear", "mf")


def sensor_scores(truth: Floats, estimates: Floats, hidden: Bools) -> pd.DataFrame:
    """A row for each sensor, over its hidden cells. MAPE leaves out true zeros."""
    true = pd.DataFrame(np.where(hidden, truth, np.nan), dtype=np.float64)
    errors = true - estimates
    variance = true.var(ddof=0)
    return pd.DataFrame(
        {
            "cells": true.count(),
            "rmse": errors.pow(2).mean().pow(0.5),
            "mae": errors.abs().mean(),
            "mape": (errors / true.where(true != 0)).abs().mean(),
            "explained_variance": 1 - errors.var(ddof=0) / variance.where(variance > 0),
        }
    )


def contenders(method: str | None, *, has_sites: bool = True) -> list[str]:
    """Every method that can run; or, if one was asked for, it and the quick ones."""
    asked = FILLERS if method is None else dict.fromkeys((*_QUICK_METHODS, method))
    return [one for one in asked if has_sites or one not in NEED_SITES]


@dataclass(frozen=True)
class Hiding:
    truth: Floats  # (step, sensor)
    hidden: Bools
    names: Sequence[str]
    fill: Callable[[str], Floats]  # by this method, without the hidden cells
    source: str
    holes: str
    units: str  # what the columns of ``truth`` are: sensors or cells


@dataclass(frozen=True, eq=False)
class Evaluation:
    scores: pd.DataFrame  # a row for each sensor and method
    report: Path

    @property
    def means(self) -> pd.DataFrame:
        return self.scores.groupby("method")[list(ERRORS)].mean().sort_values("rmse").rename(columns=ERRORS)

    def __str__(self) -> str:
        return f"{self.means.reset_index().to_string(index=False, float_format='{:.3f}'.format)}\n{self.report}"


def score_methods(hiding: Hiding, methods: Sequence[str], output: Path) -> Evaluation:
    """The report and the scores go beside ``output``."""
    report = ResultFile.claimed(output.with_suffix(".evaluation.html"), "a report on gap filling")
    table = ResultFile.claimed(output.with_suffix(".scores.csv"), "a table of gap filling's scores")
    if not 0 < hiding.hidden.sum() < np.isfinite(hiding.truth).sum():
        raise ArdaskError(f"{hiding.source}: has too few observed values to hide any; leave out --evaluate")
    by_method = {method: sensor_scores(hiding.truth, hiding.fill(method), hiding.hidden) for method in methods}
    scores = pd.concat(by_method, names=["method", "position"]).query("cells > 0").reset_index()
    scores.insert(0, "sensor", np.array(hiding.names, object)[scores["position"]])
    rmse = scores.pivot(index=["position", "sensor"], columns="method", values="rmse").droplevel("position")
    evaluation = Evaluation(scores.drop(columns="position"), report.path)
    method = (
        f"{hiding.hidden.sum():,} known values of {hiding.source} were hidden in {hiding.holes}, and each method "
        f"filled them. Scores are taken over the hidden values of each of {len(rmse):,} {hiding.units}, then "
        f"averaged. {table.path.name} has them all."
    )
    ranking = rank_methods(rmse, higher_is_better=False)
    sections = [
        Section("Scores", method, [evaluation.means]),
        ranking_section(ranking, score="RMSE", data_sets=hiding.units),
    ]
    if len(rmse) <= MOST_LISTED:
        sections.append(Section(f"RMSE of all {hiding.units}", exhibits=[rmse.rename_axis(columns=None)]))
    with table.writing() as scores_path, report.writing() as report_path:
        write_csv(evaluation.scores, scores_path)
        write_report(report_path, "Gap filling", sections)
    return evaluation
