"""Friedman's test and Nemenyi's critical distance, for k methods scored on N data sets."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from ardask.core.errors import ArdaskError

ALPHA = 0.05


@dataclass(frozen=True, eq=False)
class Ranking:
    mean_ranks: pd.Series  # by method, best first; 1 is the best rank
    statistic: float
    p_value: float
    critical_distance: float
    data_sets: int

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA

    def groups(self) -> list[list[str]]:
        """The longest runs of two or more methods that the tests cannot tell apart."""
        names = list(self.mean_ranks.index)
        if not self.significant:
            return [names]
        ranks = self.mean_ranks.to_numpy()
        ends = np.searchsorted(ranks, ranks + self.critical_distance)
        starts = np.unique(ends, return_index=True)[1]
        return [names[start : ends[start]] for start in starts if ends[start] - start > 1]


def rank_methods(scores: pd.DataFrame, *, higher_is_better: bool) -> Ranking:
    """Rank the columns within each row. Ties share their mean rank, and a row with a missing score is left out."""
    complete = scores.dropna()
    n, k = complete.shape
    if n < 1 or k < 2:
        raise ArdaskError(f"a ranking needs two methods scored on one data set, but there are {k} methods on {n}")
    mean_ranks = complete.rank(axis="columns", ascending=not higher_is_better).mean().sort_values(kind="stable")
    statistic = float(12 * n / (k * (k + 1)) * ((mean_ranks - (k + 1) / 2) ** 2).sum())
    q_alpha = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) / math.sqrt(2)
    return Ranking(
        mean_ranks=mean_ranks,
        statistic=statistic,
        p_value=float(stats.chi2.sf(statistic, k - 1)),
        critical_distance=float(q_alpha * math.sqrt(k * (k + 1) / (6 * n))),
        data_sets=n,
    )
