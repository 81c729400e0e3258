"""What a gap's shape was in the series that echo its sensor.

An echo is a sensor, shifted in time, whose quick changes match: a neighbour, a site upwind, a logger whose clock
is off, or the sensor itself a day before.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from ardask.core.types import Bools, Floats
from ardask.gaps.linear import Gaps

ECHOES = 16
MAX_LAG = 240
QUICK_STEPS = 3
MATCH_WINDOWS = (17, 73)
FILLED_TRUST = 0.3


def echo_features(filled: Floats, observed: Bools, gaps: Gaps, cells: Bools) -> tuple[Floats, Floats]:
    """Averages, at ``cells``, of how far the echoes strayed from a line across the gap, and how well they matched.

    One average weighs each echo by its match over the whole record, and the others by its match near the cell.
    """
    quick = (filled - gaussian_filter1d(filled, QUICK_STEPS, axis=0)) * observed
    trust = np.where(observed, 1, FILLED_TRUST).astype(np.float32)
    powers = [_local_mean(quick * quick, window) for window in MATCH_WINDOWS]
    own_powers = [power[cells] for power in powers]
    spread = quick.std(0) / np.sqrt(observed.mean(0, dtype=np.float32) + 1e-6) + 1e-3
    all_steps = np.arange(len(filled))[:, None]
    steps, owners = cells.nonzero()
    strays, weights = np.zeros((2, 1 + len(MATCH_WINDOWS), len(steps)), np.float32)
    for sensors, lags, correlations in zip(*_find_echoes(quick), strict=True):
        # Flat positions, in the matrix, of this echo of every cell.
        positions = (all_steps + lags).clip(0, len(filled) - 1) * filled.shape[1] + sensors
        echo, agreement, here = filled.take(positions), quick * quick.take(positions), positions[cells]
        matches = [correlations[owners]] + [
            _local_mean(agreement, window)[cells] / np.sqrt(power.take(here) * own_power + 1e-6)
            for window, power, own_power in zip(MATCH_WINDOWS, powers, own_powers, strict=True)
        ]
        in_record = here // filled.shape[1] == steps + lags[owners]
        weight = np.square(np.square(matches).clip(max=1)) * trust.take(here) * in_record
        strays += weight * ((echo - gaps.bridge(echo)) * (spread / spread[sensors]).clip(0.5, 2))[cells]
        weights += weight
    return strays / (weights + 0.01), np.concatenate([weights, own_powers])


def _local_mean(values: Floats, window: int) -> Floats:
    return uniform_filter1d(values, window, axis=0).clip(0)


def _find_echoes(quick: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The best sensors, lags and correlations, each (echo, sensor)."""
    length, count = quick.shape
    reach = min(MAX_LAG, length // 2)
    lags = np.arange(-reach, reach + 1)
    size = next_fast_len(length + reach, real=True)
    spectra = rfft((quick / (np.linalg.norm(quick, axis=0) + 1e-6)).T, size)
    wanted = min(ECHOES, count * len(lags))
    best, correlations = np.empty((wanted, count), np.intp), np.empty((wanted, count), np.float32)
    for sensor in range(count):
        match = irfft(spectra[sensor].conj() * spectra, size)[:, lags]
        match[sensor, np.abs(lags) <= QUICK_STEPS] = 0
        # A broad peak is one echo.
        match[:, 1:-1] *= (match[:, 1:-1] >= match[:, :-2]) & (match[:, 1:-1] >= match[:, 2:])
        best[:, sensor] = np.argpartition(-match, wanted - 1, axis=None)[:wanted]
        correlations[:, sensor] = match.take(best[:, sensor]).clip(0)
    return best // len(lags), lags[best % len(lags)], correlations
