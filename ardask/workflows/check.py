"""Read every step of an archive, and say what was found."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, RegionLike
from ardask.core.timeline import Timeline, format_duration
from ardask.core.words import counted
from ardask.engine.cluster import Cluster
from ardask.engine.covering import UncoveredError
from ardask.engine.stage import Block, Output, Stage, collect
from ardask.fields.lineage import notes_on_making
from ardask.fields.naming import names_in, var_text, with_roles
from ardask.fields.quantities import CATALOGUE, COVERAGE, DOMAIN, IVT, IWV, SURFACE_PRESSURE, WATER_VAPOUR, Quantity
from ardask.fields.recipes import leading
from ardask.formats.containers import AbsentError
from ardask.reading.indexing import NothingFoundError
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import PROBLEM, Source
from ardask.reading.streams import Arrays
from ardask.train.tags import make_labels


@dataclass(frozen=True)
class Findings:
    """What `check_archive` found. Printing it gives the command's report.

    Attributes:
        facts: The variable, units, grid, period and cadence.
        notes: What needs no mending, such as identical duplicates.
        faults: Each gap, unreadable file and step with missing cells.
    """

    facts: dict[str, str]
    notes: list[str]
    faults: list[str]

    def __str__(self) -> str:
        lines = [f"{name:<9} {fact}" for name, fact in self.facts.items()]
        return "\n".join(
            lines + [f"note      {one}" for one in self.notes] + [f"FAULT     {one}" for one in self.faults]
        )


def check_archive(
    inputs: Inputs, region: RegionLike | None = None, *, cluster: Cluster | None = None, **selection: Any
) -> Findings:
    """Read every step of the input's water vapour, its transport and its AR tags, as far as it has them.

    Without a ``region``, water vapour and tags are checked in the default one, and transport everywhere.
    ``selection`` is ``var``, ``start``, ``end``, ``every``, ``member``, ``issued``, ``grid`` and ``working_grid``.
    A ``var`` is all that is checked.
    """
    cluster = cluster or Cluster.ambient()
    everywhere = region or WHOLE_INPUT
    found: dict[Quantity, Findings] = {}
    failures: dict[Quantity, NothingFoundError] = {}
    passed_over: list[dict[str, str]] = []

    roles = names_in(with_roles(var_text(selection.get("var"))), IVT).keys() - {SURFACE_PRESSURE}

    def attempt(quantities: tuple[Quantity, ...], area: RegionLike | None) -> None:
        is_unnamed = bool(roles) and not roles & set(leading(quantities))
        if quantities[0] in found or is_unnamed or (found and selection.get("var") and not roles):
            return
        try:
            source = open_source(inputs, area, cluster.map, quantities, **selection)
            found[quantities[0]] = findings = _check(source, cluster)
            passed_over.append(source.passed_over)
            if quantities == CATALOGUE and source.region.coast:
                findings.faults.extend(_uncovered(inputs, source, cluster, selection))
            failures.pop(quantities[0], None)
        except NothingFoundError as error:
            failures[quantities[0]] = error
        except ArdaskError as error:
            if not (found or isinstance(error, AbsentError)):
                raise
            failures[quantities[0]] = NothingFoundError([str(error)], [] if isinstance(error, AbsentError) else None)

    for quantities, area in ((WATER_VAPOUR, region), ((IVT,), everywhere), (CATALOGUE, region)):
        attempt(quantities, area)
    if not (found or region) and IWV in failures and failures[IWV].faults and _is_a_domain(inputs, cluster, selection):
        attempt(WATER_VAPOUR, everywhere)
    if not found:
        # The failure that says more than that its variable is not there.
        plainest = min(
            failures.values(), key=lambda one: (not one.faults, all("none of its" in why for why in one.problems))
        )
        return Findings({}, [], plainest.problems)
    # What lies beside sound transport need not cover a region that nobody asked for.
    if IVT in found and not region:
        for quantities in (WATER_VAPOUR, CATALOGUE):
            if quantities[0] in failures and failures[quantities[0]].faults:
                attempt(quantities, everywhere)
    unused = [why for path, why in passed_over[0].items() if all(path in other for other in passed_over)]
    return _together(found, [fault for one in failures.values() for fault in one.faults], unused)


def _is_a_domain(inputs: Inputs, cluster: Cluster, selection: Mapping[str, Any]) -> bool:
    """Whether the input is a regional model's domain, which nobody would expect to cover the default region."""
    try:
        return bool(open_source(inputs, WHOLE_INPUT, cluster.map, **selection).grid.own_cells)
    except ArdaskError:
        return False


