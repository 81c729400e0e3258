"""Percentiles from histograms, against numpy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ardask.kernels import histograms


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 300), st.booleans())
def test_percentiles_of_any_values_in_any_pieces(seed, count, is_hazen):
    rng, shares = np.random.default_rng(seed), np.array([0.85, 0.9, 0.98])
    values = (np.exp(rng.uniform(-4, 9, (count, 3))) * rng.choice([-1, 1, 1, np.nan], (count, 3))).astype("f4")
    values[0] = 7
    histograms.find_bins(values, np.ones(count), histograms.BITS, bins := np.empty(values.size, np.uint16))
    tails, needed = histograms.no_tails(3), np.full(12, int(0.15 * count) + 3)
    for part in np.array_split(bins.reshape(count, 3), rng.integers(1, 5)):
        tails = histograms.with_steps(tails, part, np.full(len(part), 4), needed)
    found = histograms.monthly_percentiles(tails, 0, shares, is_hazen, np.ones(12, int), histograms.bin_bounds())
    expected = np.nanquantile(values.clip(0), shares, axis=0, method="hazen" if is_hazen else "linear")
    np.testing.assert_allclose(found[4], expected, rtol=0.004)
    assert np.isnan(np.delete(found, 4, axis=0)).all()
