"""How several masks vote on each cell. A cell has a bit for each of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled
from ardask.kernels.runs import Geometry
from ardask.kernels.spans import Spans

Bits = NDArray[np.uint8]

MOST_VOTERS = 8
WHOLE = 840  # which any number of voters divides
_UNKNOWN = np.iinfo(np.uint16).max
_COUNTS = np.array([bin(bits).count("1") for bits in range(2**MOST_VOTERS)])


@compiled
def mark(spans: Spans, bit: int, tagged: Bits, unknown: Bits) -> None:
    for start, end, value in spans:
        (tagged if value > 0 else unknown).reshape(-1)[start:end] |= np.uint8(bit)


@compiled
def vote(tagged: Bits, unknown: Bits, looking: Bits, geometry: Geometry, shares: NDArray[np.uint16]) -> NDArray[Any]:
    """Set each cell's share, of the voters that look at it and know it. It is unknown if the rest could turn it.

    Returns for each pair of voters the area that both tag, and the area that the first tags and the second knows.
    """
    areas, (rows, columns) = np.zeros((2, MOST_VOTERS, MOST_VOTERS)), tagged.shape
    for row in range(rows):
        start = 0
        while start < columns:
            ayes, blanks, voters, end = tagged[row, start], unknown[row, start], looking[row, start], start + 1
            while end < columns and (tagged[row, end], unknown[row, end], looking[row, end]) == (ayes, blanks, voters):
                end += 1
            ayes, knowing = ayes & voters, voters & ~blanks
            is_open = 2 * _COUNTS[ayes] < _COUNTS[voters] <= 2 * (_COUNTS[ayes] + _COUNTS[blanks & voters])
            shares[row, start:end] = _UNKNOWN if is_open else WHOLE * _COUNTS[ayes] // max(_COUNTS[knowing], 1)
            area = geometry.heights[row] * (geometry.edges[end] - geometry.edges[start])
            for one in range(MOST_VOTERS if ayes else 0):
                for other in range(MOST_VOTERS if ayes >> one & 1 else 0):
                    areas[0, one, other] += area * (ayes >> other & 1)
                    areas[1, one, other] += area * (knowing >> other & 1)
            start = end
    return areas
