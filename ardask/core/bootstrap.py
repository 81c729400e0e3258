"""Resampling whole fortnights, because the steps of one storm are not independent and would give narrow intervals."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.timeline import DAY

BLOCK_DAYS = 14
RESAMPLES = 1000
_FEWEST_BLOCKS = 10


def resample(seconds: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Each step's period, and how often each of (resample, period) is drawn."""
    since = seconds - seconds.min()
    width = min(BLOCK_DAYS * DAY, since.max() // _FEWEST_BLOCKS + 1)
    periods, period_of = np.unique(since // width, return_inverse=True)
    chances = np.full(len(periods), 1 / len(periods))
    return period_of, np.random.default_rng(0).multinomial(len(periods), chances, RESAMPLES)
