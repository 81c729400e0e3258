"""The one step from a store of format 1 or 2 to the present format. It may be killed anywhere, and run again."""

import shutil
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.revisions import FROM_LEVELS, revisions_of
from ardask.core.types import Rows
from ardask.engine.chunks import ChunkedArray, read_lone_chunk
from ardask.engine.ledger import ENTRY, Entries, State, in_states, new_entries
from ardask.engine.store import LEDGER_COPIES, Store
from ardask.fields.lineage import LEVELS, LINEAGE
from ardask.fields.quantities import IWV
from ardask.formats.stores import DETECTIONS, FEATURES, FILLED, FORMAT_VERSION, KIND, LEDGER, kind_of
from ardask.reading.source import Source, block_length

# Writes a kind of store's new arrays from its old ones, and names those that are then of no use.
Convert = Callable[[Store, Mapping[str, Any]], Collection[str]]

LANDFALLS_OF_FORMAT_1 = ".format-1.npz"
_OLD_FILE_STATES = f"{LEDGER}/stamp"
_OLD_FILE_STATE = np.dtype([("signature", "<u8"), ("origin", "<u8"), ("stream", "<i2")])
_OLD_SKETCH = np.dtype([("digest", "<u4"), ("known", "<u4"), ("means", "<f4", 12), ("counts", "<u2", 12)])
_OLD_ENTRY = np.dtype(
    [("key", "<i8"), ("state", "u1"), ("context", "<u8", 2), ("stamp", _OLD_FILE_STATE), ("sketch", _OLD_SKETCH)]
)
_COMPARED_STEPS = 256
_TOLERANCE = 0.1  # kg m-2: more than float16 rounds by


def upgrade(store: Store, found: Mapping[str, Any], convert: Convert | None) -> dict[str, Any]:
    """Bring a store to the present format, and return its attributes. No step's results change."""
    if found.get("format_version", FORMAT_VERSION) == FORMAT_VERSION:
        return dict(found)
    keys = read_lone_chunk(store.path / "time", np.int64)
    count = 0 if keys is None else len(keys)
    superseded = [_OLD_FILE_STATES, *(convert(store, found) if convert else ())]
    for number in range(max(store.stored_chunks(f"{LEDGER}/*"), store.chunk_count(count))):
        content = next(filter(None, (store.arrays[name].content(number) for name in LEDGER_COPIES)), b"")
        if len(content) == store.chunk * _OLD_ENTRY.itemsize:
            entries = _from_format_2(np.frombuffer(content, _OLD_ENTRY))
            if found[KIND] == DETECTIONS:
                # So that it is redone once its file is given, for its direction and its IVT cell by cell.
                entries["file_state"]["signature"] = 0
            store.record(number, entries)
        elif not content and found["format_version"] == 1 and keys is not None:
            store.record(number, _from_format_1(store, found, number, keys[number * store.chunk :][: store.chunk]))
    for name in superseded:
        shutil.rmtree(store.path / name, ignore_errors=True)
    for name in LEDGER_COPIES:
        (store.path / name / "zarr.json").unlink(missing_ok=True)
        store.arrays[name].describe(count)
    # Releases with these formats recorded no revision, and had the first of each.
    names = [found["parameters"].get("scheme"), FROM_LEVELS if LEVELS in found.get(LINEAGE, {}) else None]
    attributes = {"revisions": dict.fromkeys(revisions_of(names), 1), **found, "format_version": FORMAT_VERSION}
    store.publish({name: one for name, one in attributes.items() if name != "complete"}, complete=found.get("complete"))
    return attributes


def _from_format_2(old: Entries) -> Entries:
    """Convert entries of format 2, which had one digest for all of a step's fields."""
    entries = np.zeros(len(old), ENTRY)
    for name in ("key", "state", "context"):
        entries[name] = old[name]
    for name in _OLD_FILE_STATE.names or ():
        entries["file_state"][name] = old["stamp"][name]
    for name in ("digest", "known"):
        entries["sketch"][name][:, 0] = old["sketch"][name]
    entries["sketch"]["is_summed"] = True
    return entries


def _from_format_1(store: Store, found: Mapping[str, Any], number: int, keys: NDArray[np.int64]) -> Entries:
    """Make entries for format 1, which had one number a step: 0 until that was finished."""
    finished = ChunkedArray(store.path / _OLD_FILE_STATES, ("time",), (store.chunk,), np.dtype(np.uint64))
    entries = new_entries(keys, State.DONE if found.get("complete") else State.LOST)
    if finished.is_intact(number):
        entries["state"] = np.where(finished.read(number)[: len(keys)], State.DONE, State.WAITING)
    elif not finished.path(number).exists():
        entries["state"][entries["state"] == State.LOST] = State.WAITING
    done = in_states(entries, State.DONE)
    entries["context"][:, 0] = done
    if found[KIND] == DETECTIONS:
        entries["state"][done] = State.BARE
    if found[KIND] == FILLED:
        iwv, filled = store.arrays["IWV"], store.arrays["filled"]
        if iwv.is_intact(number) and filled.is_intact(number):
            store.arrays["observed"].write(number, np.where(filled.read(number), np.nan, iwv.read(number)))
    return entries


def contradicted(source: Source, steps: Rows, store: Store, rows: Rows) -> Rows:
    """The sampled steps that contradict their stored water vapour, if most do. Format 1 had no digest to tell by."""
    if not (len(steps) and source.holds(IWV)):
        return steps[:0]
    count = min(_COMPARED_STEPS, block_length(source.grid))
    sample = np.unique(np.linspace(0, len(steps) - 1, count).astype(np.intp))
    old, new = _vapour_then_and_now(store, rows[sample], source[steps[sample]])
    errors = np.fmax.reduce(np.abs(old - new).reshape(len(sample), -1), axis=1)
    wrong = errors > _TOLERANCE
    return steps[sample[wrong & (2 * wrong.sum() > np.isfinite(errors).sum())]]


def _vapour_then_and_now(store: Store, rows: Rows, steps: Source) -> tuple[NDArray[Any], NDArray[Any]]:
    maps, kind = steps.load()[IWV.key], kind_of(store.path)
    if kind == FILLED:
        return store.arrays["observed"][rows], maps
    lat, lon = (read_lone_chunk(store.path / f"work_{axis}", np.float64) for axis in ("lat", "lon"))
    if kind == FEATURES and lat is not None and lon is not None:
        return store.arrays["iwv"][rows], steps.grid.convert(maps, Grid(lat, lon))
    if not (store.path / LANDFALLS_OF_FORMAT_1).exists():
        return np.full(len(steps), np.nan), np.zeros(len(steps))
    with np.load(store.path / LANDFALLS_OF_FORMAT_1) as file:
        places = np.searchsorted(file["seconds"], steps.timeline.seconds).clip(max=len(file["seconds"]) - 1)
        return file["iwv"][places], maps[np.arange(len(places)), file["rows"][places], file["columns"][places]]
