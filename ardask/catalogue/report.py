"""The catalogue's report."""

import calendar
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import DAY, Timeline
from ardask.detectors.model import Model
from ardask.figures.maps import draw_map
from ardask.figures.page import Section, write_report
from ardask.kernels.shares import unpack
from ardask.train.summary import score_table

_STRONGEST = 10


def write_summary(path: Path, arrays: Any, timeline: Timeline, events: pd.DataFrame, model: Model, grid: Grid) -> None:
    probability = arrays["probability"][:]
    known = ~np.isnan(probability)
    steps = pd.DataFrame(
        {"year": timeline.field("year"), "month": timeline.field("month"), "ar": probability >= model.threshold}
    )[known]
    overview = (
        f"{len(events):,} events in {len(timeline):,} steps, {timeline.period}. {steps['ar'].sum():,} steps are ARs; "
        f"{(~known).sum():,} are invalid, and are left out of every share below."
    )
    strongest = events.nlargest(_STRONGEST, "peak_iwv").drop(
        columns=["end", "peak_time", "peak_probability", "cut_short"]
    )
    strongest = strongest.round(1).astype(object).fillna("").astype(str)
    strongest["start"] = [start[:-3].replace("T", " ") for start in strongest["start"]]
    sections = [
        Section("Overview", overview),
        Section("Frequency", "", [_frequency_map(arrays, events, model, grid)]),
        Section("Seasonal cycle", "A month with no number has no data.", [_seasonal_cycle(steps)]),
        Section(
            "Yearly counts",
            "Events count in the year they start. Pale bars are years with under 95 % of their steps.",
            [_yearly_counts(steps, events, model.cadence)],
        ),
        Section(
            "Strongest events",
            "By IWV at landfall, in kg m-2.",
            [strongest.rename(columns=lambda name: name.replace("_", " "))],
        ),
        Section(
            "The model",
            f"Method {model.method}; a step is an AR at a probability of {model.threshold:.3f} or more. These scores "
            "are from held-out periods of its training data, and hold only as far as this input resembles that. "
            "If that data was simulated, so are they.\n\n" + "\n\n".join(model.training.notes),
            [score_table(model)],
        ),
    ]
    write_report(path, f"Atmospheric rivers: {model.region.name}", sections)


def _frequency_map(arrays: Any, events: pd.DataFrame, model: Model, grid: Grid) -> Figure:
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot()
    region: Region = model.region
    if model.footprint:
        footprint, grid = arrays["footprint"], model.working_grid
        tagged, seen = np.zeros((2, *grid.shape))
        for start in range(0, footprint.shape[0], footprint.chunks[0]):
            cells = unpack(footprint[start : start + footprint.chunks[0]])
            tagged += (cells >= model.footprint.threshold).sum(axis=0)
            seen += (cells >= 0).sum(axis=0)
        draw_map(axes, 100 * tagged / np.where(seen, seen, np.nan), grid, region, "% of steps inside an AR")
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
    counts = (
        pd.Series([int(start[:-15]) for start in events["start"]]).value_counts().reindex(sizes.index, fill_value=0)
    )
    colours = np.where(sizes * cadence >= 0.95 * 365 * DAY, "#225ea8", "#a9c4e6")
    figure = _bar_chart(sizes.index, counts.to_numpy(float), "events", color=colours if len(sizes) else None)
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
