"""Scores, intervals, calibration and thresholds against independent computations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from ardask.core.timeline import DAY, HOUR, Timeline
from ardask.models.calibration import best_threshold, fit_calibration
from ardask.train.scores import Predictions, interval_scores, point_scores

outcomes = st.lists(st.tuples(st.booleans(), st.integers(0, 8)), min_size=2, max_size=40).filter(
    lambda steps: len({y for y, _ in steps}) == 2
)


def predictions(y, probability, cadence=3 * HOUR):
    y, probability = np.asarray(y, bool), np.asarray(probability, float)
    return Predictions(Timeline(np.arange(len(y)) * cadence), y, probability, probability >= 0.5)


@given(outcomes)
def test_scores_agree_with_scikit_learn(steps):
    y, eighths = np.transpose(steps)
    said = (eighths >= 4).astype(int)
    expected = {
        "accuracy": metrics.accuracy_score(y, said),
        "precision": metrics.precision_score(y, said, zero_division=np.nan),
        "sensitivity": metrics.recall_score(y, said),
        "specificity": metrics.recall_score(y, said, pos_label=0),
        "csi": metrics.jaccard_score(y, said),
        "frequency_bias": said.sum() / y.sum(),
        "brier": metrics.brier_score_loss(y, eighths / 8),
        "average_precision": metrics.average_precision_score(y, eighths / 8),
    }
    assert point_scores(predictions(y, eighths / 8)).to_dict() == pytest.approx(expected, nan_ok=True)


def test_intervals_are_binomial_for_independent_steps_and_ignore_repeated_ones():
    random = np.random.default_rng(0)
    y, probability = random.random(2000) < 0.3, random.random(2000)
    daily = interval_scores(predictions(y, probability, DAY))
    width = daily["high"] - daily["low"]
    assert width["accuracy"] == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 2000), rel=0.2)
    assert (daily["low"] < daily["value"]).all()
    assert (daily["value"] < daily["high"]).all()
    repeated = interval_scores(predictions(y.repeat(8), probability.repeat(8)))
    assert repeated.to_numpy() == pytest.approx(daily.to_numpy())


@given(outcomes)
def test_no_threshold_has_a_higher_csi(steps):
    y, eighths = np.transpose(steps)
    y, probability = y.astype(bool), eighths / 8

    def csi(threshold):
        return (y & (probability >= threshold)).sum() / (y | (probability >= threshold)).sum()

    assert csi(best_threshold(probability, y)) == max(map(csi, np.arange(10) / 8))


def test_calibration_recovers_the_true_curve():
    random = np.random.default_rng(0)
    scores = random.normal(100, 20, 40_000)
    truth = expit(0.08 * scores - 10)
    calibration = fit_calibration(scores, random.random(len(scores)) < truth)
    assert calibration.probability(scores) == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize("scores", [np.full(100, 0.1), -np.arange(100.0)], ids=["constant", "backwards"])
def test_useless_scores_get_the_base_rate(scores):
    calibration = fit_calibration(scores, np.arange(100) >= 75)
    assert calibration.probability(scores) == pytest.approx(0.25, abs=0.01)
    assert calibration.threshold == 0
