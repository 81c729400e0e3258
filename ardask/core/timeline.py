"""Time stamps in any CF calendar, as whole seconds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import cftime
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ardask.core import series as numbers
from ardask.core.errors import ArdaskError

UNITS = "seconds since 1970-01-01"
GREGORIAN = "proleptic_gregorian"
MINUTE, HOUR, DAY = 60, 3600, 86400
SEASONS = ("DJF", "MAM", "JJA", "SON")
_ABSOLUTE = "day as %Y%m%d.%f"  # cdo's
_PLAIN_ORIGIN = re.compile(r"since \d{4}-\d\d?-\d\d?([ T]\d\d:\d\d(:\d\d(\.0+)?)?)?$")
_REFORM = -12_219_292_800  # 1582-10-15
_NEVER_WRITTEN, _FARTHEST = 9e18, 3e12
_SERIES_APART = 3_200_000 * DAY  # 8,700 years
_SYNONYMS = {"standard": GREGORIAN, "gregorian": GREGORIAN, "365_day": "noleap", "366_day": "all_leap"}


def season_of(month: Any) -> Any:
    """The place of a month's season in SEASONS."""
    return month % 12 // 3


def canonical_calendar(name: str) -> str:
    return _SYNONYMS.get(name.lower(), name.lower())


@lru_cache(maxsize=4096)
def _origin_and_unit(units: str, calendar: str) -> tuple[float, float]:
    """The origin and the unit, in seconds. Two dates settle them, which spares making an object for every step."""
    # cftime drops a bare hour from an origin, so xarray reads any that is not plain. It knows no 30 February.
    if not _PLAIN_ORIGIN.search(units):
        with suppress(ValueError, OverflowError):
            axis = xr.Variable("time", [0], {"units": units, "calendar": GREGORIAN})
            origin = xr.coders.CFDatetimeCoder(use_cftime=False, time_unit="us").decode(axis).to_numpy()[0]
            units = f"{units.split()[0]} since {origin}"
    zero, one = cftime.date2num(cftime.num2date([0, 1], units, calendar), "micro" + UNITS, calendar)
    return zero / 1e6, (one - zero) / 1e6


