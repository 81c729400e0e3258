"""The number of a series: one member of one forecast, or of a climate ensemble.

It follows from the member's label and the issue alone, so that any two inputs and stores agree on it. Its low bits
are 0, and a step's key has its minutes there:

    a member's:    01, the member in 30 bits, and 32 for the time
    a forecast's:  001, the hour of issue in 22 bits, the member's first 19, and 20 for the lead
"""

import re
import zlib
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError

type Integers = NDArray[np.int64]

MEMBER, ISSUED = "member", "issued"  # columns and dimensions
MEAN = "mean"  # in place of a member's label
NO_MEMBER, NO_ISSUE = 0, -(2**62)
LEAST_KEY = _FORECAST = 2**61
_CLIMATE = 2**62
_HOUR, _DAY = 3600, 86400
_FIRST_ISSUE = -1_490_000 * _HOUR  # in 1800
_BEFORE_ISSUE, _BEFORE_1970 = 60 * 2**16, 60 * 2**31  # seconds, from which minutes are counted
_LONGEST_LEAD = 600 * _DAY  # Some climate models call all their run a forecast.
_DROPPED = 11  # bits of a member's code, in a forecast


class Origins(NamedTuple):
    """What some steps say of themselves, whether or not they are told apart by it."""

    seconds: Integers
    members: Integers  # codes, or NO_MEMBER
    issues: Integers  # or NO_ISSUE

    def only(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Origins:
        return Origins._make(one[rows] for one in self)


def label_of(value: object) -> str:
    text = f"{value:g}" if isinstance(value, float | np.floating) else str(value).strip()
    return str(int(text)) if text.isdecimal() else text


def code_of(label: str) -> int:
    """Codes sort by their labels' first two numbers."""
    if not label:
        return NO_MEMBER
    number, second, *_ = *map(int, re.findall(r"\d+", label)), 0, 0
    rest = 0 if label.isdecimal() and number < 1023 else second % 32 << 15 | zlib.crc32(label.encode()) % 2**15
    return (number % 1023 + 1) << 20 | rest


def codes_of(labels: NDArray[np.str_]) -> Integers:
    distinct, places = np.unique(labels, return_inverse=True)
    return np.array([*map(code_of, distinct.tolist())], np.int64)[places]


def are_forecasts(series: Integers | None) -> bool:
    return series is not None and bool((series < _CLIMATE).any())


def issues_in(series: Integers) -> Integers:
    return np.where(series < _CLIMATE, _FIRST_ISSUE + _HOUR * (series - _FORECAST >> 39), NO_ISSUE)


def members_in(series: Integers) -> Integers:
    return np.where(series < _CLIMATE, (series >> 20) % 2**19 << _DROPPED, series - _CLIMATE >> 32)


def labels_in(series: Integers, labels: Iterable[str]) -> NDArray[np.object_]:
    """The label of each series' member. They are given as whole numbers if all the labels are."""
    dropped = _DROPPED if are_forecasts(series) else 0
    labels = list(labels)
    kind = int if all(map(str.isdecimal, labels)) else str
    by_code = pd.Series({code_of(label) >> dropped: kind(label) for label in labels}, dtype=object)
    return by_code.loc[members_in(series) >> dropped].to_numpy()


def series_in(keys: Integers) -> Integers:
    return keys - keys % np.where(keys < _CLIMATE, 2**20, 2**32)


def zero_of(series: Integers) -> Integers:
    """The time whose key is the series' own number."""
    return np.where(series < _CLIMATE, issues_in(series) - _BEFORE_ISSUE, -_BEFORE_1970)


def numbers_of(steps: Origins, as_forecasts: bool) -> Integers:
    if as_forecasts:
        return _FORECAST + ((steps.issues - _FIRST_ISSUE) // _HOUR << 39) + (steps.members >> _DROPPED << 20)
    return _CLIMATE + (steps.members << 32)


def can_be_forecasts(steps: Origins) -> NDArray[np.bool_]:
    leads, hours = steps.seconds - steps.issues, (steps.issues - _FIRST_ISSUE) / _HOUR
    return (leads > -_BEFORE_ISSUE / 2) & (leads < _LONGEST_LEAD) & (hours % 1 == 0) & (hours >= 0) & (hours < 2**22)


def need_issues(steps: Origins) -> bool:
    """Short runs that follow one another are one record, and so is one lead of many runs."""
    if not len(steps.seconds) or not can_be_forecasts(steps).all() or not (steps.seconds > steps.issues).any():
        return False
    pairs = pd.DataFrame({"time": steps.seconds, "issue": steps.issues}).drop_duplicates()
    is_long = pairs["issue"].duplicated().any() and (steps.seconds - steps.issues).max() > _DAY
    return bool(is_long or pairs["time"].duplicated().any() or len(np.unique(steps.members[steps.members > 0])) > 1)


def numbered(steps: Origins, labels: Collection[str], as_forecasts: bool) -> Integers:
    """Each step's series. If only one member is named, all steps are its; among several, the unnamed is NO_MEMBER."""
    dropped = _DROPPED if as_forecasts else 0
    if len({code_of(label) >> dropped for label in labels}) < len(labels):
        raise ArdaskError("two of the members' labels cannot be told apart; give them numbers as a member coordinate")
    if MEAN in labels and len(labels) > 1:
        raise ArdaskError("an ensemble's mean is none of its members; give it an output of its own")
    if len(labels) == 1:
        steps = steps._replace(members=np.full(len(steps.members), code_of(*labels)))
    return numbers_of(steps, as_forecasts)
