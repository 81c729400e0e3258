"""From a source and detectors to their catalogues: bring their stores up to date, and write their files."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.folder import Catalogue, mark_outdated, require_replaceable
from ardask.catalogue.inland import Inland, area_store
from ardask.catalogue.landing import Landings
from ardask.catalogue.linking import Linking
from ardask.catalogue.masks import TRACK_FILES, MaskWriter, mask_files, mask_form, window_of
from ardask.catalogue.memory import COAST
from ardask.catalogue.objects import MASK, measurer_of, stages_of
from ardask.catalogue.shore import Shore, Shoreline
from ardask.catalogue.tags import Painter
from ardask.catalogue.upgrade import Conversion, adopt_earlier_files
from ardask.core.errors import ArdaskError, UnfitError, unless_failed
from ardask.core.locks import exclusively
from ardask.core.region import Region
from ardask.core.revisions import spoken_revisions
from ardask.core.timeline import HOUR, parse_duration
from ardask.core.types import Bools
from ardask.core.words import counted
from ardask.detectors.interface import Detector, Footprint
from ardask.engine.cluster import Cluster
from ardask.engine.identity import describe, require_compatible
from ardask.engine.passes import Loan
from ardask.engine.runner import Plan, Summary, update_each
from ardask.engine.store import stored_timeline
from ardask.fields.lineage import LINEAGE, MOISTURE, SAMPLING, VARIABLE, making, without
from ardask.fields.quantities import IVT, IWV
from ardask.fields.sampling import DAILY_MEANS
from ardask.formats.stores import CATALOGUE_STORE, DETECTIONS, TRANSPORT, TRANSPORT_STORE, read_attributes
from ardask.publishing.export import Export
from ardask.reading.members import extending
from ardask.reading.opening import thinned
from ardask.reading.source import Source

NO_FOOTPRINT = "needs a model with a footprint; train --method auto from gridded tags"


@dataclass(frozen=True)
class Options:
    every: str | None = None
    probabilities: bool = False
    ids: bool = False
    name: str | None = None
    block: int | None = None
    forget_lost: bool = False

    def __post_init__(self) -> None:
        if self.name is not None and not re.fullmatch(r"\w[\w-]{0,63}", self.name):
            raise ArdaskError(f"--name {self.name!r} may hold only letters, digits, - and _, and at most 64 of them")


def record_of(detector: Detector, footprint: Footprint | None, made: Mapping[str, Any]) -> dict[str, Any]:
    """What masks and reports say of their making. ``made`` has the attributes of a store."""
    record: dict[str, Any] = {"input": ", ".join(made["inputs"])}
    record |= {"steps": DAILY_MEANS} if DAILY_MEANS in made[LINEAGE].get(SAMPLING, ()) else {}
    record |= making(made[LINEAGE])
    record |= {MOISTURE: made[LINEAGE][MOISTURE][0]} if MOISTURE in made[LINEAGE] else {}
    record |= {**detector.record, **({"cell_threshold": footprint.threshold} if footprint else {})}
    record |= {"revisions": spoken_revisions(made["revisions"])} if made["revisions"] else {}
    return record | {"ardask_version": made["ardask_version"]}


def build_catalogues(
    given: Source,
    detectors: Mapping[Path, Detector],
    region: Region | None,
    options: Options,
    cluster: Cluster,
    begin: Callable[[], None] = lambda: None,
) -> list[Catalogue]:
    """Build a catalogue in each folder, from one read. If some cannot be finished, the others are, and this raises.

    ``begin`` is called before any of them changes.
    """
    stores = ((stored_timeline(one / CATALOGUE_STORE), read_attributes(one / CATALOGUE_STORE)) for one in detectors)
    given = extending(given, [(timeline, made) for timeline, made in stores if timeline and made])
    started, source = time.perf_counter(), thinned(given, options.every)
    buildings = [
        _Building(folder, detector, given, detector.admit(source), region, options, cluster)
        for folder, detector in detectors.items()
    ]
    with ExitStack() as stack:
        plans, firsts = list[Plan](), dict[Detector, int]()
        for one in buildings:
            one.folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(exclusively(one.folder))
            firsts[one.detector] = len(plans)
            loans = {name: Loan(firsts[voter], MASK) for name, voter in one.detector.voters.items()}
            plans += one.plans(loans, begin)
        outcomes = update_each(plans, given, cluster, block=options.block, forget_lost=options.forget_lost)
        catalogues, errors = [], list[ArdaskError]()
        for one, (first, end) in zip(buildings, pairwise([*firsts.values(), len(plans)]), strict=True):
            try:
                catalogues.append(one.finish([*map(unless_failed, outcomes[first:end])], started))
            except ArdaskError as error:
                errors.append(error)
    if errors and catalogues:
        finished = ", ".join(one.folder.name for one in catalogues)
        raise ArdaskError(f"{errors[0]}\nThese catalogues are finished all the same: {finished}.")
    if errors:
        raise errors[0]
    return catalogues


class _Building:
    def __init__(
        self,
        folder: Path,
        detector: Detector,
        given: Source,
        source: Source,
        region: Region | None,
        options: Options,
        cluster: Cluster,
    ) -> None:
        """``source`` has those of the ``given`` steps that are judged. Nothing is written yet."""
        if detector.fields_of(source)[0] != source.quantities[0]:
            # Another scheme's variable says nothing of which dataset this one's is.
            source = replace(source, lineage=without(source.lineage, VARIABLE))
        self.folder, self.detector, self._store = folder, detector, folder / CATALOGUE_STORE
        self._given, self._source, self._region, self._options, self._cluster = given, source, region, options, cluster
        self._detection = detector.on(source.grid, folder)
        footprint = self._detection.footprint
        if (options.probabilities or options.ids) and not footprint:
            raise ArdaskError(f"{'--ids' if options.ids else '--probabilities'} {NO_FOOTPRINT}")
        self._coast = coast_cells(region, source, footprint.coverage if footprint else None)
        if not self._store.exists():
            detector.cadence(source.timeline)
        require_compatible(self._store, describe(DETECTIONS, detector.identity, source))

    def plans(self, loans: Mapping[str, Loan], also_begin: Callable[[], None]) -> list[Plan]:
        """A plan for its own store; one for the shore's IVT where steps are thinned away; and one for a basin's."""
        folder, detector, detection, source = self.folder, self.detector, self._detection, self._source
        adopt_earlier_files(folder)
        require_replaceable(folder, self._region is not None, source.timeline.series is not None)
        self._form = mask_form(source, self._options.name, read_attributes(self._store).get("masks", {}))
        shore, strengths = Shore.of(source.grid), detector.strengths_of(source)

        def begin() -> None:
            also_begin()
            detector.keep(folder)
            mark_outdated(folder)

        own = Plan(
            self._store,
            source,
            DETECTIONS,
            detector.identity,
            *stages_of(detection, Shoreline(shore, strengths)),
            Linking(detection, Landings.on(shore), detector.threshold, self._coast, self._region is not None),
            accept=detector.cadence,
            begin=begin,
            convert=Conversion(measurer_of(detection, source.grid), self._cluster),
            notes={COAST: self._region and self._region.to_dict(), **detector.memory},
            earned={"masks": self._form},
            fields=detector.fields_of(source),
            needs_all=detector.needs_companions(source),
            loans=loans,
            edition=detector.edition,
        )
        given, unthinned = replace(self._given, lineage=source.lineage), folder / TRANSPORT_STORE
        plans, has_strengths = [own], any(map(given.holds, {IVT, IWV} & {*strengths}))
        is_thinned = _loses_steps(source, given) or unthinned.exists()
        if is_thinned and IVT in strengths and given.holds(IVT) and len(shore.cells):
            plans.append(Plan(unthinned, given, TRANSPORT, {}, Shoreline(shore, (IVT,)), fields=strengths))
        self._area, region = Shore(source.grid, np.flatnonzero(self._coast)), self._region
        if region and detection.footprint and (region.outline or not self._coast.ravel()[shore.cells].any()):
            path = area_store(self._store, self._area)
            if has_strengths or path.exists():
                plans.append(Plan(path, given, TRANSPORT, {}, Shoreline(self._area, strengths), fields=strengths))
        return plans

    def finish(self, summaries: list[Summary], started: float) -> Catalogue:
        summary, folder, detector, source = summaries[0], self.folder, self.detector, self._source
        by_path = {one.path: one for one in summaries}
        if summary.invalid == len(summary.timeline):
            advice = ", and `ardask fill` can close gaps in water vapour" if detector.quantities[0] == IWV else ""
            raise ArdaskError(
                f"{summary}\nEvery step has missing cells, so there is no catalogue. "
                f"`ardask check` shows where they are{advice}.{detector.on_missing_cells}"
            )
        cadence = detector.cadence(summary.timeline)
        record = record_of(detector, self._detection.footprint, read_attributes(self._store))
        record |= source.reference.window.record
        masks = self._mask_writer(summary, record, cadence)
        ids = self._options.ids or bool(mask_files(folder, TRACK_FILES))
        notes = _notes(len(np.setdiff1d(self._given.timeline.keys, summary.timeline.keys)), record)
        notes += detector.remarks(source.grid, summary.store.arrays, np.arange(len(summary.timeline)))
        area = by_path.get(area_store(self._store, self._area))
        inland, unthinned = Inland(self._area, area, summary) if area else None, by_path.get(folder / TRANSPORT_STORE)
        export = Export(
            summary, unthinned, inland, detector, source, self._region, self._coast, masks, ids, record, notes
        )
        catalogue = export.run(self._cluster)
        notes = catalogue.notes
        if (missing := summary.timeline.missing_between(cadence)).any():
            gaps = f"{counted(np.count_nonzero(missing), 'gap')}, of {counted(missing.sum(), 'step')} in all"
            notes = [*notes, f"The record has {gaps}."]
        return replace(
            catalogue, notes=notes, summary=replace(summary, path=folder, seconds=time.perf_counter() - started)
        )

    def _mask_writer(self, summary: Summary, record: Mapping[str, Any], cadence: int) -> MaskWriter | None:
        if not (footprint := self._detection.footprint):
            return None
        # A consensus is its shares.
        values = self._options.probabilities or self.detector.voters or mask_files(self.folder, footprint.quantity.key)
        painter = Painter(footprint, window_of(self._form, self._source), bool(values))
        period = "daily" if "steps" in record else f"{cadence / HOUR:g}hourly"
        name = self._form["chosen_name"] or self._form["name"]
        return MaskWriter(summary.store, name, self.detector.name, period, painter, record)


def _loses_steps(source: Source, given: Source) -> bool:
    """Whether thinning drops a step, now or later: one that is not the first of its bin may yet give way."""
    is_late = source.every and (source.timeline.bins(parse_duration(source.every)) != source.timeline.keys).any()
    return len(source) < len(given) or bool(is_late)


def coast_cells(region: Region | None, source: Source, coverage: Bools | None) -> NDArray[np.bool_]:
    """The cells that make a step an AR: the region's coast, or else all."""
    coast = np.full(source.grid.shape, region is None)
    if region:
        region.require_anchors("coast")
        try:
            rows, columns, box = region.box.cut(source.grid.lat, source.grid.lon)
        except ArdaskError as error:
            raise ArdaskError(f"{source.reference.path}: {error}") from None
        coast[np.ix_(rows, columns)] = region.anchors(box)[1]
        if coverage is not None and not coverage[coast].all():
            raise UnfitError(
                f"the masks do not cover all of the coast of {region.name!r}, where zeros would pass for no AR; "
                "give a wider area, or choose another --region"
            )
    return coast


def _notes(thinned_away: int, record: dict[str, Any]) -> list[str]:
    notes = []
    if "steps" in record:
        notes.append("The steps are daily means, in which ARs are broader and weaker than at one instant.")
    if thinned_away:
        notes.append(f"Thinned away: {counted(thinned_away, 'step')} of this input.")
    return notes
