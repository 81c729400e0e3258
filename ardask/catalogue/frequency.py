"""frequency.nc: each cell's share of steps inside an AR, among those at which it is known."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cftime
import netCDF4
import numpy as np
import pandas as pd
from numcodecs import blosc
from numpy.typing import NDArray

from ardask.catalogue.tags import Painter
from ardask.core.files import ResultFile, naming_write_errors, replacing
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Box
from ardask.core.timeline import SEASONS, UNITS, Timeline, season_of
from ardask.core.types import Mask
from ardask.core.words import counted
from ardask.formats.containers import library_lock
from ardask.kernels.spans import Spans, count_spans

FREQUENCY = "frequency.nc"
WHOLE_YEAR = 0.95  # of its steps


def save_counts(path: Path, masks: Iterable[Spans], months: NDArray[np.int64], shape: tuple[int, int]) -> None:
    """Of the steps at which each cell is tagged, and known, in each season."""
    cells, seasons = np.zeros((2, len(SEASONS), shape[0] * shape[1]), np.uint32), season_of(months)
    for spans, season in zip(masks, seasons, strict=True):
        count_spans(spans, *cells[:, season])
    cells[1] = np.bincount(seasons, minlength=len(SEASONS))[:, None] - cells[1]
    with replacing(path) as scratch:
        scratch.write_bytes(blosc.compress(cells, b"lz4", 1))


def write_axes(file: Any, axes: Iterable[tuple[str, NDArray[Any], Mapping[str, str]]]) -> None:
    """Into a netCDF file. Time is unlimited, as ARTMIP has it."""
    for name, values, attributes in axes:
        file.createDimension(name, None if name == "time" else len(values))
        file.createVariable(name, values.dtype.newbyteorder("="), (name,)).setncatts(attributes)
        file[name][:] = values


def describe_file(file: Any, title: str, record: Mapping[str, Any]) -> None:
    made_by = f"ardask {record['ardask_version']}"
    file.setncatts(
        {"Conventions": "CF-1.8", "title": title, "source": made_by, "history": f"written by {made_by}", **record}
    )


def year_shares(timeline: Timeline, valid: Mask, cadence: int) -> pd.DataFrame:
    """For each year of a record, its valid ``steps``, and the ``share`` of the whole year that they stand for."""
    steps = pd.Series(valid).groupby(timeline.field("year")).sum()
    starts = [
        [cftime.datetime(year + later, 1, 1, calendar=timeline.calendar) for year in steps.index] for later in (0, 1)
    ]
    first, following = (cftime.date2num(one, UNITS, timeline.calendar) for one in starts)
    return pd.DataFrame({"steps": steps, "share": (steps * cadence / (following - first)).clip(upper=1)})


def write_frequency(
    file: ResultFile, years: pd.DataFrame, saved: Sequence[Path], painter: Painter, record: Mapping[str, Any]
) -> None:
    """From each year's saved counts, and its ``year_shares``."""
    window, total, is_whole = (
        painter.window,
        np.zeros((2, len(SEASONS), *painter.box.shape), np.uint32),
        years["share"] >= WHOLE_YEAR,
    )
    with (
        naming_write_errors(file.path),
        file.writing() as scratch,
        library_lock(),
        netCDF4.Dataset(scratch, "w") as out,
    ):

        def add(name: str, dtype: str, by: tuple[str, ...], long_name: str) -> None:
            chunk, fill = (*[1] * len(by), *window.whole.shape), np.nan if dtype == "f4" else None
            variable = out.createVariable(
                name, dtype, (*by, "lat", "lon"), zlib=True, fill_value=fill, chunksizes=chunk
            )
            variable.setncatts({"long_name": long_name, "units": "1"})
            variable.set_var_chunk_cache(size=0)

        def fill(prefix: str, place: Any, tagged: NDArray[Any], known: NDArray[Any]) -> None:
            known = known * painter.covered()
            out[prefix + "frequency"][place] = window.placed(tagged / np.where(known > 0, known, np.nan), np.nan)
            out[prefix + "known_steps"][place] = window.placed(known)

        describe_file(out, "The frequency of atmospheric rivers", record)
        # cdo cannot open a file whose coordinate holds strings. xarray reads characters as those.
        out.createDimension("season", len(SEASONS))
        out.createDimension("season_letter", 3)
        seasons = out.createVariable("season", "S1", ("season", "season_letter"))
        seasons.setncatts({"long_name": "season", "_Encoding": "ascii"})
        seasons[:] = np.array(SEASONS, "S3")
        write_axes(
            out, [("year", years.index.to_numpy(np.int32), {"long_name": "year"}), *window.whole.coords().values()]
        )
        for name, values, long_name in (
            ("year_steps", years["steps"].to_numpy(np.int32), "valid steps in the year"),
            ("year_share", years["share"].to_numpy(np.float32), "share of the year that has valid steps"),
            ("whole_year", is_whole.to_numpy(np.int8), f"1 where that share is {WHOLE_YEAR:g} or more"),
        ):
            out.createVariable(name, values.dtype, ("year",)).setncatts({"long_name": long_name, "units": "1"})
            out[name][:] = values
        for prefix, by in (("", ()), ("seasonal_", ("season",)), ("yearly_", ("year",))):
            add(prefix + "frequency", "f4", by, "share of the known steps that lie inside an AR")
            add(prefix + "known_steps", "i4", by, "steps at which the cell is known")
            out[prefix + "frequency"].ancillary_variables = prefix + "known_steps"
        out["yearly_frequency"].ancillary_variables += " year_steps year_share whole_year"
        if not is_whole.all():
            out["frequency"].comment = out["yearly_frequency"].comment = part_years(years)
        for place, path in enumerate(saved):
            total += (cells := np.frombuffer(blosc.decompress(path.read_bytes()), np.uint32).reshape(total.shape))
            fill("yearly_", place, *cells.sum(axis=1))
        for place, cells in enumerate(total.swapaxes(0, 1)):
            fill("seasonal_", place, *cells)
        fill("", ..., *total.sum(axis=1))


def read_frequency(
    folder: Path, names: Iterable[str], box: Box = WHOLE_INPUT.box
) -> tuple[Grid, dict[str, NDArray[Any]]]:
    """Some of a catalogue's maps, in ascending order."""
    with library_lock(), netCDF4.Dataset(folder / FREQUENCY) as file:
        file.set_auto_mask(False)
        rows, columns, grid = box.cut(file["lat"][:], file["lon"][:])
        return grid, {name: file[name][:][..., rows[:, None], columns] for name in names}


def part_years(years: pd.DataFrame) -> str:
    parts = years[years["share"] < WHOLE_YEAR]
    named = ", ".join(f"{year} ({counted(steps, 'step')}, {share:.0%})" for year, steps, share in parts.itertuples())
    return f"Part years, whose seasons do not count equally: {named}." if len(parts) else ""
