"""Where each object of a step comes ashore."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled


@compiled
def strongest_places(
    owners: NDArray[Any], ivt: NDArray[np.float32], excess: NDArray[np.float32], count: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each owner, numbered from 0, its best place and that place's score.

    The score is IVT; or where none of its places has any, the excess of IWV. With neither, the middle place is best.
    """
    has_ivt, sizes = np.zeros(count, np.bool_), np.zeros(count, np.int64)
    for place, owner in enumerate(owners):
        has_ivt[owner] |= not np.isnan(ivt[place])
        sizes[owner] += 1
    best, scores, passed = np.zeros(count, np.int64), np.full(count, -np.inf, np.float32), np.zeros(count, np.int64)
    for place, owner in enumerate(owners):
        score = ivt[place] if has_ivt[owner] else excess[place]
        if score >= scores[owner]:
            best[owner], scores[owner] = place, score
        elif scores[owner] == -np.inf and passed[owner] == sizes[owner] // 2:
            best[owner] = place
        passed[owner] += 1
    return best, scores


@compiled
def are_at_edge(cells: NDArray[np.intp], unseen: NDArray[np.bool_], border: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether each flat position is on or next to an unseen cell, or on the south, north, west or east border."""
    (rows, columns), found = unseen.shape, np.zeros(len(cells), np.bool_)
    for number, cell in enumerate(cells):
        row, column = divmod(cell, columns)
        for side, meets in enumerate((row == 0, row == rows - 1, column == 0, column == columns - 1)):
            found[number] |= border[side] and meets
        for y in range(max(row - 1, 0), min(row + 2, rows)):
            for x in range(max(column - 1, 0), min(column + 2, columns)):
                found[number] |= unseen[y, x]
    return found
