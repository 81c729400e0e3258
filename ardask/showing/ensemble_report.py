"""The report on a forecast, which opens with its chances; and that on a climate ensemble, with its spread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ardask.catalogue.ensemble import BY_LATITUDE, ENSEMBLE, ON_THE_COAST, PROBABILITY
from ardask.catalogue.frequency import SPREAD, read_frequency
from ardask.catalogue.summaries import RANKS
from ardask.core.series import ISSUED, MEMBER
from ardask.core.timeline import DAY, HOUR
from ardask.core.types import Rows
from ardask.core.words import counted, spoken_time
from ardask.figures import charts, forecasts
from ardask.figures.maps import field_figure
from ardask.figures.page import Exhibit, Section
from ardask.showing.chances import latest_issue, rank_chances
from ardask.showing.report import Report

_MAPS = 6


@dataclass(frozen=True)
class ForecastReport(Report):
    def sections(self) -> list[Section]:
        chances = [self._on_the_coast(), self._chance_maps(), self._chance_of_ranks()] if self.catalogue.masks else []
        return [*chances, self._what_was_run(), self._what_is_missing(), self._strongest(), self._credentials()]

    @cached_property
    def _latest(self) -> Rows:
        return latest_issue(self._timeline)

    @cached_property
    def _issued(self) -> str:
        return spoken_time(self._timeline[self._latest[0]].issues.iso()[0])

    @cached_property
    def _leads(self) -> tuple[Rows, Rows]:
        """The latest issue's leads in seconds, and their places in ensemble.nc."""
        own = self._timeline[self._latest]
        times = np.unique(own.seconds)
        return times - own.issues.seconds[0], np.searchsorted(np.unique(self._timeline.seconds), times)

    def _read(self, name: str, places: Rows) -> xr.DataArray | None:
        with xr.open_dataset(self.catalogue.folder / ENSEMBLE, engine="netcdf4", decode_times=False) as file:
            own = file.isel({ISSUED: -1, "time": places}, missing_dims="ignore")
            return own[name].load() if name in own else None

    def _on_the_coast(self) -> Section:
        heading, (leads, places) = "An AR on the coast", self._leads
        chances, anywhere = self._read(BY_LATITUDE, places), self._read(ON_THE_COAST, places)
        issues, members = len(np.unique(self._timeline.issues.seconds)), len(self._timeline[self._latest].each_series())
        text = f"The forecast of {self._issued} has {counted(members, 'member')}. "
        text += f"It is the latest of {issues:,}, which {ENSEMBLE} all holds. " if issues > 1 else ""
        if chances is None or anywhere is None or chances.isnull().all():
            return Section(heading, text + "Run again with a --region, for the chances on its coast.")
        lat = chances["lat"][chances.notnull().any("time")]
        chances = chances.sortby("lat").sel(lat=slice(lat.min(), lat.max()))
        text += "A chance is the share of those that are known at that place and lead. Grey has none, or no coast."
        values = chances["lat"].to_numpy(), chances.to_numpy(), anywhere.to_numpy()
        return Section(heading, text, [forecasts.landfall_chances(leads / DAY, *values, self._issued)])

    def _chance_maps(self) -> Section:
        leads, places = self._leads
        shown = np.unique(np.linspace(0, len(leads) - 1, _MAPS).round().astype(int))
        maps = self._read(PROBABILITY, places[shown])
        assert maps is not None
        rows, columns, grid = self.source.region.box.cut(maps["lat"].to_numpy(), maps["lon"].to_numpy())
        fields = {
            f"+{lead / HOUR:g} h": 100 * one[rows[:, None], columns]
            for lead, one in zip(leads[shown], maps.to_numpy(), strict=True)
        }
        figure = charts.map_panels(fields, grid, self._view, "% of the known members with an AR", "lead")
        return Section("The chance in each place", f"{ENSEMBLE} has these maps at every lead.", [figure])

    def _chance_of_ranks(self) -> Section:
        heading, catalogue = "The chance of each rank", self.catalogue
        tables = [catalogue.events, catalogue.region_landfalls] if self.region else [catalogue.landfalls]
        if "spell_hours" not in (storms := pd.concat(tables)) and len(storms):
            return Section(heading, "Ranks need IVT.")
        is_known = catalogue.steps["ar"].notna().to_numpy()[self._latest]
        table, count = rank_chances(
            storms.assign(site="the coast"), ["the coast"], self._timeline[self._latest], is_known
        )
        where = f"the coast of {self.region.name}" if self.region else "any shore"
        text = (
            f"The share of members in which an AR reaches each of Ralph's ranks, or a higher, anywhere on {where}. "
            f"It is among the {counted(count, 'member')} with the most leads. A spell that the forecast's start or end "
            "cuts short may rank too low. The command sites gives this for each of your sites, with its plume of IVT."
        )
        return Section(heading, text, [table])


@dataclass(frozen=True)
class MembersReport(Report):
    def sections(self) -> list[Section]:
        first = [self._what_was_run(), self._spread(), self._what_is_missing(), self._where()]
        return [*first, self._sizes(), self._strongest(), self._credentials()]

    def _spread(self) -> Section:
        catalogue, what, exhibits = self.catalogue, self._what, list[Exhibit]()
        if catalogue.masks:
            grid, maps = read_frequency(catalogue.folder, [SPREAD], self.source.region.box)
            title = "The standard deviation of frequency among the members"
            exhibits.append(
                field_figure(100 * maps[SPREAD], grid, self._view, title, "percentage points", cmap="YlOrRd").figure
            )
        yearly = catalogue.yearly
        months = catalogue.monthly.pivot_table(what, "month", MEMBER, dropna=False)
        years = yearly.assign(own=yearly[what].where(yearly["whole"] == 1)).pivot_table(
            "own", "year", MEMBER, dropna=False
        )
        exhibits.append(forecasts.member_spread(months, years, what))
        table = yearly.groupby(MEMBER, sort=False)[["known_share", what, *yearly.columns.intersection(RANKS[1:])]].sum()
        exhibits.append(table.rename(columns={"known_share": "years"}))
        text = (
            "Each member is a grey line, and their mean is blue. Members that cover other years differ for that reason "
            "too. frequency.nc has each member's map, and the tables of months, years and trends have rows for each."
        )
        return Section("The members' spread", text, exhibits)
