"""What a store holds, in any released format, once its damage is taken into account. No step is changed."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.engine.chunks import ChunkedArray, read_lone_chunk
from ardask.engine.ledger import ENTRY, Entries, State, in_states, new_entries
from ardask.engine.store import Store
from ardask.reading.stores import DETECTIONS, FILLED, KIND, LEDGER

_FORMAT_1_STAMPS = f"{LEDGER}/stamp"
# What a catalogue of format 1 has, and what has since taken another form.
_IN_FORMAT_1 = ("probability", "footprint", "valid", "filled_share")
_FORMAT_1_ONLY = (_FORMAT_1_STAMPS, "landfall", "shore_ivt", "shore", "measure")


def survey(store: Store, attributes: Mapping[str, Any], later: Sequence[Collection[str]]) -> Entries:
    """An entry for each row. ``later`` names each later stage's arrays, which can be redone from those before."""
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
        parts.append(_checked(store, number, entries, later))
    entries = np.concatenate(parts)
    return entries[entries["state"] != State.UNUSED]


def _checked(store: Store, number: int, entries: Entries, later: Sequence[Collection[str]]) -> Entries:
    done, bare = in_states(entries, State.DONE), in_states(entries, State.BARE)
    if done.any() or bare.any():
        names = (name for name in store.arrays if not name.startswith(LEDGER))
        damaged = {name for name in names if not store.arrays[name].is_intact(number)}
        for place, outputs in enumerate(later):
            if damaged & set(outputs):
                entries["context"][:, place:] = 0
        entries["state"][done & bool(damaged.difference(*later))] = State.LOST
        entries["state"][bare & bool(damaged & set(_IN_FORMAT_1))] = State.LOST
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
    entries["context"][:, 0] = done
    if kind == DETECTIONS:
        entries["state"][done] = State.BARE
    iwv, flags = store.arrays.get("IWV"), store.arrays.get("filled")
    if kind == FILLED and iwv and flags and iwv.is_intact(number) and flags.is_intact(number):
        store.arrays["observed"].write(number, np.where(flags.read(number), np.nan, iwv.read(number)))


def drop_format_1_parts(store: Store) -> None:
    """Once the new ledger is laid out."""
    for name in _FORMAT_1_ONLY:
        shutil.rmtree(store.path / name, ignore_errors=True)
