"""Times as people write them in tables."""

import re
from collections.abc import Iterable
from typing import NoReturn

import cftime
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import DAY, GREGORIAN, UNITS, Timeline, canonical_calendar

ZONE = r"(?:utc|gmt) ?[+-]\d{1,2}(?::?\d\d)?|utc|gmt"
TIME_HEADING = re.compile("time|epoch|unix", re.IGNORECASE)
_OFFSET = re.compile(r" ?(?:utc|gmt) ?([+-])(\d{1,2})(?::?(\d\d))?", re.IGNORECASE)
_NAMED_ZONE = re.compile(
    r"\b(?:local|[lL][sS]?[tT]|[A-Z]{1,3}[SD]T|[CEW]ET)\b|\b(?:Africa|America|Asia|Australia|Europe)/"
)
_UNIX_TIME = re.compile(r"1\d{9}(?:\d{3})?")  # from 2001 to 2033
_CLOCK_START = re.compile(r"(?<=\d)T(?=\d)|[\s,_]+(?=\d{1,2}:\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d{1,2})\2(\d{1,2})")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d\d){1,2}")
_MONTH_NAME = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_WITH_MONTH_NAME = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}\W{{1,2}}{_MONTH_NAME}|{_MONTH_NAME}\W{{1,2}}\d{{1,2}})\W{{1,2}}\d{{1,4}}", re.I
)
_DATE = re.compile(r"\d{4}-\d\d|\d{4}([-/.])\d{1,2}\1\d{1,2}|[12]\d{3}[01]\d[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?")


def looks_like_time(text: str) -> bool:
    """Whether a cell is spelled as a date, with or without a time of day. It need not exist in any calendar."""
    day = _CLOCK_START.split(text, 1)[0]
    return any(pattern.fullmatch(day) for pattern in (_DATE, _YEAR_LAST, _WITH_MONTH_NAME))


def join_times(dates: Iterable[str], clocks: Iterable[str] | None, heading: str) -> NDArray[np.object_]:
    """Stamps from a column of dates, or of Unix times, and any of hours; with the zone that their heading names."""
    stamps = pd.Series(list(dates), dtype=object)
    if TIME_HEADING.search(heading) and stamps.str.fullmatch(_UNIX_TIME).mean() > 0.5:
        unix = stamps.str.fullmatch(_UNIX_TIME).astype(bool)
        as_dates = np.datetime_as_string(stamps[unix].str[:10].to_numpy(np.int64).astype("datetime64[s]"))
        stamps[unix] = as_dates
    elif clocks is not None:
        hours = pd.Series(list(clocks), dtype=object)
        hours = hours.str.replace(r"^(\d\d?)[.h](\d\d)(?:\.(\d\d))?$", r"\1:\2", regex=True)
        hours = hours.str.replace(r"^(\d\d?)(\d\d)??$", lambda match: f"{match[1]}:{match[2] or '00'}", regex=True)
        stamps = (stamps + " " + hours).str.strip()
    if offset := _OFFSET.search(heading):
        stamps += offset[0] if offset[0].startswith(" ") else f" {offset[0]}"
    return stamps.to_numpy(object)


def has_named_zone(heading: str) -> bool:
    return bool(_NAMED_ZONE.search(heading))


def parse_times(texts: Iterable[str], calendar: str = GREGORIAN) -> Timeline:
    """Stamps in UTC, to the second. The error for a bad one names the value; the caller adds the file."""
    calendar = canonical_calendar(calendar)
    stamps = np.asarray(texts if hasattr(texts, "__len__") else list(texts), object)
    if len(stamps) == 0:
        return Timeline(np.empty(0, np.int64), calendar)
    if calendar == GREGORIAN and looks_like_time(stamps[0]):
        iso = pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce")
        if not iso.hasnans:
            return Timeline(iso.round("s").as_unit("s").asi8, calendar)
    # dateutil reads UTC-3 as POSIX does, three hours ahead.
    stamps = np.array(
        [_OFFSET.sub(lambda one: f"{one[1]}{one[2]:0>2}:{one[3] or '00'}", stamp) for stamp in stamps], object
    )
    # Days and times of day each repeat, so the slow, lenient parsers see every one only once.
    parts = [_CLOCK_START.split(stamp, 1) for stamp in stamps]
    day_codes, days = pd.factorize(np.array([part[0] for part in parts], object))
    clock_codes, clocks = pd.factorize(np.array([part[1] if part[1:] else "00:00" for part in parts], object))
    seconds = _parse_days(days, calendar)[day_codes] + _parse_clocks(clocks)[clock_codes]
    if np.isnan(seconds).any():
        _refuse(stamps[np.isnan(seconds).argmax()], calendar)
    return Timeline(np.rint(seconds).astype(np.int64), calendar)


def _refuse(text: str, calendar: str) -> NoReturn:
    where = "" if calendar == GREGORIAN else f" in the {calendar} calendar"
    raise ArdaskError(f"{text!r} is not a date{where}; write it like 1996-12-31 18:00")


def _parse_days(days: NDArray[np.object_], calendar: str) -> NDArray[np.float64]:
    day_first = _is_day_first(days)
    dates = []
    for text in days:
        try:
            if not looks_like_time(text):
                _refuse(text, calendar)
            dates.append(cftime.datetime(*_year_month_day(text, day_first), calendar=calendar))
        except ValueError:
            _refuse(text, calendar)
    return np.asarray(cftime.date2num(dates, UNITS, calendar), np.float64)


def _year_month_day(text: str, day_first: bool) -> tuple[int, int, int]:
    # These two are read by hand because pandas knows no 30 February.
    if match := _YEAR_FIRST.fullmatch(text):
        return int(match[1]), int(match[3]), int(match[4])
    if (match := _YEAR_LAST.fullmatch(text)) and text[-4:].isdigit():
        return int(text[-4:]), int(match[3 if day_first else 1]), int(match[1 if day_first else 3])
    date = pd.to_datetime(text, dayfirst=day_first) if match else pd.Timestamp(text)
    return date.year, date.month, date.day


def _is_day_first(days: NDArray[np.object_]) -> bool:
    matches = [match for match in map(_YEAR_LAST.fullmatch, days) if match]
    short = [match for match in matches if not match[0][-4:].isdigit() and match[2] != "."]
    if short and all(len(one[1]) == 2 and int(one[3]) <= 12 and 0 < int(one[0][-2:]) <= 31 for one in short):
        raise ArdaskError(
            f"{short[0][0]!r} is ambiguous: its year could come first or last; write the dates like 1996-12-31"
        )
    # Nobody writes the month first with points.
    if any(int(match[1]) > 12 or match[2] == "." for match in matches):
        return True
    if not any(int(match[3]) > 12 for match in matches):
        for match in matches:
            if int(match[1]) != int(match[3]):
                raise ArdaskError(
                    f"{match[0]!r} is ambiguous: no date shows whether the day or the month comes first; "
                    "write the dates like 1996-12-31"
                )
    return False


def _parse_clocks(clocks: NDArray[np.object_]) -> NDArray[np.float64]:
    """Seconds from midnight UTC, or NaN. Air-quality networks end the day at 24:00."""
    day_end = np.array([clock.startswith("24:00") for clock in clocks])
    if zoned := next(filter(has_named_zone, clocks), None):
        raise ArdaskError(f"the zone in {zoned!r} is ambiguous; write it as an offset, such as -03:00")
    stamps = [f"1970-01-01 {re.sub('^24:00', '00:00', clock)}" for clock in clocks]
    parsed = pd.to_datetime(stamps, format="mixed", utc=True, errors="coerce")
    return (parsed - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy() + DAY * day_end
