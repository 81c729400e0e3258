"""Read every step of an archive, and say what was found."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.region import WHOLE_INPUT, RegionLike
from ardask.core.timeline import Timeline, format_duration
from ardask.engine.cluster import Cluster
from ardask.engine.stage import Arrays, Block, Output, Stage, collect
from ardask.reading.indexing import NothingFoundError
from ardask.reading.layout import AbsentError
from ardask.reading.opening import Inputs, open_source
from ardask.reading.quantities import CATALOGUE, COVERAGE, DOMAIN, IVT, WATER_VAPOUR, Quantity
from ardask.reading.source import PROBLEM, Source


@dataclass(frozen=True)
class Findings:
    facts: dict[str, str]
    notes: list[str]  # nothing to mend
    faults: list[str]

    def __str__(self) -> str:
        lines = [f"{name:<9} {fact}" for name, fact in self.facts.items()]
        return "\n".join(
            lines + [f"note      {one}" for one in self.notes] + [f"FAULT     {one}" for one in self.faults]
        )


def check_archive(
    inputs: Inputs, region: RegionLike | None = None, *, cluster: Cluster | None = None, **selection: Any
) -> Findings:
    """Check water vapour; or if the input has none, its transport, by default everywhere; or else AR tags."""
    cluster = cluster or Cluster.ambient()
    failures: list[ArdaskError] = []
    for quantities, area in ((WATER_VAPOUR, region), ((IVT,), region or WHOLE_INPUT), (CATALOGUE, region)):
        try:
            return _check(open_source(inputs, area, cluster.map, quantities, **selection), cluster)
        except (NothingFoundError, AbsentError) as error:
            failures.append(error)
    return Findings({}, [], getattr(failures[0], "problems", [str(failures[0])]))


def _check(source: Source, cluster: Cluster) -> Findings:
    quantity, timeline, reference = source.quantities[0], source.timeline, source.reference
    found = collect(_MissingCells(quantity), source, source.blocks(), cluster, also=[PROBLEM])
    failed = found[PROBLEM] != ""
    unreadable = list(dict.fromkeys([*source.problems, *found[PROBLEM][failed]]))
    facts = {
        "files": f"{source.file_count:,}",
        "variable": f"{reference.variable} ({quantity.title}) in {reference.path}",
        "units": reference.units or ("none given" + (f", taken as {quantity.units}" if quantity.units else "")),
        "grid": f"{len(reference.window.lat)} x {len(reference.window.lon)}; in {source.region.name}, {source.grid}",
        "period": f"{timeline.period} ({timeline.calendar})",
        "steps": f"{len(timeline):,}",
        "cadence": format_duration(timeline.cadence) if timeline.cadence else "none: one step",
    }
    notes = _duplicates(source)
    if source.superseded:
        notes.append(f"{source.superseded:,} steps are superseded by a reprocessed MERRA-2 stream")
    return Findings(facts, notes, unreadable + _gaps(timeline) + _holes(source, found["missing"] * ~failed))


@dataclass(frozen=True)
class _MissingCells(Stage):
    label = "checking"

    quantity: Quantity

    @property
    def reads(self) -> Collection[str]:
        return [self.quantity.key, DOMAIN.key, COVERAGE.key]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {"missing": Output((), np.intp)}

    def __call__(self, block: Block) -> Arrays:
        expected = block.fields.get(DOMAIN.key, block.fields.get(COVERAGE.key, True))
        return {"missing": np.count_nonzero(np.isnan(block.fields[self.quantity.key]) & expected, axis=(1, 2))}


def _gaps(timeline: Timeline) -> list[str]:
    cadence = timeline.cadence or 1
    intervals = np.diff(timeline.seconds)
    before = np.flatnonzero(intervals > 1.5 * cadence)
    return [
        f"gap: {round(interval / cadence) - 1:,} missing step(s) between {last} and {following}"
        for interval, last, following in zip(
            intervals[before], timeline[before].iso(), timeline[before + 1].iso(), strict=True
        )
    ]


def _holes(source: Source, missing: NDArray[np.intp]) -> list[str]:
    rows = np.flatnonzero(missing).tolist()
    return [
        f"{source.holders(row)[0]}: {missing[row]:,} missing cell(s) at {stamp}"
        for row, stamp in zip(rows, source.timeline[rows].iso(), strict=True)
    ]


def _duplicates(source: Source) -> list[str]:
    """Those that conflict are also faults."""
    rows, stamps_by_files = source.repeated(), defaultdict(list)
    for row, stamp in zip(rows, source.timeline[rows].iso(), strict=True):
        stamps_by_files[" and ".join(source.holders(row))].append(stamp)
    return [
        f"{len(stamps):,} duplicate step(s), {stamps[0]} to {stamps[-1]}, in {files}"
        for files, stamps in stamps_by_files.items()
    ]
