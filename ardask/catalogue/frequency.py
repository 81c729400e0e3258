"""frequency.nc: each cell's share of steps inside an AR, among those at which it is known, and its IVT then."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas as pd
from numcodecs import blosc
from numpy.typing import NDArray

from ardask.catalogue.dimensions import Dimensions, write_members
from ardask.catalogue.tags import Painter
from ardask.catalogue.years import NORTHERN, SOUTHERN, WHOLE_YEAR, by_year, part_years
from ardask.core.files import ResultFile, naming_write_errors, replacing
from ardask.core.grid import Grid
from ardask.core.inference import FEWEST_YEARS, Moments
from ardask.core.region import WHOLE_INPUT, Box
from ardask.core.series import MEMBER, members_in
from ardask.core.timeline import SEASONS, Timeline, season_of
from ardask.core.types import Array, Bools
from ardask.fields.quantities import IVT
from ardask.formats.containers import library_lock
from ardask.grids.cells import Coordinate
from ardask.kernels.spans import Spans, add_values, count_spans

FREQUENCY, SPREAD = "frequency.nc", "frequency_spread"
_SHARE = "share of the known steps that lie inside an AR"
# For each cell: the steps at which it is tagged, and known; the sum of its IVT at the first, and of how many.
Counts = NDArray[np.uint32]


def save_counts(
    path: Path, timeline: Timeline, steps: Iterable[tuple[Spans, NDArray[np.uint16]]], shape: tuple[int, int]
) -> None:
    """Save the Counts of each run of steps of one member and month. A step has its mask and the IVT inside that."""
    packed: dict[str, Any] = {}
    members = np.zeros(len(timeline), int) if timeline.series is None else members_in(timeline.series)
    labelled = zip(zip(members, timeline.field("year"), timeline.field("month"), strict=True), steps, strict=True)
    for label, run in groupby(labelled, lambda step: step[0]):
        cells, count = np.zeros((4, shape[0] * shape[1]), np.uint32), 0
        for _, (spans, inside) in run:
            count_spans(spans, *cells[:2])
            add_values(spans, inside, *cells[2:])
            count += 1
        cells[1] = count - cells[1]
        packed["_".join(map(str, label))] = np.frombuffer(blosc.compress(cells, b"lz4", 1), np.uint8)
    content = io.BytesIO()
    np.savez(content, **packed)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


def _saved(paths: Iterable[Path]) -> pd.DataFrame:
    """A row for each of the Counts in these files."""
    rows = []
    for path in paths:
        with np.load(path) as file:
            rows += [(path, name, *map(int, name.split("_"))) for name in file]
    return pd.DataFrame(rows, columns=["path", "name", "code", "year", "month"])


def _loaded(saved: pd.DataFrame, shape: tuple[int, int]) -> Iterator[tuple[Any, Counts]]:
    for path, in_file in saved.groupby("path", sort=False):
        with np.load(str(path)) as file:
            for row in in_file.itertuples():
                yield row, np.frombuffer(blosc.decompress(file[row.name]), np.uint32).reshape(4, *shape)


def write_coords(file: Any, coords: Mapping[str, Coordinate]) -> None:
    """Write coordinates into a netCDF file, with any dimensions that it lacks."""
    for name, (dims, values, attributes) in coords.items():
        for dim, size in zip(dims, values.shape, strict=True):
            if dim not in file.dimensions:
                file.createDimension(dim, size)
        variable = file.createVariable(name, values.dtype.newbyteorder("="), dims)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attributes)
        variable[...] = values


def describe_file(file: Any, title: str, record: Mapping[str, Any]) -> None:
    made_by = f"ardask {record['ardask_version']}"
    file.setncatts(
        {"Conventions": "CF-1.8", "title": title, "source": made_by, "history": f"written by {made_by}", **record}
    )


def write_frequency(
    file: ResultFile,
    months: pd.DataFrame,
    timeline: Timeline,
    paths: Iterable[Path],
    painter: Painter,
    coast: Bools,
    record: Mapping[str, Any],
) -> pd.DataFrame:
    """Write frequency.nc from each year's saved counts, and the record's ``months_of``.

    Returns for each member's ``code``, ``year`` and ``month`` the ``tagged_area`` and the ``known_area`` of the coast,
    summed over its steps.
    """
    with (
        naming_write_errors(file.path),
        file.writing() as scratch,
        library_lock(),
        netCDF4.Dataset(scratch, "w") as out,
    ):
        describe_file(out, "The frequency of atmospheric rivers", record)
        writer = _Writer(out, painter, months)
        weights = (painter.box.areas() * coast * painter.covered()).ravel()
        saved, shape = _saved(paths), painter.box.shape
        areas = np.zeros((len(saved), 2))
        for year, group in saved.groupby("year"):
            for row, counts in _loaded(group, shape):
                writer.add(year, row.month, counts)
                areas[row.Index] = counts[:2].reshape(2, -1) @ weights
            writer.end_year(year)
        writer.finish()
        if saved["code"].nunique() > 1:
            each = (sum(counts[:2] for _, counts in _loaded(group, shape)) for _, group in saved.groupby("code"))
            writer.add_members(Dimensions.of(timeline, timeline).axes[MEMBER], each)
    table = pd.DataFrame(areas, columns=["tagged_area", "known_area"])
    return table.groupby([saved["code"], saved["year"], saved["month"]]).sum()


@dataclass(frozen=True)
class _Hemisphere:
    rows: slice
    years: pd.DataFrame
    first_month: int


class _Writer:
    """Takes the months in turn, and holds no more than two years' sums."""

    def __init__(self, out: Any, painter: Painter, months: pd.DataFrame) -> None:
        self._out, self._painter, self._months, self._years = out, painter, months, by_year(months)
        shape, equator = painter.box.shape, int(np.searchsorted(painter.box.lat, 0))
        self._monthly, self._yearly = np.zeros((12, 2, *shape), np.uint32), np.zeros((2, *shape), np.uint32)
        self._transport, self._moments = np.zeros((len(SEASONS), 2, *shape)), Moments(shape)
        self._water: dict[int, Counts] = {}
        sides = ((slice(equator), SOUTHERN), (slice(equator, None), NORTHERN))
        self._hemispheres = [
            _Hemisphere(rows, by_year(months, kind), kind.first_month)
            for rows, kind in sides
            if painter.box.lat[rows].size
        ]
        self._water_years = sorted({year for one in self._hemispheres for year in one.years.index})
        self._begin()

    def _begin(self) -> None:
        out, years = self._out, self._years
        # cdo cannot open a file whose coordinate holds strings. xarray reads characters as those.
        out.createDimension("season", len(SEASONS))
        out.createDimension("season_letter", 3)
        seasons = out.createVariable("season", "S1", ("season", "season_letter"))
        seasons.setncatts({"long_name": "season", "_Encoding": "ascii"})
        seasons[:] = np.array(SEASONS, "S3")
        spans = f"{NORTHERN.span} in the north and {SOUTHERN.span} in the south, named for the year that it ends in"
        axes = {
            "year": (years.index, "year"),
            "month": (range(1, 13), "month"),
            "water_year": (self._water_years, spans),
        }
        write_coords(
            out,
            {
                name: ((name,), np.array(axis, np.int32), {"long_name": meaning})
                for name, (axis, meaning) in axes.items()
            },
        )
        write_coords(out, self._painter.regular.coords())
        for name, values, long_name in (
            ("year_steps", years["steps"].to_numpy(np.int32), "valid steps in the year"),
            ("year_share", years["share"].to_numpy(np.float32), "share of the year that has valid steps"),
            ("whole_year", years["is_whole"].to_numpy(np.int8), f"1 where that share is {WHOLE_YEAR:g} or more"),
        ):
            out.createVariable(name, values.dtype, ("year",)).setncatts({"long_name": long_name, "units": "1"})
            out[name][:] = values
        for prefix, by in (("", ()), ("seasonal_", ("season",)), ("monthly_", ("month",)), ("yearly_", ("year",))):
            self._create(prefix + "frequency", "f4", by, _SHARE).ancillary_variables = prefix + "known_steps"
            self._create(prefix + "known_steps", "i4", by, "steps at which the cell is known")
        self._create("water_year_frequency", "f4", ("water_year",), f"{_SHARE}, in a whole water year")
        out["yearly_frequency"].ancillary_variables += " year_steps year_share whole_year"
        if parts := part_years(years):
            out["frequency"].comment = out["yearly_frequency"].comment = parts

    def _create(self, name: str, dtype: str, by: Sequence[str], long_name: str, units: str = "1") -> Any:
        chunk, fill = (*[1] * len(by), *self._painter.regular.shape), np.nan if dtype == "f4" else None
        storage = {"zlib": True, "complevel": 1, "fill_value": fill, "chunksizes": chunk}
        variable = self._out.createVariable(name, dtype, (*by, "lat", "lon"), **storage)
        variable.setncatts({"long_name": long_name, "units": units})
        variable.set_var_chunk_cache(size=0)
        return variable

    def _ratio(self, sums: Array) -> Array:
        return sums[0] / np.where((sums[1] > 0) & self._painter.covered(), sums[1], np.nan)

    def _put(self, name: str, place: Any, values: Array) -> None:
        self._out[name][place] = self._painter.regular.placed(values.astype(np.float32), np.nan)

    def _put_shares(self, prefix: str, place: Any, counts: Counts) -> None:
        if counts[1].any():
            self._put(prefix + "frequency", place, self._ratio(counts))
        self._out[prefix + "known_steps"][place] = self._painter.regular.placed(counts[1] * self._painter.covered())

    def add(self, year: int, month: int, counts: Counts) -> None:
        self._monthly[month - 1] += counts[:2]
        self._yearly += counts[:2]
        self._transport[season_of(month)] += counts[2:]
        for side in self._hemispheres:
            water_year = year + (month >= side.first_month)
            if side.years["is_whole"].get(water_year):
                self._water.setdefault(water_year, np.zeros_like(self._yearly))[:, side.rows] += counts[:2, side.rows]

    def end_year(self, year: int) -> None:
        self._put_shares("yearly_", self._years.index.get_loc(year), self._yearly)
        if self._years["is_whole"][year]:
            is_known = self._yearly[1] * self._years["share"][year] >= WHOLE_YEAR * self._years["steps"][year] - 1e-6
            self._moments.add(year - self._years.index[0], np.where(is_known, self._ratio(self._yearly), np.nan))
        for ended in [one for one in self._water if one <= year]:
            self._put("water_year_frequency", self._water_years.index(ended), self._ratio(self._water.pop(ended)))
        self._yearly[:] = 0

    def add_members(self, labels: NDArray[Any], each: Iterable[Any]) -> None:
        self._out.createDimension(MEMBER, len(labels))
        write_members(self._out, labels, (MEMBER,))
        self._create("member_frequency", "f4", (MEMBER,), _SHARE)
        count, total, squares = np.zeros((3, *self._painter.box.shape))
        for place, counts in enumerate(each):
            share = self._ratio(counts)
            self._put("member_frequency", place, share)
            count += np.isfinite(share)
            total += np.nan_to_num(share)
            squares += np.nan_to_num(share) ** 2
        count[count < 2] = np.nan
        self._create(SPREAD, "f4", (), "standard deviation of member_frequency")
        self._put(SPREAD, ..., np.sqrt((squares - total**2 / count).clip(0) / (count - 1)))

    def finish(self) -> None:
        monthly, seasons = self._monthly, season_of(np.arange(1, 13))
        for place, counts in enumerate(monthly):
            self._put_shares("monthly_", place, counts)
        for place in range(len(SEASONS)):
            self._put_shares("seasonal_", place, monthly[seasons == place].sum(axis=0, dtype=np.uint32))
        self._put_shares("", ..., monthly.sum(axis=0, dtype=np.uint32))
        if monthly[:, 1].any(axis=(1, 2)).all():
            days = self._months["days"].groupby("month").mean().to_numpy()
            self._create("annual_frequency", "f4", (), f"{_SHARE}, with each month weighted by its length")
            weighted = [length * self._ratio(counts) for length, counts in zip(days, monthly, strict=True)]
            self._put("annual_frequency", ..., np.sum(weighted, axis=0) / days.sum())
        if self._transport[:, 1].any():
            for name, by in (("mean_ivt", ()), ("seasonal_mean_ivt", ("season",))):
                self._create(name, "f4", by, "mean IVT at the steps that lie inside an AR", IVT.units)
            self._create("mean_ivt_steps", "f4", (), "steps inside an AR whose IVT is known")
            self._put("mean_ivt_steps", ..., self._transport[:, 1].sum(axis=0))
            self._put("mean_ivt", ..., self._ratio(self._transport.sum(axis=0)))
            for place, sums in enumerate(self._transport):
                self._put("seasonal_mean_ivt", place, self._ratio(sums))
        if self._years["is_whole"].sum() >= FEWEST_YEARS:
            meanings = ("", "the low end of its 95 % interval: ", "the high end of its 95 % interval: ")
            for name, meaning, values in zip(
                ("trend", "trend_low", "trend_high"), meanings, self._moments.trend(), strict=False
            ):
                self._create(name, "f4", (), f"{meaning}change in the frequency in a decade, over whole years")
                self._put(name, ..., values)


def read_frequency(folder: Path, names: Iterable[str], box: Box = WHOLE_INPUT.box) -> tuple[Grid, dict[str, Array]]:
    """The box's grid, with ascending axes, and those of the named maps that a catalogue has."""
    with library_lock(), netCDF4.Dataset(folder / FREQUENCY) as file:
        file.set_auto_mask(False)
        rows, columns, grid = box.cut(file["lat"][:], file["lon"][:])
        return grid, {name: file[name][:][..., rows[:, None], columns] for name in names if name in file.variables}
