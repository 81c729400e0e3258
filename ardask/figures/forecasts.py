"""Charts of ensembles: by lead, by member, and against what came to pass."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ardask.core.types import Floats
from ardask.figures.charts import figure_of, panels_of
from ardask.figures.maps import UNKNOWN_GREY, degrees

_BLUE = "#1f5aa6"
_LEAD = "lead (days)"


def landfall_chances(days: Floats, lat: Floats, chances: Floats, anywhere: Floats, issued: str) -> Figure:
    """``chances`` is (lead, latitude)."""
    figure = Figure((9, 5.6))
    figure.set_label("The probability of an AR on the coast, by latitude and lead")
    room = {"height_ratios": (3.4, 1), "left": 0.09, "right": 0.87, "top": 0.93, "bottom": 0.09, "hspace": 0.1}
    above, below = figure.subplots(2, sharex=True, gridspec_kw=room)
    colours = colormaps["YlGnBu"].with_extremes(bad=UNKNOWN_GREY, under="white")
    mesh = above.pcolormesh(days, lat, 100 * chances.T, cmap=colours, norm=BoundaryNorm([1, *range(10, 101, 10)], 256))
    figure.colorbar(mesh, above.inset_axes((1.02, 0, 0.025, 1)), label="% of the known members")
    above.yaxis.set_major_formatter(lambda value, _: degrees(value, "NS"))
    above.set_title(f"An AR on the coast, in the forecast of {issued}")
    below.plot(days, 100 * anywhere, color=_BLUE, marker=".")
    below.set(ylim=(-5, 105), ylabel="anywhere, %", xlabel=_LEAD)
    below.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10]))
    return figure


def member_spread(monthly: pd.DataFrame, yearly: pd.DataFrame, what: str) -> Figure:
    """Both tables have a column for each member."""
    panels = panels_of(f"{what} of each member, by month and by year", 2, 3.2)
    for axes, table, label in zip(panels, (monthly, yearly), ("month", "year"), strict=True):
        axes.plot(table.index, table, color="0.6", linewidth=0.7, marker="." if len(table) < 13 else "")
        axes.plot(table.index, table.mean(axis="columns"), color=_BLUE, linewidth=2, marker=".")
        axes.set(xlim=(table.index[0] - 0.5, table.index[-1] + 0.5), ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.set(xlabel=label, ylabel=f"{what} in a whole {label}")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.ticklabel_format(axis="x", useOffset=False)
    return figure_of(panels[0])


def by_lead(scores: pd.DataFrame, reliability: pd.DataFrame) -> Figure:
    """``scores`` has a row for each lead, in hours, and a column for each score."""
    skill, error, diagonal = panels_of("Skill, the error in landfall and reliability", 3, 3.1)
    for name, label in (("brier_skill", "cells"), ("coast_brier_skill", "the coast")):
        if name in scores and scores[name].notna().any():
            skill.plot(scores.index / 24, scores[name], marker=".", label=label)
    skill.axhline(0, color="0.6", linewidth=0.7)
    skill.set(xlabel=_LEAD, ylabel="Brier skill", ylim=(max(skill.get_ylim()[0], -1), 1.03))
    skill.legend(frameon=False)
    error.plot(scores.index / 24, scores["landfall_distance_km"], color=_BLUE, marker=".")
    error.set(xlabel=_LEAD, ylabel="error in landfall (km)", ylim=(0, None))
    diagonal.plot([0, 1], [0, 1], color="0.6", linewidth=0.7)
    for leads in np.array_split(reliability["lead_hours"].unique(), 3):
        own = reliability[reliability["lead_hours"].isin(leads)]
        sums = (
            own[["probability", "observed"]]
            .mul(own["weight"], axis="index")
            .join(own["weight"])
            .groupby(own["bin"])
            .sum()
        )
        if len(leads):
            points = sums["probability"] / sums["weight"], sums["observed"] / sums["weight"]
            diagonal.plot(*points, marker=".", label=f"{leads[0]:g} to {leads[-1]:g} h")
    diagonal.set(xlabel="forecast probability", ylabel="observed share")
    diagonal.legend(frameon=False, fontsize=8)
    return figure_of(skill)
