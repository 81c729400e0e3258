"""Trends and differences of yearly values, with 95 % intervals. Years are taken to be independent."""

from typing import Any, NamedTuple

import numpy as np

from ardask.core.types import Array

FEWEST_YEARS = 3
LEVEL = 0.05


class Estimate(NamedTuple):
    value: Array
    low: Array
    high: Array
    p_value: Array


class Moments:
    """The sums over years that a mean, a variance or a line needs, for any array of values. NaN is left out."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self._sums = np.zeros((6, *shape))

    def add(self, year: float, values: Any) -> None:
        known, value = ~np.isnan(values), np.nan_to_num(values)
        for place, term in enumerate((known, known * year, known * year**2, value, value**2, value * year)):
            self._sums[place] += term

    @property
    def count(self) -> Array:
        return self._sums[0]

    @property
    def mean(self) -> Array:
        return _ratio(self._sums[3], self.count)

    @property
    def _squares(self) -> Array:
        return np.maximum(self._sums[4] - self._sums[3] * self.mean, 0)

    def trend(self) -> Estimate:
        """The least-squares trend, per decade."""
        count, years, squared_years, values, _, products = self._sums
        spread = squared_years - _ratio(years**2, count)
        slope = _ratio(products - _ratio(years * values, count), np.where(count >= FEWEST_YEARS, spread, 0))
        variance = _ratio(np.maximum(self._squares - slope**2 * spread, 0), (count - 2) * spread)
        return _estimate(10 * slope, 10 * np.sqrt(variance), count - 2)

    def less(self, other: Moments) -> Estimate:
        """The difference of the means, by Welch's test."""
        own, others = (_ratio(one._squares, one.count * (one.count - 1)) for one in (self, other))
        parts = _ratio(own**2, self.count - 1) + _ratio(others**2, other.count - 1)
        return _estimate(self.mean - other.mean, np.sqrt(own + others), _ratio((own + others) ** 2, parts))


def discoveries(p_values: Array) -> Array:
    """Among a map's many tests, those that stand with a false discovery rate of twice the LEVEL."""
    from scipy.stats import false_discovery_control

    found, known = np.zeros(p_values.shape, bool), ~np.isnan(p_values)
    found[known] = false_discovery_control(p_values[known]) <= 2 * LEVEL
    return found & (p_values <= LEVEL)


def _ratio(above: Array, below: Array) -> Array:
    return above / np.where(below > 0, below, np.nan)


def _estimate(value: Array, error: Array, freedom: Array) -> Estimate:
    from scipy.special import stdtr, stdtrit

    # The quantile is slow, and a map has few distinct degrees of freedom to two decimals.
    distinct, places = np.unique(np.round(freedom, 2), return_inverse=True)
    reach = error * stdtrit(distinct, 1 - LEVEL / 2)[places].reshape(np.shape(freedom))
    return Estimate(value, value - reach, value + reach, 2 * stdtr(freedom, -np.abs(_ratio(value, error))))
