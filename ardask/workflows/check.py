"""Read every step of an archive, and say what was found."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.region import DEFAULT_REGION, RegionLike
from ardask.core.timeline import Timeline, format_duration
from ardask.engine.cluster import Cluster
from ardask.reading.fields import read_fields
from ardask.reading.index import Archive
from ardask.reading.indexing import NothingFoundError, index_archive
from ardask.reading.paths import Inputs
from ardask.reading.quantities import IWV, TAGS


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
    inputs: Inputs, region: RegionLike = DEFAULT_REGION, *, cluster: Cluster | None = None, **selection: Any
) -> Findings:
    """Check water vapour, or AR tags if the input has none."""
    cluster = cluster or Cluster.ambient()
    try:
        archive = index_archive(inputs, region, quantity=IWV, cluster=cluster, **selection)
    except NothingFoundError as error:
        try:
            archive = index_archive(inputs, region, quantity=TAGS, cluster=cluster, **selection)
        except NothingFoundError:
            return Findings({}, [], error.problems)
    results = list(cluster.map(_read, archive.blocks(), "checking"))
    missing = np.concatenate([cells for cells, _ in results])
    unreadable = list(dict.fromkeys(archive.problems + [one for _, problems in results for one in problems]))
    timeline, reference = archive.timeline, archive.reference
    facts = {
        "files": f"{len(np.unique(archive.copies['file'])):,}",
        "variable": f"{reference.variable} ({archive.quantity.title}) in {reference.path}",
        "units": reference.units or ("none given" + (f", taken as {IWV.units}" if archive.quantity == IWV else "")),
        "grid": f"{len(reference.window.lat)} x {len(reference.window.lon)}; in {archive.region.name}, {archive.grid}",
        "period": f"{timeline.period} ({timeline.calendar})",
        "steps": f"{len(timeline):,}",
        "cadence": format_duration(timeline.cadence) if timeline.cadence else "none: one step",
    }
    notes = _duplicates(archive)
    if archive.superseded:
        notes.append(f"{archive.superseded:,} steps are superseded by a reprocessed MERRA-2 stream")
    return Findings(facts, notes, unreadable + _gaps(timeline) + _holes(archive, missing))


def _read(archive: Archive) -> tuple[NDArray[np.intp], list[str]]:
    fields = read_fields(archive)
    missing = np.isnan(fields.values)
    if archive.reference.domain is not None:
        missing &= archive.reference.domain
    return np.where(fields.failed, 0, np.count_nonzero(missing, axis=(1, 2))), fields.problems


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


def _holes(archive: Archive, missing: NDArray[np.intp]) -> list[str]:
    steps = np.flatnonzero(missing)
    files = archive.copies["file"][np.searchsorted(archive.step_of_copy, steps)]
    return [
        f"{archive.paths[file]}: {count:,} missing cell(s) at {stamp}"
        for file, count, stamp in zip(files, missing[steps], archive.timeline[steps].iso(), strict=True)
    ]


def _duplicates(archive: Archive) -> list[str]:
    """Those that conflict are also faults."""
    repeats = np.flatnonzero(np.diff(archive.step_of_copy) == 0)
    files = archive.copies["file"].tolist()
    stamps_by_pair = defaultdict(list)
    for copy, stamp in zip(repeats, archive.timeline[archive.step_of_copy[repeats]].iso(), strict=True):
        stamps_by_pair[archive.paths[files[copy]], archive.paths[files[copy + 1]]].append(stamp)
    return [
        f"{len(stamps):,} duplicate step(s), {stamps[0]} to {stamps[-1]}, in {first} and {second}"
        for (first, second), stamps in stamps_by_pair.items()
    ]