def _uncovered(inputs: Inputs, tags: Source, cluster: Cluster, selection: Mapping[str, Any]) -> list[str]:
    try:
        make_labels(inputs, tags.region, "landfall", cluster=cluster, **selection)
    except ArdaskError as error:
        # Any other has been found already.
        return [str(error)] if isinstance(error, UncoveredError) else []
    return []


def _together(found: dict[Quantity, Findings], refusals: list[str], unused: list[str]) -> Findings:
    """The first quantity's findings, and whatever the others add to them."""
    first, *others = found.values()
    facts = dict(first.facts)
    if others:
        facts["also"] = "; ".join(one.facts["variable"] for one in others)
    faults = [*(fault for one in found.values() for fault in one.faults), *refusals]
    notes = [note for one in found.values() for note in one.notes]
    notes += [f"passed over: {why}" for why in unused]
    return Findings(facts, list(dict.fromkeys(notes)), list(dict.fromkeys(faults)))


def _check(source: Source, cluster: Cluster) -> Findings:
    quantity, timeline, reference = source.quantities[0], source.timeline, source.reference
    found = collect(_MissingCells(quantity, source.grid), source, source.blocks(), cluster, also=[PROBLEM])
    failed = found[PROBLEM] != ""
    unreadable = list(dict.fromkeys([*source.problems, *found[PROBLEM][failed]]))
    own_grid = reference.window if source.grid.own_cells else " x ".join(map(str, reference.window.shape))
    facts = {
        "files": f"{source.file_count:,}",
        "variable": f"{reference.variable} ({quantity.title}) in {reference.path}",
        "units": reference.units or ("none given" + (f", taken as {quantity.units}" if quantity.units else "")),
        "grid": f"{own_grid}; in {source.region.name}, {source.grid}",
        "period": f"{timeline.period} ({timeline.calendar})",
        "steps": f"{len(timeline):,}",
        "cadence": format_duration(timeline.cadence) if timeline.cadence else "none: one step",
    }
    notes = [*_duplicates(source), *notes_on_making(source.lineage), *source.remarks]
    if source.superseded:
        notes.append(f"a reprocessed MERRA-2 stream supersedes {counted(source.superseded, 'step')}")
    return Findings(facts, notes, unreadable + _gaps(timeline) + _holes(source, found["missing"] * ~failed))


@dataclass(frozen=True)
class _MissingCells(Stage):
    activity = "checking"

    quantity: Quantity
    grid: Grid

    @property
    def reads(self) -> Collection[str]:
        return [self.quantity.key, DOMAIN.key, COVERAGE.key]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {"missing": Output((), np.intp)}

    def __call__(self, block: Block) -> Arrays:
        expected = block.fields.get(DOMAIN.key, block.fields.get(COVERAGE.key, True))
        if self.grid.covered is not None:
            # A nest that moves leaves other cells out at each step.
            expected = expected & self.grid.covered & (not self.grid.moves)
        return {"missing": np.count_nonzero(np.isnan(block.fields[self.quantity.key]) & expected, axis=(1, 2))}


def _gaps(timeline: Timeline) -> list[str]:
    missing = timeline.missing_between(timeline.cadence or 1)
    before = np.flatnonzero(missing)
    return [
        f"gap: {count:,} missing step(s) between {last} and {following}"
        for count, last, following in zip(
            missing[before], timeline[before].iso(), timeline[before + 1].iso(), strict=True
        )
    ]


def _holes(source: Source, missing: NDArray[np.intp]) -> list[str]:
    rows = np.flatnonzero(missing).tolist()
    return [
        f"{source.holders(row)[0]}: {missing[row]:,} missing cell(s) at {stamp}, in its {source.quantities[0].title}"
        for row, stamp in zip(rows, source.timeline[rows].iso(), strict=True)
    ]


def _duplicates(source: Source) -> list[str]:
    """Notes on the steps that are held more than once. Those that conflict are also faults."""
    rows = source.repeated()
    stamps_by_files = defaultdict(list)
    for row, stamp in zip(rows, source.timeline[rows].iso(), strict=True):
        stamps_by_files[" and ".join(source.holders(row))].append(stamp)
    return [
        f"{len(stamps):,} duplicate step(s), {stamps[0]} to {stamps[-1]}, in {files}"
        for files, stamps in stamps_by_files.items()
    ]
