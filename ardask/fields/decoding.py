"""How a file's raw numbers become a quantity."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Maps, Rows
from ardask.fields.plausible import Checks, ImplausibleError, is_wrapped
from ardask.fields.quantities import HUMIDITY, LOGARITHM, TAGS, Quantity
from ardask.formats.containers import Attributes
from ardask.formats.packing import ANY_FILL, NUMBERS, declared, unpacker
from ardask.grids.remap import Remap
from ardask.grids.window import Window

BLANK = "unwritten_value"  # an attribute of our own, for an array that xarray has already unpacked
PACKING = frozenset(("units", "long_name", "description", "_Unsigned", BLANK, *NUMBERS))
_OBJECT_NUMBERS = re.compile(r"shape|track|object|blob|(\b|_)ids?\b", re.IGNORECASE)
_MARKS = np.array([-99, -99.9, -99.99, -999, -999.9, -9999, -9999.9, -99999, 9999, 9999.9, 99999], np.float32)
_TESTS = {"==": np.equal, ">=": np.greater_equal, ">": np.greater}


@lru_cache(maxsize=256)
def spelling(units: str) -> str:
    text = units.lower().translate(str.maketrans("⁻¹²\N{MINUS SIGN}", "-12-", " *^.·(){}[]"))
    text = re.sub(r"(milli|centi|)met(?:er|re)s?", lambda match: match[1][:1] + "m", text)
    return re.sub(r"/([a-z]+)(\d?)", lambda match: f"{match[1]}-{match[2] or 1}", text)


def _without_marks(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Make the usual marks missing in a field of any kind, whose zeros and plateaus may well be true."""
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if max(-low, high) >= ANY_FILL:
        values[np.abs(values) >= ANY_FILL] = np.nan
    for mark in (one for one in _MARKS if low <= one <= high):
        values[values == mark] = np.nan
    return values


def decoder_for(quantity: Quantity, name: str, attributes: Attributes, window: Window, test: str) -> Decoder:
    """Files with the same attributes share one decoder."""
    frozen = tuple(
        (key, one if isinstance(one, str) else (one.dtype, one.tobytes())) for key, one in attributes.items()
    )
    return _decoder(quantity, name, frozen, window, test)


@lru_cache(maxsize=64)
def _decoder(quantity: Quantity, name: str, frozen: Any, window: Window, test: str) -> Decoder:
    attributes = {key: one if isinstance(one, str) else np.frombuffer(one[1], one[0]) for key, one in frozen}
    return Decoder(quantity, name, attributes, window, test)


