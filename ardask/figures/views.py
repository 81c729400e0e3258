"""Which part of the world a map shows, and in which projection."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cartopy.crs as ccrs
import numpy as np
from numpy.typing import NDArray

from ardask.core.choices import PROJECTIONS
from ardask.core.errors import ArdaskError, require_choice
from ardask.core.grid import EARTH_RADIUS, Grid
from ardask.core.region import Box

GLOBE = Box(-90, 90, -180, 180)
_SPHERE = ccrs.Globe(ellipse=None, semimajor_axis=1e3 * EARTH_RADIUS, semiminor_axis=1e3 * EARTH_RADIUS)
_OCEANS_WHOLE = -150  # as a central longitude, it cuts the globe through Africa and no storm track
_WIDEST_AZIMUTHAL = 170  # degrees of longitude
_MARGIN, _LEAST_HEIGHT = 7, 32  # degrees, around an AR


@dataclass(frozen=True)
class View:
    box: Box
    projection: str

    @classmethod
    def of(cls, box: Box, projection: str | None = None) -> View:
        """A view of the box, by default in the projection that suits it."""
        is_one_sided = box.south >= 0 or box.north <= 0
        if projection is None:
            is_wide = box.east - box.west > _WIDEST_AZIMUTHAL or box.north - box.south > 120
            projection = "equal-area" if not is_wide else "polar" if is_one_sided else "robinson"
        require_choice("projection", projection, PROJECTIONS)
        if projection == "polar":
            if box.south + box.north == 0:
                raise ArdaskError("a polar map needs a hemisphere; add --region arctic or --region antarctic")
            south, north = (max(box.south, 0), 90) if box.south + box.north > 0 else (-90, min(box.north, 0))
            box = replace(GLOBE, south=south, north=north)
        if projection == "equal-area" and box.east - box.west > 180:
            raise ArdaskError("an equal-area map shows at most 180 degrees of longitude; add a --region")
        return cls(box, projection)

    @property
    def is_polar(self) -> bool:
        return abs(self.box.south + self.box.north) / 2 > 60

    @property
    def middle(self) -> float:
        return _OCEANS_WHOLE if self.box.circles_globe else (self.box.west + self.box.east) / 2

    @cached_property
    def crs(self) -> Any:
        lat, lon = (self.box.south + self.box.north) / 2, (self.middle + 180) % 360 - 180
        if self.projection == "polar":
            return (ccrs.NorthPolarStereo if lat > 0 else ccrs.SouthPolarStereo)(globe=_SPHERE)
        if self.projection == "equal-area":
            return ccrs.LambertAzimuthalEqualArea(lon, lat, globe=_SPHERE)
        return ccrs.Robinson(lon, _SPHERE) if self.projection == "robinson" else ccrs.PlateCarree(lon)

    def edge(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The longitudes and latitudes of its outline."""
        box = self.box
        lon = self.middle + (box.east - box.west - 1e-6) * np.linspace(-0.5, 0.5, 181)
        if self.projection == "polar":
            return lon, np.full(len(lon), box.south if box.north == 90 else box.north)
        lat, ones = np.linspace(box.south, box.north, len(lon)), np.ones(len(lon))
        sides = ((lon, lat[0] * ones), (lon[-1] * ones, lat), (lon[::-1], lat[-1] * ones), (lon[0] * ones, lat[::-1]))
        return np.concatenate([side[0] for side in sides]), np.concatenate([side[1] for side in sides])

    @cached_property
    def aspect(self) -> float:
        """Its height over its width."""
        width, height = np.ptp(self.crs.transform_points(self.crs.as_geodetic(), *self.edge())[:, :2], axis=0)
        return float(height / width)


def box_of(grid: Grid, cells: NDArray[np.bool_] | None = None) -> Box:
    """The box around all of a grid's cells, or some."""
    cells = np.ones(grid.shape, bool) if cells is None or not cells.any() else cells
    (half_lat, half_lon), lat = np.array(grid.spacing) / 2, grid.lat[cells.any(axis=1)]
    south, north = np.where(np.array(grid.reaches_poles) & cells[[0, -1]].any(axis=1), (-90, 90), lat[[0, -1]])
    south, north = max(south - half_lat, -90), min(north + half_lat, 90)
    if grid.periodic and cells.any(axis=0).all():
        return replace(GLOBE, south=south, north=north)
    west, east = _arc(grid.lon[cells.any(axis=0)])
    return Box(south, north, west - half_lon, east + half_lon)


def box_holding(lat: NDArray[Any], lon: NDArray[Any]) -> Box:
    """A box with room around these points, and wider than it is tall."""
    (west, east), middle = _arc(lon), (lat.min() + lat.max()) / 2
    height = max(np.ptp(lat) + 2 * _MARGIN, _LEAST_HEIGHT)
    shrinking = np.cos(np.radians(min(abs(middle), 70)))
    width = max(east - west + 2 * _MARGIN / shrinking, min(1.3 * height / shrinking, 120))
    south, north = max(middle - height / 2, -90), min(middle + height / 2, 90)
    if width > _WIDEST_AZIMUTHAL:
        return replace(GLOBE, south=south, north=north)
    return Box(south, north, (west + east - width) / 2, (west + east + width) / 2)


def _arc(lon: NDArray[Any]) -> tuple[float, float]:
    """The shortest arc that holds all these longitudes."""
    around = np.unique((lon + 180.0) % 360 - 180)
    gaps = np.diff(around, append=around[0] + 360)
    west = around[(gaps.argmax() + 1) % len(around)]
    return float(west), float(west + 360 - gaps.max())
