"""What a store holds, in any released format, once its damage is taken into account. No step is changed."""

import shutil
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.engine.chunks import ChunkedArray, read_lone_chunk
from ardask.engine.ledger import ENTRY, Entries, State, in_states, new_entries
from ardask.engine.store import Store
from ardask.reading.stores import DETECTIONS, FILLED, KIND, LEDGER

_FORMAT_1_STAMPS = f"{LEDGER}/stamp"
# What format 1 did not keep for a second stage.
_SINCE_FORMAT_2 = {DETECTIONS: ("iwv", "image_h0", "image_h1", "evolution", "shore_iwv", "shore_excess")}


def survey(store: Store, attributes: Mapping[str, Any], second: Collection[str]) -> Entries:
    """An entry for each row. ``second`` names the second stage's arrays, which can be redone from the others."""
    seconds = read_lone_chunk(store.path / "time", np.int64)
    count = max(store.stored_chunks(f"{LEDGER}/*"), store.chunk_count(0 if seconds is None else len(seconds)))
    is_format_1 = (store.path / _FORMAT_1_STAMPS).exists() and not (store.path / LEDGER / "entries").exists()
    parts = [np.zeros(0, ENTRY)]
    for number in range(count):
        entries = store.entries(number)
        if entries is None:
            if seconds is None:
                raise ArdaskError(
                    f"{store.path}: its time axis and its ledger are both damaged, so its steps cannot be dated; "
                    "restore it from a backup, or choose another output"
                )
            entries = new_entries(seconds[number * store.chunk : (number + 1) * store.chunk])
            # Nothing else says which steps were finished.
            entries["state"] = State.DONE if attributes.get("complete") else State.LOST
            if is_format_1:
                _from_format_1(store, attributes[KIND], number, entries)
        parts.append(_checked(store, attributes[KIND], number, entries, second))
    entries = np.concatenate(parts)
    return entries[entries["state"] != State.UNUSED]


def _checked(store: Store, kind: str, number: int, entries: Entries, second: Collection[str]) -> Entries:
    done, bare = in_states(entries, State.DONE), in_states(entries, State.BARE)
    if done.any() or bare.any():
        names = (name for name in store.arrays if not name.startswith(LEDGER))
        damaged = {name for name in names if not store.arrays[name].is_intact(number)}
        if damaged & set(second):
            entries["context"] = 0
        entries["state"][done & bool(damaged - set(second))] = State.LOST
        entries["state"][bare & bool(damaged - set(_SINCE_FORMAT_2.get(kind, ())))] = State.LOST
    return entries


def _from_format_1(store: Store, kind: str, number: int, entries: Entries) -> None:
    """Its ledger was one number a step: 0 until it was finished, and then a hash of its files' sizes and times."""
    stamps = ChunkedArray(store.path / _FORMAT_1_STAMPS, ("time",), (store.chunk,), np.dtype(np.uint64))
    if stamps.is_intact(number):
        entries["stamp"]["signature"] = stamps.read(number)[: len(entries)]
        entries["state"] = np.where(entries["stamp"]["signature"], State.DONE, State.WAITING)
    elif not stamps.path(number).exists():
        entries["state"][entries["state"] == State.LOST] = State.WAITING
    done = in_states(entries, State.DONE)
    entries["context"] = done
    if kind == DETECTIONS:
        entries["state"][done] = State.BARE
    iwv, flags = store.arrays.get("IWV"), store.arrays.get("filled")
    if kind == FILLED and iwv and flags and iwv.is_intact(number) and flags.is_intact(number):
        store.arrays["observed"].write(number, np.where(flags.read(number), np.nan, iwv.read(number)))


def drop_format_1_ledger(store: Store) -> None:
    """Once the new one is laid out."""
    shutil.rmtree(store.path / _FORMAT_1_STAMPS, ignore_errors=True)
