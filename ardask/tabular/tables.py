"""CSV as people save it: the one place that reads and writes it."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cftime
import numpy as np
import pandas as pd

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, replacing

type Table = PathLike | pd.DataFrame

MAX_BYTES = 500_000_000
MAX_CELLS = 100_000_000
_SAMPLE_CHARACTERS = 8192
# A table has too few words to choose among all encodings.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "iso-8859-1", "cp1251", "gb18030")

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
    # These take a fifth of a second to import, and most commands only write tables.
    import chardet
    import clevercsv

    path = table
    if Path(path).stat().st_size > MAX_BYTES:
        raise ArdaskError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for a table; split it by time")
    content = Path(path).read_bytes()
    found = chardet.detect(content, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, no_match_encoding=None)
    encoding = found["encoding"]
    text = "" if encoding is None else content.decode(encoding, "replace")
    if encoding is None or "\0" in text:
        raise ArdaskError(f"{path} is not text; save it as CSV")
    sample = "".join(io.StringIO(text, newline="").readlines(_SAMPLE_CHARACTERS))
    detected = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    line_end = "\r\n" if sample.partition("\n")[0].endswith("\r") else "\n"
    separator = detected.delimiter if detected else None
    return _split(text, Dialect(encoding, separator or ",", line_end), str(path))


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
    _write(frame, path, Dialect(), header=[as_text(str(name)) for name in frame.columns])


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
    return column.map(as_text) if column.dtype.kind == "O" else column


def as_text(cell: Any) -> Any:
    if isinstance(cell, cftime.datetime):
        return cell.isoformat()
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
