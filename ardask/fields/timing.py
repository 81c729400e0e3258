"""What a field of any kind says of its values: their units, and whether each is of an instant, a mean or a total."""

import os
import re
from typing import NamedTuple, Self

from ardask.core.timeline import DAY, HOUR
from ardask.fields.decoding import spelling
from ardask.fields.lineage import Lineage
from ardask.fields.quantities import IWV
from ardask.formats.containers import Attributes

UNITS, TIMING, NATURE = "units", "timing", "nature"  # traits
INSTANT, MEAN, TOTAL, UNSAID, RAIN = "instants", "means", "totals", "unsaid", "precipitation"
CLUES = ("cell_methods", "statistic", "GRIB_stepType", "long_name", "standard_name")

_RAIN_NAME = re.compile(r"tp|pr|prc|prsn|cp|lsp|sf|ppt|rr|a?c?pcp|apcp|prate|m?tpr|(avg_)?tprate|prec[tcl]\w*", re.I)
_RAIN_WORD = re.compile(r"precip(?!itable)|prcp|(?<![a-z])rain|snowfall|runoff", re.IGNORECASE)
_METRES = {"kgm-2": 1e-3, "mm": 1e-3, "cm": 1e-2, "m": 1, "in": 0.0254, "inch": 0.0254, "inches": 0.0254}
_SECONDS = {"s": 1, "sec": 1, "second": 1, "h": HOUR, "hr": HOUR, "hour": HOUR, "d": DAY, "day": DAY}
_DEPTH = re.compile(rf"({'|'.join(_METRES)})(?:ofwater\w*)?(?:({'|'.join(_SECONDS)})-1)?")


class Depth(NamedTuple):
    """The units of a depth of water, or of that in some time."""

    name: str
    metres: float
    seconds: int | None

    @classmethod
    def of(cls, units: str) -> Self | None:
        if not (match := _DEPTH.fullmatch(spelling(units.replace(" per ", "/")))):
            return None
        return cls(match[1].replace("kgm", "kg m"), _METRES[match[1]], _SECONDS.get(match[2]))


def timing_traits(name: str, units: str, clues: Attributes, path: str) -> Lineage:
    words = " ".join([name, *map(str, clues.values())])
    is_rain = bool(_RAIN_NAME.fullmatch(name) or _RAIN_WORD.search(words))
    depth = Depth.of(units)
    method = re.search(r"time: *(?:\w+: *)*(\w+)", str(clues.get("cell_methods")))
    statistic = str(method[1] if method else clues.get("GRIB_stepType") or clues.get("statistic")).lower()
    is_rate = bool(depth and depth.seconds)
    if statistic in ("sum", "accum", "total") or (not is_rate and is_rain and (depth or not units)):
        # Converters call any GRIB field an instant, and daily rain a mean.
        timing = MEAN if is_rate else TOTAL
    elif statistic in ("point", "instant") or name.lower() in IWV.names:
        timing = INSTANT
    elif statistic != "none" or ".tavg" in os.path.basename(path):
        timing = MEAN
    else:
        timing = TOTAL if depth and not is_rate and depth.name != "m" else UNSAID
    return {UNITS: [units], TIMING: [timing]} | ({NATURE: [RAIN]} if is_rain else {})
