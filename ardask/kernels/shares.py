"""A share or a probability in one byte."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FULL, UNKNOWN = 250, 255


def pack(shares: NDArray[Any]) -> NDArray[np.uint8]:
    return np.where(np.isnan(shares), UNKNOWN, np.rint(shares * FULL)).astype(np.uint8)


def unpack(packed: NDArray[np.uint8]) -> NDArray[np.float32]:
    return np.where(packed == UNKNOWN, np.float32(np.nan), packed / np.float32(FULL))
