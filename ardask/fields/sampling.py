"""Whether a file's steps are long means, as far as its metadata and name tell."""

import os
import re

import numpy as np

from ardask.core.timeline import DAY, Timeline
from ardask.fields.layout import Layout
from ardask.fields.stamps import is_mean
from ardask.formats.containers import Container
from ardask.formats.messages import MONTHLY_STREAMS

SUB_DAILY, DAILY_MEANS, LONG_MEANS = "steps within a day", "daily means", "means over weeks or months"

_LONG_IN_NAME = re.compile(r"_[AE]mon_|\.mon\.|monthly", re.IGNORECASE)
# Means by hour of day have steps within a day, so only such words as these tell them from weather.
_SURELY_LONG_IN_NAME = re.compile(r"\.(tavg|inst)[MU]_|1hrCM|\.ltm\.|mnth|by_hour_of_day", re.IGNORECASE)
_SURELY_LONG = re.compile(
    rf"over (days|years)|^avg[ui]\w$|^({'|'.join(MONTHLY_STREAMS)})$|(long term|monthly) mean", re.I
)
_DAILY_IN_NAME = re.compile(r"_(E|CF)?day_|\.statD_")


def sampling_of(container: Container, layout: Layout, path: str, timeline: Timeline) -> str | None:
    variable = container[layout.variable]
    of_variable = variable.attributes(("cell_methods", "GRIB_stepType", "GRIB_stream", "long_name"))
    of_file = container.attributes(("frequency", "ShortName", "Filename"))
    name = os.path.basename(path)
    frequency = str(of_file.get("frequency"))
    method = re.search(r"time: *(?:\w+: *)*(\w+)", str(of_variable.get("cell_methods")))
    span, interval = _span(container, layout), timeline.cadence
    if (
        any(_SURELY_LONG.search(str(one)) for one in of_variable.values())
        or _SURELY_LONG_IN_NAME.search(f"{name} {of_file.get('Filename')} {frequency}")
        or re.match("M2[TI][MU]", str(of_file.get("ShortName")))
    ):
        return LONG_MEANS
    if interval and interval < DAY and not (is_mean(variable) and span and span >= DAY):
        return SUB_DAILY
    if method and method[1] == "point":
        return None
    is_daily = interval is not None and interval < 2 * DAY
    is_named_long = (
        frequency in ("mon", "monC", "yr") or of_variable.get("GRIB_stepType") == "avgad" or _LONG_IN_NAME.search(name)
    )
    if (span or 0) > 2 * DAY or (is_named_long and not is_daily):
        return LONG_MEANS
    if frequency == "day" or _DAILY_IN_NAME.search(name) or (is_mean(variable) and (span or interval) == DAY):
        return DAILY_MEANS
    return None


def _span(container: Container, layout: Layout) -> float | None:
    """The width of the first step's time bounds, in seconds."""
    if not layout.time:
        return None
    axis = container[layout.time].attributes(("bounds", "climatology", "units", "calendar"))
    name = str(axis.get("bounds", axis.get("climatology", "time_bnds")))
    if name not in container.names or container[name].shape[-1:] != (2,):
        return None
    where = (*[slice(0, 1)] * (len(container[name].shape) - 1), slice(0, 2))
    first = np.ravel(container[name].read(where))
    try:
        if first.dtype.kind in "MO":
            return float(np.ptp(Timeline.from_dates(first).seconds))
        return float(np.ptp(Timeline.from_cf(first, str(axis.get("units")), axis.get("calendar", "standard")).seconds))
    except ValueError:
        return None
