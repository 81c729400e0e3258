"""Undoing HDF5's shuffle, which stores the first byte of every value, then the second, and so on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled

_TILE = 2048  # values, which stay in the fastest cache


@compiled
def unshuffle(planes: NDArray[np.uint8], start: int, words: NDArray[Any]) -> None:
    """Fill unsigned little-endian ``words`` from (byte, value), beginning at that value."""
    for first in range(0, len(words), _TILE):
        own = words[first : first + _TILE]
        own[:] = 0
        for byte in range(len(planes)):
            plane, shift = planes[byte, start + first : start + first + len(own)], words.dtype.type(8 * byte)
            for place in range(len(own)):
                own[place] |= words.dtype.type(plane[place]) << shift


@compiled
def looked_up(table: NDArray[np.float32], codes: NDArray[Any]) -> NDArray[np.float32]:
    """``table[codes]``, which in NumPy first widens every code to 64 bits."""
    values = np.empty(len(codes), np.float32)
    for place in range(len(codes)):
        values[place] = table[codes[place]]
    return values
