"""What a store keeps of a map besides its digest."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Maps
from ardask.kernels.compiled import compiled


@compiled
def known_and_peaks(maps: Maps) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """Each map's number of known cells, and its highest value."""
    steps, _, columns = maps.shape
    known, peaks = np.zeros(steps, np.uint32), np.full(steps, np.nan, np.float32)
    # By column, so that the loop is vectorised.
    highest, seen = np.empty(columns, np.float32), np.empty(columns, np.uint32)
    for step in range(steps):
        highest[:], seen[:] = -np.inf, 0
        for values in maps[step]:
            for column in range(columns):
                highest[column] = values[column] if values[column] > highest[column] else highest[column]
                seen[column] += np.uint32(values[column] == values[column])
        known[step] = seen.sum()
        if known[step]:
            peaks[step] = highest.max()
    return known, peaks
