"""CSV as people save it: the one place that reads and writes it."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import cftime
import chardet
import clevercsv
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, replacing
from ardask.core.timeline import DAY, GREGORIAN, UNITS, Timeline, canonical_calendar

Table: TypeAlias = PathLike | pd.DataFrame

MAX_BYTES = 500_000_000
MAX_CELLS = 100_000_000
_SAMPLE_CHARACTERS = 8192
# A table has too few words to choose among all encodings.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "iso-8859-1", "cp1251", "gb18030")

_CLOCK_START = re.compile(r"(?<=\d)T(?=\d)|[\s,_]+(?=\d{1,2}:\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4})([-/.]?)(\d{1,2})\2(\d{1,2})")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d\d){1,2}")
_MONTH_NAME = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_WITH_MONTH_NAME = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}\W{{1,2}}{_MONTH_NAME}|{_MONTH_NAME}\W{{1,2}}\d{{1,2}})\W{{1,2}}\d{{1,4}}", re.I
)
_DATE = re.compile(r"\d{4}-\d\d|\d{4}([-/.])\d{1,2}\1\d{1,2}|[12]\d{3}[01]\d[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?")
# A sign alone, or before a number, is data; anything else that starts like this is run by a spreadsheet.
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,\s]*(?:[eE][+-]?\d+)?\Z)")


@dataclass(frozen=True)
class Dialect:
    """How a file was saved. ``read_rows`` leaves it in ``attrs["dialect"]``, for ``write_rows``."""

    encoding: str = "utf-8"
    separator: str = ","
    line_end: str = "\n"


def name_of(table: Table) -> str:
    return "the DataFrame" if isinstance(table, pd.DataFrame) else str(table)


def read_rows(table: Table) -> pd.DataFrame:
    """Every row that is not empty, as stripped strings, padded to the widest and indexed by line number."""
    if isinstance(table, pd.DataFrame):
        # Row numbers are no column; times or names in the index are.
        is_numbered = pd.api.types.is_integer_dtype(table.index) and not table.index.name
        named = table if is_numbered or not isinstance(table.index, pd.DatetimeIndex) else table.rename_axis("time")
        return _split(named.to_csv(index=not is_numbered), Dialect(), name_of(table))
    path = table
    if Path(path).stat().st_size > MAX_BYTES:
        raise ArdaskError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a table; split it by time")
    content = Path(path).read_bytes()
    found = chardet.detect(content, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, no_match_encoding=None)
    encoding = found["encoding"]
    if encoding is None or "\0" in (text := content.decode(encoding, "replace")):
        raise ArdaskError(f"{path} is not text; save it as CSV")
    sample = "".join(io.StringIO(text, newline="").readlines(_SAMPLE_CHARACTERS))
    detected = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    line_end = "\r\n" if sample.partition("\n")[0].endswith("\r") else "\n"
    return _split(text, Dialect(encoding, (detected and detected.delimiter) or ",", line_end), str(path))


def _split(text: str, dialect: Dialect, path: str) -> pd.DataFrame:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=dialect.separator, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for row in reader:
            if any(cells := tuple(map(str.strip, row))):
                rows[reader.line_num] = cells
    except csv.Error as error:
        raise ArdaskError(f"{path}, line {reader.line_num}: not CSV ({error}); check its quotation marks") from None
    if not rows:
        raise ArdaskError(f"{path} is empty")
    width = max(map(len, rows.values()))
    if width * len(rows) > MAX_CELLS:
        raise ArdaskError(f"{path} is over the limit of {MAX_CELLS:,} cells for a table; split it by time")
    padded = np.array([row + ("",) * (width - len(row)) for row in rows.values()], object)
    frame = pd.DataFrame(padded, index=list(rows), dtype=object)
    frame.attrs["dialect"] = dialect
    return frame


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write the columns under their names, without the index."""
    _write(frame, path, Dialect(), header=[_as_text(str(name)) for name in frame.columns])


def write_rows(rows: pd.DataFrame, path: PathLike) -> None:
    """Write what ``read_rows`` gave, with the encoding, separator and line ends that it found."""
    _write(rows, path, rows.attrs["dialect"], header=False)


def _write(frame: pd.DataFrame, path: PathLike, dialect: Dialect, header: list[str] | bool) -> None:
    safe = pd.DataFrame({place: _as_texts(frame.iloc[:, place]) for place in range(frame.shape[1])}, frame.index)
    with replacing(path) as scratch:
        safe.to_csv(
            scratch,
            index=False,
            header=header,
            sep=dialect.separator,
            encoding=dialect.encoding,
            errors="replace",
            lineterminator=dialect.line_end,
        )


def _as_texts(column: pd.Series) -> Any:
    if column.dtype.kind == "M":
        return np.where(column.isna(), "", np.datetime_as_string(column.to_numpy(), "s"))
    return column.map(_as_text) if column.dtype.kind == "O" else column


def _as_text(cell: Any) -> Any:
    if isinstance(cell, cftime.datetime):
        return cell.isoformat()
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def looks_like_time(text: str) -> bool:
    """Whether a cell is spelled as a date, with or without a time of day. It need not exist in any calendar."""
    day = _CLOCK_START.split(text, 1)[0]
    return any(pattern.fullmatch(day) for pattern in (_DATE, _YEAR_LAST, _WITH_MONTH_NAME))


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
    stamps = [f"1970-01-01 {re.sub('^24:00', '00:00', clock)}" for clock in clocks]
    parsed = pd.to_datetime(stamps, format="mixed", utc=True, errors="coerce")
    return (parsed - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy() + DAY * day_end
