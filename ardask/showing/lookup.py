"""A few rows of a catalogue's tables, which may have millions, found by the order that they are written in."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ardask.core.errors import ArdaskError
from ardask.core.series import ISSUED, MEMBER


def rows_between[Key: (str, int)](path: Path, column: str, first: Key, last: Key) -> pd.DataFrame:
    """``column`` is the first, and the rows are sorted by it. Both ends are included."""
    with path.open("rb") as file:
        header, size = file.readline(), path.stat().st_size

        def next_line(offset: int) -> int:
            file.seek(offset - 1)
            return offset - 1 + len(file.readline())

        def key(offset: int) -> tuple[bool, Key]:
            next_line(offset)
            line = file.readline()
            return (False, type(first)(line.partition(b",")[0].decode())) if line else (True, first)

        try:
            if not header.startswith(f"{column},".encode()):
                raise ValueError(f"its first column is not {column}")
            offsets = range(len(header), size + 1)
            start = next_line(offsets[bisect_left(offsets, (False, first), key=key)])
            stop = next_line(offsets[bisect_right(offsets, (False, last), key=key)])
            file.seek(start)
            rows = pd.read_csv(io.BytesIO(header + file.read(stop - start)), dtype={column: type(first), MEMBER: str})
            if not (rows[column].is_monotonic_increasing and rows[column].between(first, last).all()):
                raise ValueError(f"it is not sorted by {column}")
        except ValueError as error:
            raise altered(path, str(error)) from None
    return rows


def rows_of_series(path: Path, series: Mapping[str, str]) -> pd.DataFrame:
    """Those with this ``member`` and ``issued``, as far as it has those columns."""
    with pd.read_csv(path, dtype=dict.fromkeys(("time", *series), str), chunksize=200_000) as parts:
        return pd.concat(
            part[(part.filter(series) == [series[one] for one in series if one in part]).all(axis="columns")]
            for part in parts
        )


def series_of(row: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(row[name]) for name in (MEMBER, ISSUED) if name in row}


def altered(path: Path, how: str) -> ArdaskError:
    return ArdaskError(f"{path}: is not as ardask wrote it ({how}); run the command that made the catalogue again")
