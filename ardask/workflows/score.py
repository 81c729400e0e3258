"""One catalogue against another, on their common steps and coverage."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ardask.catalogue.shore import Shore
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, ResultFile
from ardask.core.region import WHOLE_INPUT, RegionLike, load_region
from ardask.core.rules import require_rule
from ardask.core.series import NO_ISSUE, numbered
from ardask.core.timeline import common_steps
from ardask.core.types import Bools
from ardask.core.words import counted
from ardask.engine.cluster import Cluster
from ardask.engine.covering import open_tags
from ardask.engine.stage import collect
from ardask.fields.lineage import labels_of
from ardask.fields.naming import Var
from ardask.reading.joining import join
from ardask.reading.opening import Inputs
from ardask.reading.source import Source
from ardask.scoring.agreement import SIDES, SUMS, THEIRS, Agreement, CommonGrid
from ardask.scoring.skill import agreement_scores
from ardask.scoring.verification import LEAD, verify
from ardask.tabular.tables import write_csv
from ardask.train.tags import label_steps


@dataclass(frozen=True, eq=False)
class Scores:
    """How two catalogues agree.

    Attributes:
        scores: The columns `score`, `value`, and the `low` and `high` ends of a 95 % interval.
        frequency: Each cell's share of steps inside an AR: `ours`, and the reference's, `theirs`.
        notes: What was compared.
        reliability: The reliability of forecasts, by `lead_hours` as their scores are. They have no frequencies.
    """

    scores: pd.DataFrame
    frequency: xr.Dataset
    notes: list[str]
    reliability: pd.DataFrame | None = None

    def __str__(self) -> str:
        if self.reliability is not None:
            table = self.scores.pivot_table("value", LEAD, "score", dropna=False, sort=False).rename_axis(columns=None)
            return "\n".join(
                [*self.notes, table.reset_index().to_string(index=False, na_rep="n/a", float_format="{:.4g}".format)]
            )
        overall = self.scores[~self.scores["score"].str.contains("_(?:djf|mam|jja|son)$")]
        return "\n".join([*self.notes, overall.to_string(index=False, na_rep="n/a", float_format="{:.3f}".format)])


def score_catalogue(
    catalogue: Inputs,
    against: Inputs,
    output: PathLike | None = None,
    *,
    region: RegionLike | None = None,
    rule: str | None = None,
    var: Var | None = None,
    cluster: Cluster | None = None,
    **period: Any,
) -> Scores:
    """Score one catalogue against another, on the steps and cells that both know.

    Args:
        catalogue: Masks, or a catalogue's folder.
        against: The reference's masks or folder.
        output: A folder for scores.csv and report.html.
        region: Score its box alone, and also the steps on its coast.
        rule: What makes a step an AR there: both, linked or, by default, landfall.
        var: The reference's variable.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **period: `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    cluster = cluster or Cluster.ambient()
    area = load_region(region) if region else WHOLE_INPUT
    if rule and not area.coast:
        raise ArdaskError("--rule needs a --region with a coast")
    rule = rule or "landfall"
    require_rule(rule)
    files = [
        ResultFile.claimed(Path(output, name), "part of a scoring") for name in ("scores.csv", "report.html") if output
    ]
    ours = open_tags(catalogue, area, cluster, rule=rule, several=True, **period).whole()
    remapping = {name: period.get(name) for name in ("grid", "working_grid")}
    theirs = open_tags(against, area, cluster, rule=rule, var=var, several=True, **remapping).whole()
    common = CommonGrid.of(ours.grid, theirs.grid)
    shore = Shore.of(common.grid)
    if area.coast:
        shore = replace(shore, cells=shore.cells[area.anchors(common.grid)[1].ravel()[shore.cells]])
    if not theirs.timeline.is_several and (steps := _as_forecasts(ours, theirs)):
        coast = area.anchors(common.grid)[1] if area.coast else np.zeros(common.grid.shape, bool)
        return _verified(steps, theirs, Agreement(common, shore), coast, files, cluster)
    pair = join(ours, theirs, THEIRS)
    pair = pair[np.flatnonzero(pair.places >= 0)]
    found = collect(Agreement(common, shore), pair, pair.blocks(), cluster)
    values, is_known, cells = found["sums"], found["is_known"], found["cells"]
    if not is_known.any():
        raise ArdaskError("no cell is known to both catalogues at any of their common steps")
    sums = pd.DataFrame(values, columns=SUMS)
    notes = [
        f"{', '.join(ours.inputs)} against {', '.join(theirs.inputs)}.",
        f"{counted(int(is_known.sum()), 'common step')}, {pair.timeline[is_known].period}, of {len(ours):,} and "
        f"{len(theirs):,}; on {common.grid}, of which {(cells[2] > 0).mean():.0%} are covered by both.",
    ]
    notes += [f"{one.inputs[0]}: {note}" for one in (ours, theirs) for note in one.notes]
    if area.coast:
        labels = np.column_stack([label_steps(one, rule, cluster) for one in (pair.main, pair.other[pair.places])])
        is_open = np.isnan(labels.sum(axis=1))
        sums[["said", "true"]] = np.where(is_open[:, None], 0, labels)
        notes.append(
            f"Steps are ARs by the rule {rule} in {area.name}; missing tags leave {is_open.sum():,} of them open."
        )
    shares = cells[:2] / np.where(cells[2], cells[2], np.nan)
    frequency = xr.Dataset(
        {side: (("lat", "lon"), one) for side, one in zip(SIDES, shares, strict=True)}, common.grid.coords()
    )
    result = Scores(agreement_scores(sums[is_known], pair.timeline[is_known]), frequency, notes)
    if files:
        from ardask.scoring.skill_report import write_scores

        with files[0].writing() as table, files[1].writing() as page:
            write_csv(result.scores.round(5), table)
            write_scores(page, result.scores, frequency, notes)
    return result


