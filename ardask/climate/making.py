"""From a record to its climatology: which months it can serve, and each variable's rule."""

import shutil
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ardask.climate.days import year_length
from ardask.climate.file import (
    ANOMALIES,
    CYCLE,
    FORMAT_VERSION,
    LEVELS,
    ONLY_MONTHS,
    POLEWARD,
    RANKS,
    STEPS,
    VAPOUR,
    VARIABLES,
    Climatology,
    month_names,
)
from ardask.climate.reduction import Reduction, key_of
from ardask.climate.tallies import Anomalies, Cycle, Percentiles, RowMaker, raised_to_floor
from ardask.core.errors import ArdaskError, UnfitError
from ardask.core.files import naming_a_full_disk, replacing
from ardask.core.locks import LOCK, exclusively
from ardask.core.region import Box
from ardask.core.revisions import REVISIONS
from ardask.core.timeline import DAY
from ardask.core.types import Bools, Maps, Rows
from ardask.core.words import counted
from ardask.engine.cluster import Cluster
from ardask.fields.lineage import SAMPLING
from ardask.fields.quantities import IVT, IWV, NORTH_IVT
from ardask.fields.sampling import DAILY_MEANS
from ardask.kernels.histograms import MONTHS
from ardask.reading.source import Source

READS = {LEVELS: IVT, POLEWARD: NORTH_IVT, VAPOUR: IWV, CYCLE: IVT, ANOMALIES: IVT}
# For each: its percentiles, the months on either side that it pools, and whether they are Hazen's.
_PERCENTILES: dict[str, tuple[tuple[float, ...], int, bool]] = {
    LEVELS: ((85, 87.5, 90, 92.5, 95), 2, True),
    POLEWARD: ((98,), 0, False),
    VAPOUR: ((98,), 0, False),
}
_NORTH_PACIFIC = Box(0, 70, 180, 260)
_YEARS, _LEAST_DAYS = 3, 80  # of a record, and of each month in all its years
_SHORT = "from a short record"
_REMEDY = "`ardask climatology` on a longer record, or with --short on this one, makes one to give with --climatology"


