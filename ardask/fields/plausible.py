"""The checks that every physical field passes: for marks, empty maps, and a size that weather could have."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.core.types import Maps
from ardask.fields.quantities import EAST_IVT, IVT, IWV, NORTH_IVT, Quantity
from ardask.formats.packing import ANY_FILL
from ardask.kernels.marks import Bounds, are_mere_ties, distinct, possible_marks, surroundings, suspects

_LEAST_SEEN = 0.1  # of the map
_FEW_VALUES = 20
_SAMPLE = 100_000  # cells
_BELOW_MARKS = 998.0  # A larger value may be a mark such as 999, whatever the quantity.
_MOST_MARKS = 6  # in one map
_MOST_EXTREME_KM2 = 1e6  # a tropical cyclone's core is far smaller


@dataclass(frozen=True, eq=False)
class Checks:
    quantity: Quantity
    grid: Grid
    blank: float = 0  # what a value that was never written unpacks to
    has_units: bool = True

    @cached_property
    def _bounds(self) -> Bounds:
        quantity = self.quantity
        if quantity.is_signed:
            low, floor = -quantity.extreme, -np.inf
        else:
            low = 0 if quantity.is_length else quantity.limits[0]
            floor = 0
        strong = 100 if quantity in (IVT, EAST_IVT, NORTH_IVT) else self._least_peak(None)
        return Bounds(*np.array([low, quantity.extreme, floor, self.blank, quantity.extreme / 6, strong], np.float32))

    @cached_property
    def _limits(self) -> Maps:
        """numba takes an array ten times as fast as a tuple."""
        return np.array(self._bounds)

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """The range of values that need no second look."""
        return max(float(self._bounds.low), -_BELOW_MARKS), float(min(self.quantity.extreme, _BELOW_MARKS))

    def clean(self, maps: Maps) -> None:
        """Make marks missing in (time, lat, lon). Raise ``ImplausibleError`` for a map that cannot be weather."""
        for field in maps:
            values, is_strong = suspects(field, self._limits)
            if is_strong and (not len(values) or are_mere_ties(field, np.sort(values), *self._usual)):
                continue
            for value, count in distinct(_clear_fills(field, values), _MOST_MARKS):
                if not self._is_scattered(field, value, count) and self._is_mark(field, value):
                    field[field == value] = np.nan
            self._require_size(field)
            if self.quantity.is_length and (values < 0).any():
                field[field < 0] = 0  # as regridding can leave it

    def clean_cells(self, maps: Maps) -> None:
        """As ``clean``, for cells in any order. There a mark is a value far commoner than all those near it."""
        low, high = self.quantity.limits
        for field in maps:
            values = possible_marks(field.ravel(), np.float32(low), np.float32(high), np.float32(self.blank))
            values = _clear_fills(field, values)
            for value, count in distinct(values, _MOST_MARKS):
                if self._is_spike(field, value, count):
                    field[field == value] = np.nan
                    values = values[values != value]
            if ((values < low) | (values > high)).any():
                self._require_size(field)

    def _is_spike(self, field: Maps, value: np.float32, count: int) -> bool:
        if count < 2:
            return False
        stride = 1 + field.size // _SAMPLE
        sample = field.ravel()[::stride]
        others = sample[(sample != value) & ~np.isnan(sample)]
        if count <= stride * np.count_nonzero(np.abs(others - value) <= self.quantity.cliff / 4):
            return False
        # A drawn shape stands on a plateau too, but is small or has few values.
        is_possible = self.quantity.limits[0] <= value <= min(self.quantity.limits[1], _BELOW_MARKS)
        return not is_possible or (len(others) > _LEAST_SEEN * len(sample) and _is_varied(others))

    def require_size(self, maps: Maps) -> None:
        """Check only the size of maps that were made from clean ones."""
        for field in maps:
            self._require_size(field)

    def _is_scattered(self, field: Maps, value: np.float32, suspect: int) -> bool:
        """A quick test for the ties of rounded values: most cells of a plateau are suspects."""
        is_usual = max(self.quantity.limits[0], -_BELOW_MARKS) <= value <= min(self.quantity.extreme, _BELOW_MARKS)
        return bool(is_usual and 2 * suspect < np.count_nonzero(field == value))

    def _is_mark(self, field: Maps, value: np.float32) -> bool:
        """Weather is smooth and never flat, so a mark stands out from its neighbours, or is a plateau with a cliff."""
        quantity = self.quantity
        cells, flat, jumps, rims = surroundings(field, value)
        if not len(jumps):
            return True
        typical = np.median(jumps)
        is_possible = quantity.limits[0] <= value <= quantity.limits[1]
        if not is_possible or abs(value) > min(quantity.extreme, _BELOW_MARKS):
            # One impossible cell could be anything, and is refused. One possible cell is a mark if it is all nines.
            return bool(typical > abs(value) / 2 and (cells > 1 or (is_possible and f"{abs(value):.1f}"[:3] == "999")))
        # Coarsely rounded values also tie, but scattered. A lone one, as in a cyclone's eye, may have steep sides.
        if not len(rims) or flat <= 0.6 * cells:
            return False
        if np.median(rims) <= quantity.cliff / 4 and (rims > quantity.cliff).sum() <= max(2, 0.02 * len(rims)):
            return False
        # A drawn shape stands on a plateau too, but is small or has few values.
        others = field[(field != value) & ~np.isnan(field)]
        return len(others) > _LEAST_SEEN * field.size and _is_varied(others)

    def _require_size(self, field: Maps) -> None:
        quantity = self.quantity
        low, high = np.fmin.reduce(field, axis=None), np.fmax.reduce(field, axis=None)
        peak = max(high, -low)
        units = "correct its units attribute"
        if low < quantity.limits[0] and quantity.is_length and low > -quantity.extreme:
            raise ImplausibleError(low, high, "it looks like one component: give --var east=NAME --var north=NAME")
        if low < quantity.limits[0] or high > quantity.limits[1]:
            raise ImplausibleError(low, high, f"{units}, or declare its missing_value")
        if peak > quantity.extreme and self._is_too_strong(np.abs(field)):
            raise ImplausibleError(low, high, f"{units}; or if it is an integral over pressure, divide it by gravity")
        if peak < self._bounds.strong and np.isnan(field).mean() < 0.5 and peak < self._least_peak(field):
            hint = "; an integral over hPa, and not Pa, is 100 times too small, and water vapour is not its transport"
            raise ImplausibleError(low, high, units + (hint if quantity != IWV else ""))

    def _is_too_strong(self, sizes: Maps) -> bool:
        """Whether the map is strong nearly everywhere, as no climate is."""
        extreme = self.quantity.extreme
        return bool(self.grid.areas()[sizes > extreme].sum() > _MOST_EXTREME_KM2 and np.nanmean(sizes) > extreme / 3)

    def _least_peak(self, field: Maps | None) -> float:
        """Below this, a step's highest value shows a wrong unit. Polar or continental air can be dry and still."""
        if self.quantity == IWV:
            return 8 if np.abs(self.grid.lat).min() <= 40 else 1
        if field is None or self.quantity not in (IVT, EAST_IVT, NORTH_IVT):
            return 0
        sea = _sea_km2(self.grid.lat.tobytes(), self.grid.lon.tobytes())
        if self.quantity == IVT and sea > 5e7 and not self.has_units and _is_varied(field):
            return 100  # Water vapour, which would pass the next test, never does this.
        if sea <= 2e5:
            return 0
        least = 25 if sea > 2e6 else 5
        return least if self.quantity == IVT else least / 2.5


