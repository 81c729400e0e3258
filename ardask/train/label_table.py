"""Labels from a CSV file: which columns hold them, and what their words mean."""

import numpy as np
import pandas as pd

from ardask.core.errors import ArdaskError
from ardask.core.timeline import Timeline
from ardask.detectors.scorers import Array
from ardask.reading.tables import Table, name_of, parse_times, read_rows

_TIME_NAMES = ("date", "time", "datetime", "date_time", "timestamp", "valid_time")
_LABEL_NAMES = ("ar", "label", "is_ar", "ar_binary_tag")
_WORDS = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}
_UNKNOWN = ("", "nan", "na", "n/a", "#n/a", "null", "none")


def read_label_table(table: Table, calendar: str) -> tuple[Timeline, Array]:
    """Time stamps, and 1, 0 or NaN (unknown) for each."""
    path = name_of(table)
    stamps, words = _columns(read_rows(table), path)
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


def _columns(rows: pd.DataFrame, path: str) -> tuple[pd.Series, pd.Series]:
    """The texts of the time stamps and of the labels, without titles and headers."""
    rows = rows.loc[:, (rows != "").any()]
    for line, row in rows.head(50).iterrows():
        names = row.str.lower().str.replace(r"\s*\(.*\)$", "", regex=True).str.replace(" ", "_")
        # A date column and a time column together make one stamp.
        times = [column for name in _TIME_NAMES for column in names.index[names == name]]
        others = names.drop(times).loc[lambda name: name != ""]
        labels = others.index[others.isin(_LABEL_NAMES)] if len(others) > 1 else others.index
        body = rows[(rows.index > line) & (rows != row).any(axis="columns")] if times else rows
        if times and len(labels) == 1 and _values(body[labels[0]]).notna().any():
            clock = body[times[1]] if list(names[times]) == ["date", "time"] else ""
            return (body[times[0]] + " " + clock).str.strip(), body[labels[0]]
    if rows.shape[1] == 2:
        is_label = _values(rows.iloc[:, 1]).notna()
        if is_label.any():
            body = rows.loc[is_label.idxmax() :]
            return body.iloc[:, 0], body.iloc[:, 1]
    raise ArdaskError(
        f"{path}: found no labels; it needs a column named time, and one named ar that holds 0 or 1, or true or false"
    )
