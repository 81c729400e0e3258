"""What every method fills: a matrix of steps by sensors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools, Floats


def at_any_step(flags: Bools) -> Bools:
    """Where the flags are true at some step."""
    return np.asarray(flags.any(axis=0))


@dataclass(frozen=True, eq=False)
class SensorSeries:
    """``values`` is (step, sensor) with NaN in the gaps, ``seconds`` rises, and ``sites`` is (sensor, lat and lon)."""

    values: Floats
    seconds: NDArray[np.int64]
    sites: Floats | None = None

    @property
    def observed(self) -> Bools:
        return ~np.isnan(self.values)

    @property
    def reporting(self) -> Bools:
        """The sensors that are observed at least once."""
        return at_any_step(self.observed)

    def hiding(self, hidden: Bools) -> Self:
        return replace(self, values=np.where(hidden, np.nan, self.values))

    def part(self, sensors: Bools) -> Self:
        return type(self)(self.values[:, sensors], self.seconds, None if self.sites is None else self.sites[sensors])
