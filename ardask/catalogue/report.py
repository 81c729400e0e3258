"""The catalogue's report."""

import calendar
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ardask.catalogue.folder import REPORT, Catalogue
from ardask.catalogue.frequency import FREQUENCY
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.timeline import DAY
from ardask.detectors.interface import Detector
from ardask.figures.maps import draw_map
from ardask.figures.page import Section, write_report

_STRONGEST = 10


def write_summary(
    catalogue: Catalogue,
    table: pd.DataFrame,
    detector: Detector,
    grid: Grid,
    region: Region | None,
    record: Mapping[str, Any],
) -> None:
    timeline, known = catalogue.summary.timeline, table["ar"].notna().to_numpy()
    calendar_fields = {name: timeline.field(name) for name in ("year", "month")}
    steps = pd.DataFrame({**calendar_fields, "ar": table["ar"].to_numpy(bool, na_value=False)})[known]
    events = pd.read_csv(catalogue.folder / ("events.csv" if region else "landfalls.csv"))
    overview = f"{timeline.period}. {(~known).sum():,} steps are invalid, and are left out of every share below."
    strength = next(name for name in ("peak_iwv", "peak_ivt", "duration_hours") if name in events)
    strongest = events.sort_values(strength, ascending=False).head(_STRONGEST).astype("string").fillna("")
    settings = pd.Series(record, name="value").rename(index=lambda name: name.replace("_", " ")).rename_axis("setting")
    sections = [
        Section("Overview", "\n\n".join([overview, *catalogue.notes]), [settings.to_frame()]),
        Section("Frequency", "", [_frequency_map(catalogue, events, region or WHOLE_INPUT, grid)]),
        Section("Seasonal cycle", "A month with no number has no data.", [_seasonal_cycle(steps)]),
        Section("Yearly counts", "", [_yearly_counts(steps, events, detector.cadence(timeline))]),
        Section("Strongest events", "", [strongest.rename(columns=lambda name: name.replace("_", " "))]),
        Section("The detector", *detector.credentials),
    ]
    write_report(catalogue.folder / REPORT, f"Atmospheric rivers: {(region or WHOLE_INPUT).name}", sections)


def _frequency_map(catalogue: Catalogue, events: pd.DataFrame, region: Region, grid: Grid) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    if catalogue.masks:
        with xr.open_dataset(catalogue.folder / FREQUENCY) as file:
            rows, columns, grid = (region if region.coast else WHOLE_INPUT).box.cut(
                file["lat"].values, file["lon"].values
            )
            shares = file["frequency"].to_numpy()[np.ix_(rows, columns)]
        draw_map(figure.add_subplot(), 100 * shares, grid, region, "% of steps inside an AR")
    return figure


def _bar_chart(labels: Any, values: Any, name: str, **style: Any) -> Figure:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    axes = figure.add_subplot(ylabel=name)
    bars = axes.bar(labels, np.nan_to_num(values), **style)
    if len(values) <= 40:
        axes.bar_label(bars, ["" if np.isnan(value) else f"{value:.0f}" for value in values], fontsize="small")
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _seasonal_cycle(steps: pd.DataFrame) -> Figure:
    shares = steps.groupby("month")["ar"].mean().reindex(range(1, 13)).to_numpy(float)
    return _bar_chart(calendar.month_abbr[1:], 100 * shares, "% of steps that are ARs", color="#225ea8")


def _yearly_counts(steps: pd.DataFrame, events: pd.DataFrame, cadence: int) -> Figure:
    sizes = steps.groupby("year").size()
    counts = (
        pd.Series([int(start[:-15]) for start in events["start"]]).value_counts().reindex(sizes.index, fill_value=0)
    )
    colours = np.where(sizes * cadence >= 0.95 * 365 * DAY, "#225ea8", "#a9c4e6")
    figure = _bar_chart(sizes.index, counts.to_numpy(float), "events", color=colours if len(sizes) else None)
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
