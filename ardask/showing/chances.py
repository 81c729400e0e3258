"""The chances in a forecast's latest issue."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ardask.core.series import ISSUED, MEMBER
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows


def latest_issue(timeline: Timeline) -> Rows:
    return np.flatnonzero(timeline.issues.seconds == timeline.issues.seconds.max())


def rank_chances(
    storms: pd.DataFrame, sites: Sequence[str], issue: Timeline, is_known: Bools
) -> tuple[pd.DataFrame, int]:
    """The chance of each rank at each ``site`` of the storms, in per cent; and among how many members.

    ``issue`` has one issue's steps. A member that lacks some has had less time for a storm, so it is left out.
    """
    members = pd.Series(issue.columns().get(MEMBER, 0), range(len(issue))).astype(str)
    steps = pd.Series(is_known).groupby(members).sum()
    whole = steps.index[steps == steps.max()]
    storms = storms.assign(member=storms[MEMBER].astype(str) if MEMBER in storms else "0")
    own = storms[(storms[ISSUED] == issue.issues.dates()[0]) & storms[MEMBER].isin(whole)]
    ranks = own["ar_scale"] if "ar_scale" in own else pd.Series(0, own.index)
    highest = own.assign(rank=ranks.fillna(0).to_numpy(int)).groupby(["site", MEMBER])["rank"].max()
    counts = {
        f"AR {rank}{' or more' if rank < 5 else ''}, %": (highest >= rank).groupby("site").sum() for rank in range(1, 6)
    }
    table = pd.DataFrame(counts).reindex(pd.Index(sites, name="place"), fill_value=0)
    return (100 * table / len(whole)).round().astype(int), len(whole)
