"""Kriging in time and across sensors, with the covariance learned from the gappy matrix itself.

In a cosine basis a stationary series has nearly independent coefficients. Each sensor gets a smooth spectrum, and
each band of frequencies a correlation matrix between sensors. The precision matrix is then two transforms and a
product away, so conjugate gradients give the conditional mean without ever forming it.
"""

from itertools import pairwise

import numpy as np
from scipy.fft import dct, idct

from ardask.core.types import Bools, Floats
from ardask.gaps.linear import interpolate

ROUNDS = 4
SLOW_SHARE = 0.2
FACTORS = 3
# Both priors are counted in coefficients: a correlation matrix needs this many per sensor to weigh as much as its
# factor model, and a sensor's spectrum this many to weigh as much as the network's.
FACTOR_PRIOR = 5
SPECTRUM_PRIOR = 8


def common_signal(values: Floats) -> Floats:
    """Each sensor's level plus what the sensors have in common at each step."""
    observed = ~np.isnan(values)
    known, reports = np.nan_to_num(values), observed.sum(1, keepdims=True)
    level = np.zeros(values.shape[1])
    for _ in range(3):
        total = ((known - level) * observed).sum(1, keepdims=True)
        common = interpolate(total / np.where(reports, reports, np.nan))
        level = ((known - common) * observed).sum(0) / (observed.sum(0) + 1)
    return (level + common).astype(np.float32)


def krige(values: Floats, rng: np.random.Generator) -> Floats:
    """Fill a standardised float32 (step, sensor) matrix, evenly spaced in time."""
    missing, signal = np.isnan(values), common_signal(values)
    level = signal.mean(0)
    anomaly: Floats = signal - level + np.nan_to_num(interpolate(values - signal))
    # Stochastic EM: a model fitted to conditional means, which are too smooth, would grow ever surer of itself.
    for _ in range(ROUNDS - 1):
        model = _Model(anomaly)
        anomaly = model.solve(anomaly, missing, model.noise(rng), iterations=12)
    return _Model(anomaly).solve(anomaly, missing, 0, iterations=30) + level


class _Model:
    def __init__(self, anomaly: Floats) -> None:
        length = len(anomaly)
        coefficients = dct(anomaly, axis=0, norm="ortho")
        self.whitening = _spectra(coefficients) ** -0.5
        self.bands = [slice(*ends) for ends in pairwise((0, max(int(SLOW_SHARE * length), 1), length))]
        white = coefficients * self.whitening
        self.precisions = [np.linalg.inv(_shrunk_covariance(white[band])).astype(np.float32) for band in self.bands]

    def _mix(self, coefficients: Floats, matrices: list[Floats]) -> Floats:
        mixed = np.concatenate([coefficients[band] @ matrix for band, matrix in zip(self.bands, matrices, strict=True)])
        return idct(mixed * self.whitening, axis=0, norm="ortho")

    def precision_times(self, series: Floats) -> Floats:
        return self._mix(dct(series, axis=0, norm="ortho") * self.whitening, self.precisions)

    def noise(self, rng: np.random.Generator) -> Floats:
        """A push whose covariance is the precision: it makes ``solve`` return a random draw instead of the mean."""
        roots = [np.linalg.cholesky(precision).T for precision in self.precisions]
        return self._mix(rng.standard_normal(self.whitening.shape, np.float32), roots)

    def solve(self, start: Floats, missing: Bools, push: Floats | float, iterations: int) -> Floats:
        diagonal = sum(
            np.square(self.whitening[band]).sum(0) * precision.diagonal()
            for band, precision in zip(self.bands, self.precisions, strict=True)
        )
        estimate = start.copy()
        residual = (push - self.precision_times(estimate)) * missing
        direction = residual / diagonal
        size = np.vdot(residual, direction)
        for _ in range(iterations):
            if size < 1e-12:
                break
            change = self.precision_times(direction) * missing
            distance = size / np.vdot(direction, change)
            estimate += distance * direction
            residual -= distance * change
            scaled = residual / diagonal
            size, previous = np.vdot(residual, scaled), size
            direction = scaled + size / previous * direction
        return estimate


def _spectra(coefficients: Floats) -> Floats:
    length = len(coefficients)
    edges = np.unique([0, *np.geomspace(4, length, 12).round().astype(int)])
    counts = np.diff(edges)[:, None]
    power = np.add.reduceat(np.square(coefficients), edges[:-1]) / counts + 1e-6
    typical = power.mean(1, keepdims=True)
    loudness = np.exp(np.log(power / typical + 1e-3).mean(0))
    pooled = (counts * power + SPECTRUM_PRIOR * typical * loudness / loudness.mean()) / (counts + SPECTRUM_PRIOR)
    centres, frequencies = np.log1p((edges[1:] + edges[:-1]) / 2), np.log1p(np.arange(length))
    return np.exp(np.stack([np.interp(frequencies, centres, sensor) for sensor in np.log(pooled).T], 1), dtype="f4")


def _shrunk_covariance(samples: Floats) -> Floats:
    count, sensors = samples.shape
    covariance = (samples.T @ samples / count).astype(np.float64)
    variances, patterns = np.linalg.eigh(covariance)
    rest = max(sensors - FACTORS, 1)
    factor_model = patterns[:, rest:] * (variances[rest:] - variances[:rest].mean()) @ patterns[:, rest:].T
    np.fill_diagonal(factor_model, covariance.diagonal())
    trust = count / (count + FACTOR_PRIOR * sensors)
    return trust * covariance + (1 - trust) * factor_model + 1e-3 * np.eye(sensors)
