"""Finding the times and sensors in a table, and putting values back where they came from."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Bools, Floats
from ardask.gaps.tables.doubts import NO_MARKER, refuse_long_form, refuse_markers
from ardask.tabular.dates import TIME_HEADING, join_times, looks_like_time, parse_times
from ardask.tabular.readings import Readings
from ardask.tabular.tables import Table, name_of, read_rows

MAX_READINGS = 20_000_000
_DOTTED_CLOCK = re.compile(r"^([01]?\d|2[0-4])\.([0-5]\d)\.00$")
_MARGIN = 40  # lines or columns from the table's edge within which the times are sought

Texts = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Sheet:
    rows: pd.DataFrame
    across: bool  # time runs along a row
    steps: NDArray[np.intp]  # where each step lies, earliest first
    sensors: NDArray[np.intp]
    names: list[str]
    seconds: NDArray[np.int64]
    values: Floats  # (step, sensor), NaN in the gaps
    decimal: str
    spelling: str
    passed_over: list[str]  # places with numbers but no time
    unreported: list[str]  # the columns that stay empty

    def with_values(self, values: Floats) -> pd.DataFrame:
        """The rows, with these values in the gaps and every other cell's text as it was."""
        gaps = np.isnan(self.values)
        return self._with(
            gaps, [format(value, self.spelling).replace(".", self.decimal) for value in values[gaps].tolist()]
        )

    def flags(self) -> pd.DataFrame:
        """The rows, with 1 for each gap and 0 for each observed value."""
        gaps = np.isnan(self.values)
        return self._with(np.ones_like(gaps), np.array(["0", "1"], object)[gaps.ravel().astype(int)])

    def _with(self, where: Bools, texts: Collection[str]) -> pd.DataFrame:
        cells = self.rows.to_numpy(copy=True)
        steps, sensors = where.nonzero()
        (cells.T if self.across else cells)[self.steps[steps], self.sensors[sensors]] = texts
        rows = pd.DataFrame(cells, dtype=object)
        rows.attrs = self.rows.attrs
        return rows


def read_sheet(table: Table, missing: Collection[str] = (), *, with_silent: bool = False) -> Sheet:
    """A column with no report is a sensor only ``with_silent``."""
    rows = read_rows(table)
    try:
        return _interpret(rows, missing, with_silent)
    except ArdaskError as error:
        raise ArdaskError(f"{name_of(table)}: {error}") from None


def _interpret(rows: pd.DataFrame, missing: Collection[str], with_silent: bool) -> Sheet:
    if rows.size > MAX_READINGS:
        raise ArdaskError(f"has more than {MAX_READINGS:,} cells; split it by time")
    cells = _with_plain_clocks(_with_unix_times(rows.to_numpy()))
    down, along = _time_column(cells), _time_column(cells.T)
    across = along[0] > down[0]
    # From here on time runs down ``cells``.
    cells, time_column = (cells.T, along[1]) if across else (cells, down[1])

    def place(step: int, sensor: int) -> str:
        line, column = (sensor, step) if across else (step, sensor)
        return f"line {rows.index[line]}, column {column + 1}"

    stamps = cells[:, time_column]
    is_time = np.array([looks_like_time(stamp) for stamp in stamps])
    if is_time.sum() < 2:
        raise ArdaskError("has no row or column with two or more times; write them like 1996-12-31 18:00")
    steps = np.flatnonzero(is_time)
    for step in steps[0] + np.flatnonzero(~is_time[steps[0] : steps[-1]]):
        if any(cells[step]):
            raise ArdaskError(f"{place(step, time_column)}: {stamps[step]!r} is not a time like those around it")
    clock = _clock_column(cells, steps, time_column)
    stamps = stamps.copy()
    stamps[steps] = join_times(stamps[steps], None if clock is None else cells[steps, clock], "")
    seconds = parse_times(stamps[steps]).seconds
    order = np.argsort(seconds, kind="stable")
    header, footer = cells[: steps[0]], range(steps[-1] + 1, len(cells))
    steps, seconds = steps[order], seconds[order]
    repeated = steps[1:][np.diff(seconds) == 0]
    if len(repeated):
        step = repeated[0]
        raise ArdaskError(
            f"{place(step, time_column)}: the time {stamps[step]!r} stands twice; give each time once, "
            "and each sensor a row or column of its own"
        )

    columns = np.arange(cells.shape[1])
    columns = columns[columns > time_column if across else columns != time_column]
    columns = columns[columns != clock]
    readings = Readings.parse(cells[np.ix_(steps, columns)], rows.attrs["dialect"].separator, missing)
    names = _names(header[:, columns])
    refuse_long_form(cells[np.ix_(steps, columns)], names)
    has_number = ~np.isnan(readings.values).all(axis=0)
    # Remarks, the blank after a trailing separator and an unnamed row count are no sensors.
    unnamed_sensor = has_number & ((columns > time_column) | (len(header) == 0))
    is_sensor = np.where(names != "", has_number | ~readings.is_text.any(axis=0), unnamed_sensor)
    not_numbers = np.argwhere(readings.is_text & (is_sensor | ~has_number.any()))
    if len(not_numbers):
        step, column = not_numbers[0]
        where = steps[step], columns[column]
        raise ArdaskError(f"{place(*where)}: {cells[where]!r} is not a number; mend it, or name it with --missing")
    if not (has_number & is_sensor).any():
        raise ArdaskError("has no observed value to fill from")
    unreported = [] if with_silent else names[is_sensor & ~has_number].tolist()
    # An id or a position is the same at every time, and tells nothing of the readings.
    is_constant = (readings.values == readings.values[0]).all(axis=0)
    is_sensor &= has_number | with_silent
    is_sensor &= ~is_constant | (is_constant | ~is_sensor).all()
    sensors = columns[is_sensor]
    titles = [name or f"sensor {number}" for number, name in enumerate(names[is_sensor], 1)]
    if NO_MARKER not in map(str.lower, missing):
        refuse_markers(readings.values[:, is_sensor], titles)
    return Sheet(
        rows,
        across,
        steps,
        sensors,
        titles,
        seconds,
        readings.values[:, is_sensor],
        readings.decimal,
        readings.spelling,
        [f"{place(step, time_column)} ({stamps[step]!r})" for step in footer if any(cells[step, sensors])],
        unreported,
    )


