"""The reports on sites, on a field's share, and on a change between two periods."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize

from ardask.catalogue.folder import with_times
from ardask.core.grid import Grid
from ardask.core.series import ISSUED, MEMBER
from ardask.core.timeline import SEASONS
from ardask.core.types import Array
from ardask.core.words import counted, spoken_time
from ardask.figures import charts
from ardask.figures.maps import change_figure, field_figure
from ardask.figures.page import Section, write_report
from ardask.figures.series import Overview
from ardask.figures.views import View, box_of
from ardask.showing.chances import rank_chances

Maps = Mapping[str, tuple[Array, str, str]]  # each with its meaning and its units
_MOST_TRACKS = 15


def write_sites_report(
    path: Path, notes: list[str], summary: pd.DataFrame, overview: Overview, spells: pd.DataFrame
) -> None:
    ranks = (
        "A spell is an unbroken run of IVT of 250 or more, and has Ralph's rank whether or not the catalogue tags it. "
        "with_ar counts those in which it tags any of the site, and ar_step_share is the share of such steps."
    )
    legend = "The line is IVT, yellow marks an AR over the site, and grey is missing IVT."
    if overview.steps_a_bin > 1:
        legend += f" A point is the highest of {overview.steps_a_bin} steps; the yellow's height is their AR share."
    sections = [
        Section("What was run", "\n\n".join(notes)),
        Section("The sites", ranks, [summary]),
        Section("Their series", legend, overview.drawings(summary["site"].tolist())),
    ]
    if (timeline := overview.timeline).is_forecast:
        sections = [*_forecast_at_sites(summary["site"].tolist(), overview, spells), *sections[:2]]
    elif timeline.is_several:
        text = f"{legend} All the members are taken together, here and in the table."
        sections[-1] = replace(sections[-1], text=text)
    write_report(path, "Atmospheric rivers at sites", sections)


def _forecast_at_sites(names: list[str], overview: Overview, spells: pd.DataFrame) -> list[Section]:
    issue = overview.timeline[overview.is_shown]
    storms = with_times(spells.filter(["site", "ar_scale", MEMBER, ISSUED]), issue.calendar)
    table, count = rank_chances(storms, names, issue, overview.has_ivt[overview.is_shown])
    ranks = (
        f"In the forecast of {spoken_time(issue.issues.iso()[0])}, the share of members with a spell of each "
        f"of Ralph's ranks or a higher one, among the {counted(count, 'member')} with the most leads."
    )
    plumes = (
        "Each line is a member's IVT. The yellow's height is the share of the known members with an AR over the site."
    )
    return [Section("The chance of each rank", ranks, [table]), Section("The plumes", plumes, overview.drawings(names))]


def write_attribution_report(path: Path, notes: list[str], maps: Maps, grid: Grid, tracks: pd.DataFrame) -> None:
    values = {name: one[0] for name, one in maps.items()}
    per_cent = "% with ARs"
    view = View.of(box_of(grid, np.isfinite(values["mean"])))
    sections = [Section("What was run", "\n\n".join(notes))]
    if np.isfinite(values["share"]).any():
        seasons = {
            name: 100 * one
            for name, one in zip(SEASONS, values["seasonal_share"], strict=True)
            if np.isfinite(one).any()
        }
        titles = {"share": "Share of the total", "extreme_share": "Share of the highest 1 % of wet values"}
        figures = [
            field_figure(100 * values[name], grid, view, title, per_cent, norm=Normalize(0, 100)).figure
            for name, title in titles.items()
        ]
        if len(seasons) > 1:
            figures.append(charts.map_panels(seasons, grid, view, per_cent, "season"))
        figures.append(
            field_figure(values["ar_total"], grid, view, "The total with ARs", maps["ar_total"][2], least=0).figure
        )
        sections.append(Section("The share with ARs", "Grey cells are dry throughout, or have no known tag.", figures))
    difference, title = values["ar_mean"] - values["other_mean"], "The mean with ARs, less that without"
    figure = change_figure(difference, np.zeros(grid.shape, bool), grid, view, title, maps["mean"][2])
    sections.append(Section("With and without ARs", "Both means are over all seasons.", [figure]))
    if len(tracks):
        text = f"A total is summed over time and area, in {maps['total'][2]} times km². tracks.csv has every track."
        largest = tracks.nlargest(_MOST_TRACKS, "total").reset_index(drop=True)
        largest = largest.assign(**{name: largest[name].map("{:.4g}".format) for name in ("total", "peak")})
        sections.append(Section("The largest tracks", text, [largest]))
    write_report(path, "What comes with atmospheric rivers", sections)


def write_change_report(path: Path, notes: list[str], maps: Maps, grid: Grid, table: pd.DataFrame, view: View) -> None:
    values = {name: one[0] for name, one in maps.items()}
    method = (
        "Each is the second period's mean over its whole years, less the first's. Intervals of 95 % and p-values are "
        "Welch's, from the spread between years, which are taken to be independent."
    )
    dots = "Dots mark where the change is significant at 5 %, with at most a tenth of those expected to be false."
    title = "The change in frequency"
    both = {name: 100 * values[f"{name}_frequency"] for name in ("first", "second")}
    figures = [
        change_figure(100 * values["difference"], values["significant"] == 1, grid, view, title, "percentage points"),
        charts.map_panels(both, grid, view, "% of steps inside an AR", "period"),
    ]
    sections = [
        Section("What was compared", "\n\n".join(notes)),
        Section("The changes", method, [table]),
        Section("Where", dots, figures),
    ]
    write_report(path, "Atmospheric rivers in two periods", sections)
