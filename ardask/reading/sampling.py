"""Whether a file's steps are long means, as far as its metadata and name tell."""

import os
import re

import numpy as np

from ardask.core.timeline import DAY, Timeline
from ardask.reading.containers import Container
from ardask.reading.field import Field
from ardask.reading.stamps import is_mean

SUB_DAILY, DAILY_MEANS, LONG_MEANS = "steps within a day", "daily means", "means over weeks or months"

_LONG_IN_NAME = re.compile(r"\.(tavg|inst)[MU]_|_[AE]mon_|\.mon\.|monthly", re.IGNORECASE)
_DAILY_IN_NAME = re.compile(r"_(E|CF)?day_|\.statD_")
_ERA5_MONTHLY = ("avgua", "avgad", "avgid")


def sampling_of(container: Container, path: str, field: Field, timeline: Timeline) -> str | None:
    own = field.variable.attributes(("cell_methods", "GRIB_stepType"))
    frequency, name = str(container.attributes(["frequency"]).get("frequency")), os.path.basename(path)
    method = re.search(r"time: *(?:\w+: *)*(\w+)", str(own.get("cell_methods")))
    span, interval = _span(container, field), timeline.cadence
    if interval and interval < DAY and not (is_mean(field.variable) and span and span >= DAY):
        return SUB_DAILY
    if method and method[1] == "point":
        return None
    is_daily = interval is not None and interval < 2 * DAY
    is_named_long = (
        frequency in ("mon", "monC", "yr") or own.get("GRIB_stepType") in _ERA5_MONTHLY or _LONG_IN_NAME.search(name)
    )
    if (span or 0) > 2 * DAY or (is_named_long and not is_daily):
        return LONG_MEANS
    if frequency == "day" or _DAILY_IN_NAME.search(name) or (is_mean(field.variable) and (span or interval) == DAY):
        return DAILY_MEANS
    return None


def _span(container: Container, field: Field) -> float | None:
    """Of the first step's time bounds, in seconds."""
    if not field.layout.time:
        return None
    axis = container[field.layout.time].attributes(("bounds", "climatology", "units", "calendar"))
    name = str(axis.get("bounds", axis.get("climatology", "time_bnds")))
    if name not in container.names or container[name].shape[-1:] != (2,):
        return None
    first = np.ravel(container[name].read((slice(0, 1), slice(0, 2))[-len(container[name].shape) :]))
    try:
        if first.dtype.kind in "MO":
            return float(np.ptp(Timeline.from_dates(first).seconds))
        return float(np.ptp(Timeline.from_cf(first, str(axis.get("units")), axis.get("calendar", "standard")).seconds))
    except ValueError:
        return None
