"""Python objects as the blocks of a dask array."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def object_blocks(items: Sequence[Any]) -> Any:
    """A 1-D dask array with one item to a block, for ``map_blocks``."""
    import dask.array as da

    holder = np.empty(len(items), object)
    for position, item in enumerate(items):
        holder[position] = item
    # name=False: hashing an index of a million paths takes longer than sending it.
    return da.from_array(holder, chunks=1, name=False)


def apply_to_block(block: Any, function: Any) -> Any:
    result = np.empty(1, object)
    result[0] = function(block[0])
    return result
