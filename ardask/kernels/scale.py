"""The AR scale of Ralph et al. (2019)."""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled

IVT_A_RANK = 250  # kg m-1 s-1
_HOUR = 3600
LONGEST_SPELL = 480 * _HOUR  # that is followed beyond either end of a period
_HIGHEST = 5
SPELL = ["rank", "start", "end", "peak"]  # Its end is excluded. Where there is none, the rank is 0 and the rest NaN.

Seconds = NDArray[np.int64]


@register_jitable
def rank_of(peak: float, seconds: float) -> int:
    """The rank of a spell with this peak that lasts so long."""
    return min(min(int(peak // IVT_A_RANK), _HIGHEST) - (seconds < 24 * _HOUR) + (seconds >= 48 * _HOUR), _HIGHEST)


@compiled
def _highest(
    ivt: NDArray[np.float32], seconds: Seconds, gaps: Seconds, cadence: int, first: int, end: int, missing: float
) -> tuple[tuple[float, float, float, float], bool]:
    """The SPELL of highest rank that overlaps these rows, and whether any such spell, or the rows, meet a gap."""
    row = first
    while row and not ivt[row] < IVT_A_RANK and seconds[first] - seconds[row - 1] <= LONGEST_SPELL:
        row -= 1
    best, meets_gap, peak, start = (0.0, np.nan, np.nan, np.nan), False, 0.0, row
    while row < len(ivt) and (row < end or (peak and seconds[row] - seconds[end - 1] <= LONGEST_SPELL)):
        value = missing if np.isnan(ivt[row]) else ivt[row]
        if row and gaps[row - 1]:
            meets_gap |= peak > 0 or value >= IVT_A_RANK or first < row < end
            peak = 0.0
        start = start if peak else row
        peak = max(peak, value) if value >= IVT_A_RANK and (peak or row < end) else 0.0
        if peak and row >= first:
            rank = rank_of(peak, seconds[row] + cadence - seconds[start])
            if rank > best[0] or (rank == best[0] and not peak < best[3]):
                best = float(rank), float(seconds[start]), float(seconds[row] + cadence), peak
        row += 1
    return best, meets_gap


@compiled
def ranked_spells(
    ivt: NDArray[np.float32],
    seconds: Seconds,
    gaps: Seconds,
    cadence: int,
    points: Seconds,
    starts: Seconds,
    ends: Seconds,
) -> NDArray[np.float64]:
    """A SPELL for each point of (point, time) and period, whose end is excluded.

    It is NaN where missing IVT could change its rank. ``gaps`` is not 0 where steps are missing after a time.
    """
    found = np.full((len(points), 4), np.nan)
    for place, point in enumerate(points):
        first, end = np.searchsorted(seconds, starts[place]), np.searchsorted(seconds, ends[place])
        if first < end:
            least, _ = _highest(ivt[point], seconds, gaps, cadence, first, end, 0.0)
            most, meets_gap = _highest(ivt[point], seconds, gaps, cadence, first, end, float(_HIGHEST * IVT_A_RANK))
            if least[0] == _HIGHEST or (least[0] == most[0] and not meets_gap):
                found[place] = least
    return found
