"""From an archive and a model to a folder with the catalogue."""

import os
import re
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.catalogue.events import find_events
from ardask.catalogue.landfall import Shore
from ardask.catalogue.masks import SCHEME, MaskWriter, receipt_path, years_of
from ardask.catalogue.steps import StepDetector
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.timeline import MINUTE, format_duration
from ardask.detectors.extractor import Extractor
from ardask.detectors.model import Model
from ardask.detectors.model_file import load_model, save_model
from ardask.engine.cluster import Cluster
from ardask.engine.runner import Summary, run_job
from ardask.engine.store import exclusively, open_array
from ardask.reading.index import Archive
from ardask.reading.indexing import index_archive
from ardask.reading.paths import Inputs
from ardask.reading.tables import write_csv

STORE = "detections.zarr"
_FINISHED = ("steps.csv", "events.csv", "report.html")
_OUTDATED = "steps.outdated.csv"
_MASKS = f"*.ar_*.{SCHEME}_v*.nc4"
_MUCH_COARSER = 1.6


@dataclass(frozen=True)
class Catalogue:
    folder: Path
    steps: pd.DataFrame
    events: pd.DataFrame
    masks: list[Path]
    summary: Summary

    def __str__(self) -> str:
        files = ", ".join(_FINISHED) + (f" and {len(self.masks):,} yearly netCDF file(s)" if self.masks else "")
        return f"{self.summary}\n{self.steps['ar'].sum():,} AR steps in {len(self.events):,} events: {files}"


def detect_rivers(
    inputs: Inputs,
    model: Model | PathLike,
    output: PathLike,
    *,
    probabilities: bool = False,
    name: str | None = None,
    block: int | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Catalogue:
    """Create, resume or extend a catalogue. ``selection`` is ``var``, ``start``, ``end`` and ``every``."""
    started = time.perf_counter()
    model = model if isinstance(model, Model) else load_model(model)
    if probabilities and not model.footprint:
        raise ArdaskError("--probabilities needs a model with a footprint; train --method auto from gridded tags")
    if name is not None and not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise ArdaskError(f"--name {name!r} may hold only letters, digits, - and _, and at most 64 of them")
    folder = Path(output)
    _require_ours(folder)
    cluster = cluster or Cluster.ambient()
    archive = index_archive(inputs, model.region, cluster=cluster, exclude=folder / STORE, **selection)
    archive = _at_model_resolution(archive, model)
    domain = archive.reference.domain
    extractor = Extractor.of(model.region, archive.grid, model.training.parameters["step"], domain, model.grid)
    extractor = replace(extractor, working_grid=model.working_grid)
    shore = Shore.of(model.region, archive.grid, domain)

    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder):
        # Workers read this copy, which retraining the model meanwhile cannot change.
        detector = StepDetector(folder.absolute() / f".model-{model.fingerprint}", extractor, shore)
        job = detector.job(model)
        try:
            save_model(model, detector.model_path)
            summary = run_job(
                job,
                archive,
                folder / STORE,
                cluster,
                block=block,
                label="detecting",
                on_start=partial(_mark_outdated, folder),
            )
        finally:
            detector.model_path.unlink(missing_ok=True)
        for leftover in folder.glob(".partial-*"):
            leftover.unlink(missing_ok=True)
        masks = []
        if model.footprint:
            writer = MaskWriter(
                folder.absolute() / STORE,
                name or _source_name(archive),
                archive.reference.window,
                model.working_grid,
                model.footprint.threshold,
                model.cadence,
                probabilities or any(folder.glob(_MASKS.replace("ar_*", "ar_probability"))),
            )
            masks = [path for paths in cluster.map(writer, years_of(summary.timeline), "masks") for path in paths]
            for superseded in set(folder.absolute().glob(_MASKS)) - set(masks):
                if receipt_path(folder / STORE, superseded.name).exists():
                    superseded.unlink()
        arrays = {name: open_array(folder / STORE, name) for name in job.outputs}
        steps, events = _write_tables(folder, arrays, summary, model, shore)
        (folder / _OUTDATED).unlink(missing_ok=True)
    return Catalogue(folder, steps, events, masks, replace(summary, path=folder, seconds=time.perf_counter() - started))


def _mark_outdated(folder: Path) -> None:
    """steps.csv goes first and comes back last, so that it marks a finished catalogue."""
    if (folder / "steps.csv").exists():
        (folder / "steps.csv").replace(folder / _OUTDATED)


def _write_tables(folder: Path, arrays: Any, summary: Summary, model: Model, shore: Shore) -> tuple[pd.DataFrame, ...]:
    # matplotlib is slow to import, and the workers load this package too.
    from ardask.catalogue.report import write_summary

    events = find_events(arrays, summary.timeline, model.threshold, model.cadence, shore)
    write_csv(events, folder / "events.csv")
    write_summary(folder / "report.html", arrays, summary.timeline, events, model, shore.grid)
    probability = arrays["probability"][:]
    steps = pd.DataFrame(
        {
            "time": summary.timeline.iso(),
            "probability": probability.round(5),
            "ar": pd.array(np.where(np.isnan(probability), np.nan, probability >= model.threshold), "Int8"),
            "filled_share": arrays["filled_share"][:].round(4),
        }
    )
    write_csv(steps, folder / "steps.csv")
    return steps, events


def _require_ours(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ArdaskError(f"{folder}: exists and is not a folder; choose another output")
    if not (folder / STORE).exists():
        for path in (*(folder / name for name in _FINISHED), *folder.glob(_MASKS)):
            if path.exists():
                raise ArdaskError(
                    f"{path}: exists without {STORE}, so it cannot be brought up to date; choose another output"
                )


def _at_model_resolution(archive: Archive, model: Model) -> Archive:
    """Thin a finer cadence, and refuse what is too coarse. A finer grid is averaged as each block is read."""
    spacing = max(archive.grid.spacing)
    trained = max(*model.grid.spacing, *(model.working_grid.spacing if "iwv" in model.inputs else ()))
    if spacing > _MUCH_COARSER * trained:
        raise ArdaskError(
            f"{archive.reference.path}: its {spacing:.3g}-degree grid is much coarser than the model's {trained:.3g}; "
            f"make the training features with `ardask features --resolution {spacing:.3g}`, and train on those"
        )
    cadence = archive.timeline.cadence or 0
    # Scenes at odd times have no cadence, and are each judged alone.
    if cadence > 1.4 * model.cadence and (np.diff(archive.timeline.seconds) == cadence).sum() > 1:
        raise ArdaskError(
            f"the input's steps are {format_duration(cadence)} apart, much coarser than the model's "
            f"{format_duration(model.cadence)}; train one with `--every {format_duration(cadence).replace(' ', '')}`"
        )
    every = f"{model.cadence // MINUTE}min"
    return replace(archive[archive.timeline.select(every=every)], every=every, problems=archive.problems)


def _source_name(archive: Archive) -> str:
    """The first word of the input's name, such as MERRA2, as ARTMIP starts its file names."""
    stem = os.path.basename(archive.reference.path)
    match = re.match(r"[A-Za-z]+\d?(?!\d)|[A-Za-z]+", stem)
    return "MERRA2" if "MERRA" in stem else match[0][:32] if match else "IWV"
