import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn import metrics

from ardask.core.errors import ArdaskError
from ardask.gaps import boosted, deep, kriging
from ardask.gaps.hiding import like_own_gaps, runs, swaths
from ardask.gaps.methods import fill_sensors
from ardask.gaps.sensors import SensorSeries
from ardask.workflows.fill_evaluation import sensor_scores

HOUR = 3600


def wander(rng, steps, series, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal((steps, series)), axis=0)


def city(steps=600, sensors=16, seed=0):
    """Skewed readings: one episode for all, weather that is shared by neighbours, and each sensor's own noise."""
    rng = np.random.default_rng(seed)
    sites = rng.random((sensors, 2))
    mixing = np.linalg.cholesky(np.exp(-np.linalg.norm(sites[:, None] - sites, axis=2)))
    logs = 0.7 * wander(rng, steps, 1, 0.97) + 0.3 * wander(rng, steps, sensors, 0.9) @ mixing.T + 0.5 * sites[:, 0]
    return SensorSeries(60 * np.exp(logs + 0.05 * rng.standard_normal(logs.shape)), np.arange(steps) * HOUR, sites)


def outages(shape, seed=0):
    rng = np.random.default_rng(seed)
    hidden = rng.random(shape) < 0.03
    for sensor in range(shape[1]):
        for start in rng.integers(shape[0], size=3):
            hidden[start : start + rng.integers(12, 60), sensor] = True
    for start in rng.integers(shape[0], size=4):
        hidden[start : start + 3] = True
    return hidden


def error(network, hidden, method):
    return np.abs(fill_sensors(network.hiding(hidden), method) - network.values)[hidden].mean()


@st.composite
def networks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    steps, sensors = draw(st.integers(2, 40)), draw(st.integers(1, 6))
    values = rng.standard_normal((steps, sensors)).round(draw(st.sampled_from([-1, 0, 5])))
    values = values * draw(st.sampled_from([1e-9, 1, 1e9])) + draw(st.sampled_from([0, -5, 300]))
    hidden = rng.random(values.shape) < draw(st.sampled_from([0.1, 0.5, 0.95]))
    hidden[rng.integers(steps), 0] = False
    return SensorSeries(values, np.cumsum(rng.choice([1, 1, 1, 2, 900], steps)) * HOUR).hiding(hidden)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["linear", "mf", "auto"])
@given(network=networks())
def test_every_gap_is_filled_within_range_and_nothing_else_changes(method, network):
    filled = fill_sensors(network, method)
    np.testing.assert_array_equal(filled[network.observed], network.values[network.observed])
    assert np.nanmin(network.values) <= filled.min() <= filled.max() <= np.nanmax(network.values)


@settings(max_examples=30)
@given(network=networks())
def test_linear_is_numpys_interpolation(network):
    filled = fill_sensors(network, "linear")
    for sensor in np.flatnonzero(network.reporting):
        known = network.observed[:, sensor]
        expected = np.interp(network.seconds, network.seconds[known], network.values[known, sensor])
        np.testing.assert_allclose(filled[:, sensor], expected, atol=1e-6 * np.ptp(expected), rtol=1e-12)


def test_kriging_gives_the_gaussian_conditional_mean():
    values = wander(np.random.default_rng(0), 30, 4, 0.8).astype(np.float32)
    model, missing = kriging._Model(values), np.random.default_rng(1).random(values.shape) < 0.3
    units = np.eye(values.size, dtype=np.float32).reshape(-1, *values.shape)
    covariance = np.linalg.inv(np.array([model.precision_times(unit).ravel() for unit in units], float))
    gap, known = missing.ravel(), ~missing.ravel()
    expected = covariance[gap][:, known] @ np.linalg.solve(covariance[known][:, known], values[~missing])
    np.testing.assert_allclose(model.solve(values * ~missing, missing, 0, 50)[missing], expected, atol=1e-3)


@pytest.mark.parametrize(("method", "share_of_linear"), [("auto", 0.5), ("mf", 0.7)])
def test_long_outages_are_filled_from_other_sensors(method, share_of_linear):
    network = city()
    hidden = outages(network.values.shape)
    assert error(network, hidden, method) < share_of_linear * error(network, hidden, "linear")


