"""What a catalogue of format 1 or 2 needs beside its store's upgrade: masks as spans, and receipts for its files."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.catalogue.folder import EVENTS, REPORT
from ardask.catalogue.frequency import FREQUENCY
from ardask.catalogue.masks import mask_files
from ardask.catalogue.objects import SHAPES, STRENGTHS, Measurer
from ardask.catalogue.receipts import OUTDATED, is_cut_short, our_file, spare_path
from ardask.catalogue.shore import SHORE_HEADING, SHORE_IVT
from ardask.catalogue.tables import TABLES
from ardask.core.files import replacing
from ardask.detectors.interface import FOOTPRINT
from ardask.engine.chunks import ChunkedArray
from ardask.engine.cluster import Cluster
from ardask.engine.store import Store, stored_timeline
from ardask.engine.upgrade import LANDFALLS_OF_FORMAT_1
from ardask.formats.stores import CATALOGUE_STORE, FORMAT_VERSION, STEPS_TABLE, read_attributes
from ardask.kernels.axes import MEASURES

_EVENTS = ".format-1.csv"
_MEASURES = 5  # of format 1's landfalls. The first two are the shore cell's number and its IWV
_SUPERSEDED = ("landfall", "shore_ivt", "shore", "measure", ".ragged/strengths", ".ragged/objects", ".ragged/links")
_OLD_STRENGTHS = {
    "strengths": np.dtype([(name, "<f4") for name in STRENGTHS]),
    "objects": np.dtype([*((name, "<f4") for name in (*MEASURES, *STRENGTHS)), ("landfall", "V27")]),
}


def adopt_earlier_files(folder: Path) -> None:
    """Give receipts to what an earlier format wrote. What has no digest from that gets a spare copy."""
    store = folder / CATALOGUE_STORE
    if (version := read_attributes(store).get("format_version", FORMAT_VERSION)) == FORMAT_VERSION:
        return
    listed = store / ".catalogue.receipt"
    signatures = json.loads(listed.read_bytes())["files"] if listed.exists() else {}
    names = [STEPS_TABLE, OUTDATED, EVENTS, REPORT, *((FREQUENCY, *TABLES) if version > 1 else ())]
    for file in (our_file(folder, name) for name in (*names, *(path.name for path in mask_files(folder)))):
        if file.has_receipt or not file.path.is_file() or signatures.get(file.path.name) == 0:
            continue
        old = store / f".{file.path.name}.receipt"
        if not (digest := re.search(" ([0-9a-f]{64})$", old.read_text() if old.exists() else "")):
            shutil.copyfile(file.path, spare_path(file.path))
        elif hashlib.sha256(file.path.read_bytes()).hexdigest() != digest[1] and not is_cut_short(file.path):
            continue
        file.adopt()


@dataclass(frozen=True)
class Conversion:
    """The ``Convert`` of a catalogue's store, which measures its objects anew."""

    measurer: Measurer | None
    cluster: Cluster

    def __call__(self, store: Store, found: Mapping[str, Any]) -> list[str]:
        if found["format_version"] == 1:
            _set_landfalls_aside(store.path, found)
        if headings := store.arrays.get(SHORE_HEADING):
            for number in range(store.stored_chunks(SHORE_IVT)):
                headings.write(number, np.full(headings.chunk, np.nan))
        if not self.measurer:
            return list(_SUPERSEDED)
        for _ in self.cluster.map(
            partial(_measure_anew, store, self.measurer), range(store.stored_chunks(FOOTPRINT)), "upgrading"
        ):
            pass
        return [*_SUPERSEDED, *({FOOTPRINT} - store.arrays.keys())]


def _measure_anew(store: Store, measurer: Measurer, number: int) -> None:
    footprint = measurer.footprint
    maps = ChunkedArray(store.path / FOOTPRINT, (), (store.chunk, *footprint.grid.shape), np.dtype(footprint.dtype))
    if store.arrays[SHAPES].is_intact(number) or not maps.is_intact(number):
        return
    found = measurer(maps.read(number), {})
    earlier = (
        replace(store.arrays[SHAPES], folder=store.path / ".ragged" / name, dtype=kind)
        for name, kind in _OLD_STRENGTHS.items()
    )
    if intact := [array for array in earlier if array.is_intact(number)]:
        for shapes, strengths in zip(found[SHAPES], intact[0].read(number), strict=True):
            if len(shapes) == len(strengths):
                shapes[list(STRENGTHS)] = strengths[list(STRENGTHS)]
    # The shapes go last, since they mark the chunk as done.
    for name in sorted(found, key=lambda name: name == SHAPES):
        store.arrays[name].write(number, found[name])


def _set_landfalls_aside(store: Path, found: Mapping[str, Any]) -> None:
    """Save format 1's landfalls, which cannot be worked out again without the input's files."""
    if (timeline := stored_timeline(store)) is None or (store / LANDFALLS_OF_FORMAT_1).exists():
        return
    landfall = ChunkedArray(store / "landfall", (), (found["block"], _MEASURES), np.dtype(np.float32))
    cells, iwv = landfall[np.arange(len(timeline))].T[:2]
    shore = {
        axis: np.array(places)[np.nan_to_num(cells).astype(int)]
        for axis, places in found["parameters"]["shore"].items()
    }
    if (events := store.parent / EVENTS).exists():
        shutil.copyfile(events, store / _EVENTS)
    with replacing(store / LANDFALLS_OF_FORMAT_1) as scratch:
        np.savez(scratch, seconds=timeline.seconds, iwv=iwv, rows=shore["rows"], columns=shore["columns"])


def with_earlier_strengths(events: pd.DataFrame, store: Path) -> pd.DataFrame:
    """An event that is as it was, and has no strength of its own, keeps its description."""
    if not (store / _EVENTS).exists():
        return events
    earlier = pd.read_csv(store / _EVENTS, dtype={"ar_scale": "Int8"}).set_index(["start", "end"])
    earlier = earlier.reindex(pd.MultiIndex.from_frame(events[["start", "end"]])).reset_index(drop=True)
    is_bare = earlier["peak_iwv"].notna() & ("peak_iwv" not in events or events["peak_iwv"].isna())
    if is_bare.any():
        for name in earlier.columns.intersection(["landfall_lat", "landfall_lon", "peak_iwv", "ar_scale"]):
            events[name] = earlier[name].where(is_bare, events.get(name))
    return events
