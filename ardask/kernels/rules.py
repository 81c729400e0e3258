"""When a map of tags makes its step an AR."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError

RULES = ("both", "linked", "landfall")
Mask = NDArray[np.bool_]


def require_rule(rule: str) -> None:
    if rule not in RULES:
        raise ArdaskError(f"the rule must be one of {', '.join(RULES)}, not {rule!r}")


def apply_rule(tagged: Mask, source: Mask, coast: Mask, rule: str) -> Mask:
    """For each step of (time, lat, lon)."""
    result = np.any(tagged & coast, axis=(1, 2))
    if rule != "landfall":
        result &= np.any(tagged & source, axis=(1, 2))
    if rule == "linked":
        for step in np.flatnonzero(result):
            result[step] = (touching(tagged[step], coast) & source).any()
    return result


def touching(tagged: Mask, anchors: Mask) -> Mask:
    """The 8-connected objects of one map that hold an anchor cell."""
    from scipy.ndimage import label

    objects, count = label(tagged, np.ones((3, 3)))
    chosen = np.zeros(count + 1, bool)
    chosen[objects[anchors & tagged]] = True
    return chosen[objects]
