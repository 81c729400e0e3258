"""Filling a sensor table, from file to file."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, ResultFile
from ardask.core.timeline import Timeline
from ardask.core.types import Floats
from ardask.core.words import counted
from ardask.gaps.hiding import runs
from ardask.gaps.methods import fill_sensors, require_method
from ardask.gaps.sensors import SensorSeries
from ardask.gaps.tables.doubts import are_directions
from ardask.gaps.tables.sheet import Sheet, read_sheet
from ardask.gaps.tables.sites import read_sites
from ardask.tabular.tables import Table, name_of, write_rows

if TYPE_CHECKING:
    from ardask.workflows.fill_evaluation import Evaluation

MISSING_WHEN_HIDDEN = 0.4
LEAST_HIDDEN = 0.1

Markers = str | float | Collection[str | float]


@dataclass(frozen=True, eq=False)
class FilledTable:
    values: pd.DataFrame  # a row for each time, and a column for each sensor
    is_filled: pd.DataFrame
    path: Path | None
    flags: Path | None
    notes: list[str]

    @property
    def filled(self) -> int:
        return int(self.is_filled.to_numpy().sum())

    def __str__(self) -> str:
        steps, sensors = self.values.shape
        counts = f"{counted(sensors, 'sensor')}, {counted(steps, 'step')}; "
        counts += f"{counted(self.filled, 'value')} ({self.filled / self.values.size:.1%}) filled"
        return "\n".join(
            [f"{self.path}: {counts}, flagged in {self.flags.name}" if self.flags else counts, *self.notes]
        )


def fill_table(
    table: Table,
    output: PathLike | None = None,
    method: str = "auto",
    *,
    missing: Markers = (),
    sites: Table | None = None,
) -> FilledTable:
    """Fill the gaps in a table of sensors' readings.

    Args:
        table: A CSV file or a DataFrame, with time down a column or along a row.
        output: A file for the filled table. `NAME.flags.csv` beside it has a 1 for each filled cell.
        method: auto, linear, mf, or dmf1 to dmf4.
        missing: Numbers or words that also mark a gap.
        sites: A table of each sensor's latitude and longitude.

    Returns:
        The filled table, whose `values` and `is_filled` are DataFrames with a row for each time.
    """
    require_method(method, has_sites=sites is not None)
    files = [] if output is None else _result_files(Path(output), [table, sites])
    sheet, series = _read(table, missing, sites)
    filled = _fill(series, sheet.names, method)
    if files:
        with files[0].writing() as scratch:
            write_rows(sheet.with_values(filled), scratch)
        with files[1].writing() as scratch:
            write_rows(sheet.flags(), scratch)

    notes = [f"{place} is not a time, so its values were copied as they are" for place in sheet.passed_over[:5]]
    silent = [name for name, reports in zip(sheet.names, series.reporting, strict=True) if not reports]
    for names, fate in (
        (silent, "so taken from the nearest sensors"),
        (sheet.unreported, "so left empty; --sites can place them"),
    ):
        if names:
            listed = ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10:,} more" if names[10:] else "")
            notes.append(f"{counted(len(names), 'sensor')} with no report, and {fate}: {listed}")
    if series.observed.all() and (zeros := (series.values == 0).mean()) > 0.01:
        notes.append(f"{zeros:.0%} of the values are 0; if that means missing, add --missing 0")
    times = pd.Index(Timeline(sheet.seconds).dates(), name="time")
    values, is_filled = (pd.DataFrame(one, times, sheet.names) for one in (filled, ~series.observed))
    path, flags = (files[0].path, files[1].path) if files else (None, None)
    return FilledTable(values, is_filled, path, flags, notes)


def evaluate_table(
    table: Table,
    output: PathLike,
    method: str | None = None,
    *,
    missing: Markers = (),
    sites: Table | None = None,
) -> Evaluation:
    """Hide runs of known values and score the methods on them. The report and scores go beside ``output``.

    The arguments are as for ``fill_table``. With no ``method``, all are scored; with one, it and the quick ones.
    """
    from ardask.workflows.fill_evaluation import Hiding, contenders, score_methods

    sheet, series = _read(table, missing, sites)
    share = max(1 - (1 - MISSING_WHEN_HIDDEN) / series.observed.mean(), LEAST_HIDDEN)
    hidden = runs(series.observed, share, np.random.default_rng(0))
    rest = series.hiding(hidden)
    hiding = Hiding(
        series.values,
        hidden,
        sheet.names,
        lambda one: _fill(rest, sheet.names, one),
        Path(name_of(table)).name,
        "runs",
        "sensors",
    )
    return score_methods(hiding, contenders(method, has_sites=sites is not None), Path(output))


def _fill(series: SensorSeries, names: list[str], method: str) -> Floats:
    """A direction is filled as its two components."""
    turning = are_directions(series.values, names)
    if not turning.any():
        return fill_sensors(series, method)
    filled, directions = series.values.copy(), series.part(turning)
    if not turning.all():
        filled[:, ~turning] = fill_sensors(series.part(~turning), method)
    parts = (replace(directions, values=turn(np.radians(directions.values))) for turn in (np.sin, np.cos))
    angles = np.degrees(np.arctan2(*(fill_sensors(part, method) for part in parts))).round(4) % 360
    filled[:, turning] = np.where(directions.observed, directions.values, angles)
    return filled


def _read(table: Table, missing: Markers, sites: Table | None) -> tuple[Sheet, SensorSeries]:
    markers = [str(one) for one in ([missing] if isinstance(missing, str | int | float) else missing)]
    sheet = read_sheet(table, markers, with_silent=sites is not None)
    return sheet, SensorSeries(sheet.values, sheet.seconds, None if sites is None else read_sites(sites, sheet.names))


def _result_files(output: Path, inputs: Collection[Table | None]) -> list[ResultFile]:
    """The filled table and its flags."""
    if output.is_dir():
        raise ArdaskError(f"{output}: is a folder; name a file for the filled table")
    flags = output.with_suffix(".flags.csv")
    for path in filter(Path.exists, (output, flags)):
        if any(isinstance(one, str | os.PathLike) and path.samefile(one) for one in inputs):
            raise ArdaskError(f"{path}: is an input, and would be overwritten; choose another output")
    return [ResultFile.claimed(output, "a filled table"), ResultFile.claimed(flags, f"the flags of {output.name}")]
