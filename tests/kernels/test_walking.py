"""The smoothing of an axis."""

import guan_waliser
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ardask.kernels.walking import smoothed


@given(st.integers(0, 10**6), st.integers(2, 90))
def test_smoothing_is_a_parabola_in_the_window_of_the_definition(seed, count):
    values = np.random.default_rng(seed).normal(size=count).cumsum()
    np.testing.assert_allclose(smoothed(values), guan_waliser.smoothed(values), atol=1e-8)