def test_auto_finds_sensors_whose_clocks_are_off():
    rng = np.random.default_rng(0)
    signal = wander(rng, 800, 1, 0.6)[:, 0]
    values = np.stack([signal[lag : lag + 600] for lag in range(0, 200, 17)], 1)
    network, hidden = SensorSeries(20 + values, np.arange(600) * HOUR), rng.random(values.shape) < 0.25
    assert error(network, hidden, "auto") < 0.5 * error(network, hidden, "linear")


def test_a_large_network_is_filled_in_groups_of_similar_sensors(monkeypatch):
    monkeypatch.setattr(boosted, "MAX_GROUP", 4)
    values = np.stack([city(300, 4, seed).values for seed in (1, 2)], 2).reshape(300, 8)
    network, hidden = SensorSeries(values, np.arange(300) * HOUR), outages(values.shape)
    groups = boosted._similar_groups(np.log(network.hiding(hidden).values), np.arange(8))
    assert sorted(sorted(group) for group in groups) == [[0, 2, 4, 6], [1, 3, 5, 7]]
    assert error(network, hidden, "auto") < error(network, hidden, "linear")


@pytest.mark.parametrize("method", ["dmf1", "dmf4"])
def test_deep_factorization_learns_the_network(method):
    network = city(300)
    hidden = outages(network.values.shape)
    assert error(network, hidden, method) < 0.7 * error(network, hidden, "linear")


def test_the_embeddings_of_dmf4():
    network = SensorSeries(np.zeros((8 * 24, 3)), np.arange(8 * 24) * HOUR, np.array([[0, 5], [0.51, 5], [1, 5]]))
    (_, weekday, part), (_, lat, lon) = deep._codes(network, calendar=True, position=True)
    assert weekday[::24].tolist() == [0, 1, 2, 3, 4, 5, 6, 0]
    assert part[:24].tolist() == np.repeat(range(4), 6).tolist()
    assert lat.tolist() == [0, 10, 19]
    assert len(set(lon)) == 1


def test_only_the_deep_methods_import_jax():
    code = "import sys, ardask.gaps.boosted; ardask.fill_table, ardask.fill_archive; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_sensor_that_never_reports_follows_its_neighbours():
    values = np.array([[1, np.nan, 10, 100]] * 3)
    sites = np.array([[0, 0], [0, 0.001], [0, 5], [0, 9]])
    np.testing.assert_allclose(fill_sensors(SensorSeries(values, np.arange(3), sites))[:, 1], 1, atol=1e-4)
    np.testing.assert_array_equal(fill_sensors(SensorSeries(values, np.arange(3)))[:, 1], 10)


@pytest.mark.parametrize(("method", "message"), [("dmf3", "--sites"), ("cubic", "choose from auto")])
def test_methods_that_cannot_run(method, message):
    with pytest.raises(ArdaskError, match=message):
        fill_sensors(SensorSeries(np.ones((2, 2)), np.arange(2)), method)


def test_hiding_takes_the_share_asked_for_from_known_cells():
    rng = np.random.default_rng(0)
    observed = ~outages((3000, 30)) & ~outages((3000, 30), 1)
    for hide in (runs, like_own_gaps):
        hidden = hide(observed, 0.15, rng)
        assert not (hidden & ~observed).any()
        assert hidden.sum() / observed.sum() == pytest.approx(0.15, abs=0.03)
        assert (hidden[1:] & hidden[:-1]).sum() > 0.3 * hidden.sum()


def test_swaths_hide_the_share_of_each_map_and_move():
    hidden = swaths(np.arange(40) * 3 * HOUR, np.arange(19, 56.0), np.arange(-179, -104.0), 0.3)
    np.testing.assert_allclose(hidden.mean((1, 2)), 0.3, atol=0.02)
    assert hidden.any(0).all()
    assert not hidden.all(0).any()


def test_scores_agree_with_scikit_learn():
    truth, estimates = city(100, 3).values, city(100, 3, seed=1).values
    hidden = outages(truth.shape)
    oracles = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "mape": metrics.mean_absolute_percentage_error,
        "explained_variance": metrics.explained_variance_score,
    }
    for sensor, scores in sensor_scores(truth, estimates, hidden).iterrows():
        pair = truth[hidden[:, sensor], sensor], estimates[hidden[:, sensor], sensor]
        assert {name: oracle(*pair) for name, oracle in oracles.items()} == pytest.approx(dict(scores[list(oracles)]))
