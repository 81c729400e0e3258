"""How far apart a record's steps are, and which records no detector can judge."""

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.timeline import DAY, HOUR, Timeline, format_duration

MONTHLY = "no AR can be found in monthly means, since one passes in a few days; give steps or means of a day or less"

_STRETCH = 7  # equal intervals in a row, which missing files seldom make


def own_cadence(timeline: Timeline) -> int:
    """A lone step, or one of scenes that lie days apart, stands for three hours."""
    cadence = timeline.cadence
    return cadence if cadence and cadence <= DAY else 3 * HOUR


def every_option(seconds: int) -> str:
    return f"--every {format_duration(seconds).replace(' ', '')}"


def refuse_changes(timeline: Timeline) -> None:
    """Refuse a record whose cadence changes, or whose steps are months."""
    refuse_monthly(timeline)
    if stretch := coarser_stretch(timeline, 1.4 * own_cadence(timeline), DAY):
        raise ArdaskError(
            f"the cadence changes: from {stretch.period} the steps are {format_duration(own_cadence(stretch))} apart, "
            f"where no track could be followed; thin the whole record with {every_option(own_cadence(stretch))}"
        )
    refuse_finer_stretch(timeline)


def refuse_monthly(timeline: Timeline) -> None:
    days = np.diff(timeline.seconds)[timeline.goes_on] / DAY
    if len(days) and ((days >= 28) & (days <= 31)).mean() > 0.5:
        raise ArdaskError(f"the input's steps are a month apart: {MONTHLY}")
    # Means by hour of day are stamped on one day of each month.
    dates = Timeline(np.unique(timeline.seconds // DAY) * DAY, timeline.calendar)
    if len(dates) > 1 and np.diff(dates.seconds).min() >= 28 * DAY and (dates.field("day") == 1).all():
        raise ArdaskError(f"the input's steps all lie on the first of a month, as its means by hour do: {MONTHLY}")


def refuse_finer_stretch(timeline: Timeline) -> None:
    """Refuse a stretch of closer steps, each of which would count as much as one of the others."""
    intervals, cadence = np.diff(timeline.in_turn()), own_cadence(timeline)
    if len(rows := np.flatnonzero((intervals[1:] == intervals[:-1]) & (1.4 * intervals[1:] < cadence))):
        raise ArdaskError(
            f"the cadence changes: from {timeline[rows[0]].iso()[0]} the steps are "
            f"{format_duration(intervals[rows[0]])} apart, and elsewhere {format_duration(cadence)}, so that stretch "
            f"would weigh more than the rest; thin the whole record with {every_option(cadence)}"
        )


def coarser_stretch(timeline: Timeline, above: float, at_most: float) -> Timeline | None:
    """The first run of evenly spaced steps whose interval lies between these."""
    intervals = np.diff(timeline.in_turn())
    bounds = np.flatnonzero(np.diff(intervals, prepend=-1, append=-1))
    of_runs = intervals[bounds[:-1]]
    runs = np.flatnonzero((np.diff(bounds) >= _STRETCH) & (of_runs > above) & (of_runs <= at_most))
    return timeline[bounds[runs[0]] : bounds[runs[0] + 1] + 1] if len(runs) else None
