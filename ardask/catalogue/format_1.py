"""What a catalogue of format 1 knew of its landfalls, which cannot be worked out again without its files."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.folder import EVENTS
from ardask.core.files import replacing
from ardask.engine.chunks import ChunkedArray, read_lone_chunk
from ardask.engine.stage import Arrays
from ardask.fields.quantities import IWV
from ardask.formats.stores import read_attributes
from ardask.reading.source import Source

_LANDFALLS, _EVENTS = ".format-1.npz", ".format-1.csv"
_MEASURES = 5  # the first two are the shore cell's number and its IWV


def set_aside(store: Path) -> None:
    attributes, seconds = read_attributes(store), read_lone_chunk(store / "time", np.int64)
    if attributes.get("format_version") != 1 or seconds is None or (store / _LANDFALLS).exists():
        return
    landfall = ChunkedArray(store / "landfall", (), (attributes["block"], _MEASURES), np.dtype(np.float32))
    cells, iwv = landfall[np.arange(len(seconds))].T[:2]
    shore = {
        axis: np.array(places)[np.nan_to_num(cells).astype(int)]
        for axis, places in attributes["parameters"]["shore"].items()
    }
    if (events := store.parent / EVENTS).exists():
        shutil.copyfile(events, store / _EVENTS)
    with replacing(store / _LANDFALLS) as scratch:
        np.savez(scratch, seconds=seconds, iwv=iwv, rows=shore["rows"], columns=shore["columns"])


def landfall_vapour(store: Path, steps: Source, stored: Arrays) -> tuple[NDArray[Any], NDArray[Any]]:
    """A ``Witness``: IWV at the landfalls is all that it kept of its input."""
    if not (store / _LANDFALLS).exists():
        return np.full(len(steps), np.nan), np.zeros(len(steps))
    with np.load(store / _LANDFALLS) as file:
        own = np.searchsorted(file["seconds"], steps.timeline.seconds).clip(max=len(file["seconds"]) - 1)
        return file["iwv"][own], steps.load()[IWV.key][np.arange(len(own)), file["rows"][own], file["columns"][own]]


def with_earlier_strengths(events: pd.DataFrame, store: Path) -> pd.DataFrame:
    """An event that is as it was, and has no strength of its own, keeps its description."""
    if not (store / _EVENTS).exists():
        return events
    earlier = pd.read_csv(store / _EVENTS, dtype={"ar_scale": "Int8"}).set_index(["start", "end"])
    earlier = earlier.reindex(pd.MultiIndex.from_frame(events[["start", "end"]])).reset_index(drop=True)
    is_bare = earlier["peak_iwv"].notna() & ("peak_iwv" not in events or events["peak_iwv"].isna())
    for name in (
        earlier.columns.intersection(["landfall_lat", "landfall_lon", "peak_iwv", "ar_scale"]) if is_bare.any() else ()
    ):
        events[name] = earlier[name].where(is_bare, events.get(name))
    return events
