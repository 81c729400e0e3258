"""The numbers in a sensor table's cells, written with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Bools, Floats

LARGEST = 1e30
_NO_READING = re.compile(r"|[-\u2013\u2014.?]+|n[./]?a[n.]?|null|none|#[a-z/0]+[!?]?", re.IGNORECASE)
_GROUPING = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(rf"[+-]?(?=\D?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{other} ]\d{{3}})+)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?")
    for mark, other in _GROUPING.items()
}


@dataclass(frozen=True)
class Readings:
    values: Floats  # NaN where a cell is a gap, or text
    is_text: Bools  # neither a number nor a way of writing that there is none
    decimal: str
    spelling: str  # the format of a number that is as precise as the table's, and read as they are

    @classmethod
    def parse(cls, cells: NDArray[np.object_], separator: str, missing: Collection[str] = ()) -> Self:
        codes, distinct = pd.factorize(cells.ravel())
        texts = [_plain(text) for text in distinct]
        markers = {_plain(marker).casefold() for marker in missing}
        is_gap = np.array([text.casefold() in markers or bool(_NO_READING.fullmatch(text)) for text in texts], bool)
        fits = {
            mark: np.array([bool(number.fullmatch(text)) for text in texts], bool) & ~is_gap
            for mark, number in _NUMBER.items()
        }
        decimal, is_doubtful = _decimal_mark(np.array(texts, object), fits, separator)
        values = np.full(len(texts), np.nan)
        values[fits[decimal]] = [_number(text, decimal) for text, fit in zip(texts, fits[decimal], strict=True) if fit]
        # A marker such as -99.9 is typed with a point whatever the table uses.
        marked = [float(text.replace(",", ".")) for text in markers if re.fullmatch(r"[+-]?\d+[.,]?\d*(e.?\d+)?", text)]
        is_gap |= np.isin(values, marked)
        is_number = (np.abs(values) < LARGEST) & ~is_gap
        numbers = (text for text, is_one in zip(texts, is_number, strict=True) if is_one)
        digits = max((len(re.sub(r"[eE].*|\D", "", text).lstrip("0")) for text in numbers), default=0)
        spelling = ".3f" if is_doubtful else f".{min(max(digits, 7), 15)}g"
        codes = codes.reshape(cells.shape)
        return cls(np.where(is_number, values, np.nan)[codes], ~(is_number | is_gap)[codes], decimal, spelling)


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u2212", "-")


def _number(text: str, decimal: str) -> float:
    return float(text.replace(_GROUPING[decimal], "").replace(" ", "").replace(decimal, "."))


def _decimal_mark(texts: NDArray[np.object_], fits: dict[str, Bools], separator: str) -> tuple[str, bool]:
    """The decimal mark, and whether it might mark thousands instead."""
    only_point, only_comma = fits["."] & ~fits[","], fits[","] & ~fits["."]
    if only_point.any() or only_comma.any():
        return ("." if only_point.sum() >= only_comma.sum() else ","), False
    numbers = texts[fits["."]]
    doubtful = [text for text in numbers if "," in text or ("." in text and separator != ",")]
    if not doubtful:
        return ".", False
    mark = "," if "," in doubtful[0] else "."
    # Where every number has three digits after the mark, reading it wrongly would only scale them all alike.
    if not all(mark in text or float(text.replace(" ", "")) == 0 for text in numbers if _GROUPING[mark] not in text):
        raise ArdaskError(
            f"{doubtful[0]!r} is ambiguous: no number shows whether {mark!r} marks decimals or thousands; "
            "save the table without thousands separators, with commas between cells and decimal points"
        )
    return mark, True
