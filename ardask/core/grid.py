"""A latitude-longitude grid, and moving fields between two of them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Axis = NDArray[np.float64]

EARTH_RADIUS = 6371.0088  # km, of the sphere with the Earth's mean radius


@dataclass(frozen=True, eq=False)
class Grid:
    """Cell centres, both ascending. Longitudes run on past 180 or below 0 where the box does."""

    lat: Axis
    lon: Axis
    # Of a working grid: how many cells the input has, which of these its domain covers if not all, and whether it is
    # a nest that covers others at each step.
    own_cells: int = 0
    covered: NDArray[np.bool_] | None = None
    moves: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def size(self) -> int:
        return len(self.lat) * len(self.lon)

    @cached_property
    def spacing(self) -> tuple[float, float]:
        return float(np.diff(self.lat).mean()), float(np.diff(self.lon).mean())

    @cached_property
    def periodic(self) -> bool:
        """Whether the last column is the first one's neighbour."""
        return abs(self.lon[0] + 360 - self.lon[-1]) < 1.5 * self.spacing[1]

    @cached_property
    def reaches_poles(self) -> tuple[bool, bool]:
        """Whether a further row would lie beyond the south pole, and the north."""
        return bool(2 * self.lat[0] - self.lat[1] < -90.001), bool(2 * self.lat[-1] - self.lat[-2] > 90.001)

    @property
    def is_global(self) -> bool:
        return self.periodic and all(self.reaches_poles) and self.covered is None

    @cached_property
    def edges(self) -> NDArray[np.bool_]:
        """Whether the world goes on beyond its south, north, west and east sides."""
        return np.logical_not([*self.reaches_poles, self.periodic, self.periodic])

    @cached_property
    def beyond(self) -> NDArray[np.bool_]:
        """The cells that its domain does not cover."""
        return np.zeros(self.shape, bool) if self.covered is None else ~self.covered

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The km from south to north, and from west to east where it is widest. Across a pole counts too."""
        north, east = (
            EARTH_RADIUS * np.radians(size * width) for size, width in zip(self.shape, self.spacing, strict=True)
        )
        is_cap = self.periodic and any(self.reaches_poles)
        return north * (2 if is_cap else 1), east * np.cos(np.radians(self.lat)).max()

    def bounds(self) -> tuple[Axis, Axis]:
        """The edges of the rows and of the columns, which lie midway between centres."""
        lat, lon = padded_axis(self.lat), padded_axis(self.lon)
        if self.periodic:
            lon[[0, -1]] = self.lon[-1] - 360, self.lon[0] + 360
        edges = (lat[1:] + lat[:-1]) / 2
        # A Gaussian grid's outermost cells run to the pole, though it lies more than half a cell away.
        edges[[0, -1]] = np.where(self.reaches_poles, (-90, 90), edges[[0, -1]])
        return edges, (lon[1:] + lon[:-1]) / 2

    def sides(self, radius: float = EARTH_RADIUS) -> tuple[Axis, Axis]:
        """For each row and each column, numbers whose product is a cell's area."""
        lat, lon = map(np.radians, self.bounds())
        return radius * np.diff(np.sin(lat)), radius * np.diff(lon)

    def areas(self, radius: float = EARTH_RADIUS) -> NDArray[np.float64]:
        """The area of each cell on a sphere, in the square of the radius's unit."""
        return np.outer(*self.sides(radius))

    def __str__(self) -> str:
        cells = "{} x {} cells of {:.4g} x {:.4g} degrees".format(*self.shape, *self.spacing)
        origin = f", remapped from {self.own_cells:,}" if self.own_cells else ""
        return f"{cells} from ({self.lat[0]:.3f}, {self.lon[0]:.3f}){origin}"

    def coords(self, prefix: str = "") -> dict[str, Any]:
        """The two axes as CF coordinates for xarray."""
        axes = (("lat", self.lat, "latitude", "north"), ("lon", self.lon, "longitude", "east"))
        return {
            prefix + name: ((prefix + name,), values, {"standard_name": standard_name, "units": f"degrees_{towards}"})
            for name, values, standard_name, towards in axes
        }

    def cells_at(self, lat: NDArray[Any], lon: NDArray[Any]) -> NDArray[np.intp]:
        """The flat position of the cell that holds each point, or -1."""
        lat_edges, lon_edges = self.bounds()
        if self.reaches_poles[0]:
            lat_edges[0] -= 0.001
        if self.periodic:
            lon_edges[-1] += self.spacing[1]  # so that rounding leaves no crack at the seam
        with np.errstate(invalid="ignore"):
            turned = lon - 360 * np.floor((lon - lon_edges[0]) / 360)
        rows, columns = np.searchsorted(lat_edges, lat) - 1, np.searchsorted(lon_edges, turned) - 1
        inside = (rows >= 0) & (rows < len(self.lat)) & (columns >= 0) & (columns < len(self.lon))
        return np.where(inside, rows * len(self.lon) + columns, -1)

    def centres(self, cells: NDArray[np.intp]) -> tuple[Axis, Axis]:
        """The latitudes and longitudes of flat positions."""
        rows, columns = np.divmod(cells, len(self.lon))
        return self.lat[rows], self.lon[columns]

    def matches(self, other: Grid) -> bool:
        """Whether both have the same cells, give or take the rounding of float32 coordinates."""
        return self is other or _match(self, other)

    def convert(self, fields: NDArray[Any], target: Grid) -> NDArray[np.float32]:
        """Fields of (time, lat, lon) on another grid of the same box: averaged to a coarser, interpolated to a finer.

        Missing cells are left out of the average; a cell that is more than half missing stays missing.
        """
        values = np.asarray(fields, np.float32)
        if self.matches(target):
            return values
        along_lat, along_lon = _both_weights(self, target)
        converted = along_lat @ values @ along_lon
        # One NaN spreads over its whole step in a matrix product, which makes such steps cheap to find.
        holed = np.isnan(converted[:, 0, 0])
        if holed.any():
            known = ~np.isnan(values[holed])
            share = along_lat @ known.astype(np.float32) @ along_lon
            total = along_lat @ np.where(known, values[holed], np.float32(0)) @ along_lon
            converted[holed] = total / np.where(share >= 0.5, share, np.float32(np.nan))
        return converted


