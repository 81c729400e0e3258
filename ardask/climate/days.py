"""The annual cycle's days and waves, in any calendar."""

import numpy as np

from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Floats, Rows

_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])


def year_length(calendar: str) -> int:
    """The days in a year, without any leap day."""
    return 360 if calendar == "360_day" else 365


def days_of_year(timeline: Timeline) -> tuple[Rows, Bools]:
    """Each step's day of the year, from 0; and whether it is 29 February, which has the number of 1 March."""
    month, day = timeline.field("month"), timeline.field("day")
    if year_length(timeline.calendar) == 360:
        return 30 * (month - 1) + day - 1, np.zeros(len(day), bool)
    return _MONTH_STARTS[month - 1] + day - 1, (month == 2) & (day == 29)


def waves(days: Rows, length: int, terms: int) -> Floats:
    """(day, term): 1, and then the cosine and sine of each harmonic."""
    term = np.arange(terms)
    angles = 2 * np.pi * np.outer(days, (term + 1) // 2) / length
    return np.where((term % 2 == 0) & (term > 0), np.sin(angles), np.cos(angles))
