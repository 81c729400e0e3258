"""The AR scale."""

import numpy as np
import pytest

from ardask.kernels.scale import ranked_spells


@pytest.mark.parametrize(
    ("ivt", "rank"),
    [
        ([0, 0, 0, 0, 0, 0], 0),
        ([0, 0, 600, 600, 0, 0], 2),
        ([0, 0, 600, 0, 0, 0], 1),
        ([300, 300, 300, 800, 0, 0], 4),
        ([1000, 0, 0, 300, 300, 1300], 5),
        ([np.nan, 0, 600, 600, 0, np.nan], 2),
        ([0, np.nan, 600, 600, 0, 0], np.nan),
        ([0, 0, 0, np.nan, 0, 0], np.nan),
        ([0, np.nan, 1300, 600, 0, 0], 5),
    ],
)
def test_the_ar_scale(ivt, rank):
    seconds, half_day = 43200 * np.arange(6), 43200

    def ranked(end):
        gaps = np.diff(seconds) // half_day - 1
        return ranked_spells(np.float32([ivt]), seconds, gaps, half_day, np.array([0]), seconds[[2]], end)[0, 0]

    np.testing.assert_equal(ranked(seconds[[4]]), rank)
    seconds[4:] += 10 * half_day
    if ivt[3] >= 250 and ivt[2] < 1250:
        assert np.isnan(ranked(seconds[[3]] + 1))
