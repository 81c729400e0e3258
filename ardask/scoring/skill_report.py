"""The report on one catalogue against another."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import Normalize

from ardask.core.bootstrap import BLOCK_DAYS, RESAMPLES
from ardask.core.grid import Grid
from ardask.core.timeline import SEASONS
from ardask.figures import forecasts
from ardask.figures.maps import field_figure
from ardask.figures.page import Section, write_report
from ardask.figures.views import View, box_of
from ardask.models.summary import format_interval
from ardask.scoring.agreement import FARTHEST_MATCH
from ardask.scoring.skill import SCORES


def write_scores(path: Path, scores: pd.DataFrame, frequency: xr.Dataset, notes: list[str]) -> None:
    texts = scores.set_index("score").apply(lambda row: format_interval(**row), axis="columns")
    columns = {"all": "", **{season: f"_{season.lower()}" for season in SEASONS}}
    table = pd.DataFrame(
        {
            heading: {title: texts[name + suffix] for name, (title, *_) in SCORES.items() if name in texts}
            for heading, suffix in columns.items()
            if f"iou{suffix}" in texts
        }
    ).rename_axis("score")
    method = (
        f"In brackets are 95 % intervals from {RESAMPLES:,} resamples of periods of up to {BLOCK_DAYS} days. IoU "
        "and CSI are 1 where the two agree; a frequency bias over 1 means more ARs than the reference has. A landfall "
        "here is the middle of the shore that an object covers, and is compared with the reference's if they are each "
        f"other's nearest and within {FARTHEST_MATCH:,} km."
    )
    grid = Grid(frequency["lat"].values, frequency["lon"].values)
    ours, theirs = 100 * frequency.to_dataarray().values
    most, widest = (max(np.nanmax(np.abs(one)), 1) for one in ([ours, theirs], ours - theirs))
    maps: dict[str, tuple[Any, dict[str, Any]]] = {
        "The catalogue minus the reference": (ours - theirs, {"cmap": "RdBu_r", "norm": Normalize(-widest, widest)}),
        "The catalogue": (ours, {"norm": Normalize(0, most)}),
        "The reference": (theirs, {"norm": Normalize(0, most)}),
    }
    view = View.of(box_of(grid, ~np.isnan(ours)))
    figures = [
        field_figure(field, grid, view, title, "% of steps inside an AR", **style).figure
        for title, (field, style) in maps.items()
    ]
    sections = [
        Section("What was compared", "\n\n".join(notes)),
        Section("Scores", method, [table]),
        Section("Where they differ", "Grey cells are not known to both.", figures),
    ]
    write_report(path, "One AR catalogue against another", sections)


def write_verification(path: Path, scores: pd.DataFrame, reliability: pd.DataFrame, notes: list[str]) -> None:
    table = scores.pivot_table("value", "lead_hours", "score", dropna=False, sort=False).rename_axis(columns=None)
    text = (
        "The Brier score is the mean square of the members' share less what came, by area. Its skill is against always "
        "forecasting the rate at which ARs came, which flatters a large area. A reliable forecast lies on the diagonal."
    )
    sections = [
        Section("What was compared", "\n\n".join(notes)),
        Section("By lead", text, [forecasts.by_lead(table, reliability), table]),
    ]
    write_report(path, "Forecasts of atmospheric rivers, verified", sections)
