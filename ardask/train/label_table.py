"""Labels from a CSV file: which columns hold them, and what their words mean."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ardask.core.errors import ArdaskError
from ardask.core.timeline import DAY, Timeline
from ardask.core.types import Array
from ardask.tabular.dates import ZONE, has_named_zone, join_times, looks_like_time, parse_times
from ardask.tabular.tables import Table, name_of, read_rows

_TIME_NAMES = ("date", "time", "datetime", "date_time", "timestamp", "valid_time")
_LABEL_NAMES = ("ar", "label", "is_ar", "ar_binary_tag")
_WORDS = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}
_UNKNOWN = ("", "nan", "na", "n/a", "#n/a", "null", "none")
_LEAST_REGULAR = 20  # intervals: fewer equal ones may be the steps of a single landfall


def read_label_table(table: Table, steps: Timeline) -> tuple[Timeline, Array]:
    """Time stamps, and 1, 0 or NaN (unknown) for each. A list of landfalls labels the ``steps`` that it spans."""
    path, rows = name_of(table), read_rows(table)
    calendar = steps.calendar
    rows = rows.loc[:, (rows != "").any()]
    if (found := _columns(rows)) is None:
        return _from_landfalls(rows, steps, path)
    stamps, words = found
    values = _values(words)
    wrong = values.isna() & ~words.str.lower().isin(_UNKNOWN)
    if wrong.any():
        line = wrong.idxmax()
        raise ArdaskError(f"{path}, line {line}: {words[line]!r} is not a label; write 0 or 1, or true or false")
    try:
        return parse_times(stamps, calendar), values.to_numpy(np.float64)
    except ArdaskError as error:
        raise ArdaskError(f"{path}: {error}") from None


def _values(words: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(words.str.lower().replace(_WORDS).str.replace(",", "."), errors="coerce")
    return numbers.where(numbers.isin((0, 1)))


def _names(row: pd.Series) -> pd.Series:
    return row.str.lower().str.replace(rf"\s*[(\[].*[)\]]$|[ _]{ZONE}$", "", regex=True).str.replace(" ", "_")


def _columns(rows: pd.DataFrame) -> tuple[pd.Series, pd.Series] | None:
    """The texts of the time stamps and of the labels, without titles and headers."""
    for line, row in rows.head(50).iterrows():
        names = _names(row)
        times = [column for name in (*_TIME_NAMES, "hour") for column in names.index[names == name]]
        others = names.drop(times).loc[lambda name: name != ""]
        labels = others.index[others.isin(_LABEL_NAMES)] if len(others) > 1 else others.index
        body = rows[(rows.index > line) & (rows != row).any(axis="columns")] if times else rows
        if times and len(labels) == 1 and _values(body[labels[0]]).notna().any():
            return _stamps(body, row, times), body[labels[0]]
    if rows.shape[1] == 2:
        is_label = _values(rows.iloc[:, 1]).notna()
        if is_label.any():
            body = rows.loc[is_label.idxmax() :]
            return body.iloc[:, 0], body.iloc[:, 1]
    return None


def _stamps(body: pd.DataFrame, header: pd.Series, columns: list[Any]) -> pd.Series:
    """A date and an hour together make one stamp, in any zone that their headings name."""
    heading = " ".join(header[columns])
    if has_named_zone(heading):
        raise ArdaskError(
            f"the zone in the heading {heading!r} is ambiguous; give UTC, or an offset as in time (UTC-3)"
        )
    has_clock = len(columns) > 1 and _names(header)[columns[1]] in ("time", "hour")
    clocks = body[columns[1]] if has_clock else None
    used = columns[:2] if has_clock else columns[:1]
    return pd.Series(join_times(body[columns[0]], clocks, " ".join(header[used])), body.index)


def _from_landfalls(rows: pd.DataFrame, steps: Timeline, path: str) -> tuple[Timeline, Array]:
    """Each row is a time, a day, or a start and an end. Every other step from the first to the last is no AR."""
    is_time = rows.map(looks_like_time)
    body = rows[is_time.any(axis="columns")]
    header = (
        rows.loc[: body.index[0]].iloc[-2]
        if len(body) and body.index[0] > rows.index[0]
        else rows.iloc[0].map(lambda _: "")
    )
    dated = [column for column in rows if len(body) and is_time.loc[body.index, column].all()]
    names = _names(header)
    might_be_labels = any(_values(body[column]).notna().all() for column in rows.columns.difference(dated))
    if not dated or might_be_labels or names.isin(_LABEL_NAMES).any():
        raise ArdaskError(
            f"{path}: found no labels; it needs a column named time, and one named ar that holds 0 or 1, or true or "
            "false; or else a landfall's time, or its start and end, on each row"
        )
    ends = [column for column in dated[1:] if re.search("end|stop|last", names[column])] or dated[:1]
    clock = list(names.index[names.isin(["time", "hour"])].difference(dated))
    first, last = (_stamps(body, header, [column, *clock[:1]]) for column in (dated[0], ends[0]))
    try:
        starts, stops = (parse_times(one, steps.calendar).seconds for one in (first, last))
    except ArdaskError as error:
        raise ArdaskError(f"{path}: {error}") from None
    intervals = np.unique(np.diff(np.unique(starts)), return_counts=True)[1]
    if intervals.sum() >= _LEAST_REGULAR and intervals.max() >= 0.98 * intervals.sum():
        raise ArdaskError(
            f"{path}: its times are evenly spaced, so they are no list of landfalls; "
            "add the column named ar, with 0 or 1 for each"
        )
    # A date alone stands for its day, and a time for the step nearest it.
    half = (steps.cadence or 0) // 2
    is_day = last.map(lambda text: not re.search(r":|\dT\d|\d{10}", text)).to_numpy(bool)
    starts, stops = starts - half * ~is_day, stops + np.where(is_day, DAY, max(half, 1))
    seconds = np.unique(steps.seconds[(steps.seconds >= starts.min()) & (steps.seconds < stops.max())])
    under_way = np.searchsorted(np.sort(starts), seconds, "right") - np.searchsorted(np.sort(stops), seconds, "right")
    return Timeline(seconds, steps.calendar), (under_way > 0).astype(float)
