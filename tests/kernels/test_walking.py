"""The smoothing of an axis."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ardask.kernels.walking import smoothed


@given(st.integers(0, 10**6), st.integers(2, 90))
def test_smoothing_is_a_parabola_in_the_window_of_the_definition(seed, count):
    values = np.random.default_rng(seed).normal(size=count).cumsum()
    power = np.abs(np.fft.fft(values - values.mean(), 2 * count)[:count]) ** 2
    window = min(
        count, int(np.ceil(np.hypot(0.88588 * count / max((power.cumsum() > 0.75 * power.sum()).argmax(), 1), 1)))
    )
    starts = (np.arange(count) - window // 2).clip(0, count - window)
    expected = values
    if window > 3:
        fits = (np.polyfit(np.arange(window) + start, values[start : start + window], 2) for start in starts)
        expected = [np.polyval(fit, point) for point, fit in enumerate(fits)]
    np.testing.assert_allclose(smoothed(values), expected, atol=1e-8)