def _as_forecasts(ours: Source, theirs: Source) -> Source | None:
    """Our steps, if they are an ensemble, or one forecast and the reference is not that same one; or else None."""
    if ours.timeline.is_several:
        return ours
    steps = ours.origins()
    if np.ptp(steps.issues) or steps.issues[0] in (NO_ISSUE, theirs.origins().issues[0]):
        return None
    return ours.in_series(numbered(steps, labels_of(ours.lineage), as_forecasts=True))


def _verified(
    ours: Source, theirs: Source, agreement: Agreement, coast: Bools, files: list[ResultFile], cluster: Cluster
) -> Scores:
    places = common_steps(ours.timeline, theirs.timeline)
    rows = np.flatnonzero(places >= 0)
    if not len(rows):
        periods = (f"{one.reference.path} ({one.timeline.period})" for one in (ours, theirs))
        raise ArdaskError(f"no time is in both {' and '.join(periods)}")
    extra = ResultFile.claimed(files[0].path.with_name("reliability.csv"), "part of a scoring") if files else None
    scores, reliability = verify(ours[rows], theirs, places[rows], agreement, coast, cluster)
    if not len(reliability):
        raise ArdaskError("no cell is known to both catalogues at any of their common steps")
    notes = [
        f"{', '.join(ours.inputs)} against {', '.join(theirs.inputs)}.",
        f"{counted(len(rows), 'step')} of {len(ours):,}, in {len(ours.timeline[rows].each_series()):,} series, "
        f"{ours.timeline[rows].period}; on {agreement.common.grid}.",
    ]
    if not ours.timeline.is_forecast:
        notes.append("The members name no issue, so all their steps count as lead 0.")
    if extra:
        from ardask.scoring.skill_report import write_verification

        with files[0].writing() as table, extra.writing() as bins, files[1].writing() as page:
            write_csv(scores.round(6), table)
            write_csv(reliability.round(6), bins)
            write_verification(page, scores, reliability, notes)
    return Scores(scores, xr.Dataset(), notes, reliability)
