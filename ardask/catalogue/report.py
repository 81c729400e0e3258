"""The catalogue's report."""

import calendar
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import DAY
from ardask.detectors.interface import FOOTPRINT, Detector, Footprint
from ardask.engine.runner import Summary
from ardask.figures.maps import draw_map
from ardask.figures.page import Section, write_report
from ardask.kernels.shares import unpack

_STRONGEST = 10


def write_summary(
    path: Path,
    summary: Summary,
    table: pd.DataFrame,
    events: pd.DataFrame,
    detector: Detector,
    footprint: Footprint | None,
    grid: Grid,
    record: Mapping[str, Any],
) -> None:
    timeline, known = summary.timeline, table["ar"].notna().to_numpy()
    steps = pd.DataFrame(
        {
            "year": timeline.field("year"),
            "month": timeline.field("month"),
            "ar": table["ar"].to_numpy(bool, na_value=False),
        }
    )[known]
    overview = (
        f"{len(events):,} events in {len(timeline):,} steps, {timeline.period}. {steps['ar'].sum():,} steps are ARs; "
        f"{(~known).sum():,} are invalid, and are left out of every share below."
    )
    strongest = events.nlargest(_STRONGEST, "peak_iwv").drop(
        columns=["end", "peak_time", "peak_probability", "cut_short"]
    )
    starts = [start.strftime("%Y-%m-%d %H:%M") for start in strongest.pop("start")]
    strongest = strongest.round(1).astype("string").fillna("")
    strongest.insert(0, "start", starts)
    settings = pd.Series(record, name="value").rename(index=lambda name: name.replace("_", " ")).rename_axis("setting")
    text, scores = detector.credentials
    sections = [
        Section("Overview", overview, [settings.to_frame()]),
        Section("Frequency", "", [_frequency_map(summary, events, detector.region, footprint, grid)]),
        Section("Seasonal cycle", "A month with no number has no data.", [_seasonal_cycle(steps)]),
        Section(
            "Yearly counts",
            "Events count in the year they start. Pale bars are years with under 95 % of their steps.",
            [_yearly_counts(steps, events, detector.cadence(timeline))],
        ),
        Section(
            "Strongest events",
            "By IWV at landfall, in kg m-2.",
            [strongest.rename(columns=lambda name: name.replace("_", " "))],
        ),
        Section("The detector", text, scores),
    ]
    write_report(path, f"Atmospheric rivers: {detector.region.name}", sections)


def _frequency_map(
    summary: Summary, events: pd.DataFrame, region: Region, footprint: Footprint | None, grid: Grid
) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot()
    if footprint:
        tagged, seen = np.zeros((2, *footprint.grid.shape))
        for cells in map(unpack, summary.store.arrays[FOOTPRINT].parts(np.arange(len(summary.timeline)))):
            tagged += (cells >= footprint.threshold).sum(axis=0)
            seen += (cells >= 0).sum(axis=0)
        draw_map(axes, 100 * tagged / np.where(seen, seen, np.nan), footprint.grid, region, "% of steps inside an AR")
    else:
        counts = np.zeros(grid.shape)
        rows = np.abs(events["landfall_lat"].to_numpy()[:, None] - grid.lat).argmin(axis=1)
        columns = np.abs((events["landfall_lon"].to_numpy()[:, None] - grid.lon + 180) % 360 - 180).argmin(axis=1)
        np.add.at(counts, (rows, columns), 1)
        draw_map(axes, counts, grid, region, "events that peaked here")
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
    counts = pd.Series([start.year for start in events["start"]]).value_counts().reindex(sizes.index, fill_value=0)
    colours = np.where(sizes * cadence >= 0.95 * 365 * DAY, "#225ea8", "#a9c4e6")
    figure = _bar_chart(sizes.index, counts.to_numpy(float), "events", color=colours if len(sizes) else None)
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
