"""The report on one catalogue against another."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from ardask.catalogue.agreement import FARTHEST_MATCH
from ardask.catalogue.skill import SCORES
from ardask.core.bootstrap import BLOCK_DAYS, RESAMPLES
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import SEASONS
from ardask.detectors.summary import format_interval
from ardask.figures.maps import draw_map
from ardask.figures.page import Section, write_report


def write_scores(path: Path, scores: pd.DataFrame, frequency: xr.Dataset, notes: list[str], region: Region) -> None:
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
    grid, (ours, theirs) = Grid(frequency["lat"].values, frequency["lon"].values), 100 * frequency.to_array().values
    most, widest = (max(np.nanmax(np.abs(one)), 1) for one in ([ours, theirs], ours - theirs))
    maps = {
        "The catalogue minus the reference": (ours - theirs, {"cmap": "RdBu_r", "vmin": -widest, "vmax": widest}),
        "The catalogue": (ours, {"vmax": most}),
        "The reference": (theirs, {"vmax": most}),
    }
    figures = [Figure(figsize=(9, 4.8), layout="constrained") for _ in maps]
    for figure, (title, (field, style)) in zip(figures, maps.items(), strict=True):
        draw_map(figure.add_subplot(title=title), field, grid, region, "% of steps inside an AR", **style)
    sections = [
        Section("What was compared", "\n\n".join(notes)),
        Section("Scores", method, [table]),
        Section("Where they differ", "Grey cells are not known to both.", figures),
    ]
    write_report(path, "One AR catalogue against another", sections)
