"""What the network sees of a step: its field, how that is changing, its floods, and where each cell lies."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.timeline import DAY, Timeline
from ardask.core.types import Array
from ardask.kernels.flood import region_filter

GROUPS = ("motion", "topology", "position")
RELATIVE, UNSEEN, IN_TURNS = "relative", "unseen", "in turns"  # among a scene's groups too, since model format 2
LAGS = (-1, 1, -4, 4)  # in steps of the model's cadence
REACH = max(LAGS) + 1  # a step's answer is blended with its neighbours', which have their own lags
CLIMATE_REACH = 15 * DAY  # either side: longer than weather lasts, so that a moist spell still looks moist
ABSENT = -1
_ONE = 2**30
_MID_MONTHS = (np.arange(12) + 0.5) * np.pi / 6
_LEVEL_STEP = 0.25


@dataclass(frozen=True)
class Context:
    """The row of the usable step nearest each step's lags, or ABSENT, and its distance in steps."""

    rows: NDArray[np.intp]
    distances: NDArray[np.float32]
    turns: NDArray[np.int64]  # 0 and 1 by turns, from each step's time alone
    seasons: NDArray[np.float64]  # each step's time of year, in radians
    factors: NDArray[np.float32]  # that bring each step to the training climate's moisture

    @classmethod
    def of(cls, timeline: Timeline, usable: NDArray[np.bool_], cadence: int) -> Context:
        """Lags go by time and not by row, so that nothing is carried across a gap. The timeline is sorted."""
        seconds = timeline.seconds
        seasons = 2 * np.pi * (timeline.field("month") - 1 + timeline.field("day") / 31) / 12
        turns = seconds // cadence % 2
        ones = np.ones(len(seconds), np.float32)
        wanted = seconds[:, None] + cadence * np.array(LAGS)
        candidates = np.flatnonzero(usable)
        if not len(candidates):
            return cls(np.full(wanted.shape, ABSENT), np.ones(wanted.shape, np.float32), turns, seasons, ones)
        times = seconds[candidates]
        rows = candidates[np.searchsorted((times[1:] + times[:-1]) / 2, wanted)]
        near = np.abs(seconds[rows] - wanted) < cadence / 2
        distances = np.where(near, (seconds[rows] - seconds[:, None]) / cadence, 1)
        return cls(np.where(near, rows, ABSENT), distances.astype(np.float32), turns, seasons, ones)

    def __getitem__(self, steps: Any) -> Context:
        return Context(
            self.rows[steps], self.distances[steps], self.turns[steps], self.seasons[steps], self.factors[steps]
        )


@dataclass(frozen=True)
class Scene:
    """What is fixed about a region on the working grid."""

    mean: Array  # IWV over the training steps
    source: NDArray[np.bool_]
    coast: NDArray[np.bool_]
    groups: tuple[str, ...] = GROUPS
    cycle: Array = field(default_factory=lambda: np.ones(12))  # each month's moisture in training, over the year's

    def context(self, fields: Array, timeline: Timeline, usable: NDArray[np.bool_], cadence: int) -> Context:
        context = Context.of(timeline, usable, cadence)
        if RELATIVE not in self.groups:
            return context
        # Against the same cells' climate, so it does not matter which are seen. Whole numbers sum alike in any block.
        ratios = np.zeros(len(fields), np.int64)
        for rows in np.array_split(np.flatnonzero(usable), 1 + len(fields) // 1024):
            maps = fields[rows].astype(np.float32)
            now, usual = (np.where(np.isnan(maps), 0, one).sum(axis=(1, 2), dtype=float) for one in (maps, self.mean))
            ratios[rows] = _ONE * now / usual
        first, last = (np.searchsorted(timeline.seconds, timeline.seconds + side * CLIMATE_REACH) for side in (-1, 1))
        sums, counts = (np.append(0, np.cumsum(one)) for one in (ratios, usable))
        factors = _ONE * (counts[last] - counts[first]) / np.maximum(sums[last] - sums[first], 1)
        return self.in_season(replace(context, factors=factors))

    def in_season(self, context: Context) -> Context:
        """The context, with its factors adjusted for the time of year."""
        usual = np.interp(context.seasons, _MID_MONTHS, self.cycle, period=2 * np.pi)
        return replace(context, factors=(context.factors * usual).astype(np.float32))

    def with_cycle(self, context: Context) -> Scene:
        """The scene with its yearly cycle, from the training steps' context as a scene with no cycle gave it."""
        months = (context.seasons * 6 / np.pi - 1e-6).astype(int)
        seen = np.unique(months)
        means = np.bincount(months, 1 / context.factors)[seen] / np.bincount(months)[seen]
        return replace(self, cycle=np.interp(np.arange(12), seen, means, period=12))

    def maps(
        self, fields: Array, steps: NDArray[np.intp], context: Context, hidden: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float32]:
        """The inputs as (step, map, lat, lon), of about unit size. ``context`` and ``hidden`` are of ``steps``."""
        now = fields[steps].astype(np.float32)
        if hidden is not None:
            now[hidden] = np.nan
        unseen, factor = np.isnan(now), context.factors[:, None, None]
        now *= factor
        maps = [(now - 20) / 10]
        if "motion" in self.groups:
            for lag, rows, distances in zip(LAGS, context.rows.T, context.distances.T, strict=True):
                # Changes grow more slowly than the lag does.
                scale = np.where(rows == ABSENT, np.float32(0), abs(lag) ** 0.3 / 2 / distances)
                maps.append((fields[rows] * factor - now) * scale[:, None, None])
            # No change and no neighbour must not look alike.
            maps += [(context.rows[:, side] == ABSENT)[:, None, None] for side in (0, 1)]
        if "topology" in self.groups:
            # How far a cell stands above the level at which the anchor reaches it. In format 1, NaN cells are walls.
            flooded = np.where(unseen, self.mean, now) if UNSEEN in self.groups else now
            maps += [(now - region_filter(flooded, anchor, _LEVEL_STEP)) / 5 for anchor in (self.source, self.coast)]
        if "position" in self.groups:
            lat, lon = (np.linspace(-1.5, 1.5, size) for size in self.mean.shape)
            maps += [(now - self.mean) / 6, (self.mean - 20) / 10, lat[:, None], lon]
        if UNSEEN in self.groups:
            maps.append(unseen)
        stack = np.empty((len(steps), len(maps), *self.mean.shape), np.float32)
        for number, one in enumerate(maps):
            stack[:, number] = one
        if (unknown := np.isnan(stack)).any():
            # Cells outside a gap-filled domain look like the calm climate.
            stack[unknown] = 0
            np.copyto(stack[:, 0], (self.mean - 20) / 10, where=unseen, casting="same_kind")
        return stack
