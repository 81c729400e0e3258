import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from scipy import stats

from ardask.core.errors import ArdaskError
from ardask.core.ranking import rank_methods


@pytest.mark.parametrize(("data_sets", "methods"), [(10, 3), (12, 5), (40, 8), (10, 18)])
def test_agrees_with_scipy_and_scikit_posthocs(data_sets, methods):
    values = np.random.default_rng(methods).normal(np.linspace(0, 3, methods), size=(data_sets, methods))
    scores = pd.DataFrame(values).add_prefix("method ")
    ranking = rank_methods(scores, higher_is_better=True)

    assert (ranking.statistic, ranking.p_value) == pytest.approx(tuple(stats.friedmanchisquare(*values.T)))
    alike = scikit_posthocs.posthoc_nemenyi_friedman(scores) > 0.05
    assert not alike.all(axis=None)
    for one in scores:
        for other in scores.columns.drop(one):
            joined = any(one in group and other in group for group in ranking.groups())
            assert joined == alike.loc[one, other]


def test_critical_distance_matches_the_printed_table():
    # Demšar 2006, table 5: q is 2.569 for four methods.
    scores = pd.DataFrame(np.random.default_rng(0).random((14, 4)))
    distance = rank_methods(scores, higher_is_better=True).critical_distance
    assert distance == pytest.approx(2.569 * np.sqrt(4 * 5 / (6 * 14)), abs=1e-3)


def test_direction_ties_and_missing_scores():
    scores = pd.DataFrame({"a": [3, 3, np.nan], "b": [1, 3, 0], "c": [2, 1, 0]})
    ranking = rank_methods(scores, higher_is_better=False)
    assert list(ranking.mean_ranks.items()) == [("c", 1.5), ("b", 1.75), ("a", 2.75)]
    assert ranking.data_sets == 2
    assert ranking.groups() == [["c", "b", "a"]]
    assert rank_methods(scores, higher_is_better=True).mean_ranks.index[0] == "a"


def test_one_method_is_refused():
    with pytest.raises(ArdaskError, match="two methods"):
        rank_methods(pd.DataFrame({"a": [1.0, 2.0]}), higher_is_better=True)
