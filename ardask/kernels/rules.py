"""When a map of tags makes its step an AR."""

import numpy as np

from ardask.kernels.runs import Mask, label_objects


def apply_rule(tagged: Mask, source: Mask, coast: Mask, rule: str, *, periodic: bool = False) -> Mask:
    """For each step of (time, lat, lon)."""
    result = np.any(tagged & coast, axis=(1, 2))
    if rule != "landfall":
        result &= np.any(tagged & source, axis=(1, 2))
    if rule == "linked":
        for step in np.flatnonzero(result):
            labels = label_objects(tagged[step], periodic)
            result[step] = np.intersect1d(labels[coast], labels[source]).any()
    return result
