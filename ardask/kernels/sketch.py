"""A few numbers that tell whether two copies of a map agree, when only one of them is still at hand."""

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled

TILE_ROWS, TILE_COLUMNS = 3, 4
TILES = TILE_ROWS * TILE_COLUMNS


@compiled
def tile_means(maps: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The mean of the known cells in each tile of each map, and their number."""
    steps, rows, columns = maps.shape
    sums, counts = np.zeros((steps, TILES)), np.zeros((steps, TILES), np.int64)
    along, seen = np.empty(columns), np.empty(columns)
    for step in range(steps):
        for band in range(TILE_ROWS):
            along[:], seen[:] = 0, 0
            for row in range(band * rows // TILE_ROWS, (band + 1) * rows // TILE_ROWS):
                values = maps[step, row]
                for column in range(columns):
                    is_known = not np.isnan(values[column])
                    along[column] += values[column] if is_known else 0
                    seen[column] += is_known
            for column in range(columns):
                tile = band * TILE_COLUMNS + column * TILE_COLUMNS // columns
                sums[step, tile] += along[column]
                counts[step, tile] += int(seen[column])
    return sums / np.maximum(counts, 1), counts