class Decoder:
    """Unpacks one variable of one file, with NaN for what is missing, and refuses what cannot be true."""

    def __init__(self, quantity: Quantity, name: str, attributes: Attributes, window: Window, test: str = "") -> None:
        """``test`` says which values are tags, such as ``==2``."""
        self._name, self._test = name, test
        self._are_numbers = bool(_OBJECT_NUMBERS.search(f"{name} {attributes.get('long_name', '')}"))
        # Guan and Waliser number their ARs, and leave every other cell empty.
        self._empty_is_zero = name.lower() == "shapemap"
        self._quantity, self._remap = quantity, window if isinstance(window, Remap) else None
        self._is_logarithm = name.lower() == LOGARITHM and quantity.is_physical
        description = f"{name} {attributes.get('long_name')} {attributes.get('description')}".lower()
        self._is_mixing_ratio = quantity == HUMIDITY and bool(re.search("qvapor|mixing.ratio", description))
        self.units = "" if self._is_logarithm else str(attributes.get("units", ""))
        self._factor = quantity.factors.get(spelling(self.units), 0) if self.units and quantity.is_physical else 1
        if not self._factor:
            raise ArdaskError(
                f"the units {self.units!r} of {name} are not those of {quantity.title}; "
                f"convert it to {quantity.units}, or name the right variable with --var {quantity.role}=NAME"
            )
        if not quantity.is_physical:
            # In a map of tags, flags are the values, and so is a fill of 0.
            zeros = [one for one in ("_FillValue", "missing_value") if np.array_equal(attributes.get(one, ()), [0])]
            attributes = {name: one for name, one in attributes.items() if name not in ("flag_values", *zeros)}
        self._declared = declared(attributes)
        self._is_scaled = "scale_factor" in attributes or "add_offset" in attributes
        self._is_unsigned = str(attributes.get("_Unsigned")).lower() == "true"
        numbers = {name: float(np.frombuffer(content, kind)[0]) for name, kind, content in self._declared}
        self._span = 2**16 * abs(numbers.get("scale_factor", 1)) * self._factor  # of all that 16 bits can hold
        blank = np.float32(numbers.get("add_offset", attributes.get(BLANK, [0])[0])) * np.float32(self._factor)
        self._checks = Checks(quantity, window.grid, float(blank), bool(self.units))

    def merged(self, raw: NDArray[Any], steps: Rows | None = None) -> Maps:
        """Decode (time[, level], lat, lon, expver): ERA5's final and preliminary halves complement each other.

        A nest that moves needs the ``steps``, which are places among its file's times.
        """
        maps = raw.reshape(-1, *raw.shape[-3:])
        steps = None if steps is None else steps.repeat(len(maps) // len(steps))
        values = self(maps[..., 0], steps)
        for version in range(1, raw.shape[-1]):
            np.copyto(values, self(maps[..., version], steps), where=np.isnan(values))
        return values.reshape(*raw.shape[:-3], *values.shape[1:])

    def __call__(self, raw: NDArray[Any], steps: Rows | None = None) -> Maps:
        """Decode (map, lat, lon). ``raw`` may be overwritten."""
        values = np.ascontiguousarray(unpacker(raw.dtype, self._is_unsigned, self._declared)(np.asarray(raw)))
        if isinstance(raw, np.ma.MaskedArray):
            values[np.ma.getmaskarray(raw)] = np.nan
        if self._quantity.is_any:
            values = _without_marks(values)
            return self._remap.remapped(values, steps) if self._remap else values
        if not self._quantity.is_physical:
            # Whole numbers from 0 to 1, as nearly all catalogues have, need no further look.
            is_plain = raw.dtype.kind in "iub" and not self._test and values.min() >= 0 and values.max() <= 1
            values = values if is_plain and not self._is_scaled else self._as_tags(values)
            return self._remapped_tags(self._remap, values, steps) if self._remap else values
        if self._factor != 1:
            values *= np.float32(self._factor)
        if self._is_logarithm:
            values = np.exp(np.where(np.abs(values) < 50, values, np.nan))
        try:
            if self._remap:
                values = self._remapped(self._remap, values, steps)
            self._checks.clean(values)
        except ImplausibleError as error:
            units = f"in units of {self.units!r}" if self.units else f"with no units, taken as {self._quantity.units!r}"
            raise error.described(self._quantity, f"{units}, in {self._name}", self._factor) from None
        if raw.dtype.itemsize == 2 and raw.dtype.kind in "iu" and is_wrapped(values, self._span):
            raise ArdaskError(
                "neighbouring cells differ by almost all that its packing can hold, so values too large for that have "
                "wrapped round; merge its sources again without packing, or with one that fits them all"
            )
        return values / (1 + values) if self._is_mixing_ratio else values

    def _remapped(self, remap: Remap, values: Maps, steps: Rows | None) -> Maps:
        """Marks go first, since a mean of marks and weather would pass for weather."""
        self._checks.clean_cells(values)
        remap.require_own_cells(values[len(values) // 2])
        if values.shape[1:] != remap.shape and len(remap.shape) == 2:
            # WRF's winds lie on the cells' faces.
            is_tall = values.shape[1] > remap.shape[0]
            values = (values[:, 1:] + values[:, :-1] if is_tall else values[..., 1:] + values[..., :-1]) / 2
        return remap.remapped(values, steps)

    def _remapped_tags(self, remap: Remap, values: Maps, steps: Rows | None) -> Maps:
        """A working cell has the tag of most of it. Probabilities are averaged."""
        if self._quantity != TAGS and not self._quantity.is_flag:
            return remap.remapped(values, steps)
        return np.floor(remap.remapped(np.sign(values), steps) + np.float32(0.5))

    def _as_tags(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        np.copyto(values, np.nan, where=(values < 0) | (values >= ANY_FILL))
        if self._empty_is_zero:
            np.nan_to_num(values, copy=False)
        if match := re.fullmatch(r"(==|>=|>)(.+)", self._test):
            return np.where(np.isnan(values), values, _TESTS[match[1]](values, np.float32(match[2])))
        if self._quantity == TAGS:
            is_no_tag = values != np.rint(values) if self._are_numbers else (values != 0) & (values != 1)
            is_no_tag &= ~np.isnan(values)
            if is_no_tag.any():
                raise ArdaskError(
                    f"{self._name} holds {values[is_no_tag][0]:g}, where tags are 0 or 1; say which values are an AR, "
                    f"as with --var '{self._name}==2' or --var '{self._name}>=0.5', or declare its missing_value"
                )
        return values
