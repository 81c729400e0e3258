"""A share or a probability in one byte."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled

FULL, UNKNOWN = 250, 255
MISSING = -1  # in a map of tags


def pack(shares: NDArray[Any]) -> NDArray[np.uint8]:
    return np.where(np.isnan(shares), UNKNOWN, np.rint(shares * FULL)).astype(np.uint8)


@compiled
def at_least(packed: NDArray[Any], least: int, unknown: int) -> NDArray[np.int8]:
    """One map's tags."""
    tags = np.empty(packed.shape, np.int8)
    for row in range(len(packed)):
        for column in range(packed.shape[1]):
            tags[row, column] = MISSING if packed[row, column] == unknown else packed[row, column] >= least
    return tags
