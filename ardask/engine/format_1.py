"""Migrating a store of format 1, whose ledger was one number a step and kept no sketch of its values."""

import shutil
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.engine.chunks import ChunkedArray
from ardask.engine.ledger import Entries, State, in_states
from ardask.engine.stage import Arrays
from ardask.engine.store import Store
from ardask.formats.stores import DETECTIONS, FILLED, LEDGER
from ardask.reading.source import Rows, Source, block_length

# For some steps of a source, and a store's arrays at those steps, two arrays of water vapour that should agree.
Witness = Callable[[Source, Arrays], tuple[NDArray[Any], NDArray[Any]]]

CATALOGUE_ARRAYS = ("probability", "footprint", "valid", "filled_share")  # all that its steps have
_STAMPS = f"{LEDGER}/stamp"
_SUPERSEDED = (_STAMPS, "landfall", "shore_ivt", "shore", "measure")
_WITNESSED_STEPS = 256
_WITNESS_TOLERANCE = 0.1  # kg m-2: more than float16 rounds by


def is_unmigrated(store: Store) -> bool:
    return (store.path / _STAMPS).exists() and not (store.path / LEDGER / "entries").exists()


def read_entries(store: Store, kind: str, number: int, entries: Entries) -> None:
    """A step's number was 0 until it was finished, and then a hash of its files' sizes and times."""
    stamps = ChunkedArray(store.path / _STAMPS, ("time",), (store.chunk,), np.dtype(np.uint64))
    if stamps.is_intact(number):
        entries["stamp"]["signature"] = stamps.read(number)[: len(entries)]
        entries["state"] = np.where(entries["stamp"]["signature"], State.DONE, State.WAITING)
    elif not stamps.path(number).exists():
        entries["state"][entries["state"] == State.LOST] = State.WAITING
    done = in_states(entries, State.DONE)
    entries["context"][:, 0] = done
    if kind == DETECTIONS:
        entries["state"][done] = State.BARE
    iwv, flags = store.arrays.get("IWV"), store.arrays.get("filled")
    if kind == FILLED and iwv and flags and iwv.is_intact(number) and flags.is_intact(number):
        store.arrays["observed"].write(number, np.where(flags.read(number), np.nan, iwv.read(number)))


def drop_superseded(store: Store) -> None:
    """Once the new ledger is laid out."""
    for name in _SUPERSEDED:
        shutil.rmtree(store.path / name, ignore_errors=True)


def contradicted(source: Source, offered: Rows, store: Store, rows: Rows, witness: Witness | None) -> Rows:
    """If most of a sample of the steps contradict their stored results, those steps."""
    if not (witness and len(offered)):
        return offered[:0]
    count = min(_WITNESSED_STEPS, block_length(source.grid))
    sample = np.unique(np.linspace(0, len(offered) - 1, count).astype(np.intp))
    old, new = witness(source[offered[sample]], {name: array[rows[sample]] for name, array in store.arrays.items()})
    errors = np.fmax.reduce(np.abs(old - new).reshape(len(sample), -1), axis=1)
    wrong = errors > _WITNESS_TOLERANCE
    return offered[sample[wrong & (2 * wrong.sum() > np.isfinite(errors).sum())]]
