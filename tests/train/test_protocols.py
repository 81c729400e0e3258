"""Nothing about a tested step may reach the model that it tests."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic_features import synthetic, timeline_of

from ardask.core.errors import ArdaskError
from ardask.core.timeline import DAY, HOUR, Timeline
from ardask.train.examples import load_examples
from ardask.train.folds import blocked_folds
from ardask.train.methods import make_method
from ardask.train.protocols import blocked_protocol, published_protocol
from ardask.train.validation import validate_method
from ardask.workflows.train import train_model


def test_uninformative_weather_scores_high_as_published_and_at_chance_when_blocked():
    model = train_model(*synthetic(4000, signal=0), method="knn", protocol="published")
    published, blocked = (
        {name: score["value"] for name, score in model.training.scores[protocol].items()}
        for protocol in ("published", "blocked")
    )
    assert published["accuracy"] > 0.85
    assert (blocked["sensitivity"] + blocked["specificity"]) / 2 == pytest.approx(0.5, abs=0.04)
    assert blocked["average_precision"] == pytest.approx(0.25, abs=0.05)
    assert blocked["csi"] < 0.27


@given(st.lists(st.integers(1, 40 * 24), min_size=10, max_size=200))
def test_tested_validated_and_trained_steps_are_a_gap_apart(intervals):
    timeline = Timeline(np.cumsum(intervals) * HOUR)
    y = np.arange(len(timeline)) % 2 == 0
    folds = blocked_folds(timeline, y)
    protocol = blocked_protocol(folds, y)
    assert np.array_equal(protocol.tested, np.arange(len(y)))
    for trial in protocol.trials:
        assert (np.diff(trial.outer.test) == 1).all()
        for split in (trial.outer, *trial.inner):
            assert len(split.test)
            assert (np.abs(timeline.seconds[split.train, None] - timeline.seconds[split.test]) > folds.gap).all()
        for split in trial.inner:
            assert {*split.train, *split.test} <= set(trial.outer.train)


@pytest.mark.parametrize("name", ["knn", "svm", "logistic"])
def test_a_fold_is_predicted_without_its_labels_or_its_other_steps(name):
    examples, method = load_examples(*synthetic(400, signal=1)), make_method(name, svm_steps=100)
    X, y = examples.matrix(method.inputs), examples.y
    folds = blocked_folds(examples.timeline, y)
    kept, changed = np.split(folds.rows(2), 2)
    other_X, other_y = X.copy(), y ^ (folds.fold == 2)
    other_X[changed] *= 100
    one, other = (
        validate_method(method, rows, labels, examples.timeline, blocked_protocol(folds, labels))
        for rows, labels in ((X, y), (other_X, other_y))
    )
    assert one.tunings[2] == other.tunings[2]
    assert np.array_equal(one.predictions.probability[kept], other.predictions.probability[kept])
    assert one.tunings[0] != other.tunings[0]


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_long_record_is_cut_into_whole_years_and_validated_on_the_next_fold(calendar):
    timeline = timeline_of(synthetic(38 * 36 + 20, start="1979-12-01", freq="10D", calendar=calendar)[0])
    y = np.arange(len(timeline)) % 5 == 0
    folds = blocked_folds(timeline, y)
    assert (len(folds), folds.gap) == (10, 5 * DAY)
    assert len(set(zip(timeline.field("year"), folds.fold, strict=True))) == len(set(timeline.field("year")))
    assert folds.fold[timeline.field("year") <= 1980].max() == 0
    for fold, trial in enumerate(blocked_protocol(folds, y).trials):
        assert [set(folds.fold[split.test]) for split in trial.inner] == [{(fold + 1) % 10}]


def test_a_short_record_says_that_its_gap_shrank():
    folds = blocked_folds(Timeline(np.arange(80) * 3 * HOUR), np.arange(80) % 2 == 0)
    assert 0 < folds.gap < DAY
    assert "too short for a gap of 5 days" in folds.description


@pytest.mark.parametrize(("y", "message"), [(np.arange(6) < 3, "too few"), (np.arange(99) < 5, "one held-out period")])
def test_records_that_cannot_be_held_out_are_refused(y, message):
    with pytest.raises(ArdaskError, match=message):
        blocked_folds(Timeline(np.arange(len(y)) * DAY), y)


def test_published_split_is_48_percent_ars_and_a_quarter_tested():
    y = np.arange(10_000) < 480
    (trial,) = published_protocol(y).trials
    rows = np.union1d(trial.outer.train, trial.outer.test)
    assert (len(rows), y[rows].sum(), len(trial.outer.test), len(trial.inner)) == (1000, 480, 250, 10)
    assert sorted(np.concatenate([split.test for split in trial.inner])) == list(trial.outer.train)
