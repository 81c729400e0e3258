"""Where an AR meets the coast in one step, and its shape."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.kernels.flood import rim
from ardask.kernels.rules import touching

MEASURES = ("shore_cell", "peak_iwv", "length_km", "width_km", "orientation_deg")
KM_A_DEGREE = 111.195


@dataclass(frozen=True)
class Shore:
    """The outermost coast cells of the input's grid."""

    grid: Grid
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @classmethod
    def of(cls, region: Region, grid: Grid) -> Self:
        source, coast = region.masks(grid)
        # Where the coast only abuts the source band, it faces no ocean.
        return cls(grid, *np.nonzero(rim(coast | source) & coast))

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, fields: NDArray[Any]) -> NDArray[Any]:
        return fields[..., self.rows, self.columns]

    def excess(self, fields: NDArray[np.float32]) -> NDArray[np.float32]:
        """The wettest cell would always be the one nearest the tropics, so each is compared with its own latitude."""
        seen = ~np.isnan(fields)
        means = fields.sum(axis=2, where=seen) / np.maximum(seen.sum(axis=2), 1)
        return self.values(fields) - means[:, self.rows]

    def measure(self, iwv: NDArray[Any], excess: NDArray[Any], footprint: NDArray[np.float32] | None) -> list[float]:
        """The MEASURES of one step. ``footprint`` is each cell's probability, with the threshold at 1."""
        if footprint is None:
            cell = int(np.nanargmax(excess))
            return [cell, iwv[cell], np.nan, np.nan, np.nan]
        footprint = np.fmax(footprint, 0)
        along = np.where(np.isnan(excess), -1, self.values(footprint))
        # A step can be an AR with no single shore cell over the threshold; it then lands where that is likeliest.
        level = min(1, along.max())
        cell = int(np.where(along >= level, excess, -np.inf).argmax())
        landfall = np.zeros(footprint.shape, bool)
        landfall[self.rows[cell], self.columns[cell]] = True
        extent = shape(touching(footprint >= level, landfall), self.grid) if level else (np.nan,) * 3
        return [cell, iwv[cell], *extent]


def shape(cells: NDArray[np.bool_], grid: Grid) -> tuple[float, float, float]:
    """Length and bearing of the bar with the object's second moments, and the width that gives its area."""
    # Sums along each row come first: a pass over the cells themselves takes five times as long.
    lon = grid.lon - grid.lon.mean()
    count, total, squares = (cells @ np.column_stack([np.ones_like(lon), lon, lon**2])).T
    centre = total.sum() / count.sum()
    east, east_squared = total - centre * count, squares - 2 * centre * total + centre**2 * count
    shrink = np.cos(np.radians(grid.lat))
    area = shrink @ count
    north = grid.lat - (shrink * count) @ grid.lat / area
    tall, broad = grid.spacing
    # The last terms are a cell's own moments.
    xx = (shrink**3 @ (east_squared + count * broad**2 / 12)) / area - (shrink**2 @ east / area) ** 2
    yy = (shrink * count) @ north**2 / area + tall**2 / 12
    xy = (shrink**2 * east) @ north / area
    length = math.sqrt(6 * (xx + yy + math.hypot(xx - yy, 2 * xy)))
    bearing = math.degrees(math.atan2(2 * xy, yy - xx) / 2) % 180
    return length * KM_A_DEGREE, tall * broad * area / length * KM_A_DEGREE, bearing
