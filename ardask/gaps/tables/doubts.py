"""Tables that would fill without complaint, and wrongly."""

import re

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Floats

NO_MARKER = "none"

_MARKER = re.compile(r"-?9{2,}(\.9+)?|-[1-9]0{2,}|-?(7{3,}|8{3,})|-?3276[78]|65535")
_KEY = re.compile(
    r"(.*[\W_])?(id|station|sensor|site|location|device|name|code|parameter|variable|pollutant)s?", re.IGNORECASE
)
_DIRECTION = re.compile(r"(.*[\W_])?(wd|wdir|dd|winddir|dir|direction|bearing)\d*([\W_].*)?", re.IGNORECASE)


def refuse_markers(values: Floats, names: list[str]) -> None:
    """A number such as -999, far outside all that its sensor otherwise reports, stands for no reading."""
    for name, column in zip(names, values.T, strict=True):
        distinct = np.unique(column[~np.isnan(column)])
        if len(distinct) < 2:
            continue
        for extreme, others in ((distinct[0], distinct[1:]), (distinct[-1], distinct[:-1])):
            is_apart = np.abs(others - extreme).min() > max(2 * np.ptp(others), abs(extreme) / 2)
            if is_apart and _MARKER.fullmatch(f"{extreme:.10g}") and extreme != 99:
                raise ArdaskError(
                    f"{name!r} holds {extreme:.10g}, which looks like a mark for no reading; "
                    f"give --missing {extreme:.10g}, or --missing {NO_MARKER} if it is a reading"
                )


def refuse_long_form(cells: NDArray[np.object_], names: NDArray[np.object_]) -> None:
    """A column that takes turns among a few names says whose reading each row is."""
    for name, column in zip(names, cells.T, strict=True):
        is_word = not re.search(r"\d[.,]\d", column[0]) and all(column)
        if _KEY.fullmatch(name) and is_word and 1 < len(set(column)) <= (len(column) + 1) / 2:
            raise ArdaskError(
                f"its rows are of several {name!r}s, such as {column[0]!r}, and would be filled from each other; "
                "give each a column of its own, or a table of its own"
            )


def are_directions(values: Floats, names: list[str]) -> NDArray[np.bool_]:
    """Which sensors report degrees of the compass, in which 350 lies next to 10."""
    named = np.array([bool(_DIRECTION.fullmatch(name)) for name in names], bool)
    return named & ~((values < 0) | (values > 360)).any(axis=0)
