"""An ensemble or a forecast against an analysis, by lead."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ardask.core.timeline import HOUR, Timeline
from ardask.core.types import Bools, Floats, Maps, Rows
from ardask.engine.cluster import Cluster
from ardask.engine.stage import run_blocks
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.reading.coverage import covered_tags
from ardask.reading.source import Source
from ardask.reading.streams import Stream, each_block, in_blocks, one_a_block
from ardask.scoring.agreement import Agreement
from ardask.scoring.skill import resampled_totals

LEAD = "lead_hours"
_BINS = 10
_OF_A_SAMPLE = ("weight", "error", "observed")
_SUMS = [*_OF_A_SAMPLE, *(f"coast_{name}" for name in _OF_A_SAMPLE), "landfalls", "distance", "northward"]
_MOST_CELLS = 2**23  # of all the times in one block


@dataclass(frozen=True, eq=False)
class _Verifying:
    agreement: Agreement
    coast: Bools  # on the common grid

    def __call__(self, ours: Stream, theirs: Stream, times: Rows) -> tuple[Floats, Floats]:
        """Each time's _SUMS; and by bin of probability the area, and that times forecast and truth.

        ``times`` has each of our steps' place among theirs.
        """
        truth = np.array([*self._maps(theirs, 1)])
        tagged, known = np.zeros((2, *truth.shape), np.uint16)
        sums, on_coast = np.zeros((len(truth), len(_SUMS))), np.zeros((len(truth), 2))
        for time, forecast in zip(times, self._maps(ours, 0), strict=True):
            is_known, is_ar = ~np.isnan(forecast), forecast >= 0.5
            tagged[time] += is_ar
            known[time] += is_known
            on_coast[time] += is_known[self.coast].all() * np.array([is_ar[self.coast].any(), 1])
            sums[time, -3:] += self.agreement.landfalls(is_ar & ~np.isnan(truth[time]), (truth[time] >= 0.5) & is_known)
        areas = self.agreement.common.grid.areas()
        bins = np.zeros((len(truth), 3, _BINS))
        for time, (analysis, (landing, members)) in enumerate(zip(truth, on_coast, strict=True)):
            cells = (known[time] > 0) & ~np.isnan(analysis)
            chance = tagged[time][cells] / known[time][cells]
            came, weights = analysis[cells] >= 0.5, areas[cells]
            sums[time, :3] = weights.sum(), weights @ (chance - came) ** 2, weights @ came
            places = (chance * _BINS + 1e-9).astype(int).clip(max=_BINS - 1)
            bins[time] = [np.bincount(places, weights * one, _BINS) for one in (1, chance, came)]
            if members and self.coast.any() and not np.isnan(analysis[self.coast]).any():
                landed = (analysis[self.coast] >= 0.5).any()
                sums[time, 3:6] = 1, (landing / members - landed) ** 2, landed
        return sums, bins

    def _maps(self, stream: Stream, side: int) -> Iterator[Maps]:
        for fields in stream:
            yield from self.agreement.common.take(side, covered_tags(fields[TAGS.key], fields.get(COVERAGE.key)))


def verify(
    ours: Source, theirs: Source, places: Rows, agreement: Agreement, coast: Bools, cluster: Cluster
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores and the reliability. ``places`` has each of our steps' row among theirs."""
    timeline, names = ours.timeline, [TAGS.key, COVERAGE.key]
    issues = timeline.issues.seconds if timeline.is_forecast else np.zeros(len(timeline), np.int64)
    cases, case_of = np.unique(np.column_stack([issues, places]), axis=0, return_inverse=True)
    length = max(1, min(_MOST_CELLS // coast.size, 2048 * len(cases) // len(ours) // 4))
    of_issues = np.split(np.arange(len(cases)), np.flatnonzero(np.diff(cases[:, 0])) + 1)
    blocks = [some for own in of_issues for some in in_blocks(own, length)]

    def array_of(wave: Sequence[Rows]) -> Any:
        rows = [np.flatnonzero((case_of >= block[0]) & (case_of <= block[-1])) for block in wave]
        times = one_a_block([case_of[steps] - block[0] for steps, block in zip(rows, wave, strict=True)])
        streams = ours.stream(rows, names), theirs.stream([cases[block, 1] for block in wave], names)
        return each_block(_Verifying(agreement, coast), *streams, times, label="verify")

    sums, bins = map(np.concatenate, zip(*run_blocks(array_of, blocks, cluster, "verifying"), strict=True))
    valid_times = theirs.timeline[cases[:, 1]]
    leads = (valid_times.seconds - cases[:, 0]) / HOUR if timeline.is_forecast else np.zeros(len(cases))
    scores = [
        _scores(sums[leads == lead], valid_times[leads == lead], bool(coast.any())).assign(**{LEAD: lead})
        for lead in np.unique(leads)
    ]
    return pd.concat(scores, ignore_index=True), _reliability(bins, leads)


def _scores(sums: Floats, times: Timeline, has_coast: bool) -> pd.DataFrame:
    totals, periods = resampled_totals(pd.DataFrame(sums, columns=_SUMS), times)
    values = {}
    for prefix in ("", "coast_") if has_coast else ("",):
        weight, error, observed = (totals[prefix + name] for name in _OF_A_SAMPLE)
        values[prefix + "brier"] = error / weight
        # Against always forecasting the rate at which ARs came.
        variance = observed * (1 - observed / weight)
        values[prefix + "brier_skill"] = 1 - error / variance.where(variance > 1e-9 * weight)
    values |= {f"landfall_{name}_km": totals[name] / totals["landfalls"] for name in ("distance", "northward")}
    table = pd.DataFrame(values)
    ends = table[1:].quantile([0.025, 0.975]) if periods > 1 else table[:0].reindex(range(2))
    return (
        pd.DataFrame({"value": table.iloc[0], "low": ends.iloc[0], "high": ends.iloc[1]})
        .rename_axis("score")
        .reset_index()
    )


def _reliability(bins: Floats, leads: Floats) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([leads, np.arange(_BINS) / _BINS], names=[LEAD, "bin"])
    sums = pd.DataFrame(bins.swapaxes(1, 2).reshape(-1, 3), index, ["weight", "probability", "observed"])
    sums = sums.groupby([LEAD, "bin"]).sum().query("weight > 0")
    table = sums[["probability", "observed"]].div(sums["weight"], axis="index")
    return table.assign(weight=sums["weight"] / sums["weight"].groupby(LEAD).transform("sum")).reset_index()
