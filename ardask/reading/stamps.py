"""When a file's steps are: from its time axis, else its attributes, else its name."""

import os
import re
from calendar import isleap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import HOUR, UNITS, Timeline
from ardask.reading.containers import Container
from ardask.reading.layout import Layout

_ARTMIP_NAME = re.compile(r"ARTMIP_MERRA_2D_(\d{4})(\d\d)(\d\d)_(\d\d)\.nc4?$")
_STAMP_IN_NAME = re.compile(r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)[_T.-]?(\d\d)(?:[:_]?(\d\d)(?::?\d\d)?)?(?!\d)")
_YEAR_IN_NAME = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def artmip_stamps(paths: Sequence[str]) -> NDArray[np.datetime64]:
    """The time in each name that is ARTMIP's, else NaT. These files need no opening until they are read."""
    matches = map(_ARTMIP_NAME.search, paths)
    texts = ["{}-{}-{}T{}".format(*match.groups()) if match else "" for match in matches]
    return pd.to_datetime(texts, format="%Y-%m-%dT%H", errors="coerce").to_numpy("datetime64[s]")


def axis_stamps(container: Container, layout: Layout, part: slice | None = None) -> Timeline | None:
    """``part`` spares each block of a huge file the reading of its whole axis."""
    if layout.time is None:
        return None
    axis = container[layout.time]
    attributes = axis.attributes(("units", "calendar", "scale_factor", "add_offset"))
    if " since " not in (units := str(attributes.get("units"))):
        return None
    raw = axis.read((part,) if part and axis.shape else None)
    values = np.ravel(raw) * attributes.get("scale_factor", 1) + attributes.get("add_offset", 0)
    try:
        if np.abs(values).max(initial=0) > 1e30:
            raise ValueError("some stamps were never written")
        return Timeline.from_cf(values, units, attributes.get("calendar") or "standard")
    except (ValueError, OverflowError) as error:
        raise ArdaskError(f"its times in {units!r} cannot be read ({error}); correct them") from None


def implied_stamps(container: Container, path: str, count: int) -> Timeline:
    """For a file with no time axis."""
    name = os.path.basename(path)
    if count == 1:
        if start := container.attributes(["time_coverage_start"]).get("time_coverage_start"):
            return _from_text(start)
        if match := _STAMP_IN_NAME.search(name):
            return _from_text("{}-{}-{}T{}:{}".format(*match.groups("00")))
    elif len(years := set(_YEAR_IN_NAME.findall(name))) == 1:
        year = years.pop()
        expected = 8 * (365 + isleap(int(year)))
        if count != expected:
            raise ArdaskError(
                f"has no time axis, and {count} steps where a 3-hourly {year} has {expected}, so their times "
                "are unknown; use the one-step files, or add a time axis"
            )
        return Timeline(_from_text(f"{year}-01-01").seconds + 3 * HOUR * np.arange(count))
    raise ArdaskError("has no time axis, and no date and hour in its name; add either, as in iwv_19800101_03.nc")


def _from_text(text: str) -> Timeline:
    try:
        # A stamp with no zone is taken as UTC.
        return Timeline.from_cf([pd.Timestamp(text).timestamp()], UNITS)
    except ValueError:
        raise ArdaskError(f"has no time axis, and {text!r} is not a date; correct it") from None