@dataclass(frozen=True)
class Record:
    source: Source
    is_short: bool = False  # whether the user takes a record of any length

    @cached_property
    def _steps(self) -> Rows:
        return np.bincount(self.source.timeline.field("month") - 1, minlength=MONTHS)

    @cached_property
    def _has_enough(self) -> Bools:
        """Whether the record is long enough, and has enough days, for each month."""
        timeline, cadence = self.source.timeline, self.source.timeline.cadence or 0
        is_long = np.ptp(timeline.seconds) + cadence >= (_YEARS * year_length(timeline.calendar) - 1) * DAY
        return is_long & (self._steps * cadence >= _LEAST_DAYS * DAY)

    def months(self, name: str) -> Rows:
        """The months, from 1, that a variable can be made for."""
        if self.is_short:
            return np.flatnonzero(self._steps) + 1
        reach = _PERCENTILES[name][1] if name in _PERCENTILES else MONTHS // 2
        return np.flatnonzero(np.all([np.roll(self._has_enough, one) for one in range(-reach, reach + 1)], axis=0)) + 1

    def require(self, names: Collection[str], months: Collection[int] = ()) -> None:
        """Refuse a record that cannot give these variables for any month, or for all of the given ``months``."""
        if ANOMALIES in names:
            self._pacific()
        if not self._has_enough.any() and not self.is_short:
            raise UnfitError(
                f"a climatology needs {_YEARS} years, and this input has {counted(len(self.source), 'step')}, "
                f"{self.source.timeline.period}. {_REMEDY}"
            )
        for name in names:
            served = self.months(name)
            if not len(served) or not np.isin(list(months), served).all():
                raise UnfitError(
                    f"{name} draws on months of which this input has under {_YEARS} years "
                    f"({month_names(np.flatnonzero(~self._has_enough) + 1)}). {_REMEDY}"
                )

    def _pacific(self) -> Rows:
        grid = self.source.grid
        try:
            rows, columns, _ = _NORTH_PACIFIC.cut(grid.lat, grid.lon)
        except ArdaskError:
            raise UnfitError(
                f"mundhenk takes its limits from the North Pacific ({_NORTH_PACIFIC}), which this input does not "
                "cover. `ardask climatology` on wider files of the same grid makes one to give with --climatology"
            ) from None
        return (rows[:, None] * len(grid.lon) + columns).ravel()

    def make(self, names: Collection[str], folder: Path, cluster: Cluster) -> Climatology:
        """Make the climatology, going on from any work in the ``folder``. The result stays there until removed."""
        source, file_states = self.source.whole(), self.source.file_states()
        # Nothing shows whether an array in memory is still the one that it was.
        is_told = file_states["signature"].all()
        settled = source.timeline.keys, source.timeline.calendar, source.grid.lat, source.grid.lon, source.var
        basis = key_of(FORMAT_VERSION, REVISIONS, *settled, source.lineage, is_told or uuid.uuid4())
        result = folder / f"{key_of(basis, file_states, sorted(names), self.is_short)}.nc"
        folder.mkdir(parents=True, exist_ok=True)
        with naming_a_full_disk(folder), exclusively(folder):
            if not result.exists():
                makers = [*map(self._maker, names)]
                reduction = Reduction(source, makers, basis, folder, cluster)
                _clear(folder, reduction.files())
                made = self._assembled(makers, reduction, cluster)
                with replacing(result) as scratch:
                    made.write(scratch)
            _clear(folder, {result})
            made = Climatology.read(result, names, source.reference.window)
        return Climatology(made.data, made.window, "the input's climatology")

    def _maker(self, name: str) -> RowMaker:
        if name == CYCLE:
            return Cycle.of(name, READS[name], self.source.timeline)
        if name == ANOMALIES:
            return Anomalies(name, READS[name], self._pacific(), year_length(self.source.timeline.calendar))
        return Percentiles(name, READS[name], *_PERCENTILES[name], self._steps, self.source.grid.lat)

    def _assembled(self, makers: list[RowMaker], reduction: Reduction, cluster: Cluster) -> Climatology:
        grid, variables = self.source.grid, dict[str, xr.DataArray]()
        for tally, cells in reduction.run():
            name, dims = tally.name, VARIABLES[tally.name].dims
            maps = cells.reshape(*cells.shape[:-1], *grid.shape)
            if np.isnan(maps).all():
                raise ArdaskError(
                    f"{self.source.reference.path}: has no cell whose {tally.quantity.title} is known at half of the "
                    f"steps, which {name} needs; give that for the whole record, or choose with --scheme"
                )
            months = self.months(name)
            if isinstance(tally, Cycle):
                about: dict[str, Any] = {ONLY_MONTHS: months.astype("i4"), "comment": "the mean alone"}
                variables[name] = xr.DataArray(maps, dims=dims, attrs={} if tally.has_harmonics else about)
                for maker in (one for one in makers if isinstance(one, Anomalies)):
                    variables[maker.name] = xr.DataArray(reduction.anomalies(maker, cells), {"rank": list(RANKS)})
            elif name == LEVELS:
                raised = [*cluster.map(partial(_all_raised, grid=grid), [*maps[months - 1]], "floors")]
                coords = {"month": months, "percentile": list(_PERCENTILES[name][0])}
                variables[name] = xr.DataArray(np.array(raised), coords, dims)
            else:
                variables[name] = xr.DataArray(maps[months - 1, 0], {"month": months}, dims)
        aligned = dict(zip(variables, xr.align(*variables.values(), join="outer"), strict=True))
        return Climatology(xr.Dataset(aligned, attrs=self._attributes()), self.source.reference.window.regular, "")

    def _attributes(self) -> dict[str, str]:
        source = self.source
        attributes = {"period": source.timeline.period, "input": ", ".join(source.inputs), STEPS: kind_of_steps(source)}
        if self.is_short and not self._has_enough.all():
            attributes["comment"] = _SHORT
        return attributes


def kind_of_steps(source: Source) -> str:
    """Daily means have lower percentiles, so the limits of one kind never serve the other."""
    return DAILY_MEANS if DAILY_MEANS in source.lineage.get(SAMPLING, ()) else "within a day"


def _all_raised(levels: Maps, grid: Any) -> list[Maps]:
    return [raised_to_floor(one, grid) for one in levels]


def _clear(folder: Path, wanted: Collection[Path]) -> None:
    names = {LOCK, *(path.name for path in wanted)}
    for path in (one for one in folder.iterdir() if one.name not in names):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
