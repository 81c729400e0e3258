"""From the links between consecutive steps' objects to tracks."""

import numpy as np

from ardask.core.types import Numbers
from ardask.kernels.compiled import compiled


@compiled
def stitch(
    counts: Numbers, link_counts: Numbers, links: Numbers, before: Numbers, taken: int
) -> tuple[Numbers, Numbers]:
    """Each object's track; and each unused link's two tracks, whether the first ends and whether the second begins.

    A step's links are (object of the step before, own object), largest first. ``before`` has the tracks of the step
    before the first, and ``taken`` is the highest track so far.
    """
    tracks, unused = np.zeros(counts.sum(), np.int32), np.empty((len(links), 4), np.int32)
    start = first_link = count = 0
    for step in range(len(counts)):
        now, goes_on = tracks[start : start + counts[step]], np.zeros(len(before), np.bool_)
        its_links = links[first_link : first_link + link_counts[step]]
        for earlier, later in its_links:
            if not (goes_on[earlier] or now[later]):
                goes_on[earlier], now[later] = True, before[earlier]
        newest = taken
        for place in range(len(now)):
            if not now[place]:
                taken += 1
                now[place] = taken
        for earlier, later in its_links:
            if before[earlier] != now[later]:
                unused[count, 0], unused[count, 1] = before[earlier], now[later]
                unused[count, 2], unused[count, 3] = not goes_on[earlier], now[later] > newest
                count += 1
        before, start, first_link = now, start + counts[step], first_link + link_counts[step]
    return tracks, unused[:count]
