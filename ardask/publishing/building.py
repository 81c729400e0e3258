"""From a source and a detector to a catalogue: bring its store up to date, and write its files."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.folder import Catalogue, mark_outdated, require_replaceable
from ardask.catalogue.linking import Linking
from ardask.catalogue.masks import TRACK_FILES, MaskWriter, mask_files, mask_form, window_of
from ardask.catalogue.memory import COAST
from ardask.catalogue.objects import measurer_of, stages_of
from ardask.catalogue.shore import Shore, Shoreline
from ardask.catalogue.tags import Painter
from ardask.catalogue.upgrade import Conversion, adopt_earlier_files
from ardask.core.errors import ArdaskError
from ardask.core.locks import exclusively
from ardask.core.region import Region
from ardask.core.revisions import spoken_revisions
from ardask.core.timeline import HOUR, parse_duration
from ardask.core.words import counted
from ardask.detectors.interface import Detector, Footprint
from ardask.engine.cluster import Cluster
from ardask.engine.runner import Plan, update_stores
from ardask.fields.lineage import LINEAGE, MOISTURE, SAMPLING, making
from ardask.fields.quantities import IVT, IWV
from ardask.fields.sampling import DAILY_MEANS
from ardask.formats.stores import CATALOGUE_STORE, DETECTIONS, TRANSPORT, TRANSPORT_STORE, read_attributes
from ardask.publishing.export import Export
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


def build_catalogue(
    given: Source, detector: Detector, region: Region | None, folder: Path, options: Options, cluster: Cluster
) -> Catalogue:
    started, store = time.perf_counter(), folder / CATALOGUE_STORE
    source = detector.admit(thinned(given, options.every))
    detection, shore = detector.on(source.grid, folder), Shore.of(source.grid)
    if (options.probabilities or options.ids) and not detection.footprint:
        raise ArdaskError(f"{'--ids' if options.ids else '--probabilities'} {NO_FOOTPRINT}")
    coast = _coast(region, source, detection.footprint)
    if not store.exists():
        detector.cadence(source.timeline)

    def begin() -> None:
        detector.keep(folder)
        mark_outdated(folder)

    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder):
        adopt_earlier_files(folder)
        require_replaceable(folder, region is not None)
        form = mask_form(source, options.name, read_attributes(store).get("masks", {}))
        plans = [
            Plan(
                store,
                source,
                DETECTIONS,
                detector.identity,
                *stages_of(detection, Shoreline(shore, source.quantities)),
                Linking(detection, detector.threshold, shore, coast, region is not None),
                accept=detector.cadence,
                begin=begin,
                convert=Conversion(measurer_of(detection, source.grid), cluster),
                notes={COAST: region and region.to_dict(), **detector.memory},
                earned={"masks": form},
            )
        ]
        if (
            (_loses_steps(source, given) or (folder / TRANSPORT_STORE).exists())
            and given.holds(IVT)
            and len(shore.cells)
        ):
            plans.append(Plan(folder / TRANSPORT_STORE, given, TRANSPORT, {}, Shoreline(shore, (IVT,))))
        summary, *unthinned = update_stores(plans, given, cluster, block=options.block, forget_lost=options.forget_lost)
        if summary.invalid == len(summary.timeline):
            advice = ", and `ardask fill` can close gaps in water vapour" if source.quantities[0] == IWV else ""
            raise ArdaskError(
                f"{summary}\nEvery step has missing cells, so there is no catalogue. "
                f"`ardask check` shows where they are{advice}.{detector.on_missing_cells}"
            )
        thinned_away = len(np.setdiff1d(given.timeline.seconds, summary.timeline.seconds))

        attributes, cadence, masks = read_attributes(store), detector.cadence(summary.timeline), None
        record = record_of(detector, detection.footprint, attributes)
        if detection.footprint:
            probabilities = options.probabilities or bool(mask_files(folder, detection.footprint.quantity.key))
            painter = Painter(detection.footprint, window_of(form, source.region.box), probabilities)
            period = "daily" if "steps" in record else f"{cadence / HOUR:g}hourly"
            masks = MaskWriter(
                summary.store, form["chosen_name"] or form["name"], detector.name, period, painter, record
            )
        ids = options.ids or bool(mask_files(folder, TRACK_FILES))
        notes = _notes(thinned_away, record)
        notes += detector.remarks(source.grid, summary.store.arrays, np.arange(len(summary.timeline)))
        catalogue = Export(summary, unthinned, detector, source, region, masks, ids, record, notes).run(cluster)
    if (missing := summary.timeline.missing_between(cadence)).any():
        gaps = f"{counted(np.count_nonzero(missing), 'gap')}, of {counted(missing.sum(), 'step')} in all"
        notes = [*notes, f"The record has {gaps}."]
    return replace(catalogue, notes=notes, summary=replace(summary, path=folder, seconds=time.perf_counter() - started))


def _loses_steps(source: Source, given: Source) -> bool:
    """Now or later: one that is not the first of its bin may yet give way, when its own files are gone."""
    is_late = source.every and (source.timeline.bins(parse_duration(source.every)) != source.timeline.keys).any()
    return len(source) < len(given) or bool(is_late)


def _coast(region: Region | None, source: Source, footprint: Footprint | None) -> NDArray[np.bool_]:
    """The cells that make a step an AR: the region's coast, or else all."""
    coast = np.full(source.grid.shape, region is None)
    if region:
        region.require_anchors("coast")
        try:
            rows, columns, box = region.box.cut(source.grid.lat, source.grid.lon)
        except ArdaskError as error:
            raise ArdaskError(f"{source.reference.path}: {error}") from None
        coast[np.ix_(rows, columns)] = region.masks(box)[1]
        if footprint and footprint.coverage is not None and not footprint.coverage[coast].all():
            raise ArdaskError(
                f"the masks do not cover all of the coast of {region.name!r}, where zeros would pass for no AR; "
                "give a wider area, or choose another --region"
            )
    return coast


def _notes(thinned_away: int, record: dict[str, Any]) -> list[str]:
    notes = {
        "The steps are daily means, in which ARs are broader and weaker than at one instant.": "steps" in record,
        f"Thinned away: {counted(thinned_away, 'step')} of this input.": thinned_away,
    }
    return [note for note, holds in notes.items() if holds]
