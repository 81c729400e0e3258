"""When a map of tags makes its step an AR."""

from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Bools
from ardask.kernels.runs import number_objects


def apply_rule(tagged: Bools, source_cells: Bools, coast: Bools, rule: str, *, periodic: bool = False) -> Bools:
    """Whether each step of (time, lat, lon) is an AR by the rule."""
    result = np.any(tagged & coast, axis=(1, 2))
    if rule != "landfall":
        result &= np.any(tagged & source_cells, axis=(1, 2))
    if rule == "linked":
        for step in np.flatnonzero(result):
            numbers = number_objects(tagged[step], periodic)
            result[step] = np.intersect1d(numbers[coast], numbers[source_cells]).any()
    return result


def rule_levels(values: NDArray[Any], source_cells: Bools, coast: Bools, rule: str) -> NDArray[Any]:
    """For each step, the highest level whose cells, with all above, meet the rule. NaN cells are below every level."""
    anchors = (coast,) if rule == "landfall" else (coast, source_cells)
    levels = np.min([np.fmax.reduce(values[:, one], axis=1, initial=-np.inf) for one in anchors], axis=0)
    for step in range(len(values)) if rule == "linked" else ():
        candidates = np.unique(values[step][values[step] <= levels[step]])
        unlinked = bisect_left(
            candidates,
            True,
            key=lambda level: not apply_rule(values[step, None] >= level, source_cells, coast, rule)[0],
        )
        levels[step] = candidates[unlinked - 1] if unlinked else -np.inf
    return levels
