"""From steps to events, and their place on the AR scale."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.landfall import MEASURES, Shore
from ardask.core.timeline import DAY, HOUR, Timeline

_IVT_A_RANK = 250  # kg m-1 s-1
_LONGEST_SPELL = 20 * DAY  # that is followed beyond either end of an event


def _joined(seconds: NDArray[np.int64], cadence: int) -> NDArray[np.bool_]:
    """Whether each step follows the one before with no gap; one longer than the steps, and False at both ends."""
    return np.pad(np.diff(seconds) < 1.5 * cadence, 1)


def spells(active: NDArray[np.bool_], seconds: NDArray[np.int64], cadence: int) -> NDArray[np.intp]:
    """The first and last row of each unbroken run."""
    continues = _joined(seconds, cadence) & np.pad(active[1:] & active[:-1], 1)
    return np.column_stack([np.flatnonzero(active & ~continues[:-1]), np.flatnonzero(active & ~continues[1:])])


def ar_scale(ivt: NDArray[Any], seconds: NDArray[np.int64], cadence: int, first: int, last: int) -> float:
    """Ralph et al. (2019): the highest rank of a point's spells that overlap these rows; NaN if they lack IVT."""
    if np.isnan(ivt[first : last + 1]).any():
        return np.nan
    ranks = [0]
    for start, end in spells(ivt >= _IVT_A_RANK, seconds, cadence):
        if start <= last and end >= first:
            hours = (seconds[end] - seconds[start] + cadence) / HOUR
            ranks.append(min(int(ivt[start : end + 1].max() // _IVT_A_RANK), 5) - int(hours < 24) + int(hours >= 48))
    return min(max(ranks), 5)


def find_events(arrays: Any, timeline: Timeline, threshold: float, cadence: int, shore: Shore) -> pd.DataFrame:
    """One row for each run of AR steps, described at its peak: the step with the most IWV at landfall."""
    rows, seconds = np.arange(len(timeline)), timeline.seconds
    probability, landfall = arrays["probability"][rows], arrays["landfall"][rows]
    bounds = spells(probability >= threshold, seconds, cadence)
    first, last = bounds.T
    iwv = landfall[:, MEASURES.index("peak_iwv")]
    peaks = np.array([start + iwv[start : end + 1].argmax() for start, end in bounds], np.intp)
    at_peak = pd.DataFrame(landfall[peaks].astype(float), columns=MEASURES).round(1)
    cells = at_peak.pop("shore_cell").to_numpy(int)
    known = ~np.isnan(probability)
    seen_across = _joined(seconds, cadence) & np.pad(known[1:] & known[:-1], 1)
    events = pd.DataFrame(
        {
            "start": timeline[first].dates(),
            "end": timeline[last].dates(),
            "duration_hours": (seconds[last] - seconds[first] + cadence) / HOUR,
            "peak_time": timeline[peaks].dates(),
            "landfall_lat": shore.grid.lat[shore.rows[cells]],
            "landfall_lon": ((shore.grid.lon[shore.columns[cells]] + 180) % 360 - 180).round(4),
            **(at_peak if "footprint" in arrays else at_peak[["peak_iwv"]]),
            "peak_probability": [probability[start : end + 1].max().round(4) for start, end in bounds],
            "cut_short": (~(seen_across[first] & seen_across[last + 1])).astype(int),
        }
    )
    scale = pd.array(_scales(arrays["shore_ivt"], seconds, cadence, bounds, cells), "Int8")
    return events if scale.isna().all() else events.assign(ar_scale=scale)


def _scales(ivt: Any, seconds: NDArray[np.int64], cadence: int, bounds: NDArray[np.intp], cells: Any) -> list[float]:
    length = ivt.chunk[0]
    chunk = lru_cache(maxsize=8)(ivt.read)
    scales = []
    for (first, last), cell in zip(bounds, cells, strict=True):
        low, high = np.searchsorted(seconds, [seconds[first] - _LONGEST_SPELL, seconds[last] + _LONGEST_SPELL])
        numbers = range(low // length, (high - 1) // length + 1)
        series = np.concatenate([chunk(number)[:, cell] for number in numbers])
        start = numbers[0] * length
        series = series[: len(seconds) - start]
        scales.append(ar_scale(series, seconds[start : start + len(series)], cadence, first - start, last - start))
    return scales
