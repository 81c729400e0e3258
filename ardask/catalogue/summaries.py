"""What a paper prints of a catalogue: its ARs by month, by year and by water year, and their trends."""

import numpy as np
import pandas as pd

from ardask.catalogue.years import CALENDAR, Year, by_year
from ardask.core.inference import Moments
from ardask.core.timeline import Timeline

SUMMARIES = MONTHLY, YEARLY, WATER_YEARLY, TRENDS = "monthly.csv", "yearly.csv", "water_yearly.csv", "trends.csv"
RANKS = [f"rank_{rank}" for rank in range(6)]
_COUNTS = ["events", "landfalls", *RANKS, "unranked"]
# Each is one sum over another.
_RATIOS = {
    "ar_step_share": ("ar_steps", "steps"),
    "ar_area_share": ("tagged_area", "known_area"),
    "mean_ivt": ("transport", "transport_area"),
}
MEASURES = [*_RATIOS, *_COUNTS[:-1]]


def in_months(timeline: Timeline, values: pd.DataFrame) -> pd.DataFrame:
    """Sum the values, which have a row for each of these times, by year and month."""
    return values.groupby([timeline.field("year"), timeline.field("month")]).sum().rename_axis(["year", "month"])


def counts_of(arrivals: pd.DataFrame, what: str, calendar: str) -> pd.DataFrame:
    """Count events or landfalls in the months that they begin in."""
    counts = pd.DataFrame({what: 1}, arrivals.index)
    if "spell_hours" in arrivals:
        ranks = arrivals["ar_scale"].fillna(len(RANKS)).to_numpy(int)
        counts[[*RANKS, "unranked"]] = np.eye(len(RANKS) + 1, dtype=int)[ranks]
    dates = arrivals["start"].to_numpy()
    return in_months(Timeline.from_dates(dates) if len(dates) else Timeline(np.zeros(0, np.int64), calendar), counts)


def summaries(months: pd.DataFrame, water: Year) -> dict[str, pd.DataFrame]:
    """The tables by file name, from each month's sums with the columns of ``months_of``."""
    yearly = {name: _yearly(by_year(months, kind)) for name, kind in ((YEARLY, CALENDAR), (WATER_YEARLY, water))}
    trends = [_trends(table, kind.span) for table, kind in zip(yearly.values(), (CALENDAR, water), strict=True)]
    return {MONTHLY: _monthly(months), **yearly, TRENDS: pd.concat(trends)}


def _ratios(sums: pd.DataFrame) -> pd.DataFrame:
    ratios = {
        name: sums[above] / sums[below].where(sums[below] > 0)
        for name, (above, below) in _RATIOS.items()
        if above in sums
    }
    return pd.DataFrame(ratios, sums.index).round(5).round({"mean_ivt": 1})


def _monthly(months: pd.DataFrame) -> pd.DataFrame:
    """Counts are for one whole such month, however many of them the record has."""
    sums = months.assign(years=months["known_days"] / months["days"]).groupby("month").sum()
    rates = sums.filter(_COUNTS).div(sums["years"].where(sums["years"] > 0), axis="index")
    return pd.concat([sums["years"].round(3), _ratios(sums), rates.round(3)], axis="columns").reset_index()


def _yearly(sums: pd.DataFrame) -> pd.DataFrame:
    about = pd.DataFrame({"known_share": sums["share"].round(4), "whole": sums["is_whole"].astype(int)})
    return pd.concat([about, _ratios(sums), sums.filter(_COUNTS).astype(int)], axis="columns").reset_index()


def moments_of(yearly: pd.DataFrame) -> tuple[list[str], Moments]:
    """The measures and their moments over the whole years. Counts are raised for the few steps such a year lacks."""
    whole, names = yearly[yearly["whole"] == 1], [name for name in MEASURES if name in yearly]
    values, moments = whole[names].astype(float), Moments((len(names),))
    counts = values.columns.intersection(_COUNTS)
    values[counts] = values[counts].div(whole["known_share"], axis="index")
    for year, measures in zip(whole["year"], values.to_numpy(), strict=True):
        moments.add(year - whole["year"].min(), measures)
    return names, moments


def _trends(yearly: pd.DataFrame, span: str) -> pd.DataFrame:
    names, moments = moments_of(yearly)
    table = {"measure": names, "year_span": span, "years": moments.count.astype(int), "mean": moments.mean}
    ends = dict(zip(("per_decade", "low", "high", "p_value"), moments.trend(), strict=True))
    return pd.DataFrame(table | ends).round(6)
