"""The default for tables: boosted trees that correct kriging, trained on known cells hidden like the table's gaps."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor

from ardask.core.timeline import DAY, HOUR
from ardask.core.types import Bools, Floats
from ardask.gaps.echoes import echo_features
from ardask.gaps.hiding import like_own_gaps
from ardask.gaps.kriging import common_signal, krige
from ardask.gaps.linear import Gaps, fill_linear, interpolate
from ardask.gaps.sensors import SensorSeries

HIDDEN_SHARE = 0.15
MIN_EXAMPLES, ENOUGH_EXAMPLES, MAX_EXAMPLES = 500, 40_000, 300_000
MIN_ROUNDS, MAX_ROUNDS = 4, 8
MIN_STEPS = 12
# Kriging and the search for echoes cost the square of the number of sensors that are filled together.
MAX_GROUP = 256
MAX_ABSENT_STEPS = 24


def fill_boosted(series: SensorSeries) -> Floats:
    known = series.values[series.observed]
    if len(series.seconds) < MIN_STEPS or np.ptp(known) == 0:
        return fill_linear(series)
    # Like a logarithm it tames peaks, but it also takes zeros and negative values.
    unit = np.median(np.abs(known[known != 0]))
    squeezed = np.arcsinh(series.values / unit)
    centre, spread = np.nanmean(squeezed), np.nanstd(squeezed)

    rows = _even_rows(series.seconds)
    values = np.full((rows[-1] + 1, squeezed.shape[1]), np.nan, np.float32)
    values[rows] = (squeezed - centre) / spread
    hours = np.interp(np.arange(len(values)), rows, series.seconds).astype(np.int64) % DAY // HOUR
    for group in _similar_groups(values, np.arange(values.shape[1])):
        values[:, group] = _fill_group(np.ascontiguousarray(values[:, group]), hours)
    return np.sinh(values[rows] * spread + centre) * unit


def _even_rows(seconds: NDArray[np.int64]) -> NDArray[np.intp]:
    """Where each step lies once the steps that the table leaves out are put back."""
    intervals = np.diff(seconds)
    advances = np.rint(intervals / np.median(intervals)).clip(1, MAX_ABSENT_STEPS)
    return np.cumsum([0, *advances]).astype(np.intp)


def _similar_groups(values: Floats, sensors: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    if len(sensors) <= MAX_GROUP:
        return [sensors]
    part = values[:, sensors]
    anomalies = interpolate(part - common_signal(part))
    # Power iteration finds the main contrast between the sensors.
    contrast = anomalies[np.square(anomalies).sum(1).argmax()]
    for _ in range(8):
        contrast = anomalies @ (contrast / (np.linalg.norm(contrast) + 1e-12)) @ anomalies
    halves = np.array_split(sensors[contrast.argsort()], 2)
    return [group for half in halves for group in _similar_groups(values, half)]


def _fill_group(values: Floats, hours: NDArray[np.int64]) -> Floats:
    rng = np.random.default_rng(0)
    missing = np.isnan(values)
    if not missing.any():
        return values
    examples, errors = _examples(values, hours, rng)
    guess, features = _describe(values, hours, missing, rng)
    if len(errors) >= MIN_EXAMPLES:
        trees = HistGradientBoostingRegressor(
            max_iter=150,
            learning_rate=0.06,
            min_samples_leaf=60,
            max_features=0.4,
            early_stopping=False,
            random_state=0,
        )
        guess += trees.fit(examples, errors).predict(features)
    values[missing] = guess
    return values


def _examples(values: Floats, hours: NDArray[np.int64], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Features, and kriging's errors, at known cells. Each round learns afresh, so no feature has seen its answer."""
    examples, errors = [], []
    for _ in range(MAX_ROUNDS):
        hidden = like_own_gaps(~np.isnan(values), HIDDEN_SHARE, rng)
        cells = hidden & (rng.random(hidden.shape, np.float32) * hidden.sum() < MAX_EXAMPLES)
        guess, features = _describe(np.where(hidden, np.nan, values), hours, cells, rng)
        examples.append(features)
        errors.append(values[cells] - guess)
        # The cells of one long outage teach little more than one of them, so a large table needs rounds too.
        if sum(map(len, errors)) >= (ENOUGH_EXAMPLES if len(errors) >= MIN_ROUNDS else 0.9 * MAX_EXAMPLES):
            break
    return np.concatenate(examples), np.concatenate(errors)


def _describe(
    values: Floats, hours: NDArray[np.int64], cells: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Kriging's guess at ``cells``, and a row of features for each."""
    observed = ~np.isnan(values)
    gaps, kriged, signal = Gaps(observed), krige(values, rng), common_signal(values)
    level = kriged.mean(0)
    by_hour = np.eye(DAY // HOUR, dtype=np.float32)[hours]
    daily = (by_hour.T @ ((kriged - level) * observed) / (by_hour.T @ observed + 3))[hours]

    steps, sensors = cells.nonzero()
    before, after, guess = gaps.before[cells], gaps.after[cells], kriged[cells]
    first, last = kriged[before, sensors], kriged[after, sensors]
    to_line = gaps.bridge(kriged)[cells] - guess
    early = gaps.progress[cells] < 0.5
    strays, weights = echo_features(kriged, observed, gaps, cells)
    columns = [
        guess,
        guess - level[sensors],
        to_line,
        np.where(early, first, last) - guess,
        np.where(early, last, first) - guess,
        first - kriged[(before - 1).clip(0), sensors],
        last - kriged[(after + 1).clip(max=len(values) - 1), sensors],
        last - first,
        signal[cells] - guess,
        (signal - gaps.bridge(signal))[cells],
        (daily - gaps.bridge(daily))[cells],
        steps - before,
        after - steps,
        np.minimum(np.abs(steps - before), np.abs(after - steps)),
        observed.mean(1)[steps],
        hours[steps],
        level[sensors],
        # Trees add badly, so they are given the likely sum.
        to_line + 0.6 * strays.mean(0),
        *strays,
        *weights,
    ]
    return guess, np.stack(columns, 1, dtype=np.float32)
