"""From an input and a detector to lazy tags, or to a folder with the catalogue."""

import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ardask.catalogue.folder import (
    STORE,
    Catalogue,
    has_probabilities,
    mark_outdated,
    require_ours,
    write_masks,
    write_tables,
)
from ardask.catalogue.landfall import Shore
from ardask.catalogue.masks import MaskWriter, mask_form, window_of
from ardask.catalogue.steps import Deciding, Observing, landfall_vapour
from ardask.catalogue.tags import Painter
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.provenance import ardask_version
from ardask.core.timeline import Timeline
from ardask.detectors.interface import Detector, Footprint
from ardask.detectors.learned import LearnedDetector
from ardask.detectors.model import Model
from ardask.detectors.model_file import KEPT_MODEL, load_model
from ardask.engine.cluster import Cluster
from ardask.engine.runner import Job, update_store
from ardask.engine.stage import apply
from ardask.engine.store import exclusively
from ardask.reading.opening import Inputs, open_source
from ardask.reading.quantities import COVERAGE
from ardask.reading.source import block_length, in_blocks
from ardask.reading.stores import DETECTIONS, read_attributes

_NO_FOOTPRINT = "needs a model with a footprint; train --method auto from gridded tags"


def tag_rivers(data: Inputs, *, model: Model | PathLike, **selection: Any) -> xr.Dataset:
    """``ar_binary_tag`` on the input's own grid, lazily: 1 inside an AR, 0 outside, and NaN where that is unknown."""
    detector = _learned(model)
    source = detector.admit(open_source(data, detector.region, Cluster.ambient().map, detector.quantities, **selection))
    detector.cadence(source.whole().timeline)
    detection, window = detector.on(source.grid), source.reference.window
    if not detection.footprint:
        raise ArdaskError(f"tagging {_NO_FOOTPRINT}")
    decided = apply(detection.decide, apply(detection.observe, source, source.blocks()), source.blocks())
    tags = apply(Painter(detection.footprint, window), decided, in_blocks(len(source), block_length(window.whole)))
    record = _record(detector, detection.footprint, source.inputs)
    return tags.for_users().reset_coords(COVERAGE.key).assign_attrs(record)


def detect_rivers(
    inputs: Inputs,
    model: Model | PathLike | None,
    output: PathLike,
    *,
    probabilities: bool = False,
    name: str | None = None,
    block: int | None = None,
    forget_lost: bool = False,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Catalogue:
    """Create, resume or extend a catalogue. ``selection`` is ``var``, ``start``, ``end`` and ``every``."""
    started, folder, cluster = time.perf_counter(), Path(output), cluster or Cluster.ambient()
    if name is not None and not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise ArdaskError(f"--name {name!r} may hold only letters, digits, - and _, and at most 64 of them")
    require_ours(folder)
    detector = _choose(model, folder)
    source = open_source(inputs, detector.region, cluster.map, detector.quantities, exclude=folder / STORE, **selection)
    source = detector.admit(source)
    detection = detector.on(source.grid, folder)
    if probabilities and not detection.footprint:
        raise ArdaskError(f"--probabilities {_NO_FOOTPRINT}")
    if not (folder / STORE).exists():
        detector.cadence(source.timeline)

    def accept(timeline: Timeline) -> None:
        detector.cadence(timeline)
        detector.keep(folder)
        mark_outdated(folder)

    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder):
        found = read_attributes(folder / STORE)
        shore, form = Shore.of(detector.region, source.grid), mask_form(source, name, found.get("masks", {}))
        # Steps refer to shore cells by number, and in format 1 a filled store's domain decided which those are.
        cells = found.get("parameters", {}).get("shore") or {
            "rows": shore.rows.tolist(),
            "columns": shore.columns.tolist(),
        }
        shore = replace(shore, rows=np.array(cells["rows"]), columns=np.array(cells["columns"]))
        job = Job(
            DETECTIONS,
            {**detector.identity, "shore": cells},
            Observing(detection.observe, shore),
            landfall_vapour,
            Deciding(detection, detector.threshold, shore),
            accept=accept,
            notes={"masks": form},
        )
        summary = update_store(job, source, folder / STORE, cluster, block=block, forget_lost=forget_lost)
        record, masks = _record(detector, detection.footprint, read_attributes(folder / STORE)["inputs"]), []
        if detection.footprint:
            writer = MaskWriter(
                summary.store,
                form["chosen_name"] or form["name"],
                Painter(detection.footprint, window_of(form, detector.region.box)),
                detector.cadence(summary.timeline),
                probabilities or has_probabilities(folder),
                record,
            )
            masks = write_masks(writer, summary.timeline, cluster)
        steps, events = write_tables(summary, detector, detection.footprint, shore, record)
    return Catalogue(folder, steps, events, masks, replace(summary, path=folder, seconds=time.perf_counter() - started))


def _learned(model: Model | PathLike) -> Detector:
    return LearnedDetector(model if isinstance(model, Model) else load_model(model))


def _choose(model: Model | PathLike | None, folder: Path) -> Detector:
    kept = folder / KEPT_MODEL
    if model is None and not kept.exists():
        raise ArdaskError("--model is needed for a new catalogue; make one with ardask train")
    detector = _learned(kept if model is None else model)
    made_with = read_attributes(folder / STORE).get("parameters", {}).get("model")
    if kept.exists() and made_with not in (None, detector.identity["model"]):
        raise ArdaskError(
            f"{folder}: was made with another model, and keeps it as {KEPT_MODEL}; "
            "leave out --model to extend it with that, or choose another output"
        )
    return detector


def _record(detector: Detector, footprint: Footprint | None, inputs: list[str]) -> dict[str, Any]:
    cells = {"cell_threshold": footprint.threshold} if footprint else {}
    return {"input": ", ".join(inputs), **detector.record, **cells, "ardask_version": ardask_version()}
