"""The valid times of a variable: from its time axis, else its attributes, else its file's name; and any lead."""

import os
import re
from calendar import isleap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import cftime
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.series import NO_ISSUE
from ardask.core.timeline import DAY, GREGORIAN, HOUR, MINUTE, UNITS, Timeline
from ardask.fields.layout import STEP_ROLES, Layout, dated, find_issue, holds_dates, is_dated
from ardask.formats.containers import Attributes, Container, Variable, texts_in
from ardask.grids.window import Cutout, Window

_TIME_ATTRIBUTES = frozenset(
    ["units", "calendar", "scale_factor", "add_offset", "standard_name", "bounds", "_FillValue", "missing_value"]
)
_OVERPASS = "sst_dtime"
_INTEGER_FILL = -2147483647
_ARTMIP_NAME = re.compile(r"ARTMIP_MERRA_2D_(\d{4})(\d\d)(\d\d)_(\d\d)\.nc4?$")
_STAMP_IN_NAME = re.compile(r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)[_T.-]?t?(\d\d)(?:[:_]?(\d\d)(?::?\d\d)?)?(?!\d)")
_LEAD_IN_NAME = re.compile(r"(?:[._-]|(?<=\d)|pgrb2?)f(?:hr?)?(\d{2,3})(?=[._-]|$)|\d-(\d{1,3})h-")
_YEAR_IN_NAME = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")


def artmip_stamps(paths: Sequence[str]) -> NDArray[np.datetime64]:
    """The time in each name that is ARTMIP's, else NaT. These files need no opening until they are read."""
    matches = map(_ARTMIP_NAME.search, paths)
    texts = ["{}-{}-{}T{}".format(*match.groups()) if match else "" for match in matches]
    return pd.to_datetime(texts, format="%Y-%m-%dT%H", errors="coerce").to_numpy("datetime64[s]")


class NoTimeError(ArdaskError):
    """The maps are sound, but nothing says when they are."""


