"""When each value of a field is, and which steps of a catalogue bear on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.timeline import DAY, HOUR, Timeline, common_steps, format_duration, parse_duration
from ardask.core.types import Bools, Floats, Rows
from ardask.detectors.cadence import own_cadence
from ardask.fields.lineage import SAMPLING
from ardask.fields.sampling import LONG_MEANS
from ardask.fields.timing import INSTANT, MEAN, NATURE, TIMING, TOTAL, UNITS, UNSAID, Depth
from ardask.kernels.scale import Seconds
from ardask.reading.source import Source

AT_INSTANTS = "instant"
_STAMPED = {"start": 0, "middle": 0.5, "end": 1}
_LONGEST = 2 * DAY
_HOW = (
    "State it with --interval and --stamped: --interval 24h --stamped start for daily totals from the time of their "
    "stamp, --interval 1h --stamped end for ERA5's tp, or --interval instant"
)


@dataclass(frozen=True, eq=False)
class Placing:
    """The start and end of each value. Those of an instant are the same."""

    starts: Seconds
    ends: Seconds
    cadence: int  # of the stamps
    units: str
    is_total: bool
    is_rain: bool
    how: str  # the timing is known, in words

    @classmethod
    def of(cls, data: Source, interval: str | None, stamped: str | None) -> Self:
        name = f"{data.reference.path}: {data.reference.variable}"
        timing = data.lineage[TIMING][0]
        times, cadence = data.timeline.seconds, data.timeline.cadence
        stated = data.intervals()
        has_bounds = stated[:, 1] > stated[:, 0]
        if LONG_MEANS in data.lineage.get(SAMPLING, ()) or (timing != INSTANT and (cadence or 0) >= 28 * DAY):
            raise _too_long(name)
        offsets: Any
        if interval or stamped:
            offsets, how = _as_given(interval, stamped), "as stated"
            if has_bounds.all() and timing != INSTANT and (stated != offsets).any():
                raise ArdaskError(f"{name} has bounds of its own, which --interval contradicts; leave that out")
        elif timing == INSTANT or (timing == UNSAID and not has_bounds.any() and (cadence or 0) < DAY):
            offsets, how = (0, 0), "at instants"
        # A forecast's total at its very start spans no time.
        elif has_bounds.any() and (has_bounds | (timing == TOTAL) & np.append(True, ~data.timeline.goes_on)).all():
            offsets, how = stated.T, "by its bounds"
        elif timing == MEAN and cadence and cadence <= DAY and (times % cadence == cadence // 2).all():
            offsets, how = (-cadence // 2, cadence // 2), "around its stamps"
        else:
            what = "daily values" if timing == UNSAID else timing
            raise ArdaskError(f"{name} holds {what}, and has no bounds that say over which interval. {_HOW}")
        starts, ends = times + offsets[0], times + offsets[1]
        if (ends - starts).max() > _LONGEST:
            raise _too_long(name)
        overlaps = np.flatnonzero((starts[1:] < ends[:-1]) & data.timeline.goes_on)
        if len(overlaps):
            row = overlaps[0]
            raise ArdaskError(
                f"{name} has intervals that overlap, at {data.timeline[row + 1].iso()[0]}, so some of it would count "
                "twice. If it is a running total, subtract each step from the next; or correct --interval"
            )
        return cls(
            starts,
            ends,
            own_cadence(data.timeline),
            data.lineage[UNITS][0],
            timing == TOTAL,
            NATURE in data.lineage,
            how,
        )

    @cached_property
    def are_instants(self) -> bool:
        return bool((self.starts == self.ends).all())

    @cached_property
    def depth(self) -> Depth | None:
        """The units as a depth of water, if they are one. A speed in m s-1 is no rain."""
        depth = Depth.of(self.units)
        return depth if depth and (self.is_rain or depth.name != "m") else None

    @cached_property
    def usual(self) -> int:
        """The seconds that a value stands for."""
        return self.cadence if self.are_instants else int(np.median((self.ends - self.starts)[self.ends > self.starts]))

    @property
    def weights(self) -> Floats:
        """Each value's time, in usual ones."""
        return np.ones(len(self.starts)) if self.are_instants else (self.ends - self.starts) / self.usual

    @property
    def factor(self) -> float:
        """What turns a rate into the amount in a usual time."""
        return self.usual / self.depth.seconds if self.depth and self.depth.seconds else 1

    def __str__(self) -> str:
        return self.how if self.are_instants else f"over {format_duration(self.usual)}, {self.how}"

    def steps_in(self, timeline: Timeline, masks: Timeline, cadence: int, hold: bool) -> tuple[Rows, Rows, Bools]:
        """Each value's first row of the masks, the row after its last, and whether none is missing.

        With ``hold``, a value that has no step takes the one before, for as long as that stands.
        """
        times, shift = masks.in_turn(), timeline.in_turn(masks) - timeline.seconds
        starts, ends = self.starts + shift, self.ends + shift
        if self.are_instants:
            rows = common_steps(timeline, masks)
            first, end, is_whole = rows.clip(0), rows + 1, rows >= 0
        else:
            first, end = np.searchsorted(times, starts), np.searchsorted(times, ends)
            phase = times[first.clip(max=len(times) - 1)]
            expected = (phase - starts) // cadence - (phase - ends) // cadence
            is_whole = (end - first >= expected) & (end > first)
        before = np.searchsorted(times, starts, "right") - 1
        is_held = hold & (end <= first) & (before >= 0) & (np.maximum(ends, starts + 1) <= times[before] + cadence)
        return np.where(is_held, before, first), np.where(is_held, before + 1, end), is_whole | is_held


def _as_given(interval: str | None, stamped: str | None) -> tuple[int, int]:
    if (interval or "").lower() == AT_INSTANTS and not stamped:
        return 0, 0
    if not (interval and stamped):
        raise ArdaskError(f"an interval needs both its length and where its stamp lies. {_HOW}")
    length, where = parse_duration(interval), stamped.lower()
    if where in _STAMPED:
        since = int(_STAMPED[where] * length)
    else:
        since = (-1 if where.startswith("-") else 1) * parse_duration(where.lstrip("+-"))
    return -since, length - since


def _too_long(name: str) -> ArdaskError:
    return ArdaskError(
        f"{name} spans over {_LONGEST // HOUR} h a value, in which an AR comes and goes; give daily values or finer"
    )
