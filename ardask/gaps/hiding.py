"""Patterns in which to hide known values, to train on them or to score on them."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.timeline import HOUR
from ardask.core.types import Bools
from ardask.gaps.linear import Gaps

MEAN_RUN = 6
SWATH_SPACING = 25.0  # degrees of longitude from one orbit of a polar satellite to the next
SWATH_SLANT = 0.3  # degrees of longitude for each one of latitude
SWATH_DRIFT = 1.3  # degrees an hour


def like_own_gaps(observed: Bools, share: float, rng: np.random.Generator) -> Bools:
    """About ``share`` of the observed cells, in runs copied from the matrix's own gaps at other times and sensors."""
    length, count = observed.shape
    hidden = np.zeros_like(observed)
    wanted = share * observed.sum()
    # Gaps that open at the same step are taken or left together, so that an outage of the whole network stays one.
    opening = Gaps(observed).before
    for _ in range(20):
        pattern = ~observed & observed.any(axis=0)
        if not pattern.any() or hidden.sum() >= 0.9 * wanted:
            break
        chance = (wanted - hidden.sum()) / (pattern.mean() * observed.sum())
        pattern &= np.take(rng.random(length), opening) < chance
        hidden |= np.roll(pattern, rng.integers(length), axis=0)[:, rng.permutation(count)] & observed
    return _sparing_every_sensor(hidden, observed)


def runs(observed: Bools, share: float, rng: np.random.Generator) -> Bools:
    """About ``share`` of the observed cells, in runs of geometrically distributed length."""
    hidden = np.empty_like(observed)
    inside = rng.random(observed.shape[1:]) < share
    for step in range(len(observed)):
        hidden[step] = inside
        inside = inside ^ (rng.random(len(inside)) * MEAN_RUN < np.where(inside, 1, share / (1 - share)))
    return _sparing_every_sensor(hidden & observed, observed)


def swaths(seconds: NDArray[np.int64], lat: NDArray, lon: NDArray, share: float, drift: float = SWATH_DRIFT) -> Bools:
    """Slanted bands that cover ``share`` of each (time, lat, lon) map and move west by ``drift`` degrees an hour."""
    in_space = ((lon + SWATH_SLANT * lat[:, None]) / SWATH_SPACING % 1).astype(np.float32)
    in_time = (seconds / HOUR * drift / SWATH_SPACING % 1).astype(np.float32)
    return (in_space + in_time[:, None, None]) % 1 < share


def _sparing_every_sensor(hidden: Bools, observed: Bools) -> Bools:
    return hidden & (observed & ~hidden).any(axis=0)
