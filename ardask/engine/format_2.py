"""The ledger of format 2, which had one digest for all of a step's fields."""

import numpy as np

from ardask.engine.ledger import ENTRY, Entries

_STAMP = np.dtype([("signature", "<u8"), ("origin", "<u8"), ("stream", "<i2")])
_SKETCH = np.dtype([("digest", "<u4"), ("known", "<u4"), ("means", "<f4", 12), ("counts", "<u2", 12)])
OLD_ENTRY = np.dtype([("time", "<i8"), ("state", "u1"), ("context", "<u8", 2), ("stamp", _STAMP), ("sketch", _SKETCH)])


def upgraded(old: Entries) -> Entries:
    entries = np.zeros(len(old), ENTRY)
    for name in ("time", "state", "context"):
        entries[name] = old[name]
    for name in _STAMP.names or ():
        entries["stamp"][name] = old["stamp"][name]
    for name in ("digest", "known"):
        entries["sketch"][name][:, 0] = old["sketch"][name]
    entries["sketch"]["is_summed"] = True
    return entries