def padded_axis(axis: Axis) -> Axis:
    """The axis with one more cell at each end."""
    return np.pad(axis, 1, "reflect", reflect_type="odd")


def unit_vectors(lat: NDArray[Any], lon: NDArray[Any]) -> NDArray[np.float64]:
    """The points on the unit sphere, as (point, 3), from degrees."""
    lat, lon = np.radians(lat), np.radians(lon)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


@lru_cache(maxsize=8)
def _match(one: Grid, other: Grid) -> bool:
    """The answer is cached, since it is asked for every file."""
    return one.shape == other.shape and max(np.abs(one.lat - other.lat).max(), np.abs(one.lon - other.lon).max()) < 2e-3


@lru_cache(maxsize=8)
def _both_weights(origin: Grid, target: Grid) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    along_lon = _weights(origin.lon, target.lon, periodic=origin.periodic)
    return _weights(origin.lat, target.lat, periodic=False), np.ascontiguousarray(along_lon.T)


def _weights(origin: Axis, target: Axis, *, periodic: bool) -> NDArray[np.float32]:
    """Overlaps of cells, with the target's at least as wide as the origin's: at that width this is linear."""
    origin_half = np.gradient(origin) / 2
    half = np.maximum(np.gradient(target) / 2, origin_half.mean())[:, None]
    centre = (target if periodic else target.clip(origin[0], origin[-1]))[:, None]
    if periodic:
        origin = origin + 360 * np.round((centre - origin) / 360)
    overlap = np.minimum(origin + origin_half, centre + half) - np.maximum(origin - origin_half, centre - half)
    overlap = overlap.clip(0)
    return (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)
