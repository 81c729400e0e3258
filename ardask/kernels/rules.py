"""When a map of tags makes its step an AR."""

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError

RULES = {"both": ("source", "coast"), "linked": ("source", "coast"), "landfall": ("coast",)}  # with their anchors
Mask = NDArray[np.bool_]


def require_rule(rule: str) -> None:
    if rule not in RULES:
        raise ArdaskError(f"the rule must be one of {', '.join(RULES)}, not {rule!r}")


def apply_rule(tagged: Mask, source: Mask, coast: Mask, rule: str, *, periodic: bool = False) -> Mask:
    """For each step of (time, lat, lon)."""
    result = np.any(tagged & coast, axis=(1, 2))
    if rule != "landfall":
        result &= np.any(tagged & source, axis=(1, 2))
    if rule == "linked":
        for step in np.flatnonzero(result):
            result[step] = (touching(tagged[step], coast, periodic=periodic) & source).any()
    return result


def touching(tagged: Mask, anchors: Mask, *, periodic: bool = False) -> Mask:
    """The 8-connected objects of one map that hold an anchor cell."""
    from scipy.ndimage import label

    # With the first column repeated after the last, an object across the seam is in two labels at those cells.
    objects, count = label(np.hstack([tagged, tagged[:, :1]]) if periodic else tagged, np.ones((3, 3)))
    seam = objects[:, [0, -1]]
    objects = objects[:, : tagged.shape[1]]
    chosen = np.zeros(count + 1, bool)
    chosen[objects[anchors & tagged]] = True
    while periodic and (halves := chosen[seam[:, 0]] != chosen[seam[:, 1]]).any():
        chosen[seam[halves]] = True
    return chosen[objects]
