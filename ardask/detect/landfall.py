"""Where an AR meets the coast in one step, and its shape."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.errors import ArdaskError
from ardask.labels.rules import touching
from ardask.regions import Grid, Region
from ardask.topology.flood import rim

MEASURES = ("shore_cell", "peak_iwv", "length_km", "width_km", "orientation_deg")
KM_A_DEGREE = 111.195


@dataclass(frozen=True)
class Shore:
    """The outermost coast cells of the input's grid."""

    grid: Grid
    rows: NDArray[np.intp]
    columns: NDArray[np.intp]

    @classmethod
    def of(cls, region: Region, grid: Grid, domain: NDArray[np.bool_] | None) -> Self:
        source, coast = region.masks(grid)
        # Where the coast only abuts the source band, it faces no ocean.
        shore = rim(coast | source) & coast
        shore = shore if domain is None else shore & domain
        if not shore.any():
            raise ArdaskError(
                f"no cell along the coast of {region.name!r} was ever observed; draw it further out to sea"
            )
        return cls(grid, *np.nonzero(shore))

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, fields: NDArray[Any]) -> NDArray[Any]:
        return fields[..., self.rows, self.columns]

    def measure(self, field: NDArray[np.float32], footprint: NDArray[np.float32] | None) -> list[float]:
        """The MEASURES of one step. ``footprint`` is each cell's probability, with the threshold at 1."""
        # The wettest cell would always be the one nearest the tropics, so compare each with its own latitude.
        excess = self.values(field) - np.nanmean(field[self.rows], axis=1)
        if footprint is None:
            cell = int(excess.argmax())
            return [cell, self.values(field)[cell], np.nan, np.nan, np.nan]
        footprint = np.nan_to_num(footprint)
        # A step can be an AR with no single shore cell over the threshold; it then lands where that is likeliest.
        level = min(1, self.values(footprint).max())
        cell = int(np.where(self.values(footprint) >= level, excess, -np.inf).argmax())
        landfall = np.zeros(field.shape, bool)
        landfall[self.rows[cell], self.columns[cell]] = True
        extent = shape(touching(footprint >= level, landfall), self.grid) if level else (np.nan,) * 3
        return [cell, self.values(field)[cell], *extent]


def shape(cells: NDArray[np.bool_], grid: Grid) -> tuple[float, float, float]:
    """Length and bearing of the bar with the object's second moments, and the width that gives its area."""
    rows, columns = np.nonzero(cells)
    lat, lon = grid.lat[rows], grid.lon[columns]
    shrink = np.cos(np.radians(lat))
    east, north = (lon - lon.mean()) * shrink * KM_A_DEGREE, lat * KM_A_DEGREE
    tall, broad = np.array(grid.spacing) * KM_A_DEGREE
    own_moments = np.diag([broad * shrink.mean(), tall]) ** 2 / 12
    variances, axes = np.linalg.eigh(np.cov(east, north, aweights=shrink, ddof=0) + own_moments)
    length = np.sqrt(12 * variances[-1])
    return length, tall * broad * shrink.sum() / length, np.degrees(np.arctan2(*axes[:, -1])) % 180
