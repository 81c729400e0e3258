"""The difference between two catalogues of different periods, with its significance."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr

from ardask.answers.masks import AnyCatalogue, folder_of
from ardask.answers.outputs import claimed, maps_dataset, write_maps
from ardask.catalogue.folder import REPORT
from ardask.catalogue.frequency import FREQUENCY
from ardask.catalogue.memory import remembered_region
from ardask.catalogue.summaries import YEARLY, moments_of
from ardask.catalogue.years import WHOLE_YEAR
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.inference import Moments, discoveries
from ardask.core.region import WHOLE_INPUT
from ardask.core.words import counted
from ardask.detectors.cadence import own_cadence
from ardask.engine.store import stored_timeline
from ardask.formats.containers import library_lock
from ardask.formats.stores import CATALOGUE_STORE, read_attributes
from ardask.grids.window import Window, window_in
from ardask.tabular.tables import write_csv

_MAPS, _TABLE = "change.nc", "change.csv"


@dataclass(frozen=True, eq=False)
class Change:
    """How a second period differs from a first.

    Attributes:
        table: A row for each measure, with the `difference`, its interval and its `p_value`.
        maps: What change.nc holds: the same measures of each cell's frequency.
        notes: What the command would print.
    """

    table: pd.DataFrame
    maps: xr.Dataset
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.table.to_string(index=False, na_rep="n/a", float_format="{:.4g}".format)])


@dataclass(frozen=True)
class _Period:
    folder: Path

    @classmethod
    def of(cls, catalogue: AnyCatalogue) -> Self:
        if not (folder := folder_of(catalogue)):
            raise ArdaskError(f"{catalogue}: is not one catalogue's folder; `ardask track` makes one from any tags")
        if (timeline := stored_timeline(folder / CATALOGUE_STORE)) and timeline.is_forecast:
            raise ArdaskError(f"{folder}: holds forecasts, which are no record of a climate")
        for name in (YEARLY, FREQUENCY):
            if not (folder / name).exists():
                raise ArdaskError(f"{folder}: has no {name}; run the command that made it again, with any of its files")
        period = cls(folder)
        if not period.years:
            raise ArdaskError(f"{folder}: has no whole calendar year, and a part of one would bias the change")
        return period

    @cached_property
    def yearly(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / YEARLY)

    @property
    def years(self) -> list[int]:
        return sorted(self.yearly["year"][self.yearly["whole"] == 1])

    @cached_property
    def made(self) -> dict[str, Any]:
        """All that bears on what it calls an AR, and on its counts."""
        store = self.folder / CATALOGUE_STORE
        attributes = read_attributes(store)
        timeline = stored_timeline(store)
        region = remembered_region(self.folder, None)
        made = {name: one for name, one in attributes["parameters"].items() if name not in ("var", "every", "coverage")}
        return made | {
            "coast": (region.coast, region.outline) if region else None,
            "step": own_cadence(timeline) if timeline else None,
            "revision": attributes["revisions"].get(made.get("scheme")),
            "edition": attributes.get("edition"),
        }

    @cached_property
    def frequency(self) -> tuple[Window, Moments]:
        with library_lock(), netCDF4.Dataset(self.folder / FREQUENCY) as file:
            file.set_auto_mask(False)
            window = window_in(WHOLE_INPUT.box, file["lat"][:], file["lon"][:])
            moments = Moments(window.grid.shape)
            for place in np.flatnonzero(file["whole_year"][:]):
                whole = file["year_steps"][place] / file["year_share"][place]
                known = np.where(
                    file["yearly_known_steps"][place] >= WHOLE_YEAR * whole - 0.5,
                    file["yearly_frequency"][place],
                    np.nan,
                )
                values = np.empty(window.grid.shape)
                window.cut(known, values)
                moments.add(0, values)
        return window, moments


def compare_periods(first: AnyCatalogue, second: AnyCatalogue, output: PathLike | None = None) -> Change:
    """Find how ARs change from one catalogue to another, over their whole years, as `ardask change` does.

    Args:
        first: A catalogue or its folder.
        second: Another catalogue, of the same scheme, grid, steps and region.
        output: A folder for change.nc, change.csv and report.html.
    """
    files = claimed(output, (_MAPS, _TABLE, REPORT), "part of a change")
    before, after = _Period.of(first), _Period.of(second)
    (window, old), (other, new) = before.frequency, after.frequency
    if not window.grid.matches(other.grid):
        raise ArdaskError(f"the two have different grids ({window.grid}; {other.grid}); regrid the input of one")
    # Each climate may well have its own limits.
    for name in before.made | after.made:
        if name not in ("climatology", "edition") and before.made.get(name) != after.made.get(name):
            what = "--region" if name == "coast" else name
            raise ArdaskError(
                f"the two were made with another {what}, which would pass for a change of climate; make them alike"
            )
    change = new.less(old)
    notes = [*_notes(before, after)]
    maps = {
        "first_frequency": (old.mean, "share of steps inside an AR, in the first period's whole years", "1"),
        "second_frequency": (new.mean, "the same in the second's", "1"),
        "difference": (change.value, "the second less the first", "1"),
        "difference_low": (change.low, "low end of its 95 % interval", "1"),
        "difference_high": (change.high, "high end of its 95 % interval", "1"),
        "p_value": (change.p_value, "two-sided p-value, by Welch's test", "1"),
        "significant": (
            discoveries(change.p_value),
            "1 where that is under 0.05, at a false discovery rate of 0.1",
            "1",
        ),
    }
    result = Change(_table(before, after), maps_dataset(maps, window, "A change in atmospheric rivers", notes), notes)
    if files:
        from ardask.answers.reports import write_change_report
        from ardask.figures.views import View, box_of

        region = remembered_region(before.folder, None)
        view = View.of(region.box if region else box_of(window.grid, np.isfinite(change.value)))
        with ExitStack() as stack:
            scratch = {name: stack.enter_context(file.writing()) for name, file in files.items()}
            write_maps(result.maps, scratch[_MAPS])
            write_csv(result.table, scratch[_TABLE])
            write_change_report(scratch[REPORT], notes, maps, window.grid, result.table, view)
    return result


def _table(before: _Period, after: _Period) -> pd.DataFrame:
    shared = before.yearly.columns.intersection(after.yearly.columns)
    (names, old), (_, new) = (moments_of(one.yearly[shared]) for one in (before, after))
    ends = dict(zip(("difference", "low", "high", "p_value"), new.less(old), strict=True))
    return pd.DataFrame({"measure": names, "first": old.mean, "second": new.mean} | ends).round(6)


def _notes(before: _Period, after: _Period) -> Iterator[str]:
    for title, period in (("First", before), ("Second", after)):
        years = f"{counted(len(period.years), 'whole year')}, {period.years[0]} to {period.years[-1]}"
        yield f"{title}: {period.folder.absolute()}, with {years}."
    if min(len(before.years), len(after.years)) < 2:
        yield "One year has no spread, so nothing can be said of significance."
    if set(before.years) & set(after.years):
        yield "They have years in common. If those are the same weather, the test does not hold."
    if before.made.get("climatology") != after.made.get("climatology"):
        yield "Each is judged against its own climatology, so added moisture does not show."
    if before.made["edition"] != after.made["edition"]:
        yield f"The first is {before.made['edition']}, and the second {after.made['edition']}; check that they compare."
