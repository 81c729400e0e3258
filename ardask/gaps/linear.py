"""Linear interpolation in time, and the gap geometry that the other methods share."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Floats
from ardask.gaps.sensors import SensorSeries


class Gaps:
    """The sensor's nearest observed steps ``before`` and ``after`` each cell of a (step, sensor) matrix.

    Both are the cell's own step where it is observed, and both are the nearest one past either end of the record.
    """

    def __init__(self, observed: Bools, clock: NDArray[np.integer] | None = None) -> None:
        length = len(observed)
        steps = np.arange(length, dtype=np.int32)[:, None]
        before = np.maximum.accumulate(np.where(observed, steps, -1))
        after = np.minimum.accumulate(np.where(observed, steps, length)[::-1])[::-1]
        self.before = np.where(before < 0, after, before).clip(max=length - 1)
        self.after = np.where(after == length, self.before, after)
        clock = steps[:, 0] if clock is None else clock
        start = clock[self.before]
        span = clock[self.after] - start
        self.progress = ((clock[:, None] - start) / np.maximum(span, 1) * (span > 0)).astype(np.float32)

    def ends(self, values: Floats) -> tuple[Floats, Floats]:
        return np.take_along_axis(values, self.before, 0), np.take_along_axis(values, self.after, 0)

    def bridge(self, values: Floats) -> Floats:
        """``values`` with a straight line across every gap, whatever it held there."""
        first, last = self.ends(values)
        return first + self.progress * (last - first)


def interpolate(values: Floats) -> Floats:
    """Bridge the NaNs of an evenly spaced (step, sensor) matrix."""
    return Gaps(~np.isnan(values)).bridge(values)


def fill_linear(series: SensorSeries) -> Floats:
    return Gaps(series.observed, series.seconds).bridge(series.values)
