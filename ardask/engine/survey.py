"""What a store holds, in any released format, once its damage is taken into account. No step is changed."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.engine import format_1
from ardask.engine.chunks import read_lone_chunk
from ardask.engine.ledger import ENTRY, Entries, State, in_states, new_entries
from ardask.engine.store import Store
from ardask.formats.stores import KIND, LEDGER


def survey(store: Store, attributes: Mapping[str, Any], later: Sequence[Collection[str]]) -> Entries:
    """An entry for each row. ``later`` names each later stage's arrays, which can be redone from those before."""
    seconds = read_lone_chunk(store.path / "time", np.int64)
    count = max(store.stored_chunks(f"{LEDGER}/*"), store.chunk_count(0 if seconds is None else len(seconds)))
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
            if format_1.is_unmigrated(store):
                format_1.read_entries(store, attributes[KIND], number, entries)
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
        entries["state"][bare & bool(damaged & set(format_1.CATALOGUE_ARRAYS))] = State.LOST
    return entries
