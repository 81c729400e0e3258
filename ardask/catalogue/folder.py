"""A catalogue's folder: its files, and writing them from its store."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.catalogue.events import find_events
from ardask.catalogue.landfall import Shore
from ardask.catalogue.masks import MASKS, MaskWriter, receipt_path, years_of
from ardask.core.errors import ArdaskError
from ardask.core.files import PARTIAL
from ardask.core.timeline import Timeline
from ardask.detectors.interface import PROBABILITY, Detector, Footprint
from ardask.detectors.model_file import KEPT_MODEL
from ardask.engine.cluster import Cluster
from ardask.engine.runner import Summary
from ardask.reading.tables import write_csv

STORE = "detections.zarr"
_FINISHED = ("steps.csv", "events.csv", "report.html")
_OUTDATED = "steps.outdated.csv"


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


def require_ours(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ArdaskError(f"{folder}: exists and is not a folder; choose another output")
    if not (folder / STORE).exists():
        for path in (*(folder / name for name in (*_FINISHED, KEPT_MODEL)), *folder.glob(MASKS)):
            if path.exists():
                raise ArdaskError(
                    f"{path}: exists without {STORE}, so it cannot be brought up to date; choose another output"
                )


def mark_outdated(folder: Path) -> None:
    """steps.csv goes first and comes back last, so that it marks a finished catalogue."""
    if (folder / "steps.csv").exists():
        (folder / "steps.csv").replace(folder / _OUTDATED)
    for leftover in folder.glob(f"{PARTIAL}*"):
        leftover.unlink(missing_ok=True)


def has_probabilities(folder: Path) -> bool:
    return any(folder.glob(MASKS.replace("ar_*", "ar_probability")))


def write_masks(writer: MaskWriter, timeline: Timeline, cluster: Cluster) -> list[Path]:
    masks = [path for paths in cluster.map(writer, years_of(timeline), "masks") for path in paths]
    for superseded in set(writer.store.path.parent.glob(MASKS)) - set(masks):
        if receipt_path(writer.store.path, superseded.name).exists():
            superseded.unlink()
    return masks


def write_tables(
    summary: Summary, detector: Detector, footprint: Footprint | None, shore: Shore, record: Mapping[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    # matplotlib is slow to import, and the workers load this package too.
    from ardask.catalogue.report import write_summary

    arrays, timeline, folder = summary.store.arrays, summary.timeline, summary.store.path.parent
    events = find_events(arrays, timeline, detector.threshold, detector.cadence(timeline), shore)
    write_csv(events, folder / "events.csv")
    rows = np.arange(len(timeline))
    probability = arrays[PROBABILITY][rows]
    steps = pd.DataFrame(
        {
            "time": timeline.dates(),
            "probability": probability.round(5),
            "ar": pd.array(np.where(np.isnan(probability), np.nan, probability >= detector.threshold), "Int8"),
            "filled_share": arrays["filled_share"][rows].round(4),
        }
    )
    write_summary(folder / "report.html", summary, steps, events, detector, footprint, shore.grid, record)
    write_csv(steps, folder / "steps.csv")
    (folder / _OUTDATED).unlink(missing_ok=True)
    return steps, events