def _with_unix_times(cells: Texts) -> Texts:
    """The cells, with Unix times turned into dates under any heading that says that they are times."""
    is_heading = np.vectorize(lambda cell: bool(TIME_HEADING.search(cell)), [bool])(cells[:_MARGIN, :_MARGIN])
    for row, column in np.argwhere(is_heading):
        cells = cells.copy()
        cells[row + 1 :, column] = join_times(cells[row + 1 :, column], None, "time")
    return cells


def _with_plain_clocks(cells: Texts) -> Texts:
    """18.10.00 would pass for a date, but down a column beside one of dates it is the hour."""
    for column in range(1, min(cells.shape[1], _MARGIN)):
        beside = [own for before, own in cells[:_MARGIN, column - 1 : column + 1] if looks_like_time(before)]
        if len(beside) > 1 and all(map(_DOTTED_CLOCK.fullmatch, beside)):
            cells = cells.copy()
            cells[:, column] = [_DOTTED_CLOCK.sub(r"\1:\2:00", one) for one in cells[:, column]]
            break
    return cells


def _clock_column(cells: Texts, steps: NDArray[np.intp], time_column: int) -> int | None:
    """The hours beside a column of bare dates."""
    if time_column + 1 == cells.shape[1] or ":" in "".join(cells[steps[:50], time_column]):
        return None
    heading, clocks = cells[max(steps[0] - 1, 0), time_column + 1], cells[steps, time_column + 1]
    is_named = re.match(r"(end |start )?(time|hour)(\W|$)", heading, re.IGNORECASE)
    pattern = r"\d\d?([:.h]?\d\d){0,2}( ?[ap]m)?" if is_named else r"\d\d?(:\d\d){1,2}( ?[ap]m)?"
    return time_column + 1 if all(re.fullmatch(pattern, one, re.IGNORECASE) for one in clocks) else None


def _time_column(cells: Texts) -> tuple[tuple[bool, int], int]:
    """How well the likeliest column holds times (mostly times, and about how many distinct ones), and which it is."""
    sample = cells[np.unique(np.linspace(0, len(cells) - 1, 100).astype(int))]
    columns = range(cells.shape[1])
    shares = {
        column: len(set(filter(looks_like_time, sample[:, column]))) / len(sample)
        for column in (*columns[:_MARGIN], *columns[-_MARGIN:])
    }
    best = max(shares, key=shares.__getitem__)
    return (shares[best] > 0.5, round(shares[best] * len(cells))), best


def _names(header: Texts) -> Texts:
    """The line above the readings that tells most columns apart. Others may hold a title, or units."""
    return max(header, key=lambda line: len(set(line) - {""}), default=np.full(header.shape[1], "", object))