def _as_proleptic(seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    """Before the reform the standard calendar is the Julian. Its dates keep their names."""
    if not (early := seconds < _REFORM).any():
        return seconds
    julian = cftime.num2date(seconds[early], UNITS)
    dates = [cftime.datetime(one.year, one.month, one.day, one.hour, one.minute, calendar=GREGORIAN) for one in julian]
    seconds[early] = cftime.date2num(dates, UNITS, GREGORIAN)
    return seconds


def _rounded(seconds: NDArray[np.float64], doubt: Any) -> NDArray[np.int64]:
    """Round to the minute, or to the roundest time that the stamp's type could not tell from it."""
    result = np.rint(seconds / MINUTE) * MINUTE
    if np.max(doubt, initial=0) > MINUTE / 2:
        for minutes in (5, 10, 15, 30, 60):
            nearest = np.rint(seconds / (minutes * MINUTE)) * minutes * MINUTE
            result = np.where(np.abs(nearest - seconds) <= np.minimum(doubt, 5 * MINUTE), nearest, result)
    return result.astype(np.int64)


def parse_duration(text: str) -> int:
    """Seconds in a duration such as ``3h``, ``30min`` or ``1D``."""
    try:
        seconds = int(pd.Timedelta(re.sub(r"(?<=\d)d$", "D", text)).total_seconds())
    except ValueError:
        seconds = 0
    if seconds < MINUTE:
        raise ArdaskError(f"{text!r} is not a duration of a minute or more; write it like 3h, 30min or 1D")
    return seconds


def format_duration(seconds: float) -> str:
    return f"{seconds / HOUR:g} h" if seconds >= HOUR else f"{seconds / MINUTE:g} min"


@dataclass(frozen=True, eq=False)
class Timeline:
    """Seconds since 1970 in one calendar. Integers sort, join and pickle quickly, which cftime objects do not."""

    seconds: NDArray[np.int64]
    calendar: str = GREGORIAN
    # For each step, the number of its series, such as one member of one forecast. Nothing is carried between two.
    series: NDArray[np.int64] | None = None
    labels: tuple[str, ...] = ()  # of any members that those may be

    @classmethod
    def from_keys(cls, keys: NDArray[np.int64], calendar: str = GREGORIAN, labels: Iterable[str] = ()) -> Self:
        if not len(keys) or keys[0] < numbers.LEAST_KEY:
            return cls(keys, calendar)
        series = numbers.series_in(keys)
        return cls(numbers.zero_of(series) + MINUTE * (keys - series), calendar, series, tuple(labels))

    @property
    def keys(self) -> NDArray[np.int64]:
        """One number for each step, which sorts by series and then by time."""
        if self.series is None:
            return self.seconds
        return self.series + (self.seconds - numbers.zero_of(self.series)) // MINUTE

    @property
    def is_several(self) -> bool:
        return self.series is not None and bool((self.series != self.series[:1]).any())

    @property
    def is_forecast(self) -> bool:
        return numbers.are_forecasts(self.series)

    @property
    def issues(self) -> Timeline:
        """When each of a forecast's steps was issued."""
        assert self.series is not None
        return Timeline(numbers.issues_in(self.series), self.calendar)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Each step's ``member`` and when it was ``issued``, as far as they apply."""
        if self.series is None:
            return {}
        distinct, places = np.unique(self.series, return_inverse=True)
        members = {numbers.MEMBER: numbers.labels_in(distinct, self.labels)[places]} if self.labels else {}
        if not self.is_forecast:
            return members
        issues = Timeline(numbers.issues_in(distinct), self.calendar)
        return members | {numbers.ISSUED: issues.iso().astype(object)[places]}

    def in_turn(self, among: Timeline | None = None) -> NDArray[np.int64]:
        """Seconds as if each series came long after the one before, among its own or another timeline's."""
        if self.series is None:
            return self.seconds
        known = self.series if among is None or among.series is None else among.series
        return self.seconds + _SERIES_APART * np.searchsorted(np.unique(known), self.series)

    @property
    def goes_on(self) -> NDArray[np.bool_]:
        """Whether each step but the last is of the next one's series."""
        return np.ones(max(len(self) - 1, 0), bool) if self.series is None else np.diff(self.series) == 0

    def each_series(self) -> list[NDArray[np.intp]]:
        """The rows of each series, in a timeline that is sorted by its keys."""
        return np.split(np.arange(len(self)), np.flatnonzero(~self.goes_on) + 1) if len(self) else []

    def bins(self, width: int) -> NDArray[np.int64]:
        """The key at which each step's bin starts. A width that does not divide a day starts again at each midnight."""
        since = self.seconds % DAY % width if width < DAY else self.seconds % width
        return replace(self, seconds=self.seconds - since).keys

    @classmethod
    def from_cf(cls, values: ArrayLike, units: str, calendar: str = "standard") -> Self:
        """Decode a CF time variable, to the minute: floating-point days decode to stamps such as 00:29:59.999."""
        raw, calendar = np.asarray(values), calendar.lower()
        if not (np.abs(raw.astype(np.float64)) < _NEVER_WRITTEN).all():
            raise ValueError("some time stamps are missing")
        if units.strip() == _ABSOLUTE:
            days, fractions = np.divmod(raw.astype(np.float64), 1)
            dates = [
                cftime.datetime(day // 10**4, day // 100 % 100, day % 100, calendar=calendar)
                for day in days.astype(int).tolist()
            ]
            seconds, unit = cftime.date2num(dates, UNITS, calendar) + fractions * DAY, float(DAY)
        else:
            origin, unit = _origin_and_unit(units, calendar)
            seconds = origin + raw.astype(np.float64) * unit
        if not (np.abs(seconds) < _FARTHEST).all():
            raise ValueError("some time stamps are missing, or lie a hundred thousand years off")
        is_float32 = raw.dtype.itemsize == 4 and raw.dtype.kind == "f"
        stamps = _rounded(seconds, np.abs(np.spacing(raw)) * unit / 2 if is_float32 else 0)
        if calendar in ("standard", "gregorian"):
            stamps = _as_proleptic(stamps)
        return cls(stamps, canonical_calendar(calendar))

    @classmethod
    def from_dates(cls, dates: ArrayLike) -> Self:
        """Make a timeline from ``datetime64`` values or cftime objects, such as a DataArray's time coordinate."""
        values = np.asarray(dates)
        if values.dtype.kind == "M":
            return cls.from_cf((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"), UNITS, GREGORIAN)
        calendar = values.flat[0].calendar
        return cls.from_cf(cftime.date2num(values, UNITS, calendar), UNITS, calendar)

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, which: Any) -> Self:
        series = None if self.series is None else np.atleast_1d(self.series[which])
        return type(self)(np.atleast_1d(self.seconds[which]), self.calendar, series, self.labels)

    def dates(self) -> NDArray[Any]:
        """Values for an xarray time coordinate."""
        if self.calendar == GREGORIAN:
            stamps = self.seconds.astype("datetime64[s]")
            fits_nanoseconds = np.abs(self.seconds).max(initial=0) < np.iinfo(np.int64).max // 10**9
            return stamps.astype("datetime64[ns]") if fits_nanoseconds else stamps
        return np.asarray(cftime.num2date(self.seconds, UNITS, self.calendar))

    def iso(self) -> NDArray[np.str_]:
        if self.calendar == GREGORIAN:
            return np.datetime_as_string(self.seconds.astype("datetime64[s]"))
        return np.array([date.isoformat() for date in self.dates()], str)

    def field(self, name: str) -> NDArray[np.int64]:
        """The ``year``, ``month`` or ``day`` of each step."""
        days, inverse = np.unique(self.seconds // DAY, return_inverse=True)
        dates = cftime.num2date(days * DAY, UNITS, self.calendar)
        return np.array([getattr(date, name) for date in dates], int)[inverse]

    @property
    def cadence(self) -> int | None:
        """The commonest interval in seconds; None for a single step."""
        apart = np.diff(np.unique(self.in_turn()))
        intervals, counts = np.unique(apart[apart < _SERIES_APART // 3], return_counts=True)
        return int(intervals[counts.argmax()]) if len(intervals) else None

    def missing_between(self, cadence: int) -> NDArray[np.int64]:
        """How many steps are missing between each and the next."""
        intervals = np.diff(self.seconds) * self.goes_on / cadence
        return np.where(intervals >= 1.5, intervals.round() - 1, 0).astype(np.int64)

    @property
    def period(self) -> str:
        return " to ".join(self[[self.seconds.argmin(), self.seconds.argmax()]].iso())

    def periods(self, rows: NDArray[np.intp]) -> list[str]:
        """These rows in words, a run at a time."""
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return [self[run].period if len(run) > 1 else str(self[run].iso()[0]) for run in runs if len(run)]

    def select(self, start: Any = None, end: Any = None, every: str | None = None) -> NDArray[np.intp]:
        """Positions, in a sorted timeline, within inclusive bounds and first in their ``every`` bin from midnight."""
        positions = np.arange(len(self))
        start, end = (None if bound is None else _with_dashes(str(np.asarray(bound)[()])) for bound in (start, end))
        if start or end:
            try:
                times = self if self.series is None else Timeline(np.unique(self.seconds), self.calendar)
                positions = np.flatnonzero(np.isin(self.seconds, times.seconds[times._between(start, end)]))
            except ValueError, TypeError, KeyError:
                bounds = " or ".join(repr(bound) for bound in (start, end) if bound)
                raise ArdaskError(f"{bounds} is not a date; write it like 1996-12-31T18:00, 1996-12 or 1996") from None
        if every:
            positions = positions[np.unique(self[positions].bins(parse_duration(every)), return_index=True)[1]]
        return positions

    def _between(self, start: str | None, end: str | None) -> slice:
        if any(bound and not re.match(r"\d{4}", bound) for bound in (start, end)):
            raise ValueError("only a date that starts with its year is beyond doubt")
        if self.calendar != GREGORIAN:
            return xr.CFTimeIndex(self.dates()).slice_indexer(start, end)
        # A DatetimeIndex cannot be sliced by a partial date after 2262; periods have no such limit.
        return slice(
            np.searchsorted(self.seconds, pd.Period(start).asfreq("s", "start").ordinal) if start else None,
            np.searchsorted(self.seconds, pd.Period(end).asfreq("s", "end").ordinal, "right") if end else None,
        )


def _with_dashes(date: str) -> str:
    """Put dashes into a date of digits alone: 200201 is a month, where pandas would read a day of 2001."""
    match = re.fullmatch(r"(\d{4})(\d\d)(\d\d)?(\d\d)?(\d\d)?", date.strip())
    if not match:
        return date
    return "".join(mark + part for mark, part in zip(("", "-", "-", "T", ":"), match.groups(), strict=True) if part)


def are_half_an_hour_apart(*timelines: Timeline) -> bool:
    """Whether one of two is stamped on the hour throughout, and the other at half past."""
    return sorted(np.unique(one.seconds % HOUR).tolist() for one in timelines) == [[0], [HOUR // 2]]


def common_steps(steps: Timeline, others: Timeline) -> NDArray[np.intp]:
    """Each step's row among the others, or -1. Hourly means at half past pair with the start of their hour."""
    if others.series is not None:
        return pd.Index(others.keys).get_indexer(steps.keys)
    times: list[Any] = [steps.seconds, others.seconds]
    if are_half_an_hour_apart(steps, others):
        times = [one // HOUR * HOUR for one in times]
    if steps.calendar != others.calendar:
        times = [Timeline(one, line.calendar).iso() for one, line in zip(times, (steps, others), strict=True)]
    return pd.Index(times[1]).get_indexer(times[0])
