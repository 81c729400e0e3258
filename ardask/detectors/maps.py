"""What the network sees of a step: its field, how that is changing, its floods, and where each cell lies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.flood import region_filter

Array = NDArray[Any]

GROUPS = ("motion", "topology", "position")
LAGS = (-1, 1, -4, 4)  # in steps of the model's cadence
REACH = max(LAGS) + 1  # a step's answer is blended with its neighbours', which have their own lags
ABSENT = -1
_FLOOD_STEP = 0.25


@dataclass(frozen=True)
class Context:
    """For each step and lag, the row of the usable step nearest that time, or ABSENT, and its distance in steps."""

    rows: NDArray[np.intp]
    distances: NDArray[np.float32]

    @classmethod
    def of(cls, seconds: NDArray[np.int64], usable: NDArray[np.bool_], cadence: int) -> "Context":
        """By time and not by row, so that nothing is carried across a gap. ``seconds`` is sorted."""
        candidates = np.flatnonzero(usable)
        wanted = seconds[:, None] + cadence * np.array(LAGS)
        if not len(candidates):
            return cls(np.full(wanted.shape, ABSENT), np.ones(wanted.shape, np.float32))
        times = seconds[candidates]
        rows = candidates[np.searchsorted((times[1:] + times[:-1]) / 2, wanted)]
        near = np.abs(seconds[rows] - wanted) < cadence / 2
        distances = np.where(near, (seconds[rows] - seconds[:, None]) / cadence, 1)
        return cls(np.where(near, rows, ABSENT), distances.astype(np.float32))

    def __getitem__(self, steps: Any) -> "Context":
        return Context(self.rows[steps], self.distances[steps])


@dataclass(frozen=True)
class Scene:
    """What is fixed about a region on the working grid."""

    mean: Array  # IWV over the training steps
    source: NDArray[np.bool_]
    coast: NDArray[np.bool_]
    groups: tuple[str, ...] = GROUPS

    def maps(self, fields: Array, steps: NDArray[np.intp], context: Context) -> NDArray[np.float32]:
        """(step, map, lat, lon), each of about unit size. ``context`` is that of ``steps``."""
        now = fields[steps].astype(np.float32)
        maps = [(now - 20) / 10]
        if "motion" in self.groups:
            for lag, rows, distances in zip(LAGS, context.rows.T, context.distances.T, strict=True):
                # Changes grow more slowly than the lag does.
                scale = np.where(rows == ABSENT, np.float32(0), abs(lag) ** 0.3 / 2 / distances)
                maps.append((fields[rows] - now) * scale[:, None, None])
            # No change and no neighbour must not look alike.
            maps += [(context.rows[:, side] == ABSENT)[:, None, None] for side in (0, 1)]
        if "topology" in self.groups:
            # How far a cell stands above the level at which the anchor reaches it. NaN cells act as walls.
            maps += [(now - region_filter(now, anchor, _FLOOD_STEP)) / 5 for anchor in (self.source, self.coast)]
        if "position" in self.groups:
            lat, lon = (np.linspace(-1.5, 1.5, size) for size in self.mean.shape)
            maps += [(now - self.mean) / 6, (self.mean - 20) / 10, lat[:, None], lon]
        stack = np.empty((len(steps), len(maps), *self.mean.shape), np.float32)
        for number, one in enumerate(maps):
            stack[:, number] = one
        unseen = np.isnan(stack)
        if unseen.any():
            # Cells outside a gap-filled domain look like the calm climate.
            stack[unseen] = 0
            np.copyto(stack[:, 0], (self.mean - 20) / 10, where=unseen[:, 0], casting="same_kind")
        return stack