@dataclass(frozen=True)
class Clock:
    container: Container
    layout: Layout
    window: Window

    @property
    def _variable(self) -> Variable:
        return self.container[self.layout.variable]

    def stated(self, part: slice | None = None) -> Timeline | None:
        """The times on the file's axis of time. ``part`` spares each block of a huge file the whole of that."""
        if self.layout.time is None:
            return None
        if not self.layout.lead and not {"run", "member"} & {*self.layout.roles}:
            return self._stamps(self.layout.time, part)
        issues = self._stamps(self.layout.time, None)
        if not issues:
            return issues
        return self._after_leads(self.at_each_step(self.layout.time, issues.seconds), issues)[part or slice(None)]

    def bounds(self) -> NDArray[np.int64] | None:
        """The steps' bounds as (step, 2), in seconds, if the axis of time has them."""
        if self.layout.time is None or self.layout.lead:
            return None
        attributes = self.container[self.layout.time].attributes(_TIME_ATTRIBUTES)
        names = (attributes.get("bounds"), *(f"{self.layout.time}_{end}" for end in ("bnds", "bounds")))
        if not (name := next((one for one in names if one in self.container.names), None)):
            return None
        bounds = self.container[name]
        with _reading_times(attributes.get("units", "dates")):
            units = bounds.attributes(["units"]) if is_dated(bounds) else {}
            seconds = _decoded(bounds, attributes | units, None).seconds
        return np.sort(seconds.reshape(-1, 2) if bounds.shape[-1] == 2 else seconds.reshape(2, -1).T)

    def issues(self, timeline: Timeline, path: str) -> NDArray[np.int64]:
        """When each step's forecast was issued, or NO_ISSUE."""
        lead, issue = find_issue(self.container, self.layout)
        with suppress(ArdaskError):
            if lead:
                return timeline.seconds - self._leads(lead)
            if issue and (stamps := self._stamps(issue, None)):
                return self.at_each_step(issue, stamps.seconds)
            stamp, hours = (one.search(os.path.basename(path)) for one in (_STAMP_IN_NAME, _LEAD_IN_NAME))
            if stamp and hours:
                named = _from_text("{}-{}-{}T{}:{}".format(*stamp.groups("00"))).seconds
                return np.where(timeline.seconds == named + HOUR * int(hours[1] or hours[2]), named, NO_ISSUE)
        return np.full(len(timeline), NO_ISSUE)

    def implied(self, path: str) -> Timeline:
        """The times of a file with no time axis."""
        timeline = self._implied(path)
        return timeline[np.tile(np.arange(len(timeline)), 1 if self.layout.lead else self._members)]

    def _implied(self, path: str) -> Timeline:
        """Dates in any other variable come before its attributes and its name."""
        name, container = os.path.basename(path), self.container
        count = 1 if self.layout.lead else self._count // self._members
        others = dated(container, count)
        standard = [
            one for one in others if container[one].attributes(["standard_name"]).get("standard_name") == "time"
        ]
        others = standard or others
        if len(others) > 1:
            raise NoTimeError(f"{' and '.join(others)} could each be its time; give one the standard_name 'time'")
        if others and (stamps := self._stamps(others[0], None)):
            return stamps if standard and len(stamps) == self._count else self._after_leads(stamps.seconds, stamps)
        if count > 1:
            return _whole_year(name, count)
        # NCL keeps a forecast's issue, and its lead if it has only one, among the variable's attributes.
        of_ncl = self._variable.attributes(("initial_time", "forecast_time", "forecast_time_units"))
        start = container.attributes(["time_coverage_start"]).get("time_coverage_start")
        if start and not self.layout.lead:
            return _from_text(start)
        if "initial_time" in of_ncl:
            issue = _from_text(re.sub("[()]", "", str(of_ncl["initial_time"])))
        elif match := _STAMP_IN_NAME.search(name):
            issue = _from_text("{}-{}-{}T{}:{}".format(*match.groups("00")))
        else:
            raise NoTimeError(
                "has no time axis, and no date and hour in its name; add either, as in iwv_19800101_03.nc"
            )
        if self.layout.lead:
            return self._after_leads(issue.seconds, issue)
        if "forecast_time" in of_ncl:
            return Timeline(
                issue.seconds + _in_seconds(of_ncl["forecast_time"], of_ncl.get("forecast_time_units", "hours"))
            )
        lead = _LEAD_IN_NAME.search(name)
        return Timeline(issue.seconds + (HOUR * int(lead[1] or lead[2]) if lead else 0))

    @property
    def _count(self) -> int:
        return int(np.prod([size for _, size in self._step_axes()]))

    def _step_axes(self) -> Iterator[tuple[int, int]]:
        """The place and length of each dimension of steps, the outer first."""
        places = (self.layout.roles.index(role) for role in STEP_ROLES if role in self.layout.roles)
        return ((place, self._variable.shape[place]) for place in places)

    @property
    def _members(self) -> int:
        return dict(zip(self.layout.roles, self._variable.shape, strict=True)).get("member", 1)

    def at_each_step(self, name: str, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each step's value of a variable that lies along some of the dimensions of steps."""
        import xarray as xr

        axis = self.container[name]
        sizes = {self._variable.dims[place]: size for place, size in self._step_axes()}
        labelled = xr.Variable(axis.dims if axis.shape else (), values.reshape(axis.shape))
        return labelled.isel({dim: 0 for dim in labelled.dims if dim not in sizes}).set_dims(sizes).to_numpy().ravel()

    def _leads(self, name: str) -> NDArray[np.int64]:
        lead = self.container[name]
        return self.at_each_step(name, _in_seconds(np.ravel(lead.read()), lead.attributes(["units"]).get("units")))

    def _after_leads(self, seconds: NDArray[np.int64], issues: Timeline) -> Timeline:
        return Timeline(seconds + (self._leads(self.layout.lead) if self.layout.lead else 0), issues.calendar)

    def _stamps(self, name: str, part: slice | None) -> Timeline | None:
        container, attributes = self.container, self.container[name].attributes(_TIME_ATTRIBUTES)
        if container[name].dtype.kind in "SUO" and not holds_dates(container[name]):
            return _written_out(container, name)[part or slice(None)]
        if "units" not in attributes and not holds_dates(container[name]):
            return None
        with _reading_times(attributes.get("units", "dates")):
            if _OVERPASS in container.names and container[_OVERPASS].shape == self._variable.shape:
                return _overpasses(container[_OVERPASS], self._count, self.window.regular)[part or slice(None)]
            stamps, bounds = _decoded(container[name], attributes, part), str(attributes.get("bounds"))
            if bounds in container.names and is_mean(self._variable):
                first, last = _decoded(container[bounds], attributes, part, 2).seconds.reshape(-1, 2).T
                # CAM stamps a mean at its end, which for a day is the next one.
                middles = (first + last) // (2 * MINUTE) * MINUTE
                stamps = Timeline(np.where(stamps.seconds == last, middles, stamps.seconds), stamps.calendar)
        return stamps


@contextmanager
def _reading_times(units: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise ArdaskError(f"its times in {units!r} cannot be read ({error}); correct them") from None


def is_mean(variable: Variable) -> bool:
    attributes = variable.attributes(("cell_methods", "statistic"))
    return (
        bool(re.search(r"time: *(\w+: *)*mean", str(attributes.get("cell_methods"))))
        or str(attributes.get("statistic")).lower() == "mean"
    )


def _decoded(axis: Variable, attributes: Attributes, part: slice | None, each: int = 1) -> Timeline:
    """``each`` is how many values a step has."""
    if part and len(axis.shape) == each and axis.shape[0] >= part.stop:
        values = np.ravel(axis.read((part, *(slice(0, size) for size in axis.shape[1:]))))
    else:
        values = np.ravel(axis.read())
        if part and axis.shape:
            values = values.reshape(-1, each)[part].ravel()
    if holds_dates(axis):
        return Timeline.from_dates(values)
    if np.isin(values, [*attributes.get("_FillValue", ()), *attributes.get("missing_value", ()), _INTEGER_FILL]).any():
        raise ValueError("some time stamps are missing")
    if "scale_factor" in attributes or "add_offset" in attributes:
        values = values * np.float64(attributes.get("scale_factor", 1)) + attributes.get("add_offset", 0)
    return Timeline.from_cf(values, str(attributes.get("units")), attributes.get("calendar") or "standard")


def _written_out(container: Container, name: str) -> Timeline:
    """Read times as WRF and MPAS write them: 2005-08-28_12:00:00."""
    kind = str(container.attributes(["config_calendar_type"]).get("config_calendar_type"))
    calendar = "noleap" if "noleap" in kind else "360_day" if "360" in kind else "proleptic_gregorian"
    with _reading_times("text"):
        stamps = [re.fullmatch(r"(\d{4}-\d\d-\d\d[_ ]\d\d:\d\d).*", str(one)) for one in texts_in(container[name])]
        if not all(stamps):
            raise ValueError(f"{name} is not all like 2005-08-28_12:00:00")
        dates = [
            cftime.datetime.strptime(one[1].replace("_", " "), "%Y-%m-%d %H:%M", calendar)
            for one in filter(None, stamps)
        ]
        return Timeline.from_cf(cftime.date2num(dates, UNITS, calendar), UNITS, calendar)


def _in_seconds(leads: NDArray[np.generic], units: str | None) -> NDArray[np.int64]:
    with _reading_times(str(units)):
        durations = leads if leads.dtype.kind == "m" else pd.to_timedelta(leads.astype(np.float64), str(units).lower())
        return Timeline.from_cf(np.asarray(durations) / np.timedelta64(1, "s"), UNITS, GREGORIAN).seconds


def _overpasses(times: Variable, count: int, window: Cutout) -> Timeline:
    """A satellite's time axis only numbers its passes. Each has the median of the times at which it saw the box."""
    attributes, cells = times.attributes(_TIME_ATTRIBUTES), times.read().reshape(count, -1, len(window.lon))
    if cells.dtype.kind == "M":
        attributes, cells = {"units": UNITS}, (cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    values = cells * np.float64(attributes.get("scale_factor", 1)) + attributes.get("add_offset", 0)
    # Flags follow the last hour of the day.
    hours = (values - np.nanmin(values) // DAY * DAY) / HOUR if attributes["units"] == UNITS else values
    values = np.where((hours >= 0) & (hours <= 24), values, np.nan)
    boxes = values[:, window.rows[:, None], window.columns]
    middles = [
        np.nanquantile(whole if np.isnan(box).all() else box, 0.5, method="lower")
        for box, whole in zip(boxes, values, strict=True)
    ]
    return Timeline.from_cf(middles, str(attributes["units"]))


def _whole_year(name: str, count: int) -> Timeline:
    years = set(_YEAR_IN_NAME.findall(name))
    if len(years) != 1:
        raise NoTimeError("has several steps and no time axis; add one, with its dates")
    year = years.pop()
    expected = 8 * (365 + isleap(int(year)))
    if count != expected:
        raise NoTimeError(
            f"has no time axis, and {count} steps where a 3-hourly {year} has {expected}, so their times "
            "are unknown; use the one-step files, or add a time axis"
        )
    return Timeline(_from_text(f"{year}-01-01").seconds + 3 * HOUR * np.arange(count))


def _from_text(text: str) -> Timeline:
    try:
        # A stamp with no zone is taken as UTC.
        return Timeline.from_cf([pd.Timestamp(text).timestamp()], UNITS)
    except ValueError:
        raise NoTimeError(f"has no time axis, and {text!r} is not a date; correct it") from None
