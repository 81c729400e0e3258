"""How much of each month and year a record has, so that a part of one never passes for the whole."""

from typing import Any, NamedTuple

import cftime
import numpy as np
import pandas as pd

from ardask.core.timeline import DAY, UNITS, Timeline
from ardask.core.types import Bools
from ardask.core.words import counted

WHOLE_YEAR = 0.95  # of its steps


class Year(NamedTuple):
    """A kind of year, which is named for the calendar year that it ends in."""

    first_month: int  # 13 for the calendar's own
    span: str

    def of(self, year: Any, month: Any) -> Any:
        return year + (month >= self.first_month)


CALENDAR = Year(13, "January to December")
NORTHERN = Year(10, "October to September")
SOUTHERN = Year(4, "April to March")


def water_year(lat: Any) -> Year:
    """The water year of an area with these latitudes. It keeps a wet season whole."""
    return SOUTHERN if np.max(lat) <= 0 else NORTHERN


def months_of(timeline: Timeline, known: Bools, cadence: int) -> pd.DataFrame:
    """By ``year`` and ``month``, through a year beyond each end of a record: the month's ``days``, and its steps.

    ``given`` counts all those, ``steps`` the known ones, and ``known_days`` is the time that these stand for.
    """
    years = timeline.field("year")
    index = pd.MultiIndex.from_product([range(years.min() - 1, years.max() + 2), range(1, 13)], names=["year", "month"])
    firsts = [
        cftime.datetime(year, month, 1, calendar=timeline.calendar)
        for year, month in (*index, (int(years.max()) + 2, 1))
    ]
    places = 12 * (years - years.min() + 1) + timeline.field("month") - 1
    given, steps = (np.bincount(own, minlength=len(index)) for own in (places, places[known]))
    days = np.diff(cftime.date2num(firsts, UNITS, timeline.calendar)) / DAY
    if timeline.series is not None:
        # Each series that has a step in a year could have all of it.
        days *= (
            pd.Series(timeline.series).groupby(years).nunique().reindex(index, level="year", fill_value=1).to_numpy()
        )
    return pd.DataFrame({"days": days, "given": given, "steps": steps, "known_days": steps * cadence / DAY}, index)


def by_year(months: pd.DataFrame, kind: Year = CALENDAR) -> pd.DataFrame:
    """The sums for each year that has a step, with the ``share`` of it that is known and whether it ``is_whole``."""
    sums = months.groupby(kind.of(*map(months.index.get_level_values, ("year", "month")))).sum().rename_axis("year")
    share = (sums["known_days"] / sums["days"]).clip(upper=1)
    return sums.assign(share=share, is_whole=share >= WHOLE_YEAR)[sums["given"] > 0]


def part_years(years: pd.DataFrame) -> str:
    parts = years.loc[~years["is_whole"], ["steps", "share"]]
    named = ", ".join(f"{year} ({counted(steps, 'step')}, {share:.0%})" for year, steps, share in parts.itertuples())
    return f"Part years, whose seasons do not count equally: {named}." if len(parts) else ""