class ImplausibleError(ArdaskError):
    def __init__(self, low: float, high: float, remedy: str) -> None:
        super().__init__(low, high, remedy)

    def described(self, quantity: Quantity, how: str, factor: float = 1) -> ArdaskError:
        low, high, remedy = self.args
        return ArdaskError(
            f"values of {low / factor:.4g} to {high / factor:.4g} in one step are implausible for {quantity.title} "
            f"{how}; {remedy}"
        )


def _clear_fills(field: Maps, values: Maps) -> Maps:
    """Make the map's fills missing, if there is one among these values of it. Returns the other values."""
    if (np.abs(values) >= ANY_FILL).any():
        field[np.abs(field) >= ANY_FILL] = np.nan
    return values[np.abs(values) < ANY_FILL]


def _is_varied(values: Maps) -> bool:
    return len(np.unique(values)) > _FEW_VALUES


@lru_cache(maxsize=8)
def _sea_km2(lat: bytes, lon: bytes) -> float:
    """The area of sea within 65 degrees of the equator."""
    grid = Grid(np.frombuffer(lat), np.frombuffer(lon))
    return float(((1 - land_share(grid)) * grid.areas())[np.abs(grid.lat) < 65].sum())


def is_wrapped(maps: Maps, span: float) -> bool:
    """Whether values have run off one end of their packing, which holds so wide a span, and in at the other."""
    if not np.fmax.reduce(maps, axis=None) - np.fmin.reduce(maps, axis=None) > 0.95 * span:
        return False
    return int(sum(np.count_nonzero(np.abs(np.diff(maps, axis=axis)) > 0.95 * span) for axis in (1, 2))) >= 4
