"""The catalogue's report."""

import calendar
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ardask.catalogue.folder import EVENTS, REPORT, Catalogue
from ardask.catalogue.frequency import FREQUENCY
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.timeline import DAY
from ardask.core.words import counted
from ardask.detectors.interface import Detector
from ardask.figures.maps import draw_map
from ardask.figures.page import Section, write_report

_STRONGEST = 10
_ROWS_AT_ONCE = 20_000
_STRENGTHS = {"peak_iwv": "IWV, in kg m-2", "peak_ivt": "IVT, in kg m-1 s-1", "duration_hours": "duration"}
_UNSHOWN = ["end", "peak_time", "peak_probability", "cut_short"]


@dataclass(frozen=True)
class _Digest:
    """Of a table of events or landfalls, which may be too long to hold."""

    counts: pd.Series  # by the year and month in which they start
    strongest: pd.DataFrame
    strength: str

    @classmethod
    def of(cls, path: Path) -> Self:
        months, strongest = [], []
        with pd.read_csv(
            path, chunksize=_ROWS_AT_ONCE, dtype={"start": str, "ar_scale": "Int8", "tracks": str}
        ) as parts:
            for part in parts:
                strength = next(name for name in _STRENGTHS if name in part)
                starts = {"year": part["start"].str[:-15], "month": part["start"].str[-14:-12]}
                months.append(pd.DataFrame(starts).astype(int).value_counts())
                strongest.append(part.sort_values(strength, ascending=False).head(_STRONGEST))
        best = pd.concat(strongest).sort_values(strength, ascending=False).head(_STRONGEST)
        return cls(pd.concat(months).groupby(["year", "month"]).sum(), best, strength)


def write_summary(
    catalogue: Catalogue, detector: Detector, grid: Grid, region: Region | None, record: Mapping[str, Any]
) -> None:
    timeline, known = catalogue.summary.timeline, catalogue.steps["ar"].notna().to_numpy()
    steps = pd.DataFrame({name: timeline.field(name) for name in ("year", "month")})[known]
    what, digest = (
        "events" if region else "landfalls",
        _Digest.of(catalogue.folder / (EVENTS if region else "landfalls.csv")),
    )
    found = ", ".join(counted(number, name) for name, number in catalogue.counts.items())
    overview = (
        f"{found} in {counted(len(timeline), 'step')}, {timeline.period}. "
        f"Left out of every share below, for missing data: {counted(int((~known).sum()), 'step')}."
    )
    settings = pd.Series(record, name="value").rename(index=lambda name: name.replace("_", " ")).rename_axis("setting")
    years, cadence = steps.groupby("year").size(), detector.cadence(timeline)
    yearly = digest.counts.groupby("year").sum().reindex(years.index, fill_value=0)
    days = steps.groupby("month").size().reindex(range(1, 13)) * cadence / DAY
    monthly = 30 * digest.counts.groupby("month").sum().reindex(days.index, fill_value=0) / days
    strongest = digest.strongest.drop(columns=_UNSHOWN, errors="ignore").round(1).astype("string").fillna("")
    colours = np.where(years * cadence >= 0.95 * 365 * DAY, "#225ea8", "#a9c4e6")
    sections = [
        Section("Overview", "\n\n".join([overview, *catalogue.notes]), [settings.to_frame()]),
        Section("Frequency", "", [_frequency_map(catalogue, region or WHOLE_INPUT, grid)]),
        Section(
            "Seasonal cycle",
            "A month with no number has no data.",
            [_bar_chart(calendar.month_abbr[1:], monthly, f"{what} in 30 days", "#225ea8")],
        ),
        Section(
            "Yearly counts",
            "Each counts in the year that it starts in. Pale bars are years with under 95 % of their steps.",
            [_bar_chart(years.index, yearly, what, colours if len(years) else None)],
        ),
        Section(
            f"Strongest {what}",
            f"By {_STRENGTHS[digest.strength]}." if len(strongest) else "There is none.",
            [strongest.rename(columns=lambda name: name.replace("_", " "))][: len(strongest)],
        ),
        Section("The detector", *detector.credentials),
    ]
    write_report(catalogue.folder / REPORT, f"Atmospheric rivers: {(region or WHOLE_INPUT).name}", sections)


def _frequency_map(catalogue: Catalogue, region: Region, grid: Grid) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    if catalogue.masks:
        with xr.open_dataset(catalogue.folder / FREQUENCY) as file:
            rows, columns, grid = region.box.cut(file["lat"].to_numpy(), file["lon"].to_numpy())
            field, label = 100 * file["frequency"].to_numpy()[np.ix_(rows, columns)], "% of steps inside an AR"
    else:
        assert catalogue.events is not None
        lat, lon = catalogue.events[["landfall_lat", "landfall_lon"]].dropna().to_numpy(float).T[..., None]
        field, label = np.zeros(grid.shape), "events that peaked here"
        np.add.at(
            field, (np.abs(lat - grid.lat).argmin(axis=1), np.abs((lon - grid.lon + 180) % 360 - 180).argmin(axis=1)), 1
        )
    draw_map(figure.add_subplot(), field, grid, region, label, vmax=max(np.nanmax(field), 1))
    return figure


def _bar_chart(labels: Any, values: pd.Series, name: str, colour: Any) -> Figure:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes, heights = figure.add_subplot(ylabel=name), values.to_numpy(float)
    bars = axes.bar(labels, np.nan_to_num(heights), color=colour)
    if len(heights) <= 20:
        axes.bar_label(bars, ["" if np.isnan(one) else f"{one:,.0f}" for one in heights], fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_ylim(0, max(1, 1.1 * np.nanmax(heights, initial=0)))
    if isinstance(labels, pd.Index):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
