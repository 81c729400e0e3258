"""Scores of one catalogue against another, as ratios of sums over steps, with block-bootstrap intervals."""

import numpy as np
import pandas as pd

from ardask.core.bootstrap import resample
from ardask.core.timeline import SEASONS, Timeline, season_of

# Each score's title, and the columns above and below the line.
SCORES = {
    "iou": ("IoU, by area", "both", "either"),
    "frequency_bias": ("frequency bias, by area", "ours", "theirs"),
    "landfall_distance_km": ("distance between landfalls, km", "distance", "landfalls"),
    "landfall_northward_km": ("landfalls' northward shift, km", "northward", "landfalls"),
    "csi": ("CSI of steps", "hits", "either_step"),
    "step_frequency_bias": ("frequency bias of steps", "said", "true"),
    "precision": ("precision of steps", "hits", "said"),
    "sensitivity": ("sensitivity of steps", "hits", "true"),
}


def resampled_totals(sums: pd.DataFrame, timeline: Timeline) -> tuple[pd.DataFrame, int]:
    """The totals of all the steps, and then those of each resample; and how many periods they are drawn from."""
    period_of, draws = resample(timeline.seconds)
    totals = sums.groupby(period_of).sum()
    weights = np.vstack([np.ones(len(totals)), draws])
    return pd.DataFrame(weights @ totals.to_numpy(), columns=totals.columns), len(totals)


def agreement_scores(sums: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """A row for each score that the sums allow, and then the same for each season that has steps, as ``iou_djf``."""
    sums = sums.assign(either=sums["ours"] + sums["theirs"] - sums["both"])
    if "said" in sums:
        sums = sums.assign(hits=sums["said"] * sums["true"], either_step=np.maximum(sums["said"], sums["true"]))
    seasons = season_of(timeline.field("month"))
    parts = {"": seasons >= 0} | {f"_{name.lower()}": seasons == place for place, name in enumerate(SEASONS)}
    rows = []
    for suffix, steps in parts.items():
        if steps.any():
            resampled, periods = resampled_totals(sums[steps], timeline[steps])
            for name, (_, above, below) in SCORES.items():
                if above in sums:
                    ratios = resampled[above] / resampled[below].where(resampled[below] > 0)
                    # One period can only be drawn as itself, which says nothing of the spread.
                    ends = ratios[1:].quantile([0.025, 0.975]) if periods > 1 else [np.nan] * 2
                    rows.append((name + suffix, ratios[0], *ends))
    return pd.DataFrame(rows, columns=["score", "value", "low", "high"])
